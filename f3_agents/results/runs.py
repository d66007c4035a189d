"""Finding the runs in folders, and choosing the episodes that count in each row of a run's profile."""

import collections
import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from f3_agents.storage.conditions import Conditions
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.files import short_digest
from f3_agents.storage.folder import (
    CHECKPOINT_FILE,
    LOCK_FILE,
    RESULT_FILE,
    SCORES_FILE,
    read_result,
    recorded_identity,
    worlds_by_content,
)
from f3_agents.storage.records import GameFacts, Identity, Result
from f3_agents.storage.scores import ARCHIVE_SUFFIX, Scores, load_scores, read_archive
from f3_agents.storage.tests import STICKY, TRAINED, UNSEEN, Test, wiped_name
from f3_envs import progress
from f3_envs.errors import F3Error
from f3_envs.game import NOVEL_TIER
from f3_envs.registry import GAMES, load_game
from f3_envs.seeds import derive_seed
from f3_envs.worlds.names import parse_span

UNTRAINED = "selected its untrained policy"
UNSHIFTED = "unshifted"  # the row in place of `unseen`, in an env that has no unseen level
HELD_OUT = "held out"  # the unseen test worlds, or in a run without a test the unseen tuning worlds
FEW_WORLDS = 5  # with fewer, an interval is over episodes, and is about just those worlds
_NONE = Episodes.of()


class Row(NamedTuple):
    """Of a profile. Episodes with one digest are one unit: a level, or a campaign."""

    test: Test
    episodes: Episodes  # those that count
    trained_on: bool = False  # its options or all of its worlds were met in training or selection
    by_level: Sequence[Episodes] = ()  # of a campaign
    by_level_wiped: Sequence[Episodes] = ()


def _as_campaigns(played: Episodes, length: int) -> Episodes:
    """With each campaign's own digest in place of its levels'."""
    digests = [f"{derive_seed(*levels):016x}" for levels in played["digest"].reshape(-1, length)]
    return played.replace(digest=np.array(digests, object).repeat(length))


def _by_episode(played: Episodes) -> Episodes:
    """Where there are few worlds, each episode is a unit."""
    if len(played.distinct("digest")) >= FEW_WORLDS:
        return played
    numbers = collections.defaultdict[str, Iterator[int]](itertools.count)
    digests = [f"{own}#{next(numbers[own])}" for own in played["digest"]]
    return played.replace(digest=np.array(digests, object))


