"""The table of a run's scores. Every figure is read from it, so the name of a test means one thing."""

import functools
import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from f3_agents.evaluation.episodes import wins_earn_less
from f3_agents.evaluation.shifts import (
    DISTURBANCES,
    EXTRA,
    STICKY,
    TRAINED,
    TUNING,
    UNSEEN,
    ShiftSpec,
)
from f3_agents.evaluation.worldscores import BY_LEVEL, BY_NAME, WorldScores
from f3_agents.scoring.campaigns import ByLevel
from f3_agents.scoring.scores import SHIFT_GROUP, WIPED, Scores
from f3_agents.storage.conditions import Given
from f3_agents.storage.records import PASSES
from f3_envs.game import NOVEL_TIER

HELD_OUT = "held out"  # the unseen test worlds, or in a run without a test the unseen tuning worlds
PRESUMED = "Its training worlds are unknown (see --trained-on), so the test worlds are only presumed unseen."
DISAGREE = "Return and completion disagree: the episodes that count as completed earn less than the others."
_NONE = WorldScores.of()


def short_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


class Content(NamedTuple):
    """What a test is, whatever it is called."""

    options: str
    worlds: str  # a digest of all that were played


class Test(NamedTuple):
    scores: WorldScores
    content: Content
    counts: bool = True  # whether it says anything of generalisation
    trained_on: bool = False  # its options or all of its worlds were met in training or selection
    left_out: int = 0  # worlds, for want of a proof
    inert: bool = False  # its shift changed no step of any episode
    curve: tuple[str, str, Any] | None = None  # as in `ShiftSpec`
    by_level: ByLevel | None = None  # where it plays campaigns


