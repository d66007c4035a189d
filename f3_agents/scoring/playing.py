"""Playing a run's selected policy for its scores, and playing it again to check them."""

import contextlib
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import Any

from f3_agents.agents.policies import UniformPolicy
from f3_agents.evaluation.episodes import Episode
from f3_agents.evaluation.options import without_interface
from f3_agents.evaluation.subject import Subject
from f3_agents.evaluation.worldscores import summarise
from f3_agents.scoring.schedule import Part, Schedule, lacking_shifts, wanted_shifts
from f3_agents.scoring.scores import SCORES_FORMAT, SHIFT_GROUP, Replay, Scores, Scoring
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.records import GameFacts
from f3_envs import progress
from f3_envs.sources import PROJECT
from f3_envs.worlds.sets import WorldSet

RANDOM_WORLDS = 30


def _commit() -> str | None:
    if (PROJECT / ".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(PROJECT), "describe", "--always", "--abbrev=12", "--dirty"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def _replays(schedule: Schedule) -> list[Replay]:
    """The first episode on each tier's first world: chosen by place, not by how it went."""
    group = next(
        name for name in ("test", "extra", "validation", "train") if len(schedule.groups.get(name, ()))
    )
    worlds = schedule.groups[group]
    firsts = [worlds[ranges[0][0]].name for ranges in worlds.by_tier().values()]
    part = Part(group, "clean", WorldSet(worlds.game, firsts, worlds.file_texts()), 1)
    with progress.heard_by(progress.NOBODY):
        played = schedule.play(part, record=True)
    return [Replay(**{key: getattr(episode, key) for key in Replay.model_fields}) for episode in played]


def _facts(schedule: Schedule, earlier: GameFacts | None) -> GameFacts:
    """With the return of random play, where that and a threshold give a scale."""
    subject = schedule.subject
    facts = GameFacts.of(subject.game).replace(random_return=earlier and earlier.random_return)
    if facts.headline != "return" or facts.reward_threshold is None or facts.random_return is not None:
        return facts
    count = min(RANDOM_WORLDS, subject.game.world_count("train") or RANDOM_WORLDS)
    worlds = WorldSet(subject.game, f"train/0..{count - 1}")
    player = Subject(UniformPolicy(masked=True), subject.game, subject.env_args, Exposure(), None)
    with progress.heard_by(progress.NOBODY):
        played = player.play(worlds, RANDOM_WORLDS // count, 0, "random")
    return facts.replace(random_return=summarise(played).mean_return)


def scored(
    subject: Subject, label: str, seed: int, scoring: Scoring, earlier: Scores | None = None
) -> Scores:
    """Only what `earlier` scores lack is played, so that no recorded figure changes."""
    assert subject.trained is not None
    start, schedule = time.process_time(), Schedule(subject, seed, scoring)
    scores = earlier or Scores(
        format=SCORES_FORMAT,
        label=label,
        scoring=scoring,
        weights_sha256=subject.trained.weights_sha256,
        commit=_commit(),
        episodes={},
        replays=_replays(schedule),
        cpu_seconds=0,
        shifts={},
        due=[],
        env_args=without_interface(subject.game, subject.env_args),
        aids=[],
    )
    wanted, episodes = wanted_shifts(subject.game, scoring), dict(scores.episodes)
    # A point that its curve no longer has is dropped.
    shifts = {name: shift for name, shift in scores.shifts.items() if name in wanted or not shift.curve}
    due = {
        name: schedule.shift_parts(name, s)
        for name, s in lacking_shifts(subject.game, scoring, earlier).items()
    }
    stale = {SHIFT_GROUP + name for name in scores.shifts if name in due or name not in shifts}
    episodes = {part: played for part, played in episodes.items() if part[0] not in stale}
    shifts |= {name: shift for name, (shift, _) in due.items()}
    parts = [*([] if earlier else schedule.group_parts()), *(part for _, own in due.values() for part in own)]
    for part in progress.in_turn(parts, Part.size):
        name = part.group.removeprefix(SHIFT_GROUP)
        in_doubt = schedule.may_be_inert(name, part)
        episodes[part.group, part.kind] = played = schedule.play(part, record=in_doubt)
        if in_doubt:
            shifts[name] = shifts[name].replace(inert=schedule.is_inert(part, played))
    return scores.replace(
        scoring=scoring,
        episodes={part: played for part, played in episodes.items() if played},
        shifts=shifts,
        due=list(subject.game.shifts),
        game=None if subject.game.detail != "return" else _facts(schedule, scores.game),
        aids=sorted({*scores.aids, *subject.aids}),
        cpu_seconds=round(scores.cpu_seconds + time.process_time() - start, 2),
    )


def _outcome(episode: Episode) -> dict[str, Any]:
    """Without `world`, since a level file may have moved."""
    values = {key: value for key, value in episode.to_dict().items() if key not in ("world", "rhae")}
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in values.items()}


def _differing(where: str, recorded: Sequence[Episode], again: Sequence[Episode]) -> Iterator[str]:
    if len(again) != len(recorded):
        yield f"{where}: {len(recorded)} episodes are recorded, and there should be {len(again)}"
        return
    for old, new in zip(recorded, again, strict=True):
        then, now = _outcome(old), _outcome(new)
        if changes := [
            f"{key} was {then[key]} and is now {now[key]}" for key in now if then[key] != now[key]
        ]:
            yield f"{where}, {old.world}, seed {old.seed}: {'; '.join(changes)}"


def differences_from(scores: Scores, subject: Subject, seed: int) -> Iterator[str]:
    """Play all that these scores should hold, and describe what they lack, add or have otherwise."""
    schedule = Schedule(subject, seed, scores.scoring, scores.train_sample)
    parts, recorded = schedule.group_parts(), dict(scores.episodes)
    for name, shift in (scores.shifts | wanted_shifts(subject.game, scores.scoring)).items():
        if name in scores.shifts:
            played, more = schedule.shift_parts(name, shift)
            parts += more
            if (played.content, played.left_out) != (
                scores.shifts[name].content,
                scores.shifts[name].left_out,
            ):
                yield f"The shift {name} is recorded with other options or worlds than it should have"
        elif name in (*scores.due, *scores.scoring.shifts):
            yield f"The shift {name} is missing. `f3 score` adds it"
    for part in progress.in_turn(parts, Part.size):
        key, name = (part.group, part.kind), part.group.removeprefix(SHIFT_GROUP)
        was_inert = part.group != name and scores.shifts[name].inert
        again = schedule.play(part, record=was_inert)
        yield from _differing(", ".join(key), recorded.pop(key, []), again)
        if was_inert and not schedule.is_inert(part, again):
            yield f"The shift {name} is recorded as changing nothing, and it does"
    for key, played_too in recorded.items():
        yield from _differing(", ".join(key), played_too, [])
