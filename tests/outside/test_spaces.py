"""Any action space, and observations, masks and info as the env gives them."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from f3_agents import Policy, check_agent, evaluate, train
from f3_agents.storage.spaces import Spaces
from f3_envs import F3Error, GymGame, WorldPlan, check_game, register

FEW = WorldPlan("train/0..9", "validation/0..1", "test/0..3")
ACTIONS = [
    spaces.Box(-2, 2, (2,)),
    spaces.MultiDiscrete([2, 3], start=[1, -1]),
    spaces.MultiBinary(3),
]
SHOWN = spaces.Dict(
    [
        ("word", spaces.Text(3)),
        ("count", spaces.Box(0, np.inf, (2,), np.int64)),
        ("pair", spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary(2)])),
    ]
)


class Echo(gym.Env):
    """Pays the sum of an action's numbers, for five steps."""

    def __init__(self, actions, shown=None):
        self.action_space, self.observation_space = actions, shown or spaces.Box(0, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.obs, self.steps = self.observation_space.sample(), 0
        return self.obs, {"seed": seed}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        return self.obs, float(np.sum(action)), self.steps == 5, False, {"took": action, "parts": {"a": 1}}


def echo(actions, shown=None):
    return GymGame(lambda: Echo(actions, shown), "Echo")


class Fixed(Policy):
    def __init__(self, action):
        self.action = action

    def act(self, obs):
        return np.array([self.action] * len(obs["word"]))

    def arrays(self):
        return {"action": self.action}


class Sampler:
    """Keeps the best-paid action that it has tried."""

    def train(self, run):
        envs = run.make_envs(2, flatten=False)
        space = envs.single_action_space
        self.best = (run.resume() or {"best": np.ones(space.shape, space.dtype)})["best"]
        obs = envs.observe() if run.steps_used else envs.reset()[0]
        while run.steps_left:
            assert obs in envs.observation_space
            envs.action_space.seed(run.steps_used)
            actions = envs.action_space.sample()
            obs, rewards, *_ = envs.step(actions)
            self.best = actions[0] if rewards[0] > self.best.sum() else self.best
            run.safe_point()

    def freeze(self):
        return Fixed(self.best)

    def checkpoint(self):
        return {"best": self.best}

    def load(self, arrays, observation_space, action_space):
        assert observation_space == SHOWN and action_space in ACTIONS
        return Fixed(arrays["action"])


@pytest.mark.parametrize("actions", ACTIONS, ids=str)
def test_each_kind_of_action_trains_saves_and_resumes(actions):
    check_game(game := echo(actions, SHOWN))
    check_agent(Sampler, game, budget=93)
    with pytest.raises(F3Error, match=r"only Discrete actions.*ppo-raw, random"):
        train("dqn", game)


@pytest.mark.parametrize("space", [SHOWN, *ACTIONS, spaces.Box(-np.inf, np.array([1, 2], "f"))], ids=str)
def test_spaces_are_saved_whole(space):
    saved = Spaces.read(Spaces.of(space, space).to_dict(), "the test")
    assert saved.observation_space == saved.action_space == space


def test_continuous_actions_are_clipped_and_other_wrong_ones_refused():
    assert evaluate(lambda obs: [9, 0.5], echo(ACTIONS[0]), worlds="train/0").mean_return == 12.5
    for actions, wrong, message in [
        (ACTIONS[0], [1, 2, 3], "shape"),
        (ACTIONS[0], [np.nan, 0], "NaN"),
        (ACTIONS[1], [0, 0], r"\[0, 0\] is not in"),
        (ACTIONS[2], [0, 0.5, 1], "is not in"),
    ]:
        with pytest.raises(F3Error, match=message):
            evaluate(lambda obs, wrong=wrong: wrong, echo(actions), worlds="train/0")


def test_a_sticky_action_repeats_whole():
    env = gym.make(register(echo(ACTIONS[0])), sticky=1.0)
    env.reset(seed=0)
    assert [env.step(np.array([k, 1], "f"))[4]["took"].tolist() for k in (-1, 0, 1)] == [[-1, 1]] * 3


def test_observations_and_info_come_as_the_env_gives_them():
    name = register(echo(spaces.Discrete(2), SHOWN))
    obs, info = gym.make(name, worlds="train/7", flatten=False).reset()
    assert (obs in SHOWN, info["seed"], info["world"]) == (True, 7, "train/7")
    envs = gym.make_vec(name, 2, worlds="train/7", flatten=False, autoreset_mode="same_step")
    assert envs.reset()[0]["word"].tolist() == [obs["word"]] * 2
    *_, info = [envs.step(np.array([0, 1])) for _ in range(5)][-1]
    assert (info["final_info"]["took"].tolist(), info["final_info"]["parts"][0]) == ([0, 1], {"a": 1})
    assert (info["final_obs"][1]["word"], info["seed"].tolist(), "took" in info) == (
        obs["word"],
        [7, 7],
        False,
    )


def test_a_policy_gets_the_envs_masks_and_info():
    class Careful(Policy):
        def take_masks(self, masks):
            self.masks = masks

        def take_info(self, info):
            self.info = info

        def act(self, obs):
            assert obs.shape == (1,) and (self.masks()[0] == self.info()[0]["action_mask"]).all()
            return 5 - self.masks()[:, ::-1].argmax(1)

    taxi = next(name for name in gym.registry if name.startswith("Taxi"))
    scores = evaluate(Careful(), f"gym:{taxi}", worlds="train/0", episodes=1, env_args={"flatten": False})
    assert scores.mean_return == -200  # a forbidden pick-up or drop-off costs 10


@pytest.mark.parametrize(
    ("actions", "mean"),
    [
        (spaces.Box(0, 1, (2,), np.int64), 5),
        (spaces.Box(-1, 0, (), np.int8), -2.5),
        (spaces.Box(0, 2, ()), 5),
    ],
    ids=str,
)
def test_integer_and_scalar_boxes_are_played_between_both_bounds(actions, mean):
    game = echo(actions)
    policy = train("random", game, plan=FEW, budget=1, boundaries=1).policy
    assert evaluate(policy, worlds="test/0..59").mean_return == pytest.approx(mean, abs=0.6)
    train("ppo-raw", game, plan=FEW, budget=32, boundaries=1, settings={"num_envs": 2})


def test_gymnasiums_mask_of_multibinary_actions_forces_its_values():
    class Switches(Echo):
        def reset(self, **arguments):
            return super().reset(**arguments)[0], {"action_mask": np.array([2, 0, 1], np.int8)}

    env = gym.make(register(GymGame(lambda: Switches(ACTIONS[2]), "Switches")))
    env.reset()
    assert env.unwrapped.action_masks().tolist() == [True, True, True, False, False, True]


def test_text_alone_reaches_a_policy_that_asks_for_it():
    game, seen = echo(spaces.Discrete(2), spaces.Text(3)), []
    scores = evaluate(
        lambda text: seen.append(text) or 1, game, worlds="train/0", env_args={"flatten": False}
    )
    assert scores.mean_return == 5 and seen[0] in spaces.Text(3)
    with pytest.raises(F3Error, match="flatten=False"):
        evaluate(lambda text: 1, game, worlds="train/0")
