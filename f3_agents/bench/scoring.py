"""Playing a run's selected policy for its scores, and playing it again to check them."""

import contextlib
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import Any

from f3_agents.bench.scores import SCORES_FORMAT, SHIFT_GROUP, PlayedShift, Replay, Scores, Scoring
from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.contract.evaluation.options import merged_env_args
from f3_agents.contract.evaluation.shifts import STICKY, ShiftSpec, shift_worlds, standard_shifts
from f3_agents.contract.evaluation.subject import Subject
from f3_agents.contract.storage.records import PASSES
from f3_envs.sources import PROJECT
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import WorldSet

MANY_WORLDS = 100  # a mean over so many is sharpened by more worlds, and hardly by more episodes
_OUTCOME = ("seed", "digest", "completed", "steps", "progress", "total_reward", "deaths", "reference_actions")


def _commit() -> str | None:
    if (PROJECT / ".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(PROJECT), "describe", "--always", "--abbrev=12", "--dirty"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def _replays(subject: Subject, worlds: WorldSet, seed: int, stream: str) -> list[Replay]:
    """The first episode on each tier's first world: chosen by place, not by how it went."""
    firsts = [worlds[ranges[0][0]] for ranges in worlds.by_tier().values()]
    chosen = WorldSet(subject.game, [world.name for world in firsts], worlds.file_texts())
    episodes = subject.play(chosen, 1, seed, stream, record=True, sticky=0.0)
    return [Replay(**{key: getattr(episode, key) for key in Replay.model_fields}) for episode in episodes]


def _groups(subject: Subject, scoring: Scoring) -> dict[str, WorldSet]:
    game, plan = subject.game, subject.plan()
    groups = {
        "train": subject.trained_sample(),
        "validation": plan.worlds(game, "validation"),
        "extra": WorldSet(game, scoring.worlds, scoring.levels),
    }
    if scoring.test:
        groups |= {"test": plan.worlds(game, "test"), "authored": WorldSet(game, game.authored_names)}
    return groups


def _play(
    subject: Subject,
    worlds: WorldSet,
    count: int,
    seed: int,
    part: tuple[str, str],
    env_args: Mapping[str, Any],
) -> list[Episode]:
    """`part` is the group and the pass."""
    options = merged_env_args(subject.env_args | {"sticky": PASSES[part[1]]}, env_args)
    return subject.play(worlds, count, seed, "/".join(part), **options)


def wanted_shifts(subject: Subject, scoring: Scoring) -> dict[str, ShiftSpec]:
    """Without a test, a shift that names test worlds is left out."""

    def names_test_worlds(shift: ShiftSpec) -> bool:
        parts = WorldSet(subject.game, shift.worlds, shift.levels).parts
        return any(isinstance(part, Span) and part.split == "test" for part in parts)

    every = standard_shifts(subject.game) | scoring.shifts
    return {name: shift for name, shift in every.items() if scoring.test or not names_test_worlds(shift)}


def with_shifts(scores: Scores, subject: Subject, seed: int, scoring: Scoring) -> Scores:
    """The same scores, and those under each shift that they lack. A shift that the groups cover is not played."""
    start, groups = time.process_time(), _groups(subject, scoring)
    unseen = groups["test" if scoring.test else "extra"]
    done, episodes, shifts = scores.shifts or {}, dict(scores.episodes), dict[str, PlayedShift]()
    for name, shift in wanted_shifts(subject, scoring).items():
        part, left_out = (SHIFT_GROUP + name, "clean"), 0
        if name in done and (done[name].env_args, done[name].worlds) == (shift.env_args, shift.worlds):
            continue
        if name != STICKY and (shift.env_args or not set(shift.worlds) <= set(unseen.names)):
            worlds, left_out = shift_worlds(shift, unseen, subject.env_args)
            count = scoring.episodes if shift.worlds and len(worlds) < MANY_WORLDS else 1
            episodes[part] = _play(subject, worlds, count, seed, part, shift.env_args)
        trained_on = subject.conditions is not None and shift.was_trained_on(subject.conditions)
        shifts[name] = PlayedShift(**dict(shift), left_out=left_out, trained_on=trained_on)
    spent = round(scores.cpu_seconds + time.process_time() - start, 2)
    played = {part: some for part, some in episodes.items() if some}
    return scores.replace(scoring=scoring, episodes=played, shifts=done | shifts, cpu_seconds=spent)


def score(subject: Subject, label: str, seed: int, scoring: Scoring) -> Scores:
    assert subject.trained is not None
    start, groups = time.process_time(), _groups(subject, scoring)
    episodes: dict[tuple[str, str], list[Episode]] = {}
    for group, worlds in groups.items():
        count = 1 if group == "train" and len(worlds) >= MANY_WORLDS else scoring.episodes
        episodes |= {(group, name): _play(subject, worlds, count, seed, (group, name), {}) for name in PASSES}
    shown = next(group for group in ("test", "extra", "validation", "train") if len(groups.get(group, ())))
    scores = Scores(
        format=SCORES_FORMAT,
        label=label,
        scoring=scoring,
        weights_sha256=subject.trained.weights_sha256,
        commit=_commit(),
        episodes=episodes,
        replays=_replays(subject, groups[shown], seed, f"{shown}/clean"),
        cpu_seconds=round(time.process_time() - start, 2),
        twins_marked=True,
    )
    return with_shifts(scores, subject, seed, scoring)


def _outcome(episode: Episode) -> dict[str, Any]:
    values = {key: getattr(episode, key) for key in _OUTCOME}
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in values.items()}


def differing_episodes(scores: Scores, subject: Subject, seed: int) -> Iterator[str]:
    """Play all that these scores record, and describe each episode that goes otherwise, or is missing."""
    groups, shifts = _groups(subject, scores.scoring), scores.shifts or {}
    unseen = groups["test" if scores.scoring.test else "extra"]
    # Version 0.1 took another sample of training worlds, so that group goes by what was recorded.
    sample = dict.fromkeys(episode.world for episode in scores.episodes.get(("train", "clean"), ()))
    groups["train"] = WorldSet(subject.game, list(sample), subject.plan().levels)
    parts = {
        (group, name): (worlds, dict[str, Any]()) for group, worlds in groups.items() for name in PASSES
    } | {
        (SHIFT_GROUP + name, "clean"): (shift_worlds(shift, unseen, subject.env_args)[0], shift.env_args)
        for name, shift in shifts.items()
        if (SHIFT_GROUP + name, "clean") in scores.episodes
    }
    for part, (worlds, env_args) in parts.items():
        recorded, where = scores.episodes.get(part, []), ", ".join(part)
        count = max(-(-len(recorded) // max(len(worlds), 1)), 1)
        again = _play(subject, worlds, count, seed, part, env_args)
        if len(again) != len(recorded):
            yield f"{where}: {len(recorded)} episodes are recorded, and there should be {len(again)}"
            continue
        for old, new in zip(recorded, again, strict=True):
            then, now = _outcome(old), _outcome(new)
            if changes := [
                f"{key} was {then[key]} and is now {now[key]}" for key in now if then[key] != now[key]
            ]:
                yield f"{where}, {old.world}, seed {old.seed}: {'; '.join(changes)}"
