"""The expert, and the record of what an agent learned from outside its metered steps."""

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import evaluate, load_policy, train
from f3_agents.agents.policies import FunctionPolicy
from f3_agents.results.report.learning import _curve
from f3_agents.results.runs import find_runs
from f3_envs import F3Error, WorldPlan
from f3_envs.grid.board import start_position
from f3_envs.grid.rules import GridRules
from f3_envs.grid.screen import CELLS, DOWN, FIRST_CLICK, RESTART, RIGHT, UP
from f3_envs.grid.tiles import CLICKABLE
from f3_envs.registry import load_game
from f3_envs.runtime.episode import RUNNING
from tests.analysis.test_failures import ROOM
from tests.toy_agents import ICE, SMALL, TableAgent, scripted

PLAN = WorldPlan("easy/train/0..3", "easy/validation/0")


def trained_by(script, game=ICE, plan=PLAN, **arguments):
    return train(scripted(script), game, plan=plan, boundaries=1, **{"budget": 9999} | arguments)


def marks(policy, *worlds):
    return [episode.exposure for episode in evaluate(policy, worlds=worlds, episodes=1).episodes]


def on_any_game(script, game, plan=PLAN):
    """With a policy that plays every game."""

    class Idle(scripted(script)):
        def freeze(self):
            return FunctionPolicy(lambda obs: 0)

        def load(self, arrays):
            return self.freeze()

    train(Idle, game, plan=plan, boundaries=1, budget=9999, env_args={"time_limit": 60})


@pytest.mark.parametrize("all_best", [False, True])
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("Sokoban", {"symmetry": "random"}),
        ("Rulebook", {"start_shift": 2}),
        ("SwitchDoor", {"symmetry": "random", "twists": {"layout": "random", "delay": 1}}),
        ("ColorToggle", {"twists": {"delay": 2, "repeat": 2}}),
    ],
)
def test_after_any_mistakes_the_expert_wins_in_the_actions_that_it_promised(game, options, all_best):
    def script(run, _):
        envs, rng = (
            run.make_envs(8, obs_mode="cells", autoreset_mode="disabled", **options),
            np.random.default_rng(0),
        )

        def any_of(mask):
            return (mask * (1 + rng.random(mask.shape))).argmax(1)

        envs.reset(seed=0)
        for _ in range(3):
            envs.step(any_of(envs.action_masks()), active=run.expert(envs).distances > 0)
        promised = run.expert(envs).distances
        assert np.nanmax(promised) > 2
        for taken in range(int(np.nanmax(promised)) + 1):
            actions, distances = run.expert(envs, all_best=all_best)
            np.testing.assert_array_equal(distances, np.maximum(promised - taken, 0))
            if taken < np.nanmax(promised):
                envs.step(any_of(actions) if all_best else actions, active=distances > 0)

    on_any_game(script, game)


@pytest.mark.parametrize(("delay", "repeat"), [(2, 1), (0, 3), (1, 2)])
def test_color_toggles_equations_allow_for_clicks_under_way(delay, repeat):
    game, rng = load_game("ColorToggle"), np.random.default_rng(0)
    level = game.authored("classic-1").data
    nodes, position = FIRST_CLICK + np.flatnonzero(level[:CELLS] & CLICKABLE), start_position(level)
    for action in rng.choice(nodes, 4).repeat(repeat).tolist():
        if game.advance(level, position, action, delay, repeat) == RUNNING:
            searched = GridRules.shortest(game, level, position, delay, repeat)
            assert len(game.shortest(level, position, delay, repeat)) == len(searched)


def test_the_expert_restarts_from_a_dead_end_and_searches_once(tmp_path, monkeypatch):
    (tmp_path / "level.txt").write_text(ROOM)

    def script(run, envs):
        for action in (UP, RIGHT):
            envs.step(np.full(4, action))
        assert run.expert(envs, all_best=True).actions[0].nonzero()[0].tolist() == [RESTART]
        envs.step(np.full(4, DOWN))
        first = run.expert(envs)
        with monkeypatch.context() as patch:
            patch.delattr(GridRules, "shortest")
            envs.step(np.full(4, UP))
            assert [own.tolist() for own in (*first, *run.expert(envs))] == [[RESTART] * 4, [4] * 4] * 2

    trained = trained_by(script, "Sokoban", WorldPlan([tmp_path / "level.txt"], "easy/validation/0"))
    assert (trained.outcome.conditions.track, trained.outcome.conditions.aids) == ("taught", ["the solver"])
    assert marks(trained.policy, "easy/test/0") == ["unseen"]


def test_the_expert_takes_only_metered_grid_envs():
    with pytest.raises(F3Error, match="takes an env from"):
        trained_by(lambda run, envs: run.expert(gym.make_vec(ICE, 2)))
    with pytest.raises(F3Error, match="plays grid games"):
        on_any_game(
            lambda run, envs: run.expert(envs), "gym:FrozenLake-v1", WorldPlan("train/0", "validation/0")
        )


