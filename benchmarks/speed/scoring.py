"""What scoring costs: beside a plain loop, beside another checkout, and at ten times the size. All are CPU times."""

import json
import lzma
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from benchmarks.publish.keep import RESULTS
from benchmarks.speed.checkouts import HERE, run_in
from benchmarks.speed.processes import Cost, run_python
from benchmarks.speed.table import heading, row
from f3_agents import import_policy, load_policy, score
from f3_agents.storage.scores import ARCHIVE_SUFFIX, load_scores
from f3_agents.storage.shipped import FOLDER
from f3_envs.randomness import limited_threads

PLAIN_STEPS = 10_000
CHECKED = ("Sokoban-ppo", "IceSlide-ppo-raw", "SkylineRun-ppo-raw", "ColorToggle-ppo-symbols")
_CHECK = """import sys, time, f3_agents, torch
start = time.process_time()
differences = f3_agents.score(sys.argv[1], check=True)[0]["differences"]
assert not differences, differences
print(time.process_time() - start)
"""
_CAMPAIGNS = """import time, f3_agents
def play(worlds, campaign):
    return f3_agents.evaluate("Rulebook-f3", worlds=worlds, episodes=1, env_args={"campaign": campaign}).episodes
play("easy/validation/0", 2)
start = time.process_time()
played = play([f"{tier}/validation/100..109" for tier in ("easy", "medium", "hard")], 5)
print(time.process_time() - start, len(played), sum(episode.steps for episode in played))
"""
_LAST_COMMAND = """import sys, time
from f3_agents.cli import app
for command in sys.argv[1:]:
    start = time.process_time()
    assert not app(command.split(), standalone_mode=False)
print(time.process_time() - start)
"""
_PLAYERS = """def balance(obs):
    return int(obs[2] + 0.5 * obs[3] > 0)


def reply(messages):
    return "No move."
"""


def _plain_step_seconds(model: Any, env_id: str) -> float:
    with gymnasium.make(env_id) as env, limited_threads(1):
        (obs, _), start = env.reset(seed=0), time.process_time()
        for _ in range(PLAIN_STEPS):
            obs, _, terminated, truncated, _ = env.step(model.predict(obs, deterministic=True)[0])
            if terminated or truncated:
                obs, _ = env.reset()
        return (time.process_time() - start) / PLAIN_STEPS


def mujoco(_: str, env_ids: tuple[str, ...] = ("Hopper-v5", "InvertedPendulum-v5")) -> None:
    """The model is untrained, so its episodes are short, and making the envs weighs more than usual."""
    from stable_baselines3 import PPO

    columns = "Env", "Worlds of all tests", "Episodes", "Steps an episode", "Seconds", "The loop's", "Ratio"
    heading("`f3 score` of a deterministic model, beside a plain loop that plays each world once", *columns)
    for env_id in env_ids:
        model, env = PPO("MlpPolicy", env_id, seed=0, device="cpu"), f"gym:{env_id}"
        with tempfile.TemporaryDirectory() as out:
            import_policy(model, env, out=out, check_score=False)
            before, start = _plain_step_seconds(model, env_id), time.process_time()
            score(out, env=env, agent="stable_baselines3:PPO")
            seconds, scores = time.process_time() - start, load_scores(Path(out))
        assert scores
        steps = np.concatenate([table.by_world("steps", "world")[1] for table in scores.episodes.values()])
        plain = steps.sum() * (before + _plain_step_seconds(model, env_id)) / 2
        episodes = sum(map(len, scores.episodes.values()))
        row(
            env_id,
            len(steps),
            episodes,
            steps.mean(),
            f"{seconds:.1f}",
            f"{plain:.1f}",
            f"{seconds / plain:.2f}",
        )


