"""Random play and fixed key patterns. Each has a few variants, and trains only to find the strongest."""

import contextlib
import itertools
from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Discrete

from f3_agents.agents.interface import Arrays, Policy
from f3_agents.agents.policies import UniformPolicy
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import SlotPolicy, choose
from f3_agents.zoo.common.network import NOT_OFFERED
from f3_agents.zoo.common.views.cells import COLOURS, OBJECT, colour_kinds
from f3_envs.arrays import Array, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.game import Engine, ViewKind
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.seeds import derive_seed

SLOTS = 1024
OBJECTS, NO_RESTART, UNIFORM, OBJECTS_AND_RESTART = VARIANTS = range(4)  # of random play
_RUN_RIGHT, _JUMP_RIGHT = 2, 5
PATTERNS_TRIED = 12


def compare_variants(
    run: Run, envs: MeteredEnv, entrants: Ints, worlds: int, act: Callable[[Ints, int, Array], Array]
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
        step = 0
        while active.any():
            if active.sum() > run.steps_left:
                return None
            actions, step = act(entrants[who], step, obs), step + 1
            obs, _, terminated, truncated, info = envs.step(actions, active)
            if (ended := terminated | truncated).any():
                final = info["final_info"]
                # Completions count most; progress and then speed break ties.
                score = final["completed"] * (1 + 1e-3 / step) + 0.01 * final["progress"]
                np.add.at(merit, who[ended], score[ended])
                active &= ~ended
    return merit


class RandomPolicy(SlotPolicy):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        self._arrays = arrays

    def act_on(self, slots: Ints, obs: Array, variants: Ints | None = None) -> Array:
        """Each slot plays one of `variants`, or else the policy's own."""
        variants = np.repeat(self._arrays["variant"], len(obs)) if variants is None else variants
        scores = np.zeros((len(obs), int(self._arrays["actions"][0])), np.float32)
        if obs.ndim == 3 and (variants != UNIFORM).any():
            scores[np.isin(variants, (OBJECTS, NO_RESTART)), RESTART] = NOT_OFFERED
            if scores.shape[1] > FIRST_CLICK:
                scenery = ~self._arrays["objects"][obs.reshape(len(obs), -1) % COLOURS]
                only_objects = np.isin(variants, (OBJECTS, OBJECTS_AND_RESTART))
                scores[:, FIRST_CLICK:][scenery & only_objects[:, None]] = NOT_OFFERED
        return choose(scores, 1.0, self.streams, slots)[0]

    def arrays(self) -> Arrays:
        return self._arrays


class RandomAgent:
    """Uniform play. On grids, the strongest of that, play without restart, and moves plus visible objects."""

    def train(self, run: Run) -> None:
        self._arrays: Arrays = {}
        envs = run.make_envs(SLOTS, obs_mode="cells")
        run.declare(view="blind", curriculum="none")
        if not isinstance(envs.single_action_space, Discrete):
            return
        first = OBJECTS if run.view == "grid" else UNIFORM
        self._arrays = {"actions": np.array([envs.action_count]), "variant": np.array([first])}
        if run.view != "grid":
            return
        if envs.action_count > FIRST_CLICK:
            meanings = {}
            with contextlib.suppress(F3Error):  # under a palette for each episode, any cell may be an object
                meanings = run.colour_meanings(envs)
            self._arrays["objects"] = colour_kinds(meanings) == OBJECT
        policy, slots = RandomPolicy(self._arrays), np.arange(SLOTS)
        policy.reset(slots, np.array([derive_seed(run.seed, slot) for slot in range(SLOTS)]))
        worlds = int(np.clip(run.budget // (200 * len(VARIANTS)), 1, 512))
        merit = compare_variants(
            run, envs, np.array(VARIANTS), worlds, lambda who, _, obs: policy.act_on(slots, obs, who)
        )
        if merit is not None:
            self._arrays = self._arrays | {"variant": np.array([merit.argmax()])}

    def freeze(self) -> Policy:
        return self.load(self._arrays)

    def load(self, arrays: Arrays) -> Policy:
        return RandomPolicy(arrays) if "actions" in arrays else UniformPolicy()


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


class PatternPolicy(SlotPolicy):
    def __init__(self, keys: Array) -> None:
        super().__init__()
        self._keys = keys

    def act_on(self, slots: Ints, obs: Array) -> Array:
        self._last[slots] += 1  # counts the steps
        return np.take(self._keys, self._last[slots] - 1, mode="wrap")

    def arrays(self) -> Arrays:
        return {"keys": self._keys}


class PatternAgent:
    """The best of `key_patterns`, found by successive halving on training worlds."""

    def train(self, run: Run) -> None:
        self._patterns, self._best = key_patterns(), 0
        envs = run.make_envs(SLOTS)
        run.declare(view="blind", curriculum="none")
        lengths = np.array([len(keys) for keys in self._patterns])
        table = np.array([np.resize(keys, lengths.max()) for keys in self._patterns])
        entrants, totals = np.arange(len(table)), np.zeros(len(table))
        while len(entrants) > 1:
            worlds = max(1, run.budget // (1500 * len(entrants)))
            merit = compare_variants(
                run, envs, entrants, worlds, lambda who, steps, _: table[who, steps % lengths[who]]
            )
            if merit is None:
                return
            totals[entrants] += merit
            entrants = entrants[np.argsort(-totals[entrants], kind="stable")[: max(1, len(entrants) // 4)]]
            self._best = int(entrants[0])

    def freeze(self) -> Policy:
        return PatternPolicy(np.array(self._patterns[self._best]))

    def load(self, arrays: Arrays) -> Policy:
        return PatternPolicy(arrays["keys"])


def blind_players(view: ViewKind, engine: Engine) -> list[Policy]:
    """Random play, and on Skyline Run a spread of key patterns. On a grid they play from `obs_mode="cells"`."""
    if view == "plain":
        return [UniformPolicy(masked=True)]
    objects = colour_kinds(engine.colour_meanings()) == OBJECT
    arrays = {"actions": np.array([engine.action_space.n]), "objects": objects}
    variants = [OBJECTS, OBJECTS_AND_RESTART] if view == "grid" else [UNIFORM]
    players: list[Policy] = [RandomPolicy(arrays | {"variant": np.array([k])}) for k in variants]
    if view == "tiles":
        patterns = key_patterns()
        players += [PatternPolicy(np.array(keys)) for keys in patterns[:: len(patterns) // PATTERNS_TRIED]]
    return players
