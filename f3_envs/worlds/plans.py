"""Plans: which worlds are for training, for validation and for the test."""

import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from f3_envs.errors import F3Error, unknown
from f3_envs.game import Game
from f3_envs.textfiles import read_toml
from f3_envs.worlds.generation import split_of
from f3_envs.worlds.levelfiles import split_file_name
from f3_envs.worlds.names import FILE_PREFIX, SPLITS, Span, WorldNames, name_list, parse_span, span_in
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import MAX_COMPARED, key_of, keyed_names

PRESETS = ("single", "generalization", "procedural", "scarce")
TEST_WORLDS = 100  # of each tier, in a preset


@dataclass(frozen=True, init=False)
class WorldPlan:
    """Training, validation and test worlds, none of which may be in two of them."""

    train: tuple[str, ...]
    validation: tuple[str, ...]
    test: tuple[str, ...]
    name: str
    levels: Mapping[str, str]  # the text of levels from files, by world name

    def __init__(
        self,
        train: WorldNames,
        validation: WorldNames = (),
        test: WorldNames = (),
        name: str = "custom",
        levels: Mapping[str, str] | None = None,
    ) -> None:
        splits = dict(zip(SPLITS, map(name_list, (train, validation, test)), strict=True))
        vars(self).update(splits, name=name, levels=dict(levels or {}))
        if not self.train:
            raise F3Error("A plan needs at least one world under `train`.")
        for first, second in itertools.combinations(SPLITS, 2):
            if shared := _shared_name(splits[first], splits[second]):
                raise _overlap(first, second, f"both have {shared}")

    def worlds(self, game: Game, split: str) -> WorldSet:
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        others = self.validation + self.test if split == "train" and game.has_siblings else ()
        named = (part for part in WorldSet(game, others, self.levels).parts if isinstance(part, World))
        held_out = frozenset(key_of(game, world.level) for world in named)
        return WorldSet(game, getattr(self, split), self.levels, held_out)

    def named_worlds(self, game: Game, names: WorldNames) -> WorldSet:
        """Worlds that a user names. A level's saved text stands in for its file only where that is gone."""
        gone = {
            name: text for name, text in self.levels.items() if not Path(split_file_name(name)[0]).exists()
        }
        return WorldSet(game, names, gone)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, which `WorldPlan(**data)` reads back."""
        splits = {split: list(getattr(self, split)) for split in SPLITS}
        return {"name": self.name, **splits, "levels": dict(self.levels)}


PlanSource: TypeAlias = str | os.PathLike[str] | WorldPlan


def _overlap(first: str, second: str, detail: str) -> F3Error:
    return F3Error(f"The plan's {first} and {second} worlds overlap: {detail}. Keep it in only one split.")


def _shared_name(first: tuple[str, ...], second: tuple[str, ...]) -> str | None:
    spans = [[span for name in names if (span := parse_span(name))] for names in (first, second)]
    shared = [str(span) for a, b in itertools.product(*spans) if (span := a.shared_with(b))]
    return min([*shared, *set(first) & set(second)], default=None)


def _could_be_in(worlds: WorldSet, split: str) -> list[Span | World]:
    return [
        part
        for part in worlds.parts
        if (part.split if isinstance(part, Span) else split_of(worlds.game.bare_digest(part.level))) == split
    ]


def _digests(game: Game, parts: list[Span | World], with_spans: bool) -> dict[str, str]:
    spans = WorldSet(game, [str(part) for part in parts if isinstance(part, Span) and with_spans])
    if len(spans) > MAX_COMPARED:
        raise F3Error(
            f"Ruling out an overlap would mean building {len(spans):,} worlds ({', '.join(spans.names)}); "
            f"the limit is {MAX_COMPARED:,}. Use a shorter range."
        )
    named = {game.bare_digest(part.level): part.name for part in parts if isinstance(part, World)}
    return named | {world.digest: world.name for world in spans}


def _refuse_shared_content(game: Game, sets: dict[str, WorldSet]) -> None:
    """Ranges are built only where the other side could hold a twin, which an authored world never is."""
    for (first, second), split in itertools.product(itertools.combinations(SPLITS, 2), SPLITS):
        sides = _could_be_in(sets[first], split), _could_be_in(sets[second], split)
        risky = [any(isinstance(p, Span) or p.name.startswith(FILE_PREFIX) for p in side) for side in sides]
        ours, theirs = _digests(game, sides[0], risky[1]), _digests(game, sides[1], risky[0])
        if digest := min(ours.keys() & theirs.keys(), default=None):
            raise _overlap(first, second, f"{ours[digest]} and {theirs[digest]} are the same world")


def _refuse_copies(game: Game, sets: dict[str, WorldSet]) -> None:
    """A level from a file may be a moved or padded copy of any world in another split."""
    for first, second in itertools.permutations(SPLITS, 2):
        from_files = sets[first].from_files
        others = [p for p in sets[second].parts if isinstance(p, World) or len(sets[second]) <= MAX_COMPARED]
        theirs = dict(keyed_names(game, others)) if from_files else {}
        for key, name in keyed_names(game, from_files):
            if key in theirs:
                raise _overlap(first, second, f"{name} is a copy of {theirs[key]}")


def _preset(game: Game, name: str) -> WorldPlan:
    def generated(split: str, counts: Iterable[int]) -> list[str]:
        most = game.world_count(split)
        held = (n if most is None else min(n, most) for n in counts)
        return [str(Span(tier, split, 0, n - 1)) for tier, n in zip(game.tiers, held, strict=False) if n]

    preset, authored = game.presets[name], game.authored_names
    train = [*authored[: preset.authored], *generated("train", preset.train)] or generated("train", [1])
    held_out = authored[preset.authored :][: preset.authored_validation]
    test = generated("test", [TEST_WORLDS] * len(game.tiers[: preset.tested_tiers]))
    return WorldPlan(train, [*held_out, *generated("validation", preset.validation)], test, name)


def plan_from_table(game: Game, table: Mapping[str, Any], name: str, folder: Path) -> WorldPlan:
    """The plan in a TOML table, whose paths are taken from `folder`."""

    def located(world: str) -> str:
        if not world or world in game.authored_names or span_in(game, world):
            return world
        location = folder / Path(world.removeprefix(FILE_PREFIX)).expanduser()
        is_file = world.startswith(FILE_PREFIX) or Path(split_file_name(str(location))[0]).exists()
        return f"{FILE_PREFIX}{location}" if is_file else world

    for key in table.keys() - set(SPLITS):
        raise unknown("key", key, SPLITS)
    train, validation, test = ([located(world) for world in name_list(table.get(key, ()))] for key in SPLITS)
    return WorldPlan(train, validation, test, name)


def load_plan(game: Game, source: PlanSource) -> WorldPlan:
    """A preset, a TOML file or a plan, checked against `game` and holding the text of its level files."""
    if isinstance(source, WorldPlan):
        plan = source
    elif not isinstance(source, str | os.PathLike):
        raise F3Error(f"A plan is a preset's name, a TOML file or a WorldPlan, not {source!r}.")
    elif source in PRESETS:
        plan = _preset(game, str(source))
    elif Path(source).exists():
        table = read_toml(path := Path(source))
        try:
            plan = plan_from_table(game, table, path.stem, path.parent)
        except F3Error as error:
            raise F3Error(f"{path}: {error}") from None
    else:
        raise F3Error(f"{unknown('plan', os.fspath(source), PRESETS)} Or name a TOML file that exists.")
    sets = {split: plan.worlds(game, split) for split in SPLITS}
    if game.compiled:  # elsewhere seeds may repeat a level, and exposure tells
        _refuse_shared_content(game, sets)
    if game.twins_are_copies:
        _refuse_copies(game, sets)
    texts = {name: text for worlds in sets.values() for name, text in worlds.file_texts().items()}
    train, validation, test = (worlds.names for worlds in sets.values())
    return replace(plan, train=train, validation=validation, test=test, levels=texts)
