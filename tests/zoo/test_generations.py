import numpy as np
import pytest

from f3_agents import evaluate, train
from f3_agents.agents.interface import Policy
from f3_agents.zoo.evolution.generations import WIN_BONUS, Generations, GenerationSettings
from f3_agents.zoo.evolution.neat.settings import LifetimeSettings, NeatSettings
from f3_envs.errors import F3Error
from f3_envs.worlds.plans import WorldPlan

SKYLINE = "F3/SkylineRun-v0"
STAND, RUN_RIGHT = 0, 2
LARGE = WorldPlan("easy/train/0..39", "easy/validation/0")
SMALL = WorldPlan("easy/train/0..2", "easy/validation/0")


class Still(Policy):
    def act(self, obs):
        return np.zeros(len(obs), np.int64)


def within_run(body, env=SKYLINE, plan=LARGE, budget=20_000, **settings):
    """What `body(generations, run)` returns inside a real run."""
    results = []

    class Probe:
        def train(self, run):
            results.append(body(Generations(GenerationSettings(**{"population": 3} | settings), run), run))

        def freeze(self):
            return Still()

    train(Probe(), env, plan=plan, budget=budget, boundaries=1)
    return results[0]


def always(action):
    return lambda slots, members, packed: np.full(len(slots), action)


def recorded(act, **arguments):
    def body(generations, run):
        steps = []
        return generations.play(act, steps.append), steps, run.steps_used

    return within_run(body, **arguments)


def level(tmp_path, text):
    (tmp_path / "level.txt").write_text(text)
    return WorldPlan(f"file:{tmp_path / 'level.txt'}")


def test_equal_candidates_score_equally_despite_chance():
    def body(generations, run):
        return generations.play(lambda slots, members, packed: generations.streams[slots] % 2 * 3 + RUN_RIGHT)

    fitness = within_run(body, sticky=0.3, checkpoint_starts=0.5)
    assert fitness[0] > 0
    assert (fitness == fitness[0]).all()


def test_a_race_halves_the_field_and_ranks_those_who_stopped_below_the_rest():
    running, fields = np.array([2, 8, 0, 6, 4]), {}

    def body(generations, run):
        def act(slots, members, packed):
            clock[slots] += 1
            if clock[0] == 1:
                fields[run.steps_used] = set(members.tolist())
            actions = np.where(clock[slots] <= running[members], RUN_RIGHT, STAND)
            clock[:] %= 10
            return actions

        clock = np.zeros(5 * 4, np.int64)
        return generations.race(act, 3), run.steps_used

    fitness, used = within_run(body, population=5, time_limit=10, fitness="return")
    assert list(fields.values()) == [{0, 1, 2, 3, 4}, {1, 3, 4}, {1, 3}]
    assert used == (5 + 3 + 2) * 4 * 10
    assert np.argsort(fitness).tolist() == np.argsort(running).tolist()
    assert within_run(lambda g, run: g.race(always(STAND), 2), budget=61, patience=5) is None


def test_a_large_plan_is_redrawn_and_a_small_one_played_whole():
    def body(generations, run):
        first = generations.draw()
        generations.play(always(STAND))
        return first.worlds, generations.draw().worlds

    first, second = within_run(body)
    assert len(first) == 4
    assert first != second
    assert within_run(body, plan=SMALL, episodes=7) == ([0, 1, 2] * 2,) * 2
    assert within_run(body, plan=SMALL, episodes=1) == ([0, 1, 2],) * 2


def test_a_stall_is_cut_short_and_a_checkpoint_start_earns_nothing():
    fitness, steps, used = recorded(always(STAND), patience=5, checkpoint_starts=1.0)
    assert fitness.tolist() == [0, 0, 0]
    assert used == 3 * 4 * 5
    assert [step.ended.all() for step in steps] == [False] * 4 + [True]
    assert not any(step.terminated.any() for step in steps)


def test_a_win_terminates_and_idle_slots_cost_nothing(tmp_path):
    plan = level(tmp_path, "@    G\n######\n")
    fitness, steps, used = recorded(
        lambda slots, members, packed: np.where(members == 1, RUN_RIGHT, STAND),
        plan=plan,
        episodes=1,
        patience=2,
    )
    assert fitness.tolist() == pytest.approx([0, 1 + WIN_BONUS + 1 / len(steps), 0])
    assert used == 2 * 2 + len(steps)
    assert (steps[-1].members.tolist(), steps[-1].terminated.tolist()) == ([1], [True])
    assert (steps[-1].packed == steps[-2].next_packed).all()


@pytest.mark.parametrize("lives", [1, 3])
def test_the_last_allowed_death_cuts_an_episode_short(tmp_path, lives):
    plan = level(tmp_path, "@  ^   G\n########\n")
    fitness, steps, _ = recorded(always(RUN_RIGHT), plan=plan, episodes=1, lives=lives, fitness="return")
    assert sum(step.rewards[0] < -1 for step in steps) == lives
    assert fitness[0] == pytest.approx(sum(step.rewards[0] for step in steps))
    assert not steps[-1].terminated.any()


def test_a_time_limit_ends_without_terminating():
    _, steps, _ = recorded(always(STAND), env="F3/Sokoban-v0", time_limit=3)
    assert (len(steps), steps[-1].ended.all(), steps[-1].terminated.any()) == (3, True, False)


@pytest.mark.parametrize(("budget", "whole"), [(31, False), (48, False), (59, False), (60, True)])
def test_a_generation_that_the_budget_cuts_short_has_no_fitness(budget, whole):
    fitness, steps, used = recorded(always(STAND), budget=budget, patience=5)
    assert used == sum(len(step.slots) for step in steps) == budget
    assert (fitness is not None) == whole


@pytest.mark.parametrize("slots", [[0], [2, 1], [1, 1], [-1], [99], [1.0]])
def test_only_playing_slots_can_be_stepped(slots):
    def body(generations, run):
        generations.envs.start_batch([0], [0], 3)
        generations.envs.cut_short(np.array([0]))
        with pytest.raises(F3Error, match="step_batch"):
            generations.envs.step(np.zeros(12, np.int64))
        generations.envs.step_batch(np.array(slots), np.zeros(len(slots), np.int64))

    with pytest.raises(F3Error, match="have not ended"):
        within_run(body)


def test_a_batch_holds_only_training_worlds():
    with pytest.raises(F3Error, match="held out"):
        within_run(lambda generations, run: generations.envs.start_batch(["easy/validation/0"], [0], 1))


def test_each_change_of_action_costs_once():
    def fitness(cost):
        def body(generations, run):
            clock = iter(range(99))
            return generations.play(lambda slots, *_: np.full(len(slots), [1, 1, 0, 0, 1, 1][next(clock)]))

        return within_run(body, fitness="return", change_cost=cost, time_limit=6, episodes=1)

    assert fitness(0.0) - fitness(0.5) == pytest.approx([1.5] * 3)


@pytest.mark.parametrize("view", ["tiles", "grid", "plain"])
def test_lessons_are_all_that_sets_the_neats_apart(view):
    plain, learning = (kind.for_game(view, "", {}).model_dump() for kind in (NeatSettings, LifetimeSettings))
    assert plain.items() <= learning.items()


def test_the_ga_masters_its_one_world():
    policy = train("ga", SKYLINE, plan="single", budget=600_000, boundaries=2).policy
    assert evaluate(policy, split="train", episodes=10).completion >= 0.9
