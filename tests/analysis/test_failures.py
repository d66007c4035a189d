"""Scripted policies whose failures are known by construction."""

import json

import gymnasium as gym
import pytest
from PIL import Image

from f3_agents import audit, train
from f3_agents.evaluation.player import make_player
from f3_agents.results.failures import LENGTH, Failures, diagnose, legend_of
from f3_agents.results.report.build import write_report
from f3_agents.storage.scores import load_scores
from f3_agents.storage.tests import Test
from f3_envs import F3Error, WorldPlan
from f3_envs.grid import distances
from f3_envs.grid.screen import DOWN, LEFT, RESTART, RIGHT, UP
from f3_envs.registry import load_game
from f3_envs.worlds.sets import WorldSet
from tests.analysis.test_audit import ActionList

ROOM = "########\n#      #\n# @$  .#\n#      #\n########\n"  # three pushes to the right win it
POND = "Rules: exit, water drown\n#######\n#w@  *#\n#######\n"


def failures_of(tmp_path, actions, time_limit=20, game="Sokoban", board=ROOM):
    (tmp_path / "level.txt").write_text(board)
    player = make_player(ActionList(actions), game, {"time_limit": time_limit})
    worlds = WorldSet(player.game, [tmp_path / "level.txt"])
    return Failures.of(worlds, player.env_args, player.play(Test.on("test", worlds), record=True))


@pytest.mark.parametrize(
    ("actions", "time_limit", "cause", "fatal_step", "counts"),
    [
        ([RIGHT], 20, "completed", None, {"necessary": 3}),
        ([RIGHT], 2, "out_of_time", None, {"necessary": 2}),
        ([LEFT, RIGHT], 20, "circles", None, {"necessary": 10, "wasted": 10}),
        ([RIGHT, RIGHT, *[UP] * 18], 20, "circles", None, {"necessary": 2, "wasted": 18}),
        ([UP, RIGHT, *[DOWN] * 18], 20, "dead_end", 3, {"wasted": 19, "fatal": 1}),
        ([UP, RIGHT, DOWN, RESTART], 7, "dead_end", 7, {"necessary": 1, "wasted": 4, "fatal": 2}),
        (
            [UP, RIGHT, DOWN, RESTART, RIGHT, RIGHT, RIGHT],
            20,
            "completed",
            None,
            {"necessary": 4, "wasted": 2, "fatal": 1},
        ),
    ],
)
def test_each_script_gets_its_diagnosis(tmp_path, actions, time_limit, cause, fatal_step, counts):
    (found,) = failures_of(tmp_path, actions, time_limit).diagnoses
    assert (found.cause, found.fatal_step, dict(found.actions)) == (cause, fatal_step, counts)


def test_a_deadly_step_is_the_fatal_action(tmp_path):
    found = failures_of(tmp_path, [RIGHT, LEFT, LEFT], game="Rulebook", board=POND).to_dict()
    assert [(e["cause"], e["fatal_step"], e["fatal_action"]) for e in found["episodes"]] == [
        ("killed", 3, LEFT)
    ]
    assert [(row["by"], row["group"]) for row in found["scores"]] == [
        (LENGTH, "1 to 4"),
        ("goal", "exit"),
        ("mechanic", "water"),
    ]


def test_a_cause_that_the_solver_cannot_prove_is_not_guessed(tmp_path, monkeypatch):
    monkeypatch.setattr(distances, "NODE_LIMIT", 2)
    (found,) = failures_of(tmp_path, [UP]).diagnoses
    assert (found.cause, found.fatal_step) == ("unproved", None)


def test_actions_that_do_not_replay_are_refused(tmp_path):
    found = failures_of(tmp_path, [RIGHT])
    with pytest.raises(F3Error, match="do not end as the record says"):
        list(diagnose(found.worlds, {}, [found.diagnoses[0].episode._replace(actions=(UP,) * 3)]))


def test_the_audit_gives_causes_and_draws_the_fatal_action(tmp_path):
    (tmp_path / "level.txt").write_text(ROOM)

    def audited(actions):
        arguments = {"episodes": 2, "env_args": {"time_limit": 9}, "picture": tmp_path / "picture.png"}
        found = audit(ActionList(actions), "Sokoban", train_worlds=[tmp_path / "level.txt"], **arguments)
        return json.loads(json.dumps(found.to_dict()))["failures"]["training"]

    trapped = audited([UP, RIGHT, *[DOWN] * 7])
    assert (trapped["causes"]["dead_end"], trapped["actions"]["fatal"]) == (2, pytest.approx(1 / 9))
    assert Image.open(tmp_path / "picture.png").width > 2 * 512
    assert audited([RIGHT])["actions"]["necessary"] == 1


def test_the_legend_has_the_colours_that_are_drawn(f3):
    (shown,) = json.loads(f3("worlds", "show", "classic-1", "--env", "Rulebook", "--json").stdout)
    env = gym.make("F3/Rulebook-v0", worlds="classic-1")
    drawn = [f"#{pixel.tobytes().hex()}" for pixel in env.reset()[0][::4, ::4].reshape(-1, 3)]
    assert drawn.count(shown["legend"]["player"]) == 1 and set(drawn) <= set(shown["legend"].values())
    game = load_game("Rulebook")
    assert game.parse(shown["text"], "text")[0].digest == shown["digest"]
    assert not legend_of(WorldSet(game, "classic-1"), "classic-1", {"twists": {"palette": 1}})


def test_the_report_counts_the_episodes_that_were_scored(tmp_path, f3):
    plan = WorldPlan("easy/train/0", "easy/validation/0", "easy/test/0..5")
    train("random", "Sokoban", plan=plan, budget=9, out=tmp_path / "run", env_args={"time_limit": 12})
    f3("score", tmp_path / "run", "--tests", "unseen", "--episodes", "1")
    (section,) = [
        s for s in write_report([tmp_path / "run"], tmp_path / "out").sections if s.key == "failures"
    ]
    played = load_scores(tmp_path / "run").table("unseen")
    counts = list(map(int, section.tables[0].rows[0][3:]))
    assert (sum(counts), counts[0]) == (6, played["completed"].sum())
    assert sum(int(row[2]) for row in section.tables[2].rows) == 6