def test_a_solution_from_another_env_counts_as_training_on_its_world():
    def script(run, envs):
        env = gym.make(ICE, worlds="easy/test/1")
        env.reset(), env.unwrapped.solution()

    trained = trained_by(script)
    assert (trained.outcome.conditions.track, trained.outcome.unmetered_steps) == ("taught", 0)
    assert marks(trained.policy, "easy/test/1", "easy/test/2") == ["train", "unseen"]


@pytest.mark.parametrize(
    ("declared", "steps", "expected", "track"),
    [
        ({}, 1, ["unseen", "unseen"], "raw"),
        ({}, 0, ["unknown", "unknown"], "raw"),
        ({"aids": ["demonstrations"]}, 1, ["unknown", "unknown"], "raw"),
        ({"track": "taught"}, 1, ["unknown", "unknown"], "taught"),
        ({"aids": ["a hint"], "trained_on": []}, 0, ["unseen", "unseen"], "raw"),
        ({"aids": ["demonstrations"], "trained_on": "easy/test/0..1"}, 0, ["train", "unseen"], "taught"),
    ],
)
def test_a_world_is_unseen_only_if_all_learning_is_accounted_for(declared, steps, expected, track):
    trained = trained_by(lambda run, envs: (run.declare(**declared), steps and envs.step(np.zeros(4, int))))
    assert marks(trained.policy, "easy/test/1", "easy/test/2") == expected
    assert trained.outcome.conditions.track == track


def test_a_resumed_run_remembers_its_dataset_and_its_expert(tmp_path):
    level = tmp_path / "level.txt"
    env = gym.make(ICE, worlds="easy/test/7").unwrapped
    level.write_text(env.worlds.game.format(env.worlds[0].level))

    class Once(TableAgent):
        def train(self, run):
            envs = run.make_envs(1, obs_mode="cells")
            if run.resume() is None:
                envs.reset(seed=0)
                run.declare(trained_on=[level, "easy/validation/0"]), run.expert(envs)
                envs.step(np.zeros(1, int)), run.safe_point()
                level.unlink()
                raise KeyboardInterrupt

    arguments = {"plan": SMALL, "budget": 2, "boundaries": 2, "out": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        train(Once, ICE, **arguments)
    conditions = train(Once, ICE, **arguments).outcome.conditions
    assert conditions.aids == ["a dataset or a teacher", "the solver"]
    assert "selected on worlds of its dataset" in conditions.departures
    played = evaluate(load_policy(tmp_path / "run", Once), split="train", episodes=1).episodes
    assert env.worlds[0].digest in {episode.digest for episode in played if episode.exposure == "train"}


def test_an_informed_agents_policy_needs_no_inform():
    class Informed(scripted(lambda run, envs: (sim := run.simulator(envs)).step(sim.now(0), UP))):
        access = "informed"

    assert train(Informed, ICE, plan=PLAN, budget=9).outcome.simulated_steps == 1


class Offline(TableAgent):
    """It takes no step, and its table changes in each of twelve epochs."""

    def train(self, run):
        run.make_envs(1, obs_mode="cells")
        run.declare(trained_on="easy/train/50..59")
        saved = run.resume() or {"table": self.table, "epoch": 0}
        self.table = saved["table"]
        run.safe_point()
        for self.epoch in range(saved["epoch"] + 1, 13):
            self.table[:, self.epoch % 4] += self.epoch
            run.safe_point(progress=self.epoch / 12)

    def checkpoint(self):
        return {"table": self.table, "epoch": self.epoch}


def test_an_offline_learner_makes_checkpoints_by_its_own_progress_and_resumes(tmp_path):
    seen = []

    def interrupt_once(boundary):
        seen.append(boundary.index)
        if seen == [0, 1, 2, 3]:
            raise KeyboardInterrupt

    arguments = {"plan": PLAN, "budget": 99, "boundaries": 4}
    with pytest.raises(KeyboardInterrupt):
        train(Offline, ICE, out=tmp_path, callback=interrupt_once, **arguments)
    resumed = train(Offline, ICE, out=tmp_path, callback=interrupt_once, **arguments)
    assert seen == [0, 1, 2, 3, 3, 4]
    assert resumed.outcome.curve == train(Offline, ICE, **arguments).outcome.curve
    assert [row.get("log_share_done") for row in resumed.outcome.curve] == [None, 0.25, 0.5, 0.75, 1]
    assert _curve(find_runs([tmp_path])[0][0])[0].tolist() == [0, 24.75, 49.5, 74.25, 99]


def test_tensorboard_spreads_an_offline_learner_over_the_budget(f3, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    (plan := tmp_path / "plan.toml").write_text('train = "easy/train/0..3"\nvalidation = "easy/validation/0"')
    flags = ("--env", ICE, "--plan", plan, "--budget", 100, "--boundaries", 4, "--out", tmp_path / "run")
    assert f3("train", f"{__name__}:Offline", *flags, "--tensorboard").returncode == 0
    logged = events.EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    assert [event.step for event in logged.Scalars("clean/completion")] == [0, 25, 50, 75, 100]


@pytest.mark.parametrize(("progress", "said"), [(0.5, "before any learning"), (50, "from 0 to 1")])
def test_progress_is_a_share_and_begins_before_learning(progress, said):
    with pytest.raises(F3Error, match=said):
        trained_by(lambda run, envs: run.safe_point(progress=progress))
