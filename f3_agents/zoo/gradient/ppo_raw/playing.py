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

# What a slot's row of a policy's last `Step` holds: nothing, its last step, or what it saw as its last level ended.
_NOTHING, _STEP, _LEVEL_END = range(3)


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
        self._holds = np.zeros(0, np.int8)  # by slot
        self._last: Step  # with a row for each slot

    def _make_room(self, slots: Ints) -> None:
        if (missing := int(slots.max(initial=-1)) + 1 - len(self._holds)) > 0:
            self._holds = np.pad(self._holds, (0, missing))

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)
        self._make_room(slots)
        self._holds[slots] = _NOTHING

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        self._make_room(slots)
        seen = self._see(slots, obs)
        distribution, _, state = self._network(seen)
        actions = self._network.actions.for_env(self._drawn(slots.tolist(), distribution))
        never = np.zeros(len(slots), bool)
        self._keep(slots, Step(seen, state, actions, np.zeros(len(slots)), never, never))
        return actions

    def _keep(self, slots: Ints, step: Step) -> None:
        if not self._holds.any() or self._last.seen.dtype != step.seen.dtype:  # that is another env's
            self._last = step.rows(np.zeros(len(self._holds), int))
        elif len(self._last.seen) < len(self._holds):
            self._last = self._last.rows(np.arange(len(self._holds)) % len(self._last.seen))
        kept: Any
        for kept, new in zip(self._last, step, strict=True):
            if kept is not None:
                kept[slots] = new
        self._holds[slots] = _STEP

    def _drawn(self, slots: list[int], distribution: Distribution) -> Array:
        if isinstance(distribution, Gaussian):
            return self._sampler.sample(slots, distribution.normal, self._temperature)
        return self._sampler.choose(slots, distribution.log_probs.numpy(), self._temperature)

    def _see(self, slots: Ints, obs: Array) -> Tensor:
        holds, network = self._holds[slots], self._network
        if (holds == _STEP).all():
            return network.read(obs, self._last.rows(slots))
        if (holds == holds[0]).all():
            return network.begin(obs, self._last.seen[slots] if holds[0] == _LEVEL_END else None)
        parts = [self._see(slots[holds == kind], obs[holds == kind]) for kind in np.unique(holds)]
        return torch.cat(parts)[holds.argsort(kind="stable").argsort()]

    def arrays(self) -> Arrays:
        return weights_of(self._network)


class RememberingPolicy(RawPolicy):
    @torch.no_grad()
    def feedback(self, slots: Ints, rewards: Doubles, info: Mapping[str, Array]) -> None:
        last = self._last
        last.rewards[slots], last.completed[slots] = rewards, info["completed"]
        last.game_over[slots] = info["game_over"]
        if len(up := slots[info["level_up"]]):
            last.seen[up] = self._see(up, frames_of(info["last_frame"], info["level_up"]))
            self._holds[up] = _LEVEL_END


def weights_of(network: Network) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
