"""A frozen network as a policy."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.agents.interface import Arrays, Policy
from f3_agents.zoo.gradient.ppo_raw.distributions import Distribution, Gaussian
from f3_agents.zoo.gradient.ppo_raw.networks import Network, Step, frames_of
from f3_envs.arrays import Array, Doubles, Ints

_NO_FEEDBACK: tuple[Any, ...] = (0.0, False, False)  # the last fields of a `Step`


class RawPolicy(Policy):
    def __init__(self, network: Network, temperature: float) -> None:
        self._network, self._temperature = copy.deepcopy(network).cpu().eval(), max(temperature, 1e-9)
        self._sampler = SlotSampler()
        # By slot: its last step, or what it saw as its last level ended.
        self._last: dict[int, Step | Tensor] = {}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)
        for slot in slots.tolist():
            self._last.pop(slot, None)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        playing = slots.tolist()
        seen = self._see(playing, obs)
        distribution, _, state = self._network(seen)
        actions = self._network.actions.for_env(self._drawn(playing, distribution))
        states: Any = [None] * len(seen) if state is None else state
        own: list[Any]
        for slot, *own in zip(playing, seen, states, actions, strict=True):
            self._last[slot] = Step(*own, *_NO_FEEDBACK)
        return actions

    def _drawn(self, slots: list[int], distribution: Distribution) -> Array:
        if isinstance(distribution, Gaussian):
            return self._sampler.sample(slots, distribution.normal, self._temperature)
        return self._sampler.choose(slots, distribution.log_probs.numpy(), self._temperature)

    def _see(self, slots: list[int], obs: Array) -> Tensor:
        lasts: list[Any] = [self._last.get(slot) for slot in slots]
        order, parts = [], []
        for kind in dict.fromkeys(map(type, lasts)):
            rows = [row for row, last in enumerate(lasts) if type(last) is kind]
            own, frames = [lasts[row] for row in rows], obs if len(rows) == len(obs) else obs[rows]
            order += rows
            if kind is Step:
                parts.append(self._network.read(frames, Step(*map(_stacked, zip(*own, strict=True)))))
            else:
                parts.append(self._network.begin(frames, _stacked(own)))
        return torch.cat(parts)[np.argsort(order)]

    def arrays(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self._network.state_dict().items()}


class RememberingPolicy(RawPolicy):
    @torch.no_grad()
    def feedback(self, slots: Ints, rewards: Doubles, info: Mapping[str, Array]) -> None:
        for slot, *own in zip(slots.tolist(), rewards, info["completed"], info["game_over"], strict=True):
            self._last[slot] = Step(*self._last[slot][: -len(own)], *own)
        if up := slots[info["level_up"]].tolist():
            ends = self._see(up, frames_of(info["last_frame"], info["level_up"]))
            self._last.update(zip(up, ends, strict=True))


def _stacked(rows: Any) -> Any:
    if rows[0] is None:
        return None
    return torch.stack(rows) if isinstance(rows[0], Tensor) else np.array(rows)
