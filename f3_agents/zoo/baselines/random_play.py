"""The strongest kind of random play."""

import contextlib

import numpy as np
from gymnasium.spaces import Discrete

from f3_agents.agents.interface import Arrays, Policy
from f3_agents.agents.policies import UniformPolicy
from f3_agents.training.run import Run
from f3_agents.zoo.baselines.variants import SLOTS, compare_variants
from f3_agents.zoo.common.acting import StreamPolicy, choose
from f3_agents.zoo.common.network import NOT_OFFERED
from f3_agents.zoo.common.views.cells import COLOURS, OBJECT, ColourKinds
from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.seeds import derive_seed

RANDOM_VARIANTS = ("objects", "no restart", "uniform", "objects and restart")
UNIFORM = RANDOM_VARIANTS.index("uniform")


class RandomPolicy(StreamPolicy):
    def __init__(self, arrays: Arrays) -> None:
        super().__init__()
        self._arrays = arrays

    def scores(self, variants: Ints, obs: Array) -> Array:
        """Zero for the actions that each variant picks from."""
        scores = np.zeros((len(obs), int(self._arrays["actions"][0])), np.float32)
        if obs.ndim == 3 and (variants != UNIFORM).any():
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
        envs = run.make_envs(SLOTS, obs_mode="cells")
        run.declare(view="blind", curriculum="none")
        if not isinstance(envs.single_action_space, Discrete):
            return
        on_grid = run.view == "grid"
        self._arrays = {
            "actions": np.array([envs.action_count]),
            "variant": np.array([0 if on_grid else UNIFORM]),
        }
        if not on_grid:
            return
        if envs.action_count > FIRST_CLICK:
            meanings = {}
            with contextlib.suppress(F3Error):  # under a palette for each episode, any cell may be an object
                meanings = run.colour_meanings(envs)
            self._arrays["objects"] = ColourKinds.from_meanings(meanings).table == OBJECT
        policy, slots = RandomPolicy(self._arrays), np.arange(SLOTS)
        policy.reset(slots, np.array([derive_seed(run.seed, slot) for slot in range(SLOTS)]))
        variants = np.arange(len(RANDOM_VARIANTS))
        worlds = int(np.clip(run.budget // (200 * len(variants)), 1, 512))
        merit = compare_variants(
            run,
            envs,
            variants,
            worlds,
            lambda who, _, obs: choose(policy.scores(who, obs), 1.0, policy.streams, slots)[0],
        )
        if merit is not None:
            self._arrays = self._arrays | {"variant": np.array([merit.argmax()])}

    def freeze(self) -> Policy:
        return self.load(self._arrays)

    def load(self, arrays: Arrays) -> Policy:
        return RandomPolicy(arrays) if "actions" in arrays else UniformPolicy()