@dataclass(frozen=True, eq=False)
class SavedRun:
    file: Path  # its result, or its archive
    folder: Path  # which does not exist, for a run in an archive
    result: Result
    scores: Scores | None  # None until it is scored

    @functools.cached_property
    def conditions(self) -> Conditions:
        """In testing too."""
        found = self.result.conditions.with_aids(self.scores.aids if self.scores else ())
        return found.replace(departures=found.departures + [UNTRAINED] * self.result.selected_untrained)

    @functools.cached_property
    def game(self) -> GameFacts:
        game = self.result.game or GameFacts.of(load_game(self.result.env))
        scored = self.scores and self.scores.game
        return scored.replace(behaviour=game.behaviour) if scored else game

    @property
    def seed(self) -> int:
        return self.result.seed

    @functools.cached_property
    def lineage(self) -> str:
        """Its training. Runs that descend from one policy share its luck, and so do imports of one model."""
        if self.result.imported:
            model = (self.scores and self.scores.play) or self.result.imported.weights_sha256
            return f"model {model[:8]}"
        return f"from {self.result.ancestors[0][:8]}" if self.result.ancestors else str(self.seed)

    @functools.cached_property
    def plan_digests(self) -> tuple[str, str]:
        """Of its plan's training and validation worlds, and of its test worlds. A plan's name tells nothing."""
        worlds: dict[str, Any] = worlds_by_content(self.result.worlds)
        if pool := self.scores and self.scores.scoring.sampled_from:  # each seed drew its own training worlds
            worlds["train"] = pool, sum(len(parse_span(name) or [name]) for name in worlds["train"])
        return short_digest([worlds["train"], worlds["validation"]]), short_digest(worlds["test"])

    @property
    def label(self) -> str:
        return self.result.label or (self.scores.label if self.scores else self.result.agent)

    @property
    def main(self) -> str:
        """The test that plays its held-out worlds."""
        return self.scores.scoring.main if self.scores else UNSEEN

    @property
    def tested(self) -> bool:
        return self.scores is not None and self.scores.scoring.test

    @property
    def options(self) -> dict[str, object]:
        """Those that make the task, where they are not the game's defaults."""
        given = (self.scores.env_args if self.scores else {}).items()
        return {k: v for k, v in given if k != "threads" and (k, v) != ("time_limit", self.game.time_limit)}

    @property
    def tests(self) -> dict[str, Test]:
        return self.scores.tests if self.scores else {}

    def episodes(self, name: str) -> Episodes:
        """All of a test's, whether or not they count."""
        episodes: Episodes = self.scores.episodes.get(name, _NONE) if self.scores else _NONE
        return episodes

    @functools.cached_property
    def presumes_unseen(self) -> bool:
        """Nobody recorded the worlds of a policy that was trained elsewhere."""
        exposures = (self.episodes(name)["exposure"] for name in self.tests)
        return not self.conditions.metered and any("unknown" in own for own in exposures)

    @functools.cached_property
    def has_few_levels(self) -> bool:
        """Whether test seeds repeat their levels so often that a training of which nothing is known met them all."""
        levels, seeds = (len(self.episodes(self.main).distinct(key)) for key in ("digest", "world"))
        return self.presumes_unseen and 0 < 2 * levels <= seeds

    def unseen(self, name: str) -> Episodes:
        """Those of a test's episodes that are on levels which the policy never met."""
        if self.game.one_level or self.has_few_levels:
            return _NONE
        return self.episodes(name).where("exposure", ["unseen", *["unknown"] * self.presumes_unseen])

    def counted(self, part: str, kind: str = "clean", tier: str | None = None) -> Episodes:
        """`part` is a group of episodes.csv, or `HELD_OUT`, which has the tier `novel` only when that is asked for."""
        if part == HELD_OUT:
            names = (NOVEL_TIER, f"test/{STICKY}") if tier == NOVEL_TIER else (self.main, STICKY)
            found = self.unseen(names[kind == STICKY])
        else:
            found = self.episodes(TRAINED if (part, kind) == ("train", "clean") else f"{part}/{kind}")
        found = found.where("exposure", ["train"]) if part == "train" else found
        return found if tier is None else found.where("tier", [tier])

    @functools.cached_property
    def task(self) -> str:
        """A digest of its held-out worlds, its options and its game. Runs are ranked together only if it is equal."""
        worlds = sorted(self.episodes(self.main).distinct("digest"))
        return short_digest([worlds, self.options, self.result.env_source_sha256])

    def _on_held_out(self, test: Test) -> Episodes:
        """A shifted env may show a level otherwise, so a world is known by what it is in the unshifted env."""
        played = self.episodes(test.name)
        unseen = self.unseen(self.main if self.episodes(self.main) else test.name)
        if not unseen and self.game.detail == "return":  # with too few levels, each seed stands for a world
            return played.replace(digest=played["world"])
        digests = dict(zip(unseen["world"].tolist(), unseen["digest"].tolist(), strict=True))
        known_as = map(digests.get, played["world"].tolist(), played["digest"].tolist())
        return played.replace(digest=np.fromiter(known_as, object)).where("world", digests)

    def _campaign_row(self, test: Test, trained_on: bool) -> Row:
        """Where single episodes are scored too, the wiped test is left out only for a policy that has no memory."""
        length, wiped = test.campaign, self.episodes(wiped_name(test.name))
        played = _as_campaigns(self.episodes(test.name), length)

        def by_level(own: Episodes) -> list[Episodes]:
            return [own.take(slice(level, None, length)) for level in range(length)]

        later = played.take(np.arange(len(played)) % length > 0)  # nothing can help with the first level
        row = Row(test, later, trained_on, by_level(played))
        if wiped:
            return row._replace(by_level_wiped=by_level(_as_campaigns(wiped, length)))
        return row._replace(by_level_wiped=row.by_level) if self.main in self.tests else row

    def _row(self, test: Test) -> Row:
        played, trained_on = self.episodes(test.name), self.conditions.varied(test.env_args)
        if test.name == TRAINED:
            return Row(test, played.where("exposure", ["train"]))
        if test.campaign:
            return self._campaign_row(test, trained_on)
        if test.paired or test.name == self.main:
            shown = test if test.paired or self.unseen(test.name) else test.replace(name=UNSHIFTED)
            return Row(shown, _by_episode(self._on_held_out(test)), trained_on)
        unseen = self.unseen(test.name)
        all_met = not unseen and "unknown" not in played["exposure"]
        return Row(test, _by_episode(played if all_met else unseen), trained_on or all_met)

    @functools.cached_property
    def rows(self) -> dict[str, Row]:
        """Its profile, of the tests that have episodes which count."""
        rows = (self._row(test) for test in self.tests.values() if not test.detail)
        return {row.test.name: row for row in rows if row.episodes}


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


