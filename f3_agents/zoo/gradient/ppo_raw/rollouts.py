"""Playing a network in the training envs."""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from f3_agents.training.metered import MeteredEnv
from f3_agents.zoo.gradient.ppo_raw.networks import Network, Step, frames_of
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings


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
        ended, cut, up = (
            terminated | truncated,
            truncated & ~terminated,
            info["level_up"] if envs.campaign else never,
        )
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
        reward = s.reward_scale * tensor(rewards).float() - s.idle_cost * tensor(idle)
        stops = tensor(ended if across_levels else ended | up), tensor(np.stack([cut, late]))
        steps.append((step.seen, actions, distribution.log_prob(actions), value, reward, *stops))
        infos.append(info)
    every_seen, actions, log_probs, values, reward, ends, cuts = map(torch.stack, zip(*steps, strict=True))
    last = network(torch.cat([seen, *cut_off])).value
    when, _, where = cuts.nonzero(as_tuple=True)
    reward[when, where] += (
        s.gamma * last[len(seen) :]
    )  # a time limit is no ending: what it cut off still counts
    return Rollout(every_seen, actions, log_probs, values, reward, ends, last[: len(seen)], infos), seen
