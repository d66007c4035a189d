"""What a run's scores should hold. Scoring plays what they lack of it, and a check plays all of it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from f3_agents.evaluation.behaviour import go_alike
from f3_agents.evaluation.episodes import Episode
from f3_agents.evaluation.loop import remembers
from f3_agents.evaluation.options import merged_env_args
from f3_agents.evaluation.shifts import (
    DISTURBANCES,
    SAMPLE_PER_TIER,
    STICKY,
    ShiftSpec,
    require_same_spaces,
    shift_worlds,
    standard_shifts,
)
from f3_agents.evaluation.subject import Subject
from f3_agents.scoring.scores import SHIFT_GROUP, WIPED, PlayedShift, Scores, Scoring, stream_of
from f3_agents.storage.records import PASSES
from f3_envs.game import NOVEL_TIER, Game
from f3_envs.runtime.campaigns import in_campaigns
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import WorldSet

MANY_WORLDS = 100  # a mean over so many is sharpened by more worlds, and hardly by more episodes


class Part(NamedTuple):
    """One group of worlds in one pass."""

    group: str
    kind: str
    worlds: WorldSet
    episodes: int  # on each world
    env_args: Mapping[str, Any] = {}

    def size(self) -> int:
        return len(self.worlds) * self.episodes


def wanted_shifts(game: Game, scoring: Scoring) -> dict[str, ShiftSpec]:
    """Without a test, a standard shift that names test worlds is not played."""

    def names_test_worlds(shift: ShiftSpec) -> bool:
        parts = WorldSet(game, shift.worlds, shift.levels).parts
        return any(isinstance(part, Span) and part.split == "test" for part in parts)

    every = standard_shifts(game) | scoring.shifts
    return {name: shift for name, shift in every.items() if scoring.test or not names_test_worlds(shift)}


def lacking_shifts(game: Game, scoring: Scoring, scores: Scores | None) -> dict[str, ShiftSpec]:
    """A score is reused only for the same options and levels."""
    done = scores.shifts if scores else {}
    return {
        name: shift
        for name, shift in wanted_shifts(game, scoring).items()
        if name not in done or done[name].content != shift.content
    }


@dataclass(frozen=True)
class Schedule:
    subject: Subject
    seed: int
    scoring: Scoring
    train_sample: Sequence[str] | None = None

    @functools.cached_property
    def groups(self) -> dict[str, WorldSet]:
        game, plan, sample = self.subject.game, self.subject.plan(), self.train_sample
        given = self.subject.conditions
        if given and not given.metered and not self.subject.exposure.trained.names:
            sample = ()
        groups = {
            "train": self.subject.trained_sample() if sample is None else WorldSet(game, sample, plan.levels),
            "validation": plan.worlds(game, "validation"),
            "extra": WorldSet(game, self.scoring.worlds, self.scoring.levels),
        }
        if self.scoring.test:
            groups |= {"test": plan.worlds(game, "test"), "authored": WorldSet(game, game.authored_names)}
        return groups

    def group_parts(self) -> list[Part]:
        return [
            Part(
                group,
                kind,
                worlds,
                1 if group == "train" and len(worlds) >= MANY_WORLDS else self.scoring.episodes,
            )
            for group, worlds in self.groups.items()
            for kind in PASSES
        ]

    def shift_parts(self, name: str, shift: ShiftSpec) -> tuple[PlayedShift, list[Part]]:
        """The groups may already cover `sticky` and `novel`."""
        held_out, conditions = self.groups[self.scoring.held_out], self.subject.conditions
        played = PlayedShift(
            env_args=shift.env_args,
            worlds=shift.worlds,
            levels=shift.levels,
            curve=shift.curve,
            left_out=0,
            trained_on=conditions is not None and shift.was_trained_on(conditions),
        )
        if name == STICKY or (name == NOVEL_TIER and set(shift.worlds) <= set(held_out.names)):
            return played, []
        game, options = self.subject.game, self.subject.env_args
        if not game.compiled:
            require_same_spaces(game, name, options, shift.env_args)
            held_out = held_out if len(held_out) or name in DISTURBANCES else self.groups["validation"]
        worlds, left_out = shift_worlds(shift, held_out, options)
        if shift.campaign:
            return played.replace(left_out=left_out), self._campaign_parts(name, shift, worlds)
        count = self.scoring.episodes if shift.worlds and len(worlds) < MANY_WORLDS else 1
        if (
            game.world_count("test") is not None
        ):  # a short list of levels, whose episodes differ by their seeds
            count = max(count, SAMPLE_PER_TIER // max(len(worlds), 1))
        return played.replace(left_out=left_out), [
            Part(SHIFT_GROUP + name, "clean", worlds, count, shift.env_args)
        ]

    def _campaign_parts(self, name: str, shift: ShiftSpec, worlds: WorldSet) -> list[Part]:
        """Of unseen worlds alone. A policy that keeps no memory has none to wipe."""
        subject, twins = self.subject, self.subject.twins(worlds)
        new = [
            w for w in worlds if w.name not in twins and subject.exposure.of_world(w) in ("unseen", "unknown")
        ]
        if all(len(levels) < shift.campaign for levels in in_campaigns(worlds.game, new, shift.campaign)):
            return []
        worlds = WorldSet(worlds.game, [world.name for world in new], worlds.file_texts())
        kinds = ["clean", WIPED] if remembers(subject.policy) else ["clean"]
        return [Part(SHIFT_GROUP + name, kind, worlds, 1, shift.env_args) for kind in kinds]

    def play(self, part: Part, record: bool = False) -> list[Episode]:
        subject = self.subject
        options = merged_env_args(
            subject.game, subject.env_args | {"sticky": PASSES.get(part.kind, 0.0)}, part.env_args
        )
        stream = stream_of(part.group, part.kind)
        return subject.play(
            part.worlds, part.episodes, self.seed, stream, record=record, wiped=part.kind == WIPED, **options
        )

    def may_be_inert(self, name: str, part: Part) -> bool:
        """The suite's own shifts are not in doubt."""
        game = self.subject.game
        return (
            bool(part.env_args)
            and "campaign" not in part.env_args
            and name not in (game.shifts if game.compiled else DISTURBANCES)
        )

    def is_inert(self, part: Part, played: Sequence[Episode]) -> bool:
        """Whether a shift's recorded episodes would have gone the same without it."""
        game, options = self.subject.game, self.subject.env_args
        shifted = merged_env_args(game, options, part.env_args)
        return bool(played) and go_alike(part.worlds, played, game, options, shifted)
