"""A user's own shifts: making tests of them, checking them, and adding them to those that a run has."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces

from f3_agents.agents.settings import plain
from f3_agents.evaluation.options import check_env_args, merged_env_args
from f3_agents.results.profiles import OTHER_TIERS
from f3_agents.results.runs import UNSHIFTED
from f3_agents.storage.tests import AUTHORED, EXTRA, TRAINED, TUNING, UNSEEN, VALIDATION, Test
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import SIBLING, Game, Shift, shifts_along
from f3_envs.registry import GYM_PREFIX, load_game
from f3_envs.runtime.batches import is_text
from f3_envs.runtime.campaigns import MAX_LEVELS
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.levelfiles import split_file_name
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.sets import WorldSet

_RESERVED = (TRAINED, UNSHIFTED, OTHER_TIERS, UNSEEN, TUNING, EXTRA, VALIDATION, *AUTHORED)


def _sibling(game: Game, name: str) -> dict[str, Any]:
    """The options for another registered env. This imports any module in its name, and they hold only its id."""
    if game.compiled:
        raise F3Error(f"{name} can stand in only for another Gymnasium env, and not for {game.name}.")
    return {SIBLING: load_game(name).own_id}


def is_playable(test: Test) -> bool:
    """A saved shift names no module to import, so another env can be played only once it is registered."""
    sibling = test.env_args.get(SIBLING)
    return sibling is None or sibling.removeprefix(GYM_PREFIX) in gymnasium.registry


def _shapes(game: Game, options: Mapping[str, Any]) -> list[str]:
    """Of its observations and actions. A policy can play on where only their bounds change."""

    def shape(space: spaces.Space[Any]) -> str:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            return f"({', '.join(map(shape, space.values() if isinstance(space, spaces.Dict) else space))})"
        if isinstance(space, spaces.Box):
            return f"Box{space.shape}"
        return "text" if is_text(space) else str(space)

    with contextlib.closing(Slots(WorldSet(game, ()), 1, **options)) as slots:
        return [shape(slots.engine.observation_space), shape(slots.engine.action_space)]


def require_same_spaces(game: Game, test: Test, env_args: Mapping[str, Any]) -> None:
    shifted = merged_env_args(game, env_args, test.env_args)
    try:
        shapes = _shapes(game, shifted)
    except F3Error as error:
        if not test.curve:
            raise
        hint = "A shift tries each value of a list in turn. For one value that is a list, write [[A,B]]."
        raise F3Error(f"{error} {hint}") from error
    for what, before, after in zip(("observations", "actions"), _shapes(game, env_args), shapes, strict=True):
        if before != after:
            raise F3Error(
                f"The shift {test.name} changes {game.name}'s {what} from {before} to {after}. "
                "The policy cannot play with those."
            )


def own_shift(name: str, shift: Shift, worlds: WorldSet) -> Test:
    game, env_args = worlds.game, check_env_args(shift.env_args)
    if {name, shift.curve and shift.curve[0]} & {*_RESERVED, *game.shifts}:
        raise F3Error(f"A profile already has a test called {name!r}. Give this shift another name.")
    if not env_args and not len(worlds):
        raise F3Error("A shift needs env_args, worlds or both.")
    for key in env_args.keys() & game.interface.keys():
        raise F3Error(f"A policy is made for one value of {key}, so no shift can change it.")
    if str(env_args.get(SIBLING)).startswith(GYM_PREFIX):
        env_args |= _sibling(game, env_args[SIBLING])
    if "campaign" in env_args:
        whole_number("campaign", env_args["campaign"], 2, MAX_LEVELS)
    test = Test(name=name, env_args=env_args, curve=shift.curve).moved_to(worlds)
    require_same_spaces(game, test, game.changes)
    return test


def _names_for(worlds: str) -> list[str]:
    """What a shift on these worlds may be called, the shortest first."""
    location = split_file_name(worlds)[0]
    path, numbers = Path(location).expanduser().resolve(), worlds.removeprefix(FILE_PREFIX)[len(location) :]
    shorter = [path.stem, f"{path.parent.name}/{path.stem}", f"{path.parent.name}/{path.name}"]
    return [name + numbers for name in (*shorter, path.as_posix())] if path.exists() else [worlds]


def _files_of(shift: Test) -> set[Path]:
    return {Path(split_file_name(name)[0]).expanduser().resolve() for name in shift.levels}


def _on_worlds(game: Game, given: Iterable[str], earlier: Mapping[str, Test]) -> Iterable[Test]:
    """A name that is taken passes only to the same levels, or to a later state of the same file."""
    choices = {tuple(_names_for(worlds)): worlds for worlds in given}
    for names, worlds in choices.items():
        shift = own_shift(names[-1], Shift(), WorldSet(game, worlds))
        rivals = (name for other in choices if other != names for name in other)
        taken = {*_RESERVED, *game.shifts, *earlier, *rivals}
        same = {
            name
            for name, old in earlier.items()
            if old.content == shift.content or (not old.env_args and _files_of(old) & _files_of(shift))
        }
        fitting = [name for name in names if name in same] + [name for name in names if name not in taken]
        yield shift.replace(name=next(iter(fitting), names[-1]))


def asked_shifts(
    game: Game, places: Sequence[str], options: Mapping[str, Any], earlier: Mapping[str, Test]
) -> list[Test]:
    """Those of one command. `places` are level files, world names and other envs, and `options` are by name."""
    siblings = [name for name in places if name.startswith(GYM_PREFIX)]
    found = {name.rpartition(":")[2]: Shift(_sibling(game, name)) for name in siblings}
    for name, env_args in options.items():
        if not (isinstance(env_args, Mapping) and env_args):
            raise F3Error(f"Give a shift as NAME.KEY=VALUE, such as heavy.g=14, not {name}={env_args!r}.")
        found |= shifts_along(name, plain(env_args))
    return [
        *(own_shift(name, shift, WorldSet(game, ())) for name, shift in found.items()),
        *_on_worlds(game, (name for name in places if name not in siblings), earlier),
    ]


def _on_one_curve(one: Test, other: Test) -> bool:
    """Whether two shifts differ in nothing but the value of the option that both vary."""

    def without(table: Mapping[str, Any], path: list[str]) -> dict[str, Any]:
        return {**table, path[0]: without(table[path[0]], path[1:]) if path[1:] else None}

    if not (one.curve and other.curve and one.curve[1] == other.curve[1]):
        return False
    path = one.curve[1].split(".")
    return without(one.env_args, path) == without(other.env_args, path) and one.content[1] == other.content[1]


def with_shifts(earlier: Mapping[str, Test], new: Iterable[Test]) -> dict[str, Test]:
    """A name that is given again takes the place of its earlier shift. More values of a curve join the earlier ones."""
    added = {test.name: test for test in new}
    by_family = {test.family: test for test in added.values()}
    every = {
        name: test
        for name, test in earlier.items()
        if test.family not in by_family or name in added or _on_one_curve(test, by_family[test.family])
    } | added
    families = [test.family for test in every.values()]

    def place(test: Test) -> tuple[int, float]:
        value = test.curve[2] if test.curve else 0
        return families.index(test.family), value if type(value) in (int, float) else 0

    return {test.name: test for test in sorted(every.values(), key=place)}
