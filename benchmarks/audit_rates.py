"""How often the audit gives each verdict to known policies: `python -m benchmarks.audit_rates [GAME [AUDITS]]`."""

import collections
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.speed.table import heading, row
from f3_agents import Policy, audit, load_policy
from f3_agents.evaluation.audit.verdict import GENERALISES, NOT_LEARNED, OVERFITTED, REPLAYS, UNCLEAR
from f3_envs import GymGame
from f3_envs.arrays import Array, Ints
from f3_envs.registry import GameSource
from f3_envs.runtime.env import F3Env

AUDITS = 30  # in each row, each with other training worlds
FIRST_WORLD = 5000  # of the validation split, far from those that an audit takes as unseen
FEW = (1, 10)  # training worlds
VERDICTS = (GENERALISES, OVERFITTED, REPLAYS, NOT_LEARNED, UNCLEAR)


class Task(NamedTuple):
    env: GameSource
    options: dict[str, Any]
    split: str
    general: Callable[[], Any]  # gives a policy that plays any world well
    guess: Callable[[Array], Any]  # a random action
    teacher: Callable[[Array], Any] | None = None  # by default, the solver
    counts: tuple[int, ...] = (1, 3, 10, 90)  # of training worlds, for a general policy


def swing_up(obs: Array) -> Array:
    """Pump energy into the pendulum, and hold it once it is near the top."""
    angle, speed = np.arctan2(obs[1], obs[0]), obs[2]
    lacking = 15 * (1 - obs[0]) - speed**2 / 2
    return np.clip([-10 * angle - 2 * speed if obs[0] > 0.85 else lacking * speed], -2, 2).astype("f")


class Shop(gym.Env[Array, int]):
    """Stock for each of ten days' weather. A level sets what a day pays anyway, and what the right stock adds."""

    def __init__(self) -> None:
        self.observation_space, self.action_space = gym.spaces.Box(0, 100, (3,)), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._base, self._bonus = self.np_random.uniform(0, 100), self.np_random.uniform(5, 15)
        self._rain, self._day = self.np_random.integers(2, size=11), 0
        return self._look(), {}

    def _look(self) -> Array:
        return np.array([self._rain[self._day], self._base, self._day], "f")

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        takings = self._base + self._bonus * (action == self._rain[self._day])
        self._day += 1
        return self._look(), float(takings), self._day == 10, False, {}


def stock(obs: Array) -> int:
    return int(obs[0])


SHOP = GymGame(Shop, "Shop")
TASKS = {
    "Sokoban": Task(
        "Sokoban",
        {"obs_mode": "cells", "time_limit": 60},
        "medium/validation",
        lambda: load_policy("Sokoban-ppo").policy,
        lambda obs: np.random.randint(4),
    ),
    "Pendulum": Task(
        "gym:Pendulum-v1",
        {"time_limit": 150},
        "validation",
        lambda: swing_up,
        lambda obs: np.random.uniform(-2, 2, 1),
        swing_up,
        FEW,
    ),
    "Shop": Task(
        SHOP, {"time_limit": 10}, "validation", lambda: stock, lambda obs: np.random.randint(2), stock
    ),
}


def solutions(task: Task, worlds: str) -> Iterator[tuple[list[bytes], list[Any]]]:
    env: Any = F3Env(task.env, worlds=worlds, **task.options)
    for index in range(len(env.worlds)):
        frames = [env.reset(options={"world": index})[0]]
        actions = [] if task.teacher else env.solution()
        for step in range(task.options["time_limit"] if task.teacher else len(actions)):
            actions += [task.teacher(frames[-1])] if task.teacher else []
            frames.append(env.step(actions[step])[0])
        yield [frame.tobytes() for frame in frames], actions


def lookup_table(task: Task, worlds: str) -> Callable[[Array], Any]:
    table = {
        frame: action
        for frames, actions in solutions(task, worlds)
        for frame, action in zip(frames, actions, strict=False)
    }
    nothing = next(iter(table.values())) * 0
    return lambda obs: table.get(obs.tobytes(), nothing)


class Replayer(Policy):
    """It knows a world by its first frame, and then plays that world's solution with shut eyes."""

    def __init__(self, task: Task, worlds: str) -> None:
        self._lists = {frames[0]: actions for frames, actions in solutions(task, worlds)}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._step = -1

    def act(self, obs: Array) -> Array:
        self._step += 1
        if self._step == 0:
            self._chosen = [
                self._lists.get(frame.tobytes(), next(iter(self._lists.values()))) for frame in obs
            ]
        return np.array([actions[self._step % len(actions)] for actions in self._chosen])


def general(task: Task, worlds: str) -> Any:
    return task.general()


NATURES: dict[str, Callable[[Task, str], Any]] = {
    "A general policy, told of worlds that it never met": general,
    "A lookup table": lookup_table,
    "A list of actions for each world": Replayer,
    "Random play": lambda task, worlds: task.guess,
}


def main(game: str = "Sokoban", audits: int | str = AUDITS) -> None:
    task = TASKS[game]
    heading(f"Verdicts of {audits} audits on {game}", "Policy", "Training worlds", *VERDICTS)
    for nature, make in NATURES.items():
        for count in task.counts if make is general else FEW:
            found: collections.Counter[str] = collections.Counter()
            for first in range(FIRST_WORLD, FIRST_WORLD + int(audits) * count, count):
                worlds = f"{task.split}/{first}..{first + count - 1}"
                done = audit(
                    make(task, worlds), task.env, train_worlds=worlds, env_args=task.options, seed=first
                )
                found[done.verdict] += 1
            row(nature, count, *(found[verdict] for verdict in VERDICTS))


if __name__ == "__main__":
    main(*sys.argv[1:])
