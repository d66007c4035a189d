"""Sorting runs into methods. A method is an agent, its source and the settings that were chosen, on every game.

Nothing here depends on the order or the names of folders.
"""

import collections
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from f3_agents.agents.defaults import revealed
from f3_agents.agents.registry import AGENTS
from f3_agents.agents.settings import settings_in_words
from f3_agents.results.groups import SeedGroup, grouped
from f3_agents.results.runs import LeftOut, SavedRun, find_runs
from f3_agents.storage.files import short_digest
from f3_agents.storage.migrations.settings import comparable
from f3_agents.storage.records import Identity, plays_otherwise
from f3_envs.registry import GAMES, short_name
from f3_envs.worlds.plans import PRESETS

Facts: TypeAlias = dict[str, Any]
Cell: TypeAlias = tuple[str, tuple[str, str]]  # a game and a plan


def _choices(run: Identity) -> Facts:
    """The zoo's defaults differ from game to game, so they are no part of a method."""
    source = run.agent_source_sha256
    chosen = {key: value for key, value in run.settings.items() if source or key in run.chosen_settings}
    return chosen | {"agent": run.agent} | ({"source": source[:6]} if source else {})


def _circumstances(run: SavedRun) -> Facts:
    """All else that the seeds of one group share."""
    result, given = run.result, run.conditions
    scoring = run.scores.scoring if run.scores else None
    return {
        **result.settings,
        **{f"env.{key}": value for key, value in result.env_args.items() if key != "threads"},
        "budget": None if result.imported else result.budget,
        "imported": bool(result.imported) or None,
        "boundaries": result.boundaries,
        "continued": bool(result.ancestors) or None,
        "track": given.track,
        "aids": given.aids,
        "trained_under": given.trained_under,
        "game": result.env_source_sha256 and result.env_source_sha256[:6],
        "test": scoring and scoring.test,
        "worlds": run.scores and short_digest(sorted(run.episodes(run.main).distinct("digest")))[:6],
    }


def _cell(run: SavedRun) -> Cell:
    return run.result.env, run.plan_digests


def _varying(facts: Iterable[Facts]) -> set[str]:
    first, *others = facts
    return {key for own in others for key in first | own if first.get(key) != own.get(key)}


def _varying_choices(runs: list[SavedRun]) -> set[str]:
    """A default that one run spelled out is no difference."""
    choices = [_choices(run.result) for run in runs]
    return _varying(choices) & _varying(r.result.settings | own for r, own in zip(runs, choices, strict=True))


def _split(
    runs: list[SavedRun], facts: Callable[[SavedRun], Facts], keys: set[str]
) -> Iterator[tuple[Facts, list[SavedRun]]]:
    def telling(run: SavedRun) -> str:
        told = {key: value for key, value in facts(run).items() if key in keys and value is not None}
        return json.dumps(told, sort_keys=True)

    return ((json.loads(text), own) for text, own in sorted(grouped(runs, telling).items()))


def _methods(label: str, runs: list[SavedRun]) -> Iterator[tuple[str, list[SavedRun]]]:
    """A name shows what sets a method apart from another that played the same game."""
    games = grouped(runs, lambda run: run.result.env).values()
    keys = {key for own in games for key in _varying(_choices(run.result) for run in own)}
    for chosen, alike in _split(runs, lambda run: _choices(run.result), keys & _varying_choices(runs)):
        # A run without scores has only a curve, which is shown unless its cell has scored runs.
        scored = {_cell(run) for run in alike if run.scores}
        kept = [run for run in alike if run.scores or _cell(run) not in scored]
        unlike = {key for own in grouped(kept, _cell).values() for key in _varying(map(_circumstances, own))}
        for more, own in _split(kept, _circumstances, unlike):
            yield f"{label} ({settings_in_words(chosen | more)})" if chosen | more else label, own