def _check_seconds(checkout: Path, policy: str) -> float:
    """Of the shipped policy's run, from the checkout's own archive."""
    name = f"{policy.partition('-')[0]}-v0{ARCHIVE_SUFFIX}"
    digest = load_policy(checkout / FOLDER.relative_to(HERE) / f"{policy}.safetensors").weights_sha256
    archive = json.loads(lzma.decompress((checkout / RESULTS.relative_to(HERE) / name).read_bytes()))
    archive["runs"] = [run for run in archive["runs"] if run["result"]["weights_sha256"] == digest]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(lzma.compress(json.dumps(archive).encode()))
        return float(run_in(checkout, _CHECK, folder).printed[-1])


def checking(other: Path, policies: tuple[str, ...] = CHECKED) -> None:
    """Each is the better of two timings, since the first may compile. It fails unless all episodes repeat."""
    heading("`f3 score --check` of a shipped network's run", "Policy", "Seconds", "The other's", "Speed-up")
    for policy in policies:
        timings = [[_check_seconds(own, policy) for own in (HERE, other.resolve())] for _ in range(2)]
        ours, theirs = np.min(timings, axis=0)
        row(policy, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x")


def campaigns(other: Path) -> None:
    """Each checkout plays its own shipped policy. The first timing also generates the worlds, so the second counts."""
    heading("F3 in 30 campaigns of Rulebook", "Checkout", "CPU seconds", "Episodes", "Steps")
    for name, checkout in (("Ours", HERE), ("The other", other)):
        timings = [run_in(checkout, _CAMPAIGNS).printed for _ in range(2)]
        row(name, *map(float, timings[1]))


class _Job(NamedTuple):
    """A size fills the braces in the arguments of `f3 import`, and in the command that is timed."""

    work: str
    imported: str
    command: str
    sizes: tuple[float, float, float]  # tiny, small and large

    def cost(self, size: float) -> Cost:
        """The tiny job comes first in the same process, and loads the libraries and the kernels."""
        with tempfile.TemporaryDirectory() as folder:
            commands = [
                f"{command} {Path(folder, str(own))}".format(own)
                for own in (self.sizes[0], size)
                for command in (f"import {self.imported} --out", self.command)
            ]
            return run_python(_LAST_COMMAND, *commands)


def growth(_: str) -> None:
    """A text player gets its whole conversation in each call, so ten times the turns make 100 times the messages."""
    columns = "Work", "Sizes", "Seconds", "At ten times", "Growth", "Peak MB", "At ten times"
    heading("Time and memory at ten times the size", *columns)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "players.py")).write_text(_PLAYERS)
        pole, text = f"--env gym:CartPole-v1 --agent {file}:balance", f"--agent {file}:reply"
        function = f"{file}:balance --env gym:CartPole-v1"
        short, player = f"{function} --env-arg time_limit=30", f"{file}:reply --text --env Sokoban"
        grid, vary = (
            "IceSlide-ppo --env IceSlide",
            "--vary attr.length=0.25..1 --fail-below 30 --max-failures",
        )
        scoring, talking = f"score {pole}", f"score {text} --worlds"
        jobs = [
            _Job(
                "`f3 score` on IceSlide, by worlds", grid, "score --tests unseen --worlds {}", (3, 300, 3000)
            ),
            _Job("`f3 score` on CartPole, by worlds", short, scoring + " --worlds {}", (3, 50, 500)),
            _Job("The same, by episodes", short, scoring + " --tests sticky --episodes {}", (1, 5, 50)),
            _Job("`f3 limits`, by failures allowed", short, f"limits {pole} {vary} {{}}", (0.5, 0.1, 0.01)),
            _Job("A text player, by campaigns", player, talking + " {}", (1, 3, 30)),
            _Job("The same, by turns a level", player + " --set turns={}", talking + " 1", (1, 40, 400)),
        ]
        jobs[0].cost(jobs[0].sizes[2])  # so that the worlds of both sizes are cached
        for job in jobs:
            costs = [job.cost(size) for size in job.sizes[1:]]
            small, large = (float(cost.printed[-1]) for cost in costs)
            times = f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}x"
            row(job.work, "{1:,} and {2:,}".format(*job.sizes), *times, *(cost.peak_mb for cost in costs))
