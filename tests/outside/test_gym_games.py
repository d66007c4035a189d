"""Any Gymnasium env under the contract."""

import json
import secrets
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

from examples.corridor import GAME as CORRIDOR
from f3_agents import audit, check_agent, evaluate, train
from f3_envs import F3Error, GymGame, WorldPlan, check_game
from f3_envs.worlds.sets import WorldSet
from tests.zoo.test_every_learner import LEARNERS, Interrupted, interrupt

FILE = f"{Path(__file__).parents[2]}/examples/corridor.py:GAME"
DOOR_KEY = "gym:minigrid:MiniGrid-DoorKey-5x5-v0"
FEW = WorldPlan("train/0..29", "validation/0..3", "test/0..9")


class Guess(gym.Env):
    """One step: say the number that is shown."""

    def __init__(self, shown=None, actions=None, levels=3):
        self.observation_space, self.levels = shown or spaces.Discrete(3), levels
        self.action_space = actions or spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(self.levels)))
        self.obs = self.observation_space.sample()
        return self.obs, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.obs, float(isinstance(self.obs, np.integer) and action == self.obs), True, False, {}


class Unseeded(Guess):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=secrets.randbits(32))


def guess(**arguments):
    return GymGame(lambda: Guess(**arguments), name="Guess")


@pytest.mark.parametrize(
    "agent", [name for name in LEARNERS if name not in ("ppo-drac", "ppo-symbols", "imitation")]
)
def test_each_learner_learns_it_within_the_budget_and_resumes_exactly(agent, tmp_path):
    arguments = {"plan": FEW, "budget": 9001, "boundaries": 4, "seed": 1}
    whole = train(agent, CORRIDOR, **arguments).result
    assert (whole["steps_used"], whole["conditions"]["view"]) == (9001, "plain")
    assert whole["curve"][-1]["train_return"] > 1.3 * 0.0625  # what random play earns
    with pytest.raises(Interrupted):
        train(agent, CORRIDOR, out=tmp_path, callback=interrupt, **arguments)
    assert train(agent, CORRIDOR, out=tmp_path, **arguments).result["curve"] == whole["curve"]


def test_the_commands_take_a_game_from_a_file_and_a_policy_never_imports_it(f3, tmp_path):
    done = f3("train", "ppo", "--env", FILE, "--budget", 20_000, "--out", tmp_path)
    assert (done.returncode, "return 1.00" in done.stdout) == (0, True)
    for command in ("eval", "audit", "watch"):
        assert "--env FILE.py:NAME" in f3(command, tmp_path).stderr
    scores = json.loads(f3("eval", tmp_path, "--env", FILE, "--split", "test", "--json").stdout)
    assert (scores["worlds"], scores["completion"] > 0.9, scores["return"] > 0.9) == (100, True, True)
    report = f3("audit", tmp_path, "--env", FILE).stdout
    assert report.startswith("Verdict: generalises") and "shifted start" not in report
    assert "return" in f3("watch", tmp_path, "--env", FILE, "--gif", tmp_path / "a.gif").stdout
    assert Image.open(tmp_path / "a.gif").n_frames > 1
    assert "cannot play gym:CartPole-v1" in f3("eval", tmp_path, "--env", "gym:CartPole-v1").stderr


def test_a_policy_that_met_all_48_levels_has_no_unseen_test_world(f3, tmp_path, caplog):
    done = f3("train", "ga", "--env", DOOR_KEY, "--budget", 6000, "--env-arg", "time_limit=1", "--set", "population=4",
              "--set", "parents=2", "--set", "episodes=64", "--out", tmp_path)  # fmt: skip
    assert "gave only 48 distinct levels" in done.stdout
    assert "not shown the text in its observations (mission)" in caplog.text
    shown = f3("eval", tmp_path, "--env", DOOR_KEY, "--split", "test").stdout
    assert (
        "100 of 100 test worlds repeat a level that the policy trained on. So no test world is unseen"
        in shown
    )
    scores = evaluate(tmp_path, DOOR_KEY, split="test")
    assert ({e.exposure for e in scores.episodes}, scores.completion) == ({"train"}, None)
    with pytest.raises(F3Error, match="No world of MiniGrid-DoorKey-5x5-v0 is unseen"):
        audit(tmp_path, DOOR_KEY)


def test_only_the_test_worlds_that_repeat_a_trained_one_are_left_out():
    game = GymGame(lambda: Guess(spaces.Box(0, 1, (2,)), levels=4), name="Guess")
    scores = evaluate(train("ppo", game, plan="single", budget=64).policy, split="test", episodes=1)
    (trained,), test = WorldSet(game, "train/0"), WorldSet(game, "test/0..99")
    same = sum(world.digest == trained.digest for world in test)
    assert 10 < same < 50
    assert (scores.to_dict()["repeats"]["train"], scores.to_dict()["worlds"]) == (same, 100 - same)


