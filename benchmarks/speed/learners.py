"""Whole runs of the learners, beside rejax's PPO and Stable-Baselines3's."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator

import gymnasium as gym

from benchmarks.speed.envs import ready
from benchmarks.speed.processes import Cost, peer_rate, run_f3
from benchmarks.speed.table import heading, ratio, row
from f3_agents.training.preparation import BUDGET
from f3_agents.zoo.gradient.ppo import PPOSettings
from f3_envs.registry import GAMES, load_game, short_name

SKYLINE = "F3/SkylineRun-v0"


def default_ppo_rate() -> float:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", gym.make(f"f3_envs:{SKYLINE}"), seed=0, device="cpu")
    model.set_logger(Logger(None, []))
    model.learn(2048)
    start = time.perf_counter()
    model.learn(2 * 2048)
    return 2 * 2048 / (time.perf_counter() - start)


def _train(agent: str, env_id: str, budget: int, *flags: str) -> Cost:
    with tempfile.TemporaryDirectory() as out:
        return run_f3("train", agent, "--env", env_id, "--budget", budget, "--out", out, *flags)


def whole_run(agent: str, env_id: str, budget: int, *flags: str) -> Cost:
    """With its code compiled, and its worlds in the disk cache."""
    ready(gym.make(env_id))
    _train(agent, env_id, 5_000, *flags)
    return _train(agent, env_id, budget, *flags)


def _beside(
    peer: Callable[[], float], runs: Iterable[tuple[str, ...]], budget: int = BUDGET
) -> Iterator[tuple[float, float]]:
    """Each run's steps a second, and the mean of the peer's just before and just after it."""
    after = peer()
    for agent, env_id, *flags in runs:
        before, ours, after = after, budget / whole_run(agent, env_id, budget, *flags).seconds, peer()
        yield ours, (before + after) / 2


def ppo(python: str) -> None:
    heading(
        "PPO on Skyline Run, in steps a second", "`f3 train ppo`", "Peer: rejax's PPO on MinAtar Breakout"
    )
    shape = PPOSettings().model_dump(include={"hidden", "num_envs", "rollout_steps", "batch_size", "epochs"})
    for ours, rejax in _beside(lambda: peer_rate(python, "rejax", **shape), [("ppo", SKYLINE)] * 3):
        row(ratio(ours, rejax), rejax)


def remedies(_: str) -> None:
    heading("Steps a second on Sokoban, beside `ppo-raw`", "Remedy", "`f3 train`")
    budget, env_id = 100_000, "F3/Sokoban-v0"
    runs: dict[str, tuple[str, ...]] = {"symmetry": ("ppo-raw", env_id, "--env-arg", "symmetry=random")}
    runs |= {agent: (agent, env_id) for agent in ("ppo-plr", "ppo-drac", "ppo-symbols", "ppo-rl2")}
    rates = _beside(lambda: budget / whole_run("ppo-raw", env_id, budget).seconds, runs.values(), budget)
    for name, (ours, peer) in zip(runs, rates, strict=True):
        row(name, ratio(ours, peer))


def gradient_learners(_: str) -> None:
    agents = ("ppo", "dqn", "erl")
    heading("Steps a second, beside SB3's default PPO on Skyline Run", "Game", *agents)
    for env_id in (
        own for own in GAMES if not load_game(own).has_siblings
    ):  # their views need colour meanings
        rates = _beside(default_ppo_rate, [(agent, env_id) for agent in agents])
        row(short_name(env_id), *(ratio(ours, peer) for ours, peer in rates))


def controller(_: str) -> None:
    heading("F3 on Skyline Run, in seconds", "Budget", "`f3 train`", "`f3 score`")
    _train("f3", SKYLINE, 5_000)
    for budget in (BUDGET, 5_000):
        with tempfile.TemporaryDirectory() as out:
            trained = run_f3("train", "f3", "--env", SKYLINE, "--budget", budget, "--out", out)
            row(f"{budget:,}", trained.seconds, run_f3("score", out).seconds)
