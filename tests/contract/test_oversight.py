"""What an agent learns from outside the meter is noticed, and nothing that it is handed gives an answer away."""

import copy
import types

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import check_agent, evaluate, to_sb3, train
from f3_envs import F3Error, WorldPlan
from f3_envs.game import Engine, Game, Level
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.sets import World, WorldSet
from tests.toy_agents import ICE, SMALL, TableAgent, TablePolicy, scripted

HELD_OUT = "easy/test/1"


def step_a_vector_env(run, envs):
    outside = gym.make_vec(run.env_id, 3, worlds=HELD_OUT)
    outside.reset(), outside.step(np.full(3, 4))


def step_an_env(run, envs):
    env = gym.make(run.env_id, worlds=HELD_OUT)
    env.reset(), env.step(4), env.step(4), env.step(4)


def peek(run, envs):
    evaluate(lambda obs: 4, ICE, worlds=HELD_OUT, episodes=1, env_args={"time_limit": 3})


@pytest.mark.parametrize("script", [step_a_vector_env, step_an_env, peek])
def test_steps_outside_the_meter_are_recorded_and_fail_the_check(script, caplog):
    trained = train(scripted(script), ICE, plan=SMALL, budget=99)
    assert caplog.text.count("run.make_envs()") == 1
    assert "3 steps outside the meter" in trained.result["conditions"]["departures"]
    assert evaluate(trained.policy, worlds=HELD_OUT).episodes[0].exposure == "train"
    with pytest.raises(F3Error, match="3 steps in an env that the run did not make"):
        check_agent(scripted(script))


def test_selection_and_a_callback_are_not_the_agents_steps():
    def callback(boundary):
        step_an_env(types.SimpleNamespace(env_id=ICE), None)

    assert train(TableAgent, ICE, plan=SMALL, budget=99, callback=callback).result["unmetered_steps"] == 0


def test_a_metered_env_cannot_be_copied():
    with pytest.raises(F3Error, match="cannot be copied"):
        train(scripted(lambda run, envs: copy.deepcopy(envs)), ICE, plan=SMALL, budget=9)


@pytest.mark.parametrize("spoil", [lambda table: np.add(table, [0, 0, 0, 0, 9]), lambda table: table[:1]])
def test_a_saved_policy_that_plays_unlike_the_selected_one_or_not_at_all_is_noticed(caplog, spoil):
    class Forgetful(TableAgent):
        def load(self, arrays):
            return TablePolicy(spoil(arrays["table"]))

    def departures(agent):
        return train(agent, ICE, plan=SMALL, budget=500, boundaries=1).result["conditions"]["departures"]

    assert set(departures(Forgetful)) - set(departures(TableAgent)) == {
        "the saved policy plays unlike the selected one"
    }
    assert "Forgetful.load() plays differently" in caplog.text


def test_state_on_the_class_is_noticed_in_the_second_run(caplog):
    class Hoarder(TableAgent):
        table = np.zeros((499, 5))

        def __init__(self):
            self.rate = 0.5

    first, second = (train(Hoarder, ICE, plan=SMALL, budget=99).policy for _ in range(2))
    assert [evaluate(p, split="test").episodes[0].exposure for p in (first, second)] == ["unseen", "unknown"]
    assert "Hoarder.table, which is on the class" in caplog.text


def reachable(start):
    """All that public attributes, items and methods without arguments lead to."""
    found, queue = {}, [(item, 0) for item in start]
    while queue:
        item, depth = queue.pop(0)
        if id(item) in found or depth > 5 or isinstance(item, type | int | float | np.generic | np.dtype):
            continue
        found[id(item)], more = item, []
        if isinstance(item, dict):
            more = [*item, *item.values()]
        elif isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.dtype == object):
            more = list(item)
        elif type(item).__module__.startswith(("f3_", "skyline")):
            more = [getattr(item, name, None) for name in dir(item) if not name.startswith("_")]
            more += list(item) if hasattr(item, "__iter__") else []
        queue += [(each, depth + 1) for each in more]
    return list(found.values())


def test_nothing_that_an_agent_is_handed_leads_to_an_answer():
    handed = []

    class Informed(TableAgent):
        access = "informed"

        def train(self, run):
            envs = run.make_envs(2, obs_mode="cells", time_limit=1)
            handed.extend(
                [run, envs, to_sb3(envs), run.simulator(envs), envs.reset(), envs.step(np.zeros(2, int))]
            )

        def freeze(self):
            policy, given = super().freeze(), []
            policy.inform = given.append
            policy.reset = lambda *_: handed.extend([given[-1], given[-1].step(given[-1].now(0), 4)])
            return policy

        def load(self, arrays):
            return self.freeze()

    evaluate(train(Informed, ICE, plan=SMALL, budget=9).policy, split="test")
    found = reachable(handed)
    assert "easy/train/19" in [item for item in found if isinstance(item, str)], "the search must go deep"
    assert not [item for item in found if isinstance(item, World | WorldSet | Level | Slots | Engine | Game)]
    words = ("validation/", "test/", "reference", "solution")
    assert not [item for item in found if isinstance(item, str) and any(word in item for word in words)]
    assert any(isinstance(item, Level) for item in reachable([gym.make(ICE).unwrapped.worlds[0]]))


@pytest.mark.parametrize(
    "seeding", [lambda seed: seed, lambda seed: list(range(seed, seed + 16)), lambda seed: 0]
)
def test_neighbouring_seeds_share_no_sequence_of_worlds(seeding):
    met = []

    def script(run, _):
        envs = run.make_envs(16, obs_mode="cells", time_limit=1)
        names = [envs.reset(seed=seeding(run.seed))[1]["world"], envs.step(np.zeros(16, int))[4]["world"]]
        met.append(set(zip(*names, strict=True)))

    for seed in (1, 2, 1):
        train(scripted(script), ICE, plan=WorldPlan("easy/train/0..999", "classic-1"), seed=seed, budget=99)
    assert (met[0] & met[1], met[0] == met[2]) == (set(), True)


def test_training_scores_come_from_worlds_that_the_selected_policy_had_played():
    class Phases(TableAgent):
        """It restarts for ever, then moves at random, and at last restarts again. So the second is selected."""

        def train(self, run):
            envs = run.make_envs(4, obs_mode="cells")
            self.table[:, 4] = 9
            envs.reset(seed=0)  # these worlds are begun, and never played
            for phase in range(2):
                envs.reset_slots(range(4), range(4 * phase, 4 * phase + 4), range(4))
                envs.step(np.full(4, 4))
                self.table[:, 4] = 9 if phase else -9
                run.safe_point()

    plan = WorldPlan("easy/train/0..99999", "easy/validation/0..9")
    trained = train(Phases, ICE, plan=plan, budget=8, boundaries=2)
    assert trained.result["selected_boundary"] == 1
    sample = {episode.world for episode in evaluate(trained.policy, split="train").episodes}
    assert sample == {f"easy/train/{number}" for number in range(4)}
