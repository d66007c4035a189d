"""A single-file recurrent actor-critic in torch, with a policy that has memory, and exact resuming.

f3 train examples/recurrent_agent.py:RecurrentAgent --env SkylineRun
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from f3_agents import Policy, Run
from f3_envs.arrays import Array

MEMORY = 64


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(443, 128), nn.ReLU())
        self.cell = nn.GRUCell(128, MEMORY)
        self.head = nn.Linear(MEMORY, 6 + 1)

    def forward(self, obs: Array, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        memory = self.cell(self.encode(torch.as_tensor(obs, device=memory.device)), memory)
        out = self.head(memory)
        return out[:, :-1], out[:, -1], memory


def to_arrays(tensors: dict[str, Tensor]) -> dict[str, Array]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: dict[str, Array]) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


class RecurrentPolicy(Policy):
    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights, self.network = weights, Network()
        self.network.load_state_dict(to_tensors(weights))
        self.memory: dict[int, Tensor] = {}
        self.generators: dict[int, np.random.Generator] = {}

    def reset(self, slots: Array, seeds: Array) -> None:
        for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
            self.memory[slot], self.generators[slot] = torch.zeros(MEMORY), np.random.default_rng(seed)

    @torch.no_grad()
    def act(self, obs: Array) -> Array:
        slots = range(len(obs))
        logits, _, memory = self.network(obs, torch.stack([self.memory[slot] for slot in slots]))
        self.memory.update(enumerate(memory))
        noise = np.array([self.generators[slot].gumbel(size=6) for slot in slots])
        return (logits.numpy() + noise).argmax(1)

    def arrays(self) -> dict[str, Array]:
        return self.weights


class RecurrentAgent:
    def __init__(
        self, num_envs: int = 32, rollout: int = 16, rate: float = 1e-3, gamma: float = 0.95
    ) -> None:
        self.num_envs, self.rollout, self.rate, self.gamma = num_envs, rollout, rate, gamma

    def train(self, run: Run) -> None:
        envs = run.make_envs(self.num_envs)
        self.network = Network().to(run.device)  # the contract has seeded torch with run.seed
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.rate)
        self.memory = torch.zeros(self.num_envs, MEMORY, device=run.device)
        if saved := run.resume():
            self.restore(saved)
            obs = envs.observe()
        else:
            obs, _ = envs.reset(seed=run.seed)

        def tensor(array: Array) -> Tensor:
            return torch.as_tensor(array, dtype=torch.float32, device=run.device)

        while run.steps_left:
            steps, memory = [], self.memory
            while run.steps_left and len(steps) < self.rollout:
                logits, value, memory = self.network(obs, memory)
                choice = torch.distributions.Categorical(logits=logits)
                action = choice.sample()
                obs, rewards, terminated, truncated, info = envs.step(action.cpu().numpy())
                reward, going_on = tensor(0.2 * rewards), tensor(~(terminated | truncated))
                if truncated.any():  # a time limit is no ending
                    with torch.no_grad():
                        cut_off = self.network(np.stack(info["final_obs"][truncated]), memory[truncated])[1]
                    reward[truncated] += self.gamma * cut_off
                memory = memory * going_on[:, None]
                steps.append(
                    (choice.log_prob(action), choice.entropy(), value, reward, going_on, info["stepped"])
                )

            target, loss = self.network(obs, memory)[1].detach(), torch.zeros((), device=run.device)
            for log_probability, entropy, value, reward, going_on, stepped in reversed(steps):
                target = torch.where(tensor(stepped) > 0, reward + self.gamma * going_on * target, target)
                error = target - value
                terms = -log_probability * error.detach() + 0.5 * error**2 - 0.01 * entropy
                loss = loss + (terms * tensor(stepped)).mean() / len(steps)
            self.optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(self.network.parameters(), 0.5)
            self.optimiser.step()
            self.memory = memory.detach()
            run.safe_point()

    def freeze(self) -> RecurrentPolicy:
        return RecurrentPolicy(to_arrays(self.network.state_dict()))

    def load(self, arrays: dict[str, Array]) -> RecurrentPolicy:
        return RecurrentPolicy(arrays)

    def checkpoint(self) -> dict[str, Any]:
        weights = to_arrays(self.network.state_dict())
        moments = [to_arrays(state) for state in self.optimiser.state_dict()["state"].values()]
        return {"weights": weights, "moments": moments, "memory": self.memory.cpu().numpy()}

    def restore(self, saved: dict[str, Any]) -> None:
        self.network.load_state_dict(to_tensors(saved["weights"]))
        moments = dict(enumerate(map(to_tensors, saved["moments"])))
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        self.memory = torch.tensor(saved["memory"], device=self.memory.device)
