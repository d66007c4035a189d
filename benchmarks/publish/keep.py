"""Copying what is published out of a folder of runs."""

import shutil
from pathlib import Path

from f3_agents.bench.entries import Entry, Finished
from f3_agents.bench.matrix import is_finished, list_jobs
from f3_agents.bench.scores import SCORES_FILE
from f3_agents.contract.storage import shipped
from f3_agents.contract.storage.folder import RESULT_FILE
from f3_agents.contract.storage.policyfile import POLICY_FILE
from f3_envs.registry import load_game, short_name

ROOT = Path(__file__).parents[2]
RESULTS, STUDY = ROOT / "benchmarks/results", ROOT / "benchmarks/results-study"
SUITES = {
    RESULTS: [ROOT / "benchmarks/skyline.toml", ROOT / "benchmarks/grid.toml"],
    STUDY: [ROOT / "benchmarks/study.toml"],
}


def keep_results(runs: Path) -> int:
    """The two files that a report needs, of each finished run of the published suites."""
    count = 0
    for home, suites in SUITES.items():
        for job in list_jobs(suites):
            if (runs / job.folder / SCORES_FILE).exists() and is_finished(job, runs):
                (home / job.folder).mkdir(parents=True, exist_ok=True)
                for name in (RESULT_FILE, SCORES_FILE):
                    shutil.copyfile(runs / job.folder / name, home / job.folder / name)
                count += 1
    return count


def chosen_runs(entries: list[Entry]) -> dict[str, Finished]:
    """By shipped name: for each game, F3's best `procedural` run and the best of any learner."""
    groups: dict[tuple[str, bool], list[Finished]] = {}
    for entry in entries:
        if entry.plan == "procedural" and not entry.is_baseline:
            groups.setdefault((entry.env, entry.label == "f3"), []).extend(entry.runs)
    # By the contract's rule for selection, so no test world has a say.
    best = [
        max(runs, key=lambda run: run.result.validation.merit(load_game(run.result.env).selects_by))
        for runs in groups.values()
    ]
    return {f"{short_name(run.result.env)}-{run.label}": run for run in best}


def ship_policies(runs: Path, entries: list[Entry]) -> list[str]:
    """It removes none, since programs may name a policy that an earlier release shipped."""
    shipped.FOLDER.mkdir(exist_ok=True)
    files = {
        name: runs / run.folder.relative_to(RESULTS) / POLICY_FILE
        for name, run in chosen_runs(entries).items()
    }
    copied = [name for name, file in files.items() if file.exists()]
    for name in copied:
        shutil.copyfile(files[name], shipped.FOLDER / f"{name}.safetensors")
    return copied
