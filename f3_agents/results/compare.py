"""`compare`: folders of runs, or published agents, side by side."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias, overload

from f3_agents.results.comparison import Comparison, Comparisons
from f3_agents.results.groups import SeedGroup, profiles_of
from f3_agents.results.methods import load_groups
from f3_agents.results.profiles import Profile, published_labels, published_profiles
from f3_agents.results.runs import can_hold_runs
from f3_envs.errors import F3Error, unknown

Side: TypeAlias = str | os.PathLike[str]
MAX_METHODS = 24


def _folder_and_method(name: str) -> tuple[str, str]:
    """A folder's name may hold colons, and so may a method's."""
    splits = [
        (name, ""),
        *((name[:k], name[k + 1 :]) for k in reversed(range(1, len(name))) if name[k] == ":"),
    ]
    return next((split for split in splits if can_hold_runs(split[0])), ("", name))


def groups_named(name: str) -> list[SeedGroup]:
    """Of one method. `FOLDER:METHOD` takes one method of several."""
    folder, label = _folder_and_method(name)
    if not folder:
        raise F3Error(f"There is no folder {name}. Name a folder of scored runs.")
    groups, _ = load_groups([Path(folder)])
    every = list(dict.fromkeys(group.label for group in groups))
    named = [group.label for group in groups if label in ("", group.runs[0].label)]
    if not (labels := [label] if label in every else list(dict.fromkeys(named))):
        raise F3Error(f"{folder}: {unknown('agent', label, every)}")
    if len(labels) > 1:
        raise F3Error(
            f"{folder} holds more than one method: {'; '.join(labels)}. Name one, as in '{folder}:{labels[0]}'."
        )
    return [group for group in groups if group.label == labels[0]]


def _profiles(name: str) -> list[Profile]:
    """A folder wins over a published agent's name."""
    if not (folder := _folder_and_method(name)[0]):
        if found := published_profiles(name):
            return found
        raise F3Error(f"There is no folder {name}. {unknown('published agent', name, published_labels())}")
    if not (found := profiles_of(chosen := groups_named(name))):
        raise F3Error(f"{chosen[0].runs[0].folder} is not scored. Run `f3 score {folder}` first.")
    return found


def _named_apart(names: Sequence[str], sides: Sequence[list[Profile]]) -> list[list[Profile]]:
    """Sides with one label, such as an agent with two settings, go by what the user called them."""
    labels, found = [side[0].label for side in sides], list[str]()
    for name, label in zip(names, labels, strict=True):
        own = label if labels.count(label) == 1 else name
        while own in found:
            own += " (again)"
        found.append(own)
    return [[p.replace(label=name) for p in side] for name, side in zip(found, sides, strict=True)]


@overload
def compare(
    a: Side, b: Side, *, out: Side | None = None, tests: Iterable[str] = (), ignore_failed: bool = False
) -> Comparison: ...
@overload
def compare(
    a: Side,
    b: Side,
    *more: Side,
    out: Side | None = None,
    tests: Iterable[str] = (),
    ignore_failed: bool = False,
) -> Comparison | Comparisons: ...
def compare(
    a: Side,
    b: Side,
    *more: Side,
    out: Side | None = None,
    tests: Iterable[str] = (),
    ignore_failed: bool = False,
) -> Comparison | Comparisons:
    """Whether each method is better than the last: on unseen worlds, under shifts, and at adapting to new rules.

    Each is a folder of scored runs, or a published agent. The main verdict is on unseen worlds, or else on the mean of
    `tests`. With `ignore_failed`, a run that has no scores does not withhold it. `out` is a folder for the table, as
    Markdown, CSV and LaTeX, and the figure, as SVG and PDF.
    """
    names = [os.fspath(side) for side in (a, b, *more)]
    tests = [tests] if isinstance(tests, str) else list(tests)
    if len(names) > MAX_METHODS:
        raise F3Error(
            f"These are {len(names)} methods, and the limit is {MAX_METHODS}. `f3 report` takes any number."
        )
    *others, last = _named_apart(names, list(map(_profiles, names)))
    among = len(others)
    found = [Comparison.of(side, last, tests, among=among, ignore_failed=ignore_failed) for side in others]
    if out is not None:
        from f3_agents.results.report.paper import write_comparison  # matplotlib is slow to import

        write_comparison(found, Path(out))
    return Comparisons(found) if more else found[0]