def can_hold_runs(name: str | Path) -> bool:
    """Whether it is a folder or an archive."""
    is_archive = str(name).endswith(ARCHIVE_SUFFIX) and os.path.isfile(name)  # noqa: PTH113 - any name
    return is_archive or os.path.isdir(name)  # noqa: PTH112


def run_files(folder: Path) -> tuple[list[Path], list[LeftOut]]:
    """Under a folder and its links: each finished run's result and each archive, and the runs that are unfinished."""
    if can_hold_runs(folder) and folder.is_file():
        return [folder], []
    found, unfinished, seen = list[Path](), list[LeftOut](), set[str]()
    for place, folders, names in os.walk(folder, followlinks=True):
        folders.sort()
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        found += [Path(place, name) for name in names if name == RESULT_FILE or name.endswith(ARCHIVE_SUFFIX)]
        if RESULT_FILE not in names and {CHECKPOINT_FILE, LOCK_FILE, SCORES_FILE}.intersection(names):
            remedy = "It is still training, or it failed. The command that began it resumes it."
            unfinished.append(LeftOut.at(Path(place), "unfinished", remedy))
        for link in (Path(place, name) for name in names if not Path(place, name).exists()):
            unfinished.append(LeftOut(link, "a broken link", "Mend the link, or delete it.", None))
    return sorted(found), unfinished


def read_runs(file: Path) -> Iterator[SavedRun]:
    """Those that one of `run_files` stands for."""
    result = read_result(file.parent) if file.name == RESULT_FILE else None
    saved = [("", result, load_scores(file.parent, result))] if result else read_archive(file)
    for name, own, scores in saved:
        folder = file.parent / name
        if own.game is None and own.env not in GAMES:
            raise F3Error(f"{folder} is a run on {own.env}, which this version lacks. Upgrade f3-suite.")
        if scores and scores.weights_sha256 != own.weights_sha256:
            raise F3Error(
                f"{folder} holds another policy's scores. Delete its {SCORES_FILE}, and score it again."
            )
        yield SavedRun(file, folder, own, scores)


def find_runs(folders: Sequence[Path]) -> tuple[list[SavedRun], list[LeftOut]]:
    """Without most of their actions, which would not fit in memory."""
    runs, left_out = list[SavedRun](), list[LeftOut]()
    for folder in progress.in_turn(folders):
        if not can_hold_runs(folder):
            raise F3Error(f"{folder} is not a folder. Name the --out folder of `f3 bench` or `f3 train`.")
        files, unfinished = run_files(folder)
        left_out += unfinished
        for file in progress.in_turn(files):
            try:
                runs += [replace(r, scores=r.scores and r.scores.with_few_actions()) for r in read_runs(file)]
            except F3Error as error:
                place = file.parent if file.name == RESULT_FILE else file
                left_out.append(LeftOut.at(place, "damaged", str(error)))
    if not runs:
        advice = " ".join(run.notice for run in left_out[:3]) or "Run `f3 bench` first."
        raise F3Error(f"There is no finished run in {', '.join(map(str, folders))}. {advice}")
    return runs, left_out
