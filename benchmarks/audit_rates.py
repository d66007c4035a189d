"""How often the audit gives each verdict to policies whose nature is known: `python -m benchmarks.audit_rates`."""

import collections
import functools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.speed.table import heading, row
from f3_agents import Policy, audit, load_policy
from f3_agents.analysis.audit.verdict import GENERALISES, NOT_LEARNED, OVERFITTED, REPLAYS, UNCLEAR
from f3_envs.arrays import Array, Ints

AUDITS = 30  # in each row, each with other training worlds
FIRST_WORLD = 5000  # of `medium/validation`, far from those that an audit takes as unseen
GAME, OPTIONS = "Sokoban", {"obs_mode": "cells", "time_limit": 60}
VERDICTS = (GENERALISES, OVERFITTED, REPLAYS, NOT_LEARNED, UNCLEAR)


def solutions(worlds: str) -> Iterator[tuple[list[bytes], list[int]]]:
    env: Any = gym.make(f"F3/{GAME}-v0", worlds=worlds, **OPTIONS).unwrapped
    for index in range(len(env.worlds)):
        first, actions = env.reset(options={"world": index})[0], env.solution()
        yield [first.tobytes(), *(env.step(action)[0].tobytes() for action in actions)], actions


def lookup_table(worlds: str) -> Callable[[Array], int]:
    table = {
        frame: action
        for frames, actions in solutions(worlds)
        for frame, action in zip(frames, actions, strict=False)
    }
    return lambda obs: table.get(obs.tobytes(), 0)


class Replayer(Policy):
    """It knows a world by its first frame, and then plays that world's solution with shut eyes."""

    def __init__(self, worlds: str) -> None:
        self._lists = {frames[0]: actions for frames, actions in solutions(worlds)}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._step = -1

    def act(self, obs: Array) -> Array:
        self._step += 1
        if self._step == 0:
            self._chosen = [
                self._lists.get(frame.tobytes(), next(iter(self._lists.values()))) for frame in obs
            ]
        return np.array([actions[self._step % len(actions)] for actions in self._chosen])


@functools.cache
def stranger() -> Policy:
    return load_policy(f"{GAME}-ppo").policy


NATURES: dict[str, tuple[Callable[[str], Any], tuple[int, ...]]] = {
    "A general policy, told of worlds that it never met": (lambda worlds: stranger(), (1, 3, 10, 90)),
    "A lookup table": (lookup_table, (1, 10)),
    "A list of actions for each world": (Replayer, (1, 10)),
    "Random play": (lambda worlds: lambda obs: np.random.randint(4), (1, 10)),
}


def main() -> None:
    heading(f"Verdicts of {AUDITS} audits on {GAME}", "Policy", "Training worlds", *VERDICTS)
    for nature, (make, counts) in NATURES.items():
        for count in counts:
            found: collections.Counter[str] = collections.Counter()
            for first in range(FIRST_WORLD, FIRST_WORLD + AUDITS * count, count):
                worlds = f"medium/validation/{first}..{first + count - 1}"
                found[
                    audit(make(worlds), GAME, train_worlds=worlds, env_args=OPTIONS, seed=first).verdict
                ] += 1
            row(nature, count, *(found[verdict] for verdict in VERDICTS))


if __name__ == "__main__":
    main()
