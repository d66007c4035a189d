"""What the audit may claim on a user's env: which levels are unseen, and what a return shows."""

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import Policy, audit, import_policy, train
from f3_agents.evaluation.audit import verdict as rules
from f3_envs import F3Error, GymGame, WorldPlan

DOORS = np.random.default_rng(0).integers(4, size=200)


class Doors(gym.Env):
    """Each level has a right door. The observation is the level's number, with `noise`."""

    observation_space, action_space = gym.spaces.Box(-1, 999, (1,)), gym.spaces.Discrete(4)

    def __init__(self, levels=200, noise=0.0, follows_seed=True):
        self.levels, self.noise, self.follows_seed = levels, noise, follows_seed

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random if self.follows_seed else np.random.default_rng()
        self.level = options["level"] if options else rng.integers(self.levels)
        return np.array([self.level + 1 + self.noise * rng.random()], "f"), {}

    def step(self, action):
        won = bool(action == DOORS[self.level])
        return np.zeros(1, "f"), float(won), True, False, {"is_success": won}


def knows(levels):
    return lambda obs: DOORS[int(obs[0]) - 1] if int(obs[0]) - 1 in levels else 0


def knows_all(obs):
    return DOORS[int(obs[0]) - 1]


class Table(Policy):
    def act(self, obs):
        return np.array(list(map(knows(range(60)), obs)))

    def arrays(self):
        return {}


class Memoriser:
    """It knows the levels that it trains on, and those that select it."""

    def train(self, run):
        envs = run.make_envs(8)
        envs.reset(seed=0)
        while run.steps_left:
            envs.step(np.zeros(8, int))

    def freeze(self):
        return Table()

    def load(self, arrays):
        return Table()


def listed(make, key, *splits):
    levels = [[{key: value} for value in split] for split in splits]
    return GymGame(make, "Listed", levels=dict(zip(("train", "validation", "test"), levels, strict=False)))


def memorised(validation):
    game = listed(Doors, "level", range(30), range(30, 30 + validation), range(150, 200))
    return train(Memoriser, game, plan=WorldPlan("train/0..29", "validation/0..29"), budget=400).policy


def test_levels_that_selected_the_checkpoint_are_not_unseen():
    found = audit(memorised(validation=70))
    assert found.settings["unseen_worlds"] == [f"validation/{k}" for k in range(30, 70)]
    assert found.verdict == rules.REPLAYS
    assert found.trials["unseen"].completion == np.mean(DOORS[60:100] == 0)
    assert "procedural" not in found.remedy


def test_test_levels_are_played_only_when_they_are_named():
    policy = memorised(validation=30)
    with pytest.raises(F3Error, match=r"--unseen test/0\.\.49"):
        audit(policy)
    found = audit(policy, unseen_worlds=["train/0..29", "validation/0..29", "test/0..49"])
    assert found.settings["unseen_worlds"] == [f"test/{k}" for k in range(50)]
    assert found.verdict == rules.REPLAYS


def test_a_few_lucky_unseen_levels_give_no_verdict():
    lucky = [k for k in range(30, 200) if DOORS[k] == 0][:3]
    found = audit(knows(range(30)), listed(Doors, "level", range(30), lucky), train_worlds="train/0..29")
    assert (found.trials["unseen"].completion, found.verdict) == (1, rules.UNCLEAR)


def test_named_training_worlds_beyond_the_played_sample_are_not_unseen():
    with pytest.raises(F3Error, match="is unseen"):
        audit(knows_all, GymGame(Doors, "Doors"), train_worlds="train/0..2999")
    game = listed(Doors, "level", range(10), range(10, 200))
    found = audit(knows(range(150)), game, train_worlds=["train/0..9", "validation/0..139"], episodes=40)
    assert found.settings["unseen_worlds"] == [f"validation/{k}" for k in range(140, 180)]


@pytest.mark.parametrize("trained_on", [None, "train/0..29"])
@pytest.mark.parametrize("arguments", [{"levels": 1, "noise": 0.01}, {"follows_seed": False}])
def test_seeds_that_may_give_one_level_support_no_claim(tmp_path, arguments, trained_on):
    game = GymGame(lambda: Doors(**arguments), "Doors")
    imported = import_policy(knows_all, game, out=tmp_path, trained_on=trained_on).policy
    found = audit(imported, episodes=40)
    assert (found.trials["training"].completion, found.verdict) == (1, rules.UNCLEAR)
    assert found.settings["same_levels"] and not found.settings["unseen_is_certain"]


def test_an_import_without_a_record_is_not_presumed_new_to_levels_that_repeat(tmp_path):
    found = audit(import_policy(knows_all, GymGame(lambda: Doors(100), "Doors"), out=tmp_path).policy)
    assert len(found.settings["unseen_worlds"]) >= rules.MIN_WORLDS
    assert found.verdict == rules.UNCLEAR


class Shop(gym.Env):
    """Ten days. Each pays the level's `base`, and its `bonus` more for stocking for the weather."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2)

    def __init__(self, pay):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.day = options["level"] if options else self.np_random.random(), 0
        return self.look(), {}

    def look(self):
        self.rain = self.np_random.integers(2)
        return np.array([self.rain, self.level], "f")

    def step(self, action):
        (base, bonus), self.day = self.pay(self), self.day + 1
        takings = float(base + bonus * (action == self.rain))
        return self.look(), takings, self.day == 10, False, {}


def optimal(obs):
    return int(obs[0] > 0.5)


@pytest.mark.parametrize(
    "pay", [lambda shop: (1000 * shop.level, 1), lambda shop: (shop.np_random.normal(0, 1000), 1)]
)
def test_what_is_paid_for_any_play_does_not_hide_a_gain(pay):
    game = GymGame(lambda: Shop(pay), "Shop")
    found, scale = audit(optimal, game, train_worlds="train/0..89"), lambda s: s["good"] - s["blind"]
    assert found.verdict == rules.GENERALISES
    assert found.evidence.learned.value * scale(found.settings["scale"]) == pytest.approx(5, abs=0.5)
    assert audit(lambda obs: 0, game, train_worlds="train/0..89").verdict == rules.NOT_LEARNED


@pytest.mark.parametrize(
    ("pay", "verdict"),
    [
        (lambda shop: (1000 * (shop.level < 0.5), 1), rules.GENERALISES),
        (lambda shop: (0, 10 if shop.level < 0.5 else 1), rules.UNCLEAR),
    ],
)
def test_training_levels_that_pay_more_are_no_gap(pay, verdict):
    game = listed(lambda: Shop(pay), "level", np.linspace(0, 0.4, 100), np.linspace(0.6, 1, 400))
    assert audit(optimal, game, train_worlds="train/0..99", episodes=400).verdict == verdict
