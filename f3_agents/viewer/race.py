"""`f3 race`: policies against each other in one world."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from f3_agents.agents.interface import blame
from f3_agents.evaluation.player import Player
from f3_agents.viewer.panel import Line, with_footer
from f3_envs.arrays import Array
from f3_envs.seeds import derive_seed
from skyline.drawing import RUNNER_COLOURS
from skyline.physics import TICKS_A_SECOND
from skyline.race import parallel_env


def outcome(info: dict[str, Any]) -> str:
    seconds = info["ticks"] / TICKS_A_SECOND
    return f"finished in {seconds:.2f} s" if info["completed"] else f"{info['progress']:.0%}"


def _begin(policy: Any, space: Any, seed: int) -> None:
    """Give a policy what `Loop` gives it when it plays Skyline Run alone."""
    if hasattr(policy, "take_action_space"):
        policy.take_action_space(space)
    if hasattr(policy, "take_info"):
        policy.take_info(lambda: [{}])
    if hasattr(policy, "take_masks"):
        policy.take_masks(lambda: np.ones((1, space.n), bool))
    policy.reset(np.array([0]), np.array([seed]))


def _action(policy: Any, obs: Array) -> Any:
    actions = policy.act_on(np.array([0]), obs[None]) if hasattr(policy, "act_on") else policy.act(obs[None])
    return actions[0]


class Race:
    """Iterating runs it. Each policy drives one runner."""

    def __init__(
        self, names: Sequence[str], players: Sequence[Player], world: str, seed: int, **options: Any
    ) -> None:
        self._env = parallel_env(len(players), worlds=world, render_mode="rgb_array", **options)
        self._names, self._seed = names, seed
        start = os.path.commonprefix(names)  # noqa: RUF071 - cut back to a whole folder below
        self._shared = "".join(start.rpartition(os.sep)[:2])
        self._policies = {k: own.policy for k, own in zip(self._env.possible_agents, players, strict=True)}

    def standings(self) -> list[dict[str, Any]]:
        """In the order in which the policies were given."""
        infos = self._env.standings().values()
        return [{"policy": name, **info} for name, info in zip(self._names, infos, strict=True)]

    def _picture(self) -> Image.Image:
        rows = sorted(zip(self.standings(), RUNNER_COLOURS, strict=False), key=lambda pair: pair[0]["place"])
        lines = [
            Line(f"{row['place']}. {row['policy'].removeprefix(self._shared)[-30:]}   {outcome(row)}", colour)
            for row, colour in rows
        ]
        return with_footer(Image.fromarray(self._env.render()), lines)

    def __iter__(self) -> Iterator[Image.Image]:
        env = self._env
        obs, _ = env.reset(seed=self._seed)
        with blame("A policy"):
            for agent, policy in self._policies.items():
                _begin(policy, env.action_space(agent), derive_seed(self._seed, agent))
        yield self._picture()
        while env.agents:
            with blame("A policy"):
                actions = {agent: _action(self._policies[agent], obs[agent]) for agent in env.agents}
            obs, rewards, *_ = env.step(actions)
            with blame("A policy"):
                for agent, reward in rewards.items():
                    if hasattr(policy := self._policies[agent], "feedback"):
                        policy.feedback(np.array([0]), np.array([reward]), env.outcome(agent))
            yield self._picture()