def _distinct(runs: list[SavedRun], left_out: list[LeftOut]) -> list[SavedRun]:
    """A copy counts once: the one with the most tests."""

    def rank(run: SavedRun) -> tuple[Any, ...]:
        sizes = [(name, len(row.episodes)) for name, row in run.rows.items()]
        return -len(sizes), run.result.weights_sha256, sizes

    kept, trainings = [], grouped(runs, lambda run: (run.seed, run.lineage, run.result.started_from or ""))
    for _, copies in sorted(trainings.items()):
        first, *others = sorted(copies, key=rank) if len(copies) > 1 else copies
        kept.append(first)
        remedy = f"It repeats {first.folder}, but ended with other weights."
        unlike = [run for run in others if run.result.weights_sha256 != first.result.weights_sha256]
        left_out += [LeftOut(run.folder, "a repeat", remedy, run.result) for run in unlike]
    return kept


def _plan_names(runs: Iterable[SavedRun]) -> dict[Cell, str]:
    names = {cell: min(run.result.plan for run in own) for cell, own in grouped(runs, _cell).items()}
    uses = collections.Counter((env, name) for (env, _), name in names.items())
    return {
        cell: name if uses[cell[0], name] == 1 else f"{name} #{short_digest(cell[1])[:4]}"
        for cell, name in names.items()
    }


def _notes(name: str, runs: list[SavedRun]) -> list[str]:
    choices = {short_name(run.result.env): _choices(run.result) for run in sorted(runs, key=_cell)}
    keys = sorted(_varying(choices.values()) & _varying_choices(runs))
    each = (
        f"{settings_in_words({k: own.get(k, 'default') for k in keys})} on {game}"
        for game, own in choices.items()
    )
    return [f"{name} is not the same on every game: it has {'; '.join(each)}."] if keys else []


def _order(group: SeedGroup) -> tuple[Any, ...]:
    def place(name: str, known: Iterable[str]) -> tuple[int, str]:
        return [*known, name].index(name), name

    return place(group.env, GAMES), place(group.plan, PRESETS), place(group.label, AGENTS)


def _alike(runs: list[SavedRun]) -> list[SavedRun]:
    """A harmless edit to a game sets no runs apart, and neither does a default that one run has only as a digest."""
    texts = {value for run in runs for value in run.result.settings.values() if isinstance(value, str)}
    games = {(run.result.env, run.result.env_source_sha256 or ""): run.game.behaviour for run in runs}

    def aligned(run: SavedRun) -> SavedRun:
        result, ours = run.result, run.game.behaviour
        sources = [
            source
            for (env, source), theirs in games.items()
            if env == result.env and source and ours and theirs and not plays_otherwise(ours, theirs)
        ]
        source = min(sources, default=result.env_source_sha256)
        settings = comparable(revealed(result.settings, texts))
        return replace(run, result=result.replace(settings=settings, env_source_sha256=source))

    return list(map(aligned, runs))


class Loaded(NamedTuple):
    groups: list[SeedGroup]
    left_out: list[LeftOut]


def load_groups(folders: Sequence[Path]) -> Loaded:
    """Every finished run under these folders, and all that are left out."""
    runs, left_out = find_runs(folders)
    runs, remedy = _alike(runs), "Run `f3 score` on it."
    left_out += [LeftOut(run.folder, "not scored", remedy, run.result) for run in runs if not run.scores]
    methods = [
        (name, own, {cell: _distinct(some, left_out) for cell, some in grouped(own, _cell).items()})
        for label, labelled in grouped(runs, lambda run: run.label).items()
        for name, own in _methods(label, labelled)
    ]
    left_out = sorted({run.folder.resolve(): run for run in left_out}.values(), key=lambda run: run.folder)
    by_return = {run.result.env for run in runs if run.game.headline == "return"}  # an env has one metric
    plans, groups = _plan_names(runs), []
    for name, own, cells in methods:
        choices, notes = [_choices(run.result) for run in own], _notes(name, own)
        lacks = [run for run in left_out if run.identity is None or _choices(run.identity) in choices]
        for cell, some in cells.items():
            game = some[0].game.replace(headline="return") if cell[0] in by_return else some[0].game
            groups.append(SeedGroup(name, plans[cell], some, game, lacks, notes))
    return Loaded(sorted(groups, key=_order), left_out)
