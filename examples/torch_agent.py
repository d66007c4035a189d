"""torch_script.py under the contract: `f3 train examples/torch_agent.py:ScriptAgent --env SkylineRun`."""

import gymnasium as gym
import torch
from torch import Tensor, nn

from f3_agents import Run, TorchPolicy

ENVS, ROLLOUT, EPOCHS, BATCH = 64, 32, 3, 512
GAMMA, LAMBDA, CLIP, RATE = 0.97, 0.9, 0.2, 1e-3


class Network(nn.Module):
    def __init__(self, observation_space: gym.spaces.Box, action_space: gym.spaces.Discrete) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(observation_space.shape[0], 128), nn.Tanh(), nn.Linear(128, 64), nn.Tanh()
        )
        self.actor, self.critic = nn.Linear(64, int(action_space.n)), nn.Linear(64, 1)

    def forward(self, obs: Tensor) -> tuple[torch.distributions.Categorical, Tensor]:
        features = self.body(obs.clamp(-5, 5))
        return torch.distributions.Categorical(logits=self.actor(features)), self.critic(features)[:, 0]


def main(agent: "ScriptAgent", run: Run) -> None:
    envs = run.make_envs(ENVS, autoreset_mode="next_step")
    envs = gym.wrappers.vector.NormalizeObservation(envs)
    network = agent.network = Network(envs.single_observation_space, envs.single_action_space)
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    obs, idle = torch.tensor(envs.reset(seed=run.seed)[0]), torch.zeros(ENVS, dtype=torch.bool)
    while run.steps_left:
        rows = []
        with torch.no_grad():
            for _ in range(ROLLOUT):
                choice, value = network(obs)
                action = choice.sample()
                after, reward, terminated, truncated = map(torch.tensor, envs.step(action.numpy())[:4])
                rows.append(
                    (obs, action, choice.log_prob(action), value, 0.2 * reward.float(), terminated, idle)
                )
                obs, idle = after, terminated | truncated  # the step after an ending only restarts
            seen, actions, old, values, rewards, ended, skipped = map(torch.stack, zip(*rows, strict=True))
            advantages, ahead, following = torch.zeros_like(values), torch.zeros(ENVS), network(obs)[1]
            for t in reversed(range(ROLLOUT)):
                error = rewards[t] + GAMMA * following * ~ended[t] - values[t]
                advantages[t] = ahead = (error + GAMMA * LAMBDA * ahead) * ~skipped[t]
                following = values[t]
        seen, actions, old, values, advantages = (
            x[~skipped] for x in (seen, actions, old, values, advantages)
        )
        for _ in range(EPOCHS):
            for batch in torch.randperm(len(seen)).chunk(ENVS * ROLLOUT // BATCH):
                choice, value = network(seen[batch])
                ratio = (choice.log_prob(actions[batch]) - old[batch]).exp()
                gain = (advantages[batch] - advantages.mean()) / (advantages.std() + 1e-8)
                loss = -torch.min(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain).mean()
                loss += (
                    0.5 * (value - values[batch] - advantages[batch]).square().mean()
                    - 0.01 * choice.entropy().mean()
                )
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        run.log("loss", loss)
        run.safe_point()


class ScriptAgent:
    train = main

    def freeze(self) -> TorchPolicy:
        return TorchPolicy(self.network)

    def load(self, arrays: dict, observation_space: gym.Space, action_space: gym.Space) -> TorchPolicy:
        return TorchPolicy(Network(observation_space, action_space), arrays)
