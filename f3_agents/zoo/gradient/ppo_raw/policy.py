"""A frozen network as a policy."""

import copy

import numpy as np
import torch
from torch import Tensor

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.contract.agents.interface import Arrays, Policy
from f3_agents.zoo.gradient.ppo_raw.networks import Network
from f3_envs.arrays import Array, Ints


class RawPolicy(Policy):
    def __init__(self, network: Network, temperature: float) -> None:
        self._network, self._temperature = copy.deepcopy(network).cpu().eval(), max(temperature, 1e-9)
        self._sampler = SlotSampler()
        self._seen: dict[int, Tensor] = {}  # by slot

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)
        for slot in slots.tolist():
            self._seen.pop(slot, None)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        frames, playing = torch.tensor(obs), slots.tolist()
        before = [
            self._seen.get(slot, now) for slot, now in zip(playing, self._network.read(frames), strict=True)
        ]
        seen = self._network.read(frames, torch.stack(before))
        self._seen.update(zip(playing, seen, strict=True))
        drawn = self._network(seen).distribution.play(self._sampler, playing, self._temperature)
        return self._network.actions.for_env(drawn)

    def arrays(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self._network.state_dict().items()}
