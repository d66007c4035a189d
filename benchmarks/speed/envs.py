"""The envs beside EnvPool, Jumanji and Minigrid, and what worlds and start-up cost."""

import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.speed import peers
from benchmarks.speed.checkouts import HERE, run_in
from benchmarks.speed.processes import peer_rate, run_python
from benchmarks.speed.table import heading, ratio, row
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.generation import build

_FIRST_STEP = "import gymnasium as gym; env = gym.make('f3_envs:{}'); env.reset(seed=0); env.step(0)"
HARD_WORLDS = 200
_HARD_WORLDS = f"""
import gymnasium as gym, hashlib, time
first, *worlds = gym.make("f3_envs:F3/Rulebook-v0", worlds="hard/train/1000..{1000 + HARD_WORLDS}").unwrapped.worlds
first.level
start, levels = time.process_time(), [world.level for world in worlds]
print(time.process_time() - start, hashlib.sha256(b"".join(level.data for level in levels)).hexdigest())
"""


def ready(env: Any) -> Any:
    """Generation is timed apart."""
    for world in env.unwrapped.worlds:
        _ = world.level
    return env


def _vector_rate(env_id: str, **options: Any) -> float:
    return peers.vector_rate(ready(gym.make_vec(env_id, peers.NUM_ENVS, **options)))


def stepping(python: str) -> None:
    heading("Peers' steps a second, with random actions, observations and resets", "Peer", "Steps/s")
    envpool, jumanji, minigrid = (peer_rate(python, name) for name in ("envpool", "jumanji", "minigrid"))
    row("EnvPool MiniGrid-DoorKey-8x8-v0, 256 envs", envpool)
    row("Jumanji Sokoban inside `jax.lax.scan`, 256 envs", jumanji)
    row("Minigrid DoorKey-8x8 through `gym.make`", minigrid)
    heading(
        "Our steps a second",
        "Game",
        "256 envs, beside EnvPool",
        "With same-step autoreset",
        "Copy limit",
        '`obs_mode="cells"`, beside Jumanji',
        "`gym.make`, beside Minigrid",
    )
    for env_id in GAMES:
        grid, obs = load_game(env_id).view == "grid", gym.make_vec(env_id, peers.NUM_ENVS).reset()[0]
        rates = [_vector_rate(env_id, autoreset_mode=mode) for mode in ("next_step", "same_step")]
        row(
            short_name(env_id),
            *(ratio(rate, envpool) for rate in rates),
            peers.NUM_ENVS * peers.calls_per_second(lambda _, obs=obs: obs.copy()),
            ratio(_vector_rate(env_id, obs_mode="cells"), jumanji) if grid else "",
            ratio(peers.single_rate(ready(gym.make(env_id))), minigrid),
        )


def early_and_late(env_id: str) -> None:
    """Print the rate of a new process's first two seconds of steps, and its rate once every world is loaded."""
    envs = gym.make_vec(env_id, peers.NUM_ENVS)
    actions = np.random.default_rng(0).integers(envs.single_action_space.n, size=(997, peers.NUM_ENVS))
    envs.reset(seed=0), envs.step(actions[0])
    for _ in range(2):
        count, start = 0, time.perf_counter()
        while time.perf_counter() - start < 2:
            envs.step(actions[count % 997])
            count += 1
        print(count * peers.NUM_ENVS / (time.perf_counter() - start))
        ready(envs)


def starting(_: str) -> None:
    heading("Starting", "Game", "First step, cold", "Warm", "The first two seconds, beside the later rate")
    for env_id in GAMES:
        code = _FIRST_STEP.format(env_id)
        with tempfile.TemporaryDirectory() as cache:
            first_steps = [f"{run_python(code, F3_CACHE_DIR=cache).seconds:.1f} s" for _ in range(2)]
        ready(gym.make(env_id))
        code = f"from benchmarks.speed.envs import early_and_late; early_and_late({env_id!r})"
        row(short_name(env_id), *first_steps, ratio(*map(float, run_python(code).printed)))


def worlds(_: str) -> None:
    tiers = ("easy", "medium", "hard")
    heading("Training worlds generated and proved a second", "Game", *tiers)
    for env_id in GAMES:
        game, rates = load_game(env_id), []
        for tier in tiers:
            build(game, tier, "train", 0)
            start = time.perf_counter()
            for number in range(200):
                build(game, tier, "train", number)
            rates.append(200 / (time.perf_counter() - start))
        row(game.name, *rates)


def _with_cold_cache(checkout: Path, code: str) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        return run_in(checkout, code, F3_CACHE_DIR=cache).printed


def cold_starts(other: Path) -> None:
    heading("CPU seconds to the first step, with a cold cache", "Game", "Ours", "The other's", "Share")
    for env_id in GAMES:
        code = _FIRST_STEP.format(env_id) + "; import time; print(time.process_time())"
        ours, theirs = (float(_with_cold_cache(checkout, code)[-1]) for checkout in (HERE, other))
        row(short_name(env_id), f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


def hard_worlds(other: Path) -> None:
    heading("`hard` Rulebook worlds a CPU second", "Ours", "The other's", "The same worlds")
    (ours, digest), (theirs, other_digest) = (_with_cold_cache(own, _HARD_WORLDS) for own in (HERE, other))
    rate, other_rate = HARD_WORLDS / float(ours), HARD_WORLDS / float(theirs)
    row(ratio(rate, other_rate), other_rate, "yes" if digest == other_digest else "no")
