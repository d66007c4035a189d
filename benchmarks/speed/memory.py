"""Peak memory: of training, of a large vector env, and of a report of many runs."""

import tempfile
from pathlib import Path

from benchmarks.publish.keep import RESULTS
from benchmarks.speed.learners import SKYLINE, whole_run
from benchmarks.speed.processes import run_f3, run_python
from benchmarks.speed.table import heading, row
from f3_agents.agents.registry import AGENTS
from f3_agents.results.runs import read_runs, run_files
from f3_agents.storage.files import json_bytes
from f3_agents.storage.folder import RESULT_FILE
from f3_agents.storage.records import BUDGET
from f3_agents.storage.scores import save_scores

MANY_ENVS = """import gymnasium as gym
envs = gym.make_vec("f3_envs:F3/IceSlide-v0", 65_536)
obs, _ = envs.reset(seed=0)
for _ in range(3):
    obs, *_ = envs.step(envs.action_space.sample())
print(obs.nbytes / 2**20)
"""


def memory(_: str) -> None:
    heading("Peak memory in MB", "Work", "200k steps", "2M steps")
    for agent in (name for name, spec in AGENTS.items() if not spec.baseline and name != "f3"):
        row(
            f"`f3 train {agent}` on Skyline Run",
            *(whole_run(agent, SKYLINE, n).peak_mb for n in (200_000, BUDGET)),
        )
    heading("65,536 IceSlide envs, in MB", "A batch of observations", "Peak")
    many = run_python(MANY_ENVS)
    row(float(many.printed[0]), many.peak_mb)


def _copy_as_new_seeds(folder: Path, offset: int) -> None:
    for number, run in enumerate(run for file in run_files(RESULTS)[0] for run in read_runs(file)):
        assert run.scores
        (own := folder / str(number)).mkdir(parents=True)
        (own / RESULT_FILE).write_bytes(json_bytes(run.result.replace(seed=run.seed + offset).to_dict()))
        save_scores(own, run.scores)


def reports(_: str) -> None:
    heading("`f3 report`, on copies of the published results as further seeds", "Runs", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for copies in range(1, 11):
            _copy_as_new_seeds(Path(folder, str(copies)), 100 * copies)
            if copies in (1, 4, 10):
                cost = run_f3("report", folder)
                row(len(list(Path(folder).rglob("result.json"))), cost.seconds, cost.peak_mb)
