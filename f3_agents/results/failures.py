"""Why a policy fails on a grid game. Its recorded actions are replayed, and the solver judges each of them."""

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from f3_agents.results.groups import sample_of
from f3_agents.results.stats.intervals import Estimate
from f3_agents.storage.episodes import Episode, Episodes
from f3_envs import pictures
from f3_envs.arrays import Ints
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.grid.distances import Distances
from f3_envs.grid.engine import GridEngine
from f3_envs.grid.game import GridGame
from f3_envs.grid.play import POSITION
from f3_envs.grid.screen import FIRST_CLICK, SIDE
from f3_envs.runtime.episode import LOST, RUNNING, STATUS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.sets import WorldSet

CAUSES = {
    "completed": "Completed",
    "killed": "Killed",
    "dead_end": "Stuck in a dead end",
    "circles": "Going in circles",
    "out_of_time": "Out of time, making progress",
    "unproved": "Cause unproved",
}
ACTIONS = {
    "necessary": "Necessary actions",
    "wasted": "Wasted actions",
    "fatal": "Fatal actions",
    "unproved": "Unproved actions",
}
LENGTH = "solution length"
LAST_PART = 0.25  # of an episode: if it came no nearer to a win there than before, it went in circles
_KEYS = ("up", "down", "left", "right", "restart")


class Diagnosis(NamedTuple):
    episode: Episode
    cause: str  # one of CAUSES
    actions: collections.Counter[str]  # of each of ACTIONS
    fatal_step: int | None  # from 1: the action after which the level stayed unwinnable

    @property
    def fatal_action(self) -> int | None:
        return self.episode.actions[self.fatal_step - 1] if self.fatal_step and self.episode.actions else None

    def fatal_in_words(self) -> str:
        action, is_last = self.fatal_action or 0, self.fatal_step == self.episode.steps
        row, column = divmod(action - FIRST_CLICK, SIDE)
        key = _KEYS[action] if action < FIRST_CLICK else f"a click on row {row}, column {column}"
        outcome = "killed the player" if is_last and self.cause == "killed" else "led to a dead end"
        return f"On {self.episode.world}, action {self.fatal_step} ({key}) {outcome}."

    def to_dict(self) -> dict[str, Any]:
        episode = self.episode
        found = {"world": episode.world, "seed": episode.seed, "steps": episode.steps, "cause": self.cause}
        return found | {"fatal_step": self.fatal_step, "fatal_action": self.fatal_action}


class GroupScore(NamedTuple):
    by: str  # LENGTH, or a kind of rule
    group: str
    worlds: int
    rhae: Estimate


def has_solver(game: Game) -> bool:
    """One that knows the distance to a win from every position."""
    return isinstance(game, GridGame)


def legend_of(worlds: WorldSet, name: str, options: Mapping[str, Any]) -> dict[str, str]:
    """A palette twist draws the world in other colours than its own."""
    if "palette" in (options.get("twists") or {}):
        return {}
    return worlds.game.legend(worlds[worlds.find(name) or 0].level)


def _replay(slots: Slots, episode: Episode) -> list[Ints]:
    """Its states, from the first to the last."""
    slots.seed(0, episode.seed)
    slots.start(slots.all, [slots.lookup(episode.world)])
    states = [slots.states[0].copy()]
    for action in itertools.takewhile(lambda _: states[-1][STATUS] == RUNNING, episode.actions or ()):
        slots.step(slots.all, slots.checked_actions([action], slots.all))
        states.append(slots.states[0].copy())
    status = states[-1][STATUS]
    if status == RUNNING or (len(states) - 1, status == WON) != (episode.steps, episode.completed):
        raise F3Error(f"The recorded actions on {episode.world} do not end as the record says.")
    return states


def _cause(status: int, left: Sequence[float]) -> str:
    """`left` has the distance to a win from each of the episode's positions."""
    if status in (WON, LOST):
        return "completed" if status == WON else "killed"
    if left[-1] == math.inf:
        return "dead_end"
    if any(map(math.isnan, left)):
        return "unproved"
    last = math.ceil(LAST_PART * (len(left) - 1))
    return "out_of_time" if min(left[-last:]) < min(left[:-last]) else "circles"


