import json
import logging
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from f3_agents import train
from f3_agents.agents.policies import UniformPolicy
from f3_agents.evaluation.player import make_player
from f3_agents.viewer.race import Race
from f3_envs.grid.screen import FIRST_CLICK
from f3_envs.runtime.window import Window

TINY = f"{Path(__file__).parents[2]}/examples/tiny_agent.py:TinyAgent"
KEYS = ["Up", "Down", "Left", "Right"]


@pytest.fixture
def no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def xvfb(no_display, monkeypatch):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def xdotool(*arguments):
    return subprocess.run(
        ["xdotool", *map(str, arguments)], capture_output=True, text=True, timeout=90
    ).stdout


def played(game, world, steer):
    """What `f3 play` prints when `steer(window)` works its keys and mouse."""
    command = [sys.executable, "-m", "f3_agents.cli", "play", game, "--world", world]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            window = xdotool("search", "--sync", "--onlyvisible", "--pid", process.pid).split()[0]
            xdotool("mousemove", "--window", window, 5, 5, "windowfocus", "--sync", window)
            time.sleep(0.5)  # SDL drops a click that comes with the focus
            steer(window, process)
            xdotool("key", "Escape")
            return process.communicate(timeout=60)[0]
        finally:
            process.kill()


def test_a_grid_level_is_won_with_real_keys_and_clicks(xvfb):
    env = gym.make("F3/SwitchDoor-v0", worlds="classic-2")
    env.reset()

    def steer(window, _):
        xdotool("key", "n")
        for action in env.unwrapped.solution():
            if action < FIRST_CLICK:
                xdotool("key", KEYS[action])
            else:
                row, column = divmod(action - FIRST_CLICK, 16)
                xdotool("mousemove", "--window", window, 32 * column + 16, 32 * row + 16, "click", 1)

    assert played("SwitchDoor", "classic-2", steer) == "classic-2: Completed. Actions 7, fewest possible 7\n"


def test_a_skyline_level_is_won_with_a_held_key(xvfb, tmp_path):
    (tmp_path / "roof.txt").write_text("@....G\n######\n")
    lines = []

    def steer(window, process):
        xdotool("keydown", "Right")
        lines.append(process.stdout.readline())

    played("SkylineRun", str(tmp_path / "roof.txt"), steer)
    assert "Completed. Time" in lines[0]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_is_said_clearly(f3, no_display, caplog):
    done = f3("play", "IceSlide")
    assert (done.returncode, "no display" in done.stderr) == (2, True)
    env = gym.make("F3/IceSlide-v0", render_mode="human")
    with caplog.at_level(logging.WARNING):
        env.reset(seed=0), env.step(4)
    assert caplog.text.count("no display") == 1


def test_human_rendering_draws_each_step(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = gym.make("F3/IceSlide-v0", worlds="classic-1", render_mode="human")
    env.reset(seed=0)
    obs = env.step(env.unwrapped.solution()[0])[0]
    pygame = sys.modules["pygame"]
    assert np.array_equal(
        pygame.surfarray.array3d(pygame.display.get_surface())[::8, ::8].swapaxes(0, 1), obs
    )
    env.close()
    assert not pygame.display.get_init()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, agent in (("pattern", "pattern"), ("tiny", TINY)):
        train(agent, "SkylineRun", plan="single", budget=1, out=folder / name, env_args={"time_limit": 12})
    train("f3", "Sokoban", plan="single", budget=300, boundaries=1, out=folder / "f3")
    return folder


def test_watch_writes_a_gif_with_the_window_of_sight(f3, runs, tmp_path):
    done = f3("watch", runs / "pattern", "--world", "district-02", "--sight", "--gif", tmp_path / "a.gif")
    assert "district-02: not completed, 12 actions" in done.stdout
    assert (Image.open(tmp_path / "a.gif").n_frames, Image.open(tmp_path / "a.gif").width) == (13, 512)
    assert "is for Skyline Run" in f3("watch", runs / "f3", "--sight").stderr


def test_watch_shows_f3s_rules_as_they_are_learned(f3, runs, tmp_path):
    assert (
        f3("watch", runs / "f3", "--world", "classic-1", "--blank", "--gif", tmp_path / "a.gif").returncode
        == 0
    )
    image, ink = Image.open(tmp_path / "a.gif"), []
    for frame in (0, image.n_frames - 1):
        image.seek(frame)
        ink.append((np.asarray(image.convert("L"))[:, 384:] > 100).sum())
    assert ink[1] > 3 * ink[0]
    assert "Only an f3 policy" in f3("watch", runs / "pattern", "--blank").stderr


def test_race_prints_standings_and_writes_a_gif(f3, runs, tmp_path):
    (tmp_path / "roof.txt").write_text("@....G\n######\n")
    command = (
        "race",
        runs / "tiny",
        runs / "pattern",
        "--world",
        tmp_path / "roof.txt",
        "--gif",
        tmp_path / "r.gif",
    )
    assert "--agent" in f3(*command).stderr
    standings = json.loads(f3(*command, "--agent", TINY, "--json").stdout)["standings"]
    assert [(row["policy"], row["place"]) for row in standings] == [
        (str(runs / "pattern"), 1),
        (str(runs / "tiny"), 2),
    ]
    assert Image.open(tmp_path / "r.gif").n_frames > 5
    assert "made for F3/Sokoban-v0" in f3("race", runs / "f3", runs / "pattern").stderr


def test_a_racing_policy_is_told_what_it_is_told_alone():
    class Listener(UniformPolicy):
        def feedback(self, slots, rewards, info):
            heard.append((slots.tolist(), rewards.tolist(), info["level_up"].tolist()))

        def act_on(self, slots, obs):
            return (
                super().act_on(slots, obs) * 0
            )  # it needs its action space and masks, and then stands still

    heard = []
    players = [
        make_player(policy, "SkylineRun", None, None) for policy in (lambda obs: 2, Listener(masked=True))
    ]
    list(Race(["right", "still"], players, "district-01", 0, time_limit=3))
    assert heard == [([0], [-0.01], [False])] * 3


def test_keys_that_came_before_escape_still_count(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    window = Window("test")
    pygame = window.pygame
    for key in (pygame.K_UP, pygame.K_ESCAPE):
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))
    assert [event.key for event in window.events() if event.type == pygame.KEYDOWN] == [pygame.K_UP]
    assert window.events() is None
    window.close()
