"""A user's agent for the sample runs: REINFORCE in torch, through a wrapper that keeps statistics."""

import gymnasium as gym
import torch

from f3_agents import TorchPolicy


def network(observation_space, action_space):
    return torch.nn.Linear(observation_space.shape[0], int(action_space.n))


class Wrapped:
    def __init__(self, rate=1.0):
        self.rate = rate

    def train(self, run):
        envs = gym.wrappers.vector.NormalizeObservation(run.make_envs(8, autoreset_mode="next_step"))
        self.network = network(envs.single_observation_space, envs.single_action_space)
        if saved := run.resume():
            self.network.load_state_dict({name: torch.tensor(a) for name, a in saved["weights"].items()})
            self.obs = saved["obs"]
        else:
            self.obs, _ = envs.reset(seed=run.seed)
        optimiser = torch.optim.SGD(self.network.parameters(), self.rate)
        while run.steps_left:
            choice = torch.distributions.Categorical(logits=self.network(torch.tensor(self.obs).float()))
            actions = choice.sample()
            self.obs, rewards, *_ = envs.step(actions.numpy())
            optimiser.zero_grad()
            (-choice.log_prob(actions) * torch.tensor(rewards - rewards.mean())).mean().backward()
            optimiser.step()
            run.safe_point()

    def freeze(self):
        return TorchPolicy(self.network)

    def load(self, arrays, observation_space, action_space):
        return TorchPolicy(network(observation_space, action_space), arrays)

    def checkpoint(self):
        weights = {name: tensor.numpy().copy() for name, tensor in self.network.state_dict().items()}
        return {"weights": weights, "obs": self.obs}