def _diagnosis(episode: Episode, states: Sequence[Ints], distances: Distances) -> Diagnosis:
    # The clock is no part of a position.
    seen = [(own[POSITION:], own[STATUS] if own[STATUS] in (WON, LOST) else RUNNING) for own in states]
    left = [distances.to_win(*own) for own in seen]
    classes = (distances.classify(*before, *after) for before, after in itertools.pairwise(seen))
    step = max((k + 1 for k, distance in enumerate(left) if distance != math.inf), default=0)
    return Diagnosis(
        episode,
        _cause(states[-1][STATUS], left),
        collections.Counter(name if name in ACTIONS else "wasted" for name in classes),
        step if 0 < step < len(left) and not math.isnan(left[step - 1]) else None,
    )


def diagnose(worlds: WorldSet, options: Mapping[str, Any], episodes: Iterable[Episode]) -> list[Diagnosis]:
    """The episodes have their actions, and `options` are those that they were played under."""
    slots, found = Slots(worlds, 1, **options), []
    engine = slots.engine
    assert isinstance(engine, GridEngine)
    for name, own in itertools.groupby(episodes, lambda episode: episode.world):
        level = slots.lookup(name)[1].level
        distances = Distances(engine.game, level, engine.twists.delay, engine.twists.repeat)
        found += [_diagnosis(episode, _replay(slots, episode), distances) for episode in own]
    return found


def scores_by_group(worlds: WorldSet, seeds: Sequence[str], tables: Sequence[Episodes]) -> list[GroupScore]:
    """Of each run's episodes: by the length of the shortest solution, and by each rule."""
    groups, every = collections.defaultdict[tuple[str, int, str], list[str]](list), Episodes.joined(tables)
    references = dict(zip(every["world"], every["reference_actions"].tolist(), strict=True))
    for world in (world for world in worlds if world.name in references):
        if (fewest := references[world.name]) > 0:
            most = max(1 << (fewest - 1).bit_length(), 4)  # each range is twice as long as the one before
            groups[LENGTH, most, f"{most // 2 + 1 if most > 4 else 1} to {most}"].append(world.name)
        for kind, rules in worlds.game.rule_names(world.level).items():
            for rule in rules:
                groups[kind, 0, rule].append(world.name)
    return [
        GroupScore(by, group, len(sample.worlds), sample.estimate)
        for (by, _, group), names in sorted(groups.items(), key=lambda pair: (pair[0][0] != LENGTH, pair[0]))
        if (sample := sample_of(seeds, [table.where("world", names) for table in tables], "rhae"))
    ]


@dataclass(frozen=True)
class Failures:
    worlds: WorldSet
    options: Mapping[str, Any]
    diagnoses: list[Diagnosis]
    scores: list[GroupScore]

    @classmethod
    def of(cls, worlds: WorldSet, options: Mapping[str, Any], episodes: Episodes) -> Self:
        """Of one policy."""
        scores = scores_by_group(worlds, [""], [episodes])
        return cls(worlds, options, diagnose(worlds, options, episodes), scores)

    @property
    def causes(self) -> dict[str, int]:
        return {name: sum(found.cause == name for found in self.diagnoses) for name in CAUSES}

    @property
    def shares(self) -> dict[str, float]:
        """Each episode weighs the same, or else the long failures would be nearly all that counts."""
        counts = np.array([[found.actions[name] for name in ACTIONS] for found in self.diagnoses])
        return dict(zip(ACTIONS, (counts / counts.sum(1, keepdims=True)).mean(0).tolist(), strict=True))

    def fatal_pictures(self, count: int) -> Iterator[tuple[Image.Image, str]]:
        """The board before and after the fatal action, and a caption, on the first worlds that have one."""
        by_world = {own.episode.world: (own, step) for own in self.diagnoses if (step := own.fatal_step)}
        for world, (found, step) in itertools.islice(by_world.items(), count):
            slots = Slots(self.worlds, 1, **self.options)
            states = _replay(slots, found.episode)[step - 1 : step + 1]
            before, after = (Image.fromarray(slots.engine.render(slots.levels[0], state)) for state in states)
            after = pictures.with_legend(after, legend_of(self.worlds, world, self.options))
            boards = [pictures.titled(before, "Before"), pictures.titled(after, "After")]
            yield pictures.joined(boards, across=True), found.fatal_in_words()

    def to_dict(self) -> dict[str, Any]:
        return {
            "causes": self.causes,
            "actions": self.shares,
            "scores": [row._asdict() | {"rhae": row.rhae._asdict()} for row in self.scores],
            "episodes": [found.to_dict() for found in self.diagnoses if found.cause != "completed"],
        }
