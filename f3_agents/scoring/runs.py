"""Finding the runs in folders, and naming those that cannot be used."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from f3_agents.evaluation.worldscores import WorldScores
from f3_agents.scoring.archive import ARCHIVE_SUFFIX, read_archive
from f3_agents.scoring.files import load_scores
from f3_agents.scoring.scores import SCORES_FILE, Scores
from f3_agents.scoring.table import ScoreTable
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.folder import (
    CHECKPOINT_FILE,
    LOCK_FILE,
    RESULT_FILE,
    read_result,
    recorded_identity,
)
from f3_agents.storage.records import GameFacts, Identity, Result
from f3_envs import progress
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES, load_game

UNTRAINED = "selected its untrained policy"


class SavedRun(NamedTuple):
    """A finished run with all its episodes, which are too large to keep for many."""

    folder: Path  # which does not exist, for a run in an archive
    result: Result
    scores: Scores | None


@dataclass(frozen=True, eq=False)
class ScoredRun:
    file: Path  # its result, or its archive
    folder: Path
    result: Result
    conditions: Conditions  # in testing too
    table: ScoreTable | None  # None until it is scored
    game: GameFacts

    @classmethod
    def of(cls, file: Path, saved: SavedRun) -> Self:
        folder, result, scores = saved
        conditions = result.conditions.with_aids(scores.aids if scores else ())
        if result.selected_untrained:
            conditions = conditions.replace(departures=[*conditions.departures, UNTRAINED])
        game = result.game or GameFacts.of(load_game(result.env))
        game = scores.game.replace(behaviour=game.behaviour) if scores and scores.game else game
        table = ScoreTable(scores, conditions, game.time_limit) if scores else None
        return cls(file, folder, result, conditions, table, game)

    @property
    def seed(self) -> int:
        return self.result.seed

    @property
    def lineage(self) -> str:
        """Runs that descend from one policy share its luck, so together they are one seed."""
        return f"from {self.result.ancestors[0][:8]}" if self.result.ancestors else str(self.seed)

    @property
    def label(self) -> str:
        return self.result.label or (self.table.record.label if self.table else self.result.agent)

    @property
    def tested(self) -> bool:
        return self.table is not None and self.table.record.scoring.test

    def scores(self, group: str, kind: str = "clean", tier: str | None = None) -> WorldScores:
        return self.table.scores(group, kind, tier) if self.table else WorldScores.of()


class LeftOut(NamedTuple):
    """A run that no figure counts."""

    folder: Path
    state: str  # a word or two
    remedy: str
    identity: Identity | None  # if it can be read

    @classmethod
    def at(cls, folder: Path, state: str, remedy: str) -> Self:
        with contextlib.suppress(F3Error):
            return cls(folder, state, remedy, recorded_identity(folder))
        return cls(folder, state, remedy, None)

    def __str__(self) -> str:
        return f"{self.folder} ({self.state})"

    @property
    def notice(self) -> str:
        return f"Left out: {self}. {self.remedy}"


def run_files(folder: Path) -> list[Path]:
    """The result of each finished run under a folder, and each archive of runs."""
    return sorted([*folder.rglob(RESULT_FILE), *folder.rglob(f"*{ARCHIVE_SUFFIX}")])


def saved_runs(file: Path) -> Iterator[SavedRun]:
    """Those that one of `run_files` stands for."""
    if file.name == RESULT_FILE:
        found = iter([SavedRun(file.parent, read_result(file.parent), load_scores(file.parent))])
    else:
        found = (SavedRun(file.parent / name, result, scores) for name, result, scores in read_archive(file))
    for run in found:
        folder, result, scores = run
        if result.game is None and result.env not in GAMES:
            raise F3Error(f"{folder} is a run on {result.env}, which this version lacks. Upgrade f3-suite.")
        if scores and scores.weights_sha256 != result.weights_sha256:
            raise F3Error(
                f"{folder} holds another policy's scores. Delete its {SCORES_FILE}, and score it again."
            )
        yield run


def unfinished_runs(folder: Path) -> list[LeftOut]:
    begun = {file.parent for name in (CHECKPOINT_FILE, LOCK_FILE, SCORES_FILE) for file in folder.rglob(name)}
    remedy = "It is still training, or it failed. The command that began it resumes it."
    return [
        LeftOut.at(run, "unfinished", remedy) for run in sorted(begun) if not (run / RESULT_FILE).exists()
    ]


def find_runs(folders: Sequence[Path]) -> tuple[list[ScoredRun], list[LeftOut]]:
    runs, left_out = list[ScoredRun](), list[LeftOut]()
    for folder in progress.in_turn(folders):
        if not folder.is_dir():
            raise F3Error(f"{folder} is not a folder. Name the --out folder of `f3 bench` or `f3 train`.")
        left_out += unfinished_runs(folder)
        for file in progress.in_turn(run_files(folder)):
            try:
                runs += [ScoredRun.of(file, run) for run in saved_runs(file)]
            except F3Error as error:
                left_out.append(
                    LeftOut.at(file.parent if file.name == RESULT_FILE else file, "damaged", str(error))
                )
    if not runs:
        advice = " ".join(run.notice for run in left_out[:3]) or "Run `f3 bench` first."
        raise F3Error(f"There is no finished run in {', '.join(map(str, folders))}. {advice}")
    return runs, list({run.folder.resolve(): run for run in left_out}.values())
