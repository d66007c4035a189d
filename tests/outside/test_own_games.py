"""A user's compiled game, and both kinds of game on their way to other processes."""

import json
import pickle
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from examples import corridor, harvest
from f3_agents import audit, evaluate, train
from f3_agents.agents.registry import AGENTS
from f3_envs import F3Error, GymGame, WorldPlan, check_game, register
from f3_envs.registry import GAMES, load_game
from tests.bench.test_running import local_cluster, outcomes

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = WorldPlan("easy/train/0..19", "easy/validation/0..1")


@pytest.mark.parametrize("game", [*GAMES, harvest.GAME, corridor.GAME], ids=lambda game: load_game(game).name)
def test_sound_games_pass_the_check(game):
    check_game(game, worlds=2)


def test_it_has_a_vector_env_proofs_and_twists():
    env_id = register(harvest.GAME)
    env = gym.make(env_id, split="test", twists={"palette": 1, "layout": 2, "repeat": 1})
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env.unwrapped))
    for action in (solution := env.unwrapped.solution()):
        info = twin.step(action)[4]
    assert (info["completed"], info["reference_actions"]) == (True, len(solution))
    assert gym.make_vec(env_id, 3, obs_mode="cells").reset(seed=0)[0].shape == (3, 16, 16)


@pytest.mark.parametrize("agent", [name for name, entry in AGENTS.items() if entry.plays(harvest.GAME)])
def test_every_agent_plays_it(agent):
    trained = train(agent, harvest.GAME, plan=SMALL, budget=600, boundaries=1, env_args={"time_limit": 30})
    assert trained.result["validation"]["rhae"] is not None
    if agent == "f3":
        assert evaluate(trained.policy, worlds="easy/validation/100..109").completion > 0.8


def test_the_audit_draws_it(tmp_path):
    found = audit(
        lambda obs: 3, harvest.GAME, train_worlds="easy/train/0..9", episodes=40, picture=tmp_path / "a.png"
    )
    assert (found.verdict, "training, palette twist" in found.trials) == ("has not learned", True)
    assert (tmp_path / "a.png").stat().st_size > 1000


def faulty(**methods):
    """Harvest, with some of its engine's methods replaced."""
    twin = object.__new__(harvest.Harvest)
    vars(twin).update(vars(harvest.GAME))

    def engine(**options):
        made = harvest.GAME.engine(**options)
        vars(made).update({name: wrap(getattr(made, name)) for name, wrap in methods.items()})
        return made

    twin.engine = engine
    return twin


def test_a_wrong_proof_is_caught():
    game = faulty()
    game.prove = lambda level: (
        (proved := harvest.GAME.prove(level)) and replace(proved, solution=proved.solution[1:])
    )
    with pytest.raises(F3Error, match="the proof of easy/train/0 is wrong"):
        check_game(game)


def test_play_that_does_not_repeat_is_caught():
    def shaky(step):
        return lambda levels, states, slots, actions, *rest: step(
            levels, states, slots, (actions + random.randrange(2)) % 4, *rest
        )

    class Windy(corridor.Corridor):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward + random.SystemRandom().random(), *rest

    for game in (faulty(step=shaky), GymGame(Windy, "Windy")):
        with pytest.raises(F3Error, match="play does not repeat"):
            check_game(game)


def test_an_observation_outside_its_space_is_caught():
    class Bright(corridor.Corridor):
        def look(self):
            return super().look() | {"wallpaper": self.wallpaper[self.at] + self.at}

    narrow = spaces.Box(0, 9, (64, 64, 3), np.uint8)
    for game in (faulty(observation_space=lambda _: narrow), GymGame(Bright, "Bright")):
        with pytest.raises(F3Error, match="the observation is outside its space"):
            check_game(game)


def test_text_that_does_not_read_back_is_caught():
    game = faulty()
    game.format = lambda level: harvest.GAME.format(level).replace("x", ".")
    with pytest.raises(F3Error, match="does not read back"):
        check_game(game)


def f3_in(folder, *arguments):
    command = [sys.executable, "-P", "-m", "f3_agents.cli", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_an_edited_helper_leaves_no_stale_kernel_world_or_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    text = (EXAMPLES / "harvest.py").read_text().replace("recipe.thorns)", "THORNS)")
    (tmp_path / "mine.py").write_text(
        text.replace("BERRY, THORN =", "from parts.knobs import THORNS\nBERRY, THORN =")
    )
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "knobs.py").write_text("from .deeper import THORNS")
    command = ["train", "random", "--env", "mine.py:GAME", "--plan", "single", "--budget", 9, "--out", "run"]
    for thorns in (1, 3):
        (tmp_path / "parts" / "deeper.py").write_text(f"THORNS = {thorns}")
        shown = f3_in(tmp_path, "worlds", "show", "--env", "mine.py:GAME", "easy/train/0").stdout
        assert shown.partition("easy\n")[2].count("x") == thorns
        done = f3_in(tmp_path, *command)
    assert "the env's source has changed" in done.stderr


SUITE = """
agents = "ga"
envs = ["games/harvest.py:GAME", "games/corridor.py:GAME", "gym:halls.ids:Hall-v0"]
plans = "single"
seeds = 1
budget = 2000
episodes = 1
env_args = { time_limit = 20 }
"""


def test_both_kinds_run_on_workers_and_on_dask_and_reach_the_report(f3, tmp_path):
    home = tmp_path / "home"
    shutil.copytree(EXAMPLES, home / "games")
    (home / "halls").mkdir()
    shutil.copy(EXAMPLES / "corridor.py", home / "halls" / "hall.py")
    (home / "halls" / "ids.py").write_text(
        "import gymnasium\ngymnasium.register('Hall-v0', 'halls.hall:Corridor')"
    )
    (home / "suite.toml").write_text(SUITE)
    assert "3 of 3 runs" in f3_in(home, "bench", "suite.toml", "--out", "local", "--workers", 2).stdout
    with local_cluster() as cluster:  # in this process's folder, from which none of these modules imports
        done = f3_in(home, "bench", "suite.toml", "--out", "dask", "--scheduler", cluster.scheduler_address)
    assert "3 of 3 runs" in done.stdout, done.stdout
    local, remote = ({env.name: outcomes(env) for env in (home / out).iterdir()} for out in ("local", "dask"))
    assert local == remote and all(map(len, local.values()))
    shutil.move(home / "dask", tmp_path)
    assert f3_in(tmp_path, "report", "dask").returncode == 0
    entries = json.loads((tmp_path / "dask" / "report" / "report.json").read_text())["entries"]
    assert {entry["env"] for entry in entries} == {"User/Harvest-v0", "User/Corridor-v0", "gym:Hall-v0"}
    assert all(entry["unseen"]["clean"] for entry in entries)