def test_an_env_that_does_not_follow_its_seed_is_reported(caplog):
    game = GymGame(lambda: Unseeded(spaces.Box(0, 1, (2,)), levels=10**6), name="Unseeded")
    trained = train("ppo", game, plan=FEW, budget=64)
    assert "Unseeded does not follow its seed" in caplog.text
    assert "the env does not follow its seed" in trained.result["conditions"]["departures"]
    assert {e.exposure for e in evaluate(trained.policy, split="test").episodes} == {"unknown"}
    with pytest.raises(F3Error, match="does not follow its seed"):
        check_game(game)


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (spaces.Box(0, 255, (4, 4, 3), np.uint8), (4, 4, 3)),
        (spaces.Box(-np.inf, np.inf, (), np.float64), (1,)),
        (spaces.Discrete(5, start=-2), (5,)),
        (
            spaces.Dict(a=spaces.Box(0, 1, (2, 2)), b=spaces.Dict(c=spaces.Discrete(3), d=spaces.Text(4))),
            (7,),
        ),
        (spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])]), (7,)),
    ],
)
def test_each_kind_of_observation_is_played(space, shape):
    game, seen = guess(shown=space, actions=spaces.Discrete(3, start=7)), []
    check_game(game)
    evaluate(lambda obs: seen.append(obs.shape) or 2, game, worlds="train/0")
    assert set(seen) == {shape}
    assert train("dqn", game, plan=FEW, budget=500, boundaries=1).result["steps_used"] == 500


def test_completion_has_a_default_and_can_be_given():
    def shares(game):
        scores = evaluate(lambda obs: 0, game, worlds="train/0..2")
        return scores.completion, scores.mean_return > 0

    assert shares("gym:CartPole-v1") == (1, True)  # it terminates with a positive reward
    upright = GymGame(lambda: gym.make("CartPole-v1"), "Upright", completed=lambda last: not last.terminated)
    assert shares(upright) == (0, True)
    assert evaluate(lambda obs: obs.argmax(), guess(), worlds="train/0..9").completion == 1
    assert evaluate(lambda obs: obs.argmin(), guess(), worlds="train/0..9").completion == 0
    found = audit(lambda obs: 0, "gym:CartPole-v1", train_worlds="train/0..4", episodes=40)
    assert found.verdict == "has not learned"


def test_selection_goes_by_return_where_completion_would_mislead():
    result = train("ppo", "gym:CartPole-v1", plan=FEW, budget=24_000, boundaries=3).result
    assert result["validation"]["return"] > 2 * result["initial_validation"]["return"]


def test_a_fingerprint_can_be_given():
    game = GymGame(
        lambda: Guess(spaces.Box(0, 1, (2,)), levels=99), "Guess", fingerprint=lambda env, obs: obs[0] > 0.5
    )
    assert len({world.digest for world in WorldSet(game, "train/0..49")}) == 2


class Informed:
    access = "informed"

    def train(self, run):
        run.simulator(run.make_envs(1))

    def freeze(self): ...


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: train("ppo", "gym:Pendulum-v1"), "only Discrete actions"),
        (lambda: train("ppo", guess(actions=spaces.MultiDiscrete([2, 2]))), "only Discrete actions"),
        (lambda: train("ppo", guess(shown=spaces.Text(3))), "hold no numbers"),
        (lambda: train("ppo", guess(shown=spaces.Sequence(spaces.Discrete(2)))), "has a Sequence"),
        (lambda: train("ppo", guess(shown=spaces.Box(0, 1, (20_000,)))), "Shrink it"),
        (lambda: train("random", guess(actions=spaces.Text(2))), "Convert them with a wrapper"),
        (lambda: train("f3", CORRIDOR), "f3 agent does not play Corridor"),
        (lambda: train(Informed, CORRIDOR), "has no simulator"),
        (lambda: train("ppo", CORRIDOR, env_args={"start_shift": 2}), "no option 'start_shift'"),
        (lambda: train("ppo", CORRIDOR, settings={"view": "crop"}), "set view=plain"),
        (lambda: train("ppo", CORRIDOR, plan=WorldPlan("easy/train/0")), "no tiers. Write train/0"),
        (lambda: train("ppo", "MiniGrid-DoorKey-8x8-v0"), "gym:MODULE:ID"),
        (lambda: train("ppo", "gym:NoSuchThing-v0"), "Name the module that registers it"),
        (lambda: train("ppo", "gym:no_such_module:A-v0"), "No module named 'no_such_module'"),
        (lambda: train("ppo", FILE.replace("GAME", "Corridor")), "Unknown game 'Corridor'.*GAME"),
        (lambda: train("ppo", GymGame(lambda env=Guess(): env, "One")), "the same env each time"),  # noqa: B008
        (lambda: train("ppo", GymGame(Guess, "Sokoban")), "another name"),
    ],
)
def test_what_cannot_be_played_is_refused_by_name(attempt, message):
    with pytest.raises(F3Error, match=message):
        attempt()


def test_check_agent_takes_such_a_game():
    check_agent("ppo", CORRIDOR, budget=2500)
