"""A baseline has a few variants, and spends training steps only on finding its strongest."""

import itertools
from collections.abc import Callable

import numpy as np

from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_envs.arrays import Array, Doubles, Ints
from f3_envs.seeds import derive_seed

SLOTS = 1024


def compare_variants(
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
