"""The envs beside EnvPool and Minigrid, and what worlds and start-up cost."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym

from benchmarks.speed import peers
from benchmarks.speed.table import heading, ratio, row
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.generation import build


def _peer(python: str, name: str) -> float:
    script = Path(peers.__file__)
    done = subprocess.run([python, "-P", script, name], capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def stepping(python: str) -> None:
    heading(
        "Steps a second, random actions, observations and resets included",
        "Env",
        "Steps/s",
        "Beside its peer",
        "Copy limit",
    )
    envpool, minigrid = _peer(python, "envpool"), _peer(python, "minigrid")
    row("Peer: EnvPool MiniGrid-DoorKey-8x8-v0, 256 envs", envpool, "", "")
    for env_id in GAMES:
        grid = load_game(env_id).view == "grid"
        envs = gym.make_vec(env_id, peers.NUM_ENVS, **({"obs_mode": "frame"} if grid else {}))
        for world in envs.worlds:  # generation is timed apart, below
            _ = world.level
        rate, obs = peers.vector_rate(envs), envs.reset()[0]
        limit = peers.NUM_ENVS * peers.calls_per_second(lambda _, obs=obs: obs.copy())
        row(f"{short_name(env_id)}, 256 envs", rate, ratio(rate, envpool, 8 if grid else 15), limit)
    row("Peer: Minigrid DoorKey-8x8 through gym.make", minigrid, "", "")
    for env_id in GAMES:
        env = gym.make(env_id)
        for world in env.unwrapped.worlds:
            _ = world.level
        rate = peers.single_rate(env)
        row(f"{short_name(env_id)} through gym.make", rate, ratio(rate, minigrid, 10), "")


def _first_step_seconds(env_id: str, cache: str) -> str:
    code = f"import gymnasium as gym; env = gym.make('f3_envs:{env_id}'); env.reset(seed=0); env.step(0)"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env={**os.environ, "F3_CACHE_DIR": cache}, check=True)
    return f"{time.perf_counter() - start:.1f} s"


def worlds(_: str) -> None:
    tiers = ("easy", "medium", "hard")
    heading(
        "Training worlds generated and proved a second, and time to the first step",
        "Game",
        *tiers,
        "Cold",
        "Warm",
    )
    for env_id in GAMES:
        game, rates = load_game(env_id), []
        for tier in tiers:
            build(game, tier, "train", 0)
            start = time.perf_counter()
            for number in range(200):
                build(game, tier, "train", number)
            rates.append(200 / (time.perf_counter() - start))
        with tempfile.TemporaryDirectory() as cache:
            row(game.name, *rates, _first_step_seconds(env_id, cache), _first_step_seconds(env_id, cache))
