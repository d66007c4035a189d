"""`make test-arc` runs these on Python 3.12, in an environment without torch."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from PIL import Image

from f3_envs import F3Error
from f3_envs.arc import ArcEnv, _open_arcade

GAMES = Path(__file__).with_name("games")
UP, DOWN, RIGHT, RESET = (1, 0, 0), (2, 0, 0), (4, 0, 0), (0, 0, 0)

if importlib.util.find_spec("arc_agi") is None:
    pytest.skip("needs the arc extra", allow_module_level=True)


@pytest.fixture(autouse=True)
def offline_whatever_the_environment_says(monkeypatch):
    """Any use of the network is stopped before it starts, and fails the test."""
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError("no network in tests")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("ARC_BASE_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("OPERATION_MODE", "competition")
    monkeypatch.setenv("ONLY_RESET_LEVELS", "true")
    yield
    assert not attempts
    assert os.environ["OPERATION_MODE"] == "competition"


def play(env, *actions):
    return [env.step(action) for action in actions][-1]


def test_the_env_passes_gymnasiums_checker():
    assert check_env(ArcEnv(GAMES, "hall"), skip_render_check=True) is None


def test_levels_game_over_and_a_reset_that_keeps_the_level(tmp_path):
    env = ArcEnv(GAMES, "hall", recordings=tmp_path)
    first, info = env.reset()
    assert (info["available_actions"], info["levels_total"]) == ([0, 1, 2, 3, 4], 2)
    dead, _, terminated, _, info = play(env, RIGHT, DOWN)
    assert (info["game_over"], terminated) == (True, False)
    assert np.array_equal(play(env, UP)[0], dead)
    assert np.array_equal(play(env, RESET)[0], first)
    second, reward, _, _, info = play(env, RIGHT, RIGHT, RIGHT)
    assert (reward, info["level_up"], len(info["frames"])) == (1, True, 2)
    again, _, _, _, info = play(env, RESET)  # as a level's first action, the engine would restart the game
    assert info["levels_completed"] == 1
    assert np.array_equal(again[:63], second[:63])
    assert play(env, *[RIGHT] * 6, *[UP] * 4)[2] is True
    assert env.level_actions == [7, 11]
    assert 0 < env.score() < 100
    events = [json.loads(line)["data"] for line in env.recording.read_text().splitlines()]
    assert np.array_equal(events[0]["frame"][0], first)
    assert events[-1]["state"] == "WIN"
    with pytest.raises(F3Error, match="reset"):
        env.step(UP)


def test_clicks_on_any_pixel_undo_and_replies_of_several_frames():
    env = ArcEnv(GAMES, "dots", max_actions=6)
    blank, _ = env.reset()
    assert np.argwhere(play(env, (6, 61, 2))[0]).tolist() == [[2, 61]]
    assert np.array_equal(play(env, (7, 0, 0))[0], blank)
    assert len(play(env, (5, 0, 0))[4]["frames"]) == 3
    assert play(env, UP)[4]["frames"] == []
    for bad in ((8, 0, 0), (6, 64, 0), (1,), (1.5, 0, 0)):
        with pytest.raises(F3Error, match="An ARC action"):
            env.step(bad)
    assert play(env, (6, 61, 2), (5, 0, 0))[1:4] == (1, True, False)
    assert env.score() is None


@pytest.mark.parametrize("agent", ["f3", "random"])
def test_a_crash_is_reported_and_the_other_games_go_on(f3, tmp_path, agent):
    folder = shutil.copytree(GAMES, tmp_path / "games")
    (folder / "bad").mkdir()
    (folder / "bad" / "metadata.json").write_text('{"game_id": "bad"}')
    (folder / "bad" / "bad.py").write_text("import nothing_of_this_name")
    done = f3("arc", folder, "--agent", agent, "--max-actions", 150, "--json", "--out", tmp_path / "out")
    result = json.loads(done.stdout)
    bad, boom, dots, hall = result["games"]
    assert (done.returncode, "nothing_of_this_name" in bad["error"], "the fuse blew" in boom["error"]) == (
        1,
        True,
        True,
    )
    assert (dots["error"], hall["error"], result["score"]) == (None, None, hall["score"])
    assert dots["actions"] <= 150
    assert hall["levels_completed"] >= (2 if agent == "f3" else 1)


def test_a_users_agent_plays(f3, tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Mine:\n    def play(self, env, seed):\n        env.reset(seed=seed)\n"
        "        for _ in range(3):\n            env.step((4, 0, 0))\n"
    )
    done = f3("arc", GAMES, "--games", "hall", "--agent", f"{tmp_path}/mine.py:Mine", "--out", tmp_path)
    assert "1 of 2 levels, with 3 actions" in done.stdout


def test_a_play_that_hangs_or_dies_fails_and_the_others_go_on(f3, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, time\nclass Mine:\n    def play(self, env, seed):\n        env.reset(seed=seed)\n"
        "        if env.game == 'boom':\n            os._exit(3)\n"
        "        for _ in range(3):\n            env.step((4, 0, 0))\n"
        "        while env.game == 'hall':\n            try:\n                time.sleep(1)\n"
        "            except BaseException:\n                pass\n"
    )
    options = ["--agent", f"{tmp_path}/mine.py:Mine", "--max-seconds", 4, "--json", "--out", tmp_path]
    done = f3("arc", GAMES, "--games", "hall,boom,dots", *options)
    hall, boom, dots = json.loads(done.stdout)["games"]
    assert (hall["error"], hall["level_actions"]) == ("hall or its player was stopped after 4 seconds", [3])
    assert hall["score"] > 0
    assert boom["error"] == "boom or its player ended its process"
    assert (dots["error"], dots["actions"], done.returncode) == (None, 3, 1)


def test_a_gif_has_a_picture_for_each_action(f3, tmp_path):
    done = f3("arc", GAMES, "--games", "hall", "--gif", tmp_path / "hall.gif", "--json", "--out", tmp_path)
    with Image.open(tmp_path / "hall.gif") as gif:
        assert gif.n_frames == json.loads(done.stdout)["games"][0]["actions"]


def test_bad_input_is_refused(f3, tmp_path):
    assert "Name one with --games" in f3("arc", GAMES, "--gif", tmp_path / "all.gif").stderr
    assert "Did you mean 'slots'" in f3("arc", GAMES, "--set", "without=slot").stderr
    assert "above 0" in f3("arc", GAMES, "--max-seconds", 0).stderr
    assert "Did you mean 'hall'" in f3("arc", GAMES, "--games", "hal").stderr
    assert "holds no ARC game" in f3("arc", tmp_path).stderr
    assert "not a folder" in f3("arc", tmp_path / "missing").stderr


def test_stdout_holds_nothing_but_the_json(tmp_path):
    command = ["arc", GAMES, "--games", "dots", "--max-actions", "5", "--json", "--out", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "f3_agents.cli", *command],
        env={**os.environ, "OPERATION_MODE": "offline"},
        capture_output=True,
    )
    assert json.loads(done.stdout)["games"][0]["actions"] == 5


@pytest.mark.parametrize("name", ["Rulebook", "SwitchDoor"])
def test_the_references_win_an_exported_campaign_with_our_frames_and_score_100(
    name, f3, tmp_path, monkeypatch
):
    monkeypatch.delenv("ONLY_RESET_LEVELS")  # under which the toolkit scores nothing
    command = ["worlds", "export", "easy/train/0..4", "--env", name, "--format", "arc", "--out", tmp_path]
    assert f3(*command).returncode == 0
    file = min(tmp_path.glob("*/v1/metadata.json"))
    levels = [tags[0] for tags in json.loads(file.read_text())["level_tags"]]
    ours = gym.make(
        f"F3/{name}-v0", worlds=levels[0] if name == "Rulebook" else levels, campaign=5, obs_mode="frame"
    )
    arcade, toolkit = _open_arcade(tmp_path)[0], importlib.import_module("arcengine")
    theirs = arcade.make(file.parents[1].name)
    assert np.array_equal(theirs.observation_space.frame[-1], ours.reset(options={"levels": levels})[0])
    for _ in levels:
        for action in ours.unwrapped.solution():
            row, column = divmod(action - 5, 16)
            place = {"x": 4 * column, "y": 4 * row} if action > 4 else None
            reply = theirs.step(toolkit.GameAction.from_id(6 if place else action + 1), data=place)
            assert np.array_equal(reply.frame[-1], ours.step(action)[0])
    assert reply.state == toolkit.GameState.WIN and arcade.get_scorecard().score == 100
