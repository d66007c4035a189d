"""Playing a network: in the training envs, and frozen as a policy."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.agents.interface import Arrays, Policy
from f3_agents.training.metered import MeteredEnv
from f3_agents.zoo.gradient.ppo_raw.distributions import Distribution, Gaussian
from f3_agents.zoo.gradient.ppo_raw.networks import Network, Step, frames_of
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.arrays import Array, Doubles, Ints

_NO_FEEDBACK: tuple[Any, ...] = (0.0, False, False)  # the last fields of a `Step`


class Rollout(NamedTuple):
    """Each tensor is indexed by step and then by env."""

    seen: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor  # scaled and shaped, with the discounted value of what a time limit cut off
    ended: Tensor  # where the return stops
    last_values: Tensor  # of each env, after the last step
    infos: list[dict[str, Any]]  # the env's, of each step


@torch.no_grad()
def collect(
    network: Network, envs: MeteredEnv, seen: Tensor, length: int, s: RawSettings, across_levels: bool
) -> tuple[Rollout, Tensor]:
    """A rollout from what is `seen` now, and what is seen after it. Returns run on `across_levels`, or stop at each."""
    tensor = functools.partial(torch.as_tensor, device=seen.device)
    steps, infos, cut_off = [], [], []
    obs, never = envs.observe(), np.zeros(envs.num_envs, bool)
    for _ in range(length):
        distribution, value, state = network(seen)
        actions = distribution.sample()
        played, before = network.actions.for_env(actions.cpu().numpy()), obs
        obs, rewards, terminated, truncated, info = envs.step(played)
        ended, cut = terminated | truncated, truncated & ~terminated
        up = info["level_up"] if envs.campaign else never
        won, lost = (up & info["completed"], up & info["game_over"]) if up.any() else (never, never)
        step = Step(seen, state, played, rewards, won, lost)
        if cut.any():
            cut_off.append(network.read(frames_of(info["final_obs"], cut), step.rows(cut)))
        seen = network.read(obs, step)
        if ended.any():
            seen[tensor(ended)] = network.begin(obs[ended])
        late = never if across_levels else up & ~won & ~lost
        if up.any():
            ends = network.read(frames_of(info["last_frame"], up), step.rows(up))
            seen[tensor(up)] = network.begin(obs[up], ends)
            cut_off.append(ends[tensor(late[up])])
        idle = (before == obs).reshape(len(obs), -1).all(1) & ~ended if s.idle_cost else never
        reward = tensor((s.reward_scale * rewards - s.idle_cost * idle).astype(np.float32))
        stops = tensor(ended if across_levels else ended | up), tensor(np.stack([cut, late]))
        steps.append((step.seen, actions, distribution.log_prob(actions), value, reward, *stops))
        infos.append(info)
    every_seen, actions, log_probs, values, reward, ends, cuts = map(torch.stack, zip(*steps, strict=True))
    last = network(torch.cat([seen, *cut_off])).value
    when, _, where = cuts.nonzero(as_tuple=True)
    reward[when, where] += s.gamma * last[len(seen) :]  # what a time limit cut off still counts
    return Rollout(every_seen, actions, log_probs, values, reward, ends, last[: len(seen)], infos), seen


class RawPolicy(Policy):
    """It takes the network for its own."""

    def __init__(self, network: Network, temperature: float) -> None:
        self._network, self._temperature = network.cpu().eval(), max(temperature, 1e-9)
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
        return weights_of(self._network)


class RememberingPolicy(RawPolicy):
    @torch.no_grad()
    def feedback(self, slots: Ints, rewards: Doubles, info: Mapping[str, Array]) -> None:
        for slot, *own in zip(slots.tolist(), rewards, info["completed"], info["game_over"], strict=True):
            self._last[slot] = Step(*self._last[slot][: -len(own)], *own)
        if up := slots[info["level_up"]].tolist():
            ends = self._see(up, frames_of(info["last_frame"], info["level_up"]))
            self._last.update(zip(up, ends, strict=True))


def weights_of(network: Network) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def _stacked(rows: Any) -> Any:
    if rows[0] is None:
        return None
    return torch.stack(rows) if isinstance(rows[0], Tensor) else np.array(rows)
