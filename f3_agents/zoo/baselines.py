"""Baselines that learn nothing about a world: the scores that an agent has to beat.

Each has a few variants, and spends training steps only on finding its strongest.
"""

import itertools
from collections.abc import Callable

import numpy as np

from f3_agents.contract.interface import Arrays, Policy
from f3_agents.contract.metered import MeteredEnv
from f3_agents.contract.run import Run
from f3_agents.zoo.network import NOT_OFFERED, StreamPolicy, choose
from f3_agents.zoo.views.cells import COLOURS, OBJECT, ColourKinds
from f3_envs.arrays import Array, Doubles, Ints
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.seeds import derive_seed

RANDOM_VARIANTS = ("objects", "no restart", "uniform", "objects and restart")
_SLOTS = 1024
_RUN_RIGHT, _JUMP_RIGHT = 2, 5


def _race(
    run: Run, envs: MeteredEnv, entrants: Ints, worlds: int, act: Callable[[Ints, Ints, Array], Array]
) -> Doubles | None:
    """Each entrant's merit over the same random training worlds, or None if the budget ends first.

    `act` is given each slot's entrant, the steps of its episode so far, and its observation.
    """
    rng = np.random.default_rng(derive_seed(run.seed, run.steps_used))
    picks, seeds = rng.integers(len(envs.worlds), size=worlds), rng.integers(2**62, size=worlds)
    merit = np.zeros(len(entrants))
    for first in range(0, len(entrants) * worlds, envs.num_envs):
        who, where = np.divmod(np.arange(first, first + envs.num_envs), worlds)
        active = who < len(entrants)
        who = np.where(active, who, 0)
        obs, _ = envs.reset_slots(range(envs.num_envs), picks[where], seeds[where])
        for step in itertools.count():
            if not active.any():
                break
            if active.sum() > run.steps_left:
                return None
            actions = act(entrants[who], np.full(envs.num_envs, step), obs)
            obs, _, terminated, truncated, info = envs.step(actions, active)
            if (ended := terminated | truncated).any():
                final = info["final_info"]
                # Completions count most; progress and then speed break ties.
                score = final["completed"] * (1 + 1e-3 / (step + 1)) + 0.01 * final["progress"]
                np.add.at(merit, who[ended], score[ended])
                active &= ~ended
    return merit


class RandomPolicy(StreamPolicy):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        self._arrays = arrays

    def scores(self, variants: Ints, obs: Array) -> Array:
        """Zero for the actions that each variant picks from."""
        scores = np.zeros((len(obs), int(self._arrays["actions"][0])), np.float32)
        if obs.ndim == 3:
            names = np.array(RANDOM_VARIANTS)[variants]
            scores[np.isin(names, ("objects", "no restart")), RESTART] = NOT_OFFERED
            if scores.shape[1] > FIRST_CLICK:
                scenery = ~self._arrays["objects"][obs.reshape(len(obs), -1) % COLOURS]
                scores[:, FIRST_CLICK:][scenery & np.char.startswith(names, "objects")[:, None]] = NOT_OFFERED
        return scores

    def act_on(self, slots: Ints, obs: Array) -> Array:
        variants = np.repeat(self._arrays["variant"], len(obs))
        return choose(self.scores(variants, obs), 1.0, self.streams, slots)[0]

    def arrays(self) -> Arrays:
        return self._arrays


class RandomAgent:
    """Uniform play. On grids, the strongest of that, play without restart, and moves plus visible objects."""

    def __init__(self) -> None:
        self._arrays: Arrays = {}

    def train(self, run: Run) -> None:
        envs = run.make_envs(_SLOTS, obs_mode="cells")
        run.declare(view="blind", curriculum="none")
        self._arrays = {"actions": np.array([envs.action_count]), "variant": np.array([0])}
        if run.family != "grid":
            return
        if envs.action_count > FIRST_CLICK:
            self._arrays["objects"] = ColourKinds.from_meanings(run.colour_meanings(envs)).table == OBJECT
        policy, slots = RandomPolicy(self._arrays), np.arange(_SLOTS)
        policy.reset(slots, np.array([derive_seed(run.seed, slot) for slot in range(_SLOTS)]))
        variants = np.arange(len(RANDOM_VARIANTS))
        worlds = int(np.clip(run.budget // (200 * len(variants)), 1, 512))
        merit = _race(
            run,
            envs,
            variants,
            worlds,
            lambda who, _, obs: choose(policy.scores(who, obs), 1.0, policy.streams, slots)[0],
        )
        if merit is not None:
            self._arrays = self._arrays | {"variant": np.array([merit.argmax()])}

    def freeze(self) -> Policy:
        return RandomPolicy(self._arrays)

    def load(self, arrays: Arrays) -> Policy:
        return RandomPolicy(arrays)


def key_patterns() -> list[tuple[int, ...]]:
    """Every cycle of up to three actions, and every run to the right with a jump every 2 to 24 decisions."""
    hops = [
        (_JUMP_RIGHT,) * held + (_RUN_RIGHT,) * (period - held)
        for period in range(2, 25)
        for held in range(1, min(period, 9))
    ]
    short = [keys for length in (1, 2, 3) for keys in itertools.product(range(6), repeat=length)]
    goes_right = [keys for keys in short if sum(k % 3 == 2 for k in keys) > sum(k % 3 == 1 for k in keys)]
    return list(dict.fromkeys(hops + goes_right))


class PatternPolicy(Policy):
    def __init__(self, keys: Array) -> None:
        self._keys = keys
        self._played: dict[int, int] = {}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._played |= dict.fromkeys(np.asarray(slots).tolist(), 0)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        steps = np.array([self._played.get(slot, 0) for slot in slots.tolist()])
        self._played.update(zip(slots.tolist(), (steps + 1).tolist(), strict=True))
        return np.take(self._keys, steps, mode="wrap")

    def arrays(self) -> Arrays:
        return {"keys": self._keys}


class PatternAgent:
    """The best of `key_patterns`, found by successive halving on training worlds."""

    def __init__(self) -> None:
        self._patterns = key_patterns()
        self._best = 0

    def train(self, run: Run) -> None:
        envs = run.make_envs(_SLOTS)
        run.declare(view="blind", curriculum="none")
        lengths = np.array([len(keys) for keys in self._patterns])
        table = np.array([np.resize(keys, lengths.max()) for keys in self._patterns])
        entrants, totals = np.arange(len(table)), np.zeros(len(table))
        while len(entrants) > 1:
            worlds = max(1, run.budget // (1500 * len(entrants)))
            merit = _race(run, envs, entrants, worlds, lambda who, steps, _: table[who, steps % lengths[who]])
            if merit is None:
                return
            totals[entrants] += merit
            entrants = entrants[np.argsort(-totals[entrants], kind="stable")[: max(1, len(entrants) // 4)]]
            self._best = int(entrants[0])

    def freeze(self) -> Policy:
        return PatternPolicy(np.array(self._patterns[self._best]))

    def load(self, arrays: Arrays) -> Policy:
        return PatternPolicy(arrays["keys"])