class ScoreTable:
    """A row for each group of episodes, pass and world. It keeps no episodes."""

    def __init__(self, scores: Scores, given: Given, time_limit: int | None) -> None:
        self.record, self._given = scores.replace(episodes={}), given
        held_out = scores.episodes.get((scores.scoring.held_out, "clean"), ())
        # Nobody recorded the worlds of a policy that was trained elsewhere.
        self.presumes_unseen = not given.metered and any(e.exposure == "unknown" for e in held_out)
        self._fresh = ["unseen", "unknown"] if self.presumes_unseen else ["unseen"]
        self._wins_earn_less = scores.game is not None and wins_earn_less(held_out)
        self._groups = {part: WorldScores.of(played, BY_LEVEL) for part, played in scores.episodes.items()}
        self._campaigns = {
            name: ByLevel.of(kept, scores.episodes.get((SHIFT_GROUP + name, WIPED), kept), shift.campaign)
            for name, shift in scores.shifts.items()
            if shift.campaign and (kept := scores.episodes.get((SHIFT_GROUP + name, "clean")))
        }
        # Other options are a test even of an env with too few levels. Then each seed counts as a world.
        self._on_met_levels = {
            name: WorldScores.of([replace(e, digest=short_digest(e.world)) for e in played], BY_NAME)
            for name, shift in scores.shifts.items()
            if shift.env_args and not shift.worlds and name not in DISTURBANCES and scores.game
            if (played := scores.episodes.get((SHIFT_GROUP + name, "clean")))
            and not any(e.exposure in self._fresh for e in played)
        }
        self._options = {k: v for k, v in scores.env_args.items() if (k, v) != ("time_limit", time_limit)}
        self.main = UNSEEN if scores.scoring.test else TUNING  # the test that plays the held-out worlds

    def total(self, column: str) -> int:
        return sum(sum(scores[column]) for scores in self._groups.values())

    def scores(self, group: str, kind: str = "clean", tier: str | None = None) -> WorldScores:
        """`HELD_OUT` has the tier `novel` only when that is asked for."""
        if group == HELD_OUT:
            found = self._held_out(kind, tier).where("exposure", self._fresh)
        else:
            found = self._groups.get((group, kind), _NONE)
        if group == "train":
            found = found.where("exposure", ["train"])
        return found if tier is None else found.where("tier", [tier])

    def tiers(self, group: str) -> set[str]:
        novel = group == HELD_OUT and self.scores(group, tier=NOVEL_TIER)
        return {*self.scores(group)["tier"], *([NOVEL_TIER] if novel else [])}

    def _held_out(self, kind: str, tier: str | None = None) -> WorldScores:
        played = self.scores(self.record.scoring.held_out, kind)
        return played.where("tier", {tier} if tier else set(played["tier"]) - {NOVEL_TIER})

    def _content(self, played: WorldScores, shift: ShiftSpec) -> Content:
        options = json.dumps([self._options, shift.env_args], sort_keys=True)
        return Content(options, short_digest(sorted(set(played["digest"]))))

    @functools.cached_property
    def held_out_content(self) -> Content:
        return self._content(self._held_out("clean"), ShiftSpec())

    def _test(self, played: WorldScores, shift: ShiftSpec | None = None, **more: Any) -> Test:
        shift = shift or ShiftSpec()
        unseen = played.where("exposure", self._fresh)
        all_met = bool(shift.worlds) and not unseen and "unknown" not in played["exposure"]
        trained_on = all_met or shift.was_trained_on(self._given)
        return Test(
            played if all_met else unseen, self._content(played, shift), trained_on=trained_on, **more
        )

    def _tests(self) -> Iterator[tuple[str, Test]]:
        trained, scoring = self.scores("train"), self.record.scoring
        yield TRAINED, Test(trained, self._content(trained, ShiftSpec()), counts=False)
        yield self.main, self._test(self._held_out("clean"))
        yield (
            NOVEL_TIER,
            self._test(self.scores(SHIFT_GROUP + NOVEL_TIER) or self._held_out("clean", NOVEL_TIER)),
        )
        yield STICKY, self._test(self._held_out(STICKY), ShiftSpec(env_args={STICKY: PASSES[STICKY]}))
        if scoring.test:
            yield EXTRA, self._test(self.scores("extra"), ShiftSpec(worlds=scoring.worlds), counts=False)
        for name, shift in self.record.shifts.items():
            if levels := self._campaigns.get(name):
                yield name, self._test(levels.later, shift, by_level=levels, curve=shift.curve)
            elif name not in (NOVEL_TIER, STICKY):
                played, more = self.scores(SHIFT_GROUP + name), {"inert": shift.inert, "curve": shift.curve}
                test = self._test(played, shift, left_out=shift.left_out, **more)
                yield name, test._replace(scores=self._on_met_levels.get(name, test.scores))

    def tests(self) -> dict[str, Test]:
        """A profile's tests, of those that have worlds."""
        return {name: test for name, test in self._tests() if test.scores}

    @property
    def notices(self) -> list[str]:
        """Why a figure is missing, or is not what a reader would take it for."""
        tests = self.tests()
        found = [PRESUMED if self.presumes_unseen else self.scores("test").repeats_in_words()]
        if game := self.record.game:
            found += [game.doubt, *[DISAGREE] * self._wins_earn_less]
        if self._on_met_levels:
            found.append(
                f"These shifts are scored on levels that it may have met: {', '.join(self._on_met_levels)}."
            )
        moving = {test.curve[0] for test in tests.values() if test.curve and not test.inert}
        found += [
            f"The shift {name} changed no trajectory: its episodes go the same without it. The env may ignore it."
            for name, test in tests.items()
            if test.inert and not (test.curve and test.curve[0] in moving)
        ]
        if self.main == TUNING:
            found.append(
                "No test world was played (`test = false`). `tuning` is the suite's validation worlds."
            )
        found += [
            f"The shift {name} has no score: none of its worlds is both unseen and proved under it."
            for name in self.record.scoring.shifts
            if name in self.record.shifts and name not in tests
        ]
        return list(filter(None, found))
