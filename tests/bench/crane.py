"""An env whose failure rate is known at every load, and simulations that run the searches and the gate on it."""

import itertools
import math
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from f3_agents import Policy, import_policy, score
from f3_agents.evaluation.limits.limits import limits
from f3_agents.evaluation.limits.search import STEPS, steps_to
from f3_agents.results.gate import gate
from f3_envs import GymGame

SEARCHED, NOMINAL = (0.0, 2.0), 1.0
GRID = steps_to(NOMINAL, SEARCHED[0], STEPS, False)[:0:-1] + steps_to(NOMINAL, SEARCHED[1], STEPS, False)


class Risk(NamedTuple):
    """The chance of dropping the load. It passes a half at `low` and at `high`, over about four times `slope`."""

    low: float = 0.5
    high: float = 1.5
    slope: float = 0.001
    floor: float = 0.0
    pocket: float = math.inf  # the middle of a band, 0.1 wide, in which half of the episodes fail

    def __call__(self, load):
        edge = 0.5 + 0.5 * math.tanh(max(self.low - load, load - self.high) / self.slope / 2)
        return max(self.floor + (1 - self.floor) * edge, 0.5 * (abs(load - self.pocket) <= 0.05))

    def safe_range(self):
        """Around the nominal load, where at most 10% fail."""
        sides = (np.linspace(NOMINAL, end, 2001) for end in SEARCHED)
        return [next((a for a, b in itertools.pairwise(s) if self(b) > 0.1), s[-1]) for s in sides]


class Crane(gym.Env):
    """One lift, which pays about 10 unless it is dropped. A slip, which is the action, adds to that chance."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Box(0, 1, (1,))
    risk = Risk()

    def __init__(self, load=1.0, wind=0.0, colour=0.5):
        self.load, self.wind = load, wind

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = self.np_random.random(2, "f")
        return self.obs, {}

    def step(self, action):
        dropped = self.np_random.random() < self.risk(self.load + self.wind) + action.item()
        pay = 0.0 if dropped else 9.0 + 2 * self.obs[0].item() - (self.load + self.wind) / 100
        return self.obs, pay, True, False, {}


BY_RETURN = GymGame(Crane, "Crane", headline="return")
BY_RATE = GymGame(Crane, "RatedCrane", completed=lambda last: last.reward > 0)


class Driver(Policy):
    """It slips on a `share` of the worlds, which `luck` picks."""

    def __init__(self, share=0.0, luck=0.0):
        self.share, self.luck = float(share), float(luck)

    def act(self, obs):
        return ((obs[:, 1:] * 997 + self.luck) % 1 < self.share).astype("f")

    def arrays(self):
        return {"share": np.array(self.share), "luck": np.array(self.luck)}


def imported(out, game=BY_RETURN, share=0.0, luck=0.0):
    import_policy(Driver(share, luck), game, out=out, plan="generalization", seed=0)
    return out


def drawn_risk(rng, kind):
    risk = Risk(rng.uniform(0.3, 0.75), rng.uniform(1.25, 1.7))
    return {
        "cliff": risk,
        "slope": risk._replace(slope=0.03),
        "floor": risk._replace(slope=0.01, floor=0.02),
        "pocket": risk._replace(high=1.9, pocket=rng.uniform(1.25, 1.6)),
    }[kind]


def judged(risk, low, high):
    """Whether a range is safe, and the share of the true range that it covers."""
    if low is None:
        return True, 0.0
    least, most = risk.safe_range()
    return least - 1e-3 < low and high < most + 1e-3, (min(high, most) - max(low, least)) / (most - least)


def searched(run, risk, seed):
    """Whether the range of one search is safe, its coverage, and the episodes that it took."""
    Crane.risk = risk
    try:
        found = limits(run, {"load": SEARCHED}, env=BY_RETURN, agent=Driver, fail_below=1, seed=seed)
    finally:
        Crane.risk = Risk()
    return *judged(risk, found.limits[0].low, found.limits[0].high), found.episodes


def passes(folder: Path, game, share, luck, old_share=0.0):
    """Whether a policy passes the gate of 5%, against the policy in `old`, on the test `unseen`."""
    old, new = folder / "old", folder / f"new-{share}-{luck}"
    if not old.exists():
        score(imported(old, game, old_share), agent=Driver, env=game, tests="unseen", episodes=1)
    score(imported(new, game, share, luck), agent=Driver, env=game, like=old)
    return all(check.passed for check in gate(str(new), str(old), 0.05))
