"""`score`: give finished runs the scores that the bench would, or check the ones that they have."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from f3_agents.bench import scoring
from f3_agents.bench.entries import Entry, Finished, read_run, read_runs, run_files
from f3_agents.bench.profiles import Profile
from f3_agents.bench.scores import Scoring, load_scores, save_scores
from f3_agents.contract.agents.loading import AgentSource
from f3_agents.contract.agents.registry import STOCK_ALGORITHMS
from f3_agents.contract.evaluation.episodes import repeats_in_words
from f3_agents.contract.evaluation.shifts import own_shift
from f3_agents.contract.evaluation.subject import Subject, make_subject
from f3_agents.contract.storage.folder import RunFolder
from f3_agents.contract.storage.policyfile import POLICY_FILE, load_policy
from f3_agents.contract.storage.shipped import shipped_policies
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES, GameSource, short_name
from f3_envs.worlds.levelfiles import split_file_name
from f3_envs.worlds.sets import WorldSet

Folder: TypeAlias = str | os.PathLike[str]

STANDARD = Scoring(test=True, episodes=3, worlds=[], levels={})


def _runs(given: Iterable[Folder]) -> Iterator[Finished]:
    files = []
    for folder in map(Path, given):
        if not (found := run_files(folder)):
            raise F3Error(
                f"There is no finished run in {folder}. Name the --out folder of `f3 train` or `f3 bench`."
            )
        files += found
    return (run for file in files for run in read_runs(file))


def _shipped(run: Finished) -> Path | None:
    """The run's policy, if it comes with the package."""
    file = shipped_policies().get(f"{short_name(run.result.env)}-{run.result.agent}")
    return file if file and load_policy(file).weights_sha256 == run.result.weights_sha256 else None


def _subject(run: Finished, agent: AgentSource | None, env: GameSource | None) -> Subject:
    result, file = run.result, run.folder / POLICY_FILE
    if not file.exists():
        file = _shipped(run) or file
    needs_no_agent = result.built_in or result.agent in STOCK_ALGORITHMS
    subject = make_subject(
        file, None if result.env in GAMES else env, None, None if needs_no_agent else agent
    )
    if subject.trained is None or subject.trained.weights_sha256 != result.weights_sha256:
        raise F3Error(
            f"{run.folder} does not hold the policy that its result is about, so it cannot be played."
        )
    return subject


def _complete(run: Finished, subject: Callable[[], Subject], shifts: list[str]) -> None:
    """Play only what the run's scores lack, so that no recorded figure changes."""
    scores, seed = load_scores(run.folder), run.seed
    has_policy = (run.folder / POLICY_FILE).exists()
    if scores and not shifts and (scores.shifts is not None or not has_policy):
        return
    playing, wanted = subject(), scores.scoring if scores else STANDARD
    for worlds in shifts:
        name = Path(split_file_name(worlds)[0]).stem if Path(split_file_name(worlds)[0]).exists() else worlds
        shift = own_shift(playing.game, name, {}, WorldSet(playing.game, worlds))
        wanted = wanted.replace(shifts=wanted.shifts | {name: shift})
    with RunFolder(run.folder, run.result).locked():
        if scores:
            save_scores(run.folder, scoring.with_shifts(scores, playing, seed, wanted))
        else:
            save_scores(run.folder, scoring.score(playing, run.label, seed, wanted))


def _summary(run: Finished) -> dict[str, Any]:
    profile = Profile.of(Entry(run.label, run.result.env, run.result.plan, [run]))
    return {
        "run": str(run.folder),
        "agent": run.label,
        "env": profile.env,
        "plan": profile.plan,
        "seed": run.seed,
        "track": profile.track,
        "metric": profile.metric,
        "profile": profile.means,
        "worlds": {name: len(runs[0]) for name, runs in profile.tests.items()},
        "trained_on": profile.trained_on,
        "left_out": profile.left_out,
        "notice": repeats_in_words(run.episodes("test")),
    }


def score(
    runs: Folder | Iterable[Folder],
    *,
    check: bool = False,
    shifts: Iterable[str] = (),
    agent: AgentSource | None = None,
    env: GameSource | None = None,
) -> list[dict[str, Any]]:
    """Score each finished run in these folders, save its scores beside it, and give its `profile`.

    `shifts` are level files or world names to score as well. With `check` nothing is saved: each recorded episode
    is played again, and `differences` describes those that go otherwise. `agent` and `env` are as in `evaluate`.
    """
    summaries, shifts = [], list(shifts)
    for run in _runs([runs] if isinstance(runs, str | os.PathLike) else runs):
        archived = not run.folder.is_dir()
        if archived and shifts:
            raise F3Error(
                f"{run.folder} is in an archive, which takes no more shifts. Use `f3 eval --worlds`."
            )
        if not check:
            if not archived:
                _complete(run, functools.partial(_subject, run, agent, env), shifts)
            summaries.append(_summary(run if archived else read_run(run.folder)))
        elif run.scores is None:
            raise F3Error(f"{run.folder} has no scores to check. Run `f3 score` on it first.")
        elif not archived or _shipped(run):
            differences = list(scoring.differing_episodes(run.scores, _subject(run, agent, env), run.seed))
            summaries.append(_summary(run) | {"differences": differences})
    if not summaries:
        raise F3Error(
            "None of these runs can be checked: an archive holds no policies, and none is a shipped one."
        )
    return summaries
