"""Copying what is published out of a folder of runs."""

import collections
import functools
import shutil
from pathlib import Path

from f3_agents.results.groups import SeedGroup
from f3_agents.results.methods import load_groups
from f3_agents.results.profiles import Profile
from f3_agents.results.runs import SavedRun, read_runs
from f3_agents.runner.matrix import is_finished, list_jobs
from f3_agents.storage import shipped
from f3_agents.storage.folder import RESULT_FILE, env_folder
from f3_agents.storage.policyfile import POLICY_FILE
from f3_agents.storage.records import Result
from f3_agents.storage.scores import ARCHIVE_SUFFIX, Scores, read_archive, write_archive
from f3_envs.registry import load_game, short_name

ROOT = Path(__file__).parents[2]
RESULTS, STUDY, STOCK = (ROOT / f"benchmarks/results{ending}" for ending in ("", "-study", "-stock"))
SUITES = {
    RESULTS: [ROOT / f"benchmarks/{name}.toml" for name in ("skyline", "grid", "rulebook", "remedies")],
    STUDY: [ROOT / "benchmarks/study.toml"],
    STOCK: [ROOT / "benchmarks/stock.toml"],
}


@functools.cache
def load(home: Path) -> list[SeedGroup]:
    return load_groups([home]).groups


def published_text(profiles: list[Profile]) -> bytes:
    """The scores by world that come with the package: a line for each profile."""
    return b"\n".join(profile.replace(published=True).model_dump_json().encode() for profile in profiles)


def keep_results(runs: Path) -> int:
    """Add each finished run of the published suites to its game's archive."""
    count = 0
    for home, suites in SUITES.items():
        archives: dict[Path, dict[str, tuple[Result, Scores]]] = collections.defaultdict(dict)
        for job in list_jobs(suites):
            if is_finished(job, runs):
                run = next(read_runs(runs / job.folder / RESULT_FILE))
                archives[home / (env_folder(job.env_id) + ARCHIVE_SUFFIX)][job.folder.as_posix()] = (
                    run.result,
                    run.scores,
                )
                count += 1
        for archive, new in archives.items():
            earlier = read_archive(archive) if archive.exists() else ()
            write_archive(archive, {folder: (result, scores) for folder, result, scores in earlier} | new)
    return count


def chosen_runs(groups: list[SeedGroup]) -> dict[str, SavedRun]:
    """By shipped name: each game's best `procedural` run in each track, and that of each name that was shipped before.

    Programs may name those. The best goes by the contract's rule for selection, so no test world has a say.
    """

    def name(run: SavedRun) -> str:
        return f"{short_name(run.result.env)}-{run.label}"

    pools: dict[object, list[SavedRun]] = collections.defaultdict(list)
    for group in groups:
        if group.plan == "procedural" and not group.is_baseline:
            pools[group.env, group.track] += group.runs
            if name(group.runs[0]) in shipped.shipped_policies():
                pools[group] += group.runs
    best = [
        max(runs, key=lambda run: run.result.validation.merit(load_game(run.result.env).selects_by))
        for runs in pools.values()
    ]
    return {name(run): run for run in best}


def ship_policies(runs: Path, groups: list[SeedGroup]) -> list[str]:
    files = {
        name: runs / run.folder.relative_to(RESULTS) / POLICY_FILE
        for name, run in chosen_runs(groups).items()
    }
    copied = [name for name, file in files.items() if file.exists()]
    for name in copied:
        shutil.copyfile(files[name], shipped.FOLDER / f"{name}.safetensors")
    return copied
