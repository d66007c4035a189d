"""Sorting runs into methods. A method is an agent, its source and the settings that were chosen, on every game.

Nothing here depends on the order or the names of folders.
"""

import collections
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from f3_agents.agents.defaults import revealed
from f3_agents.agents.registry import AGENTS
from f3_agents.agents.settings import settings_in_words
from f3_agents.results.groups import SeedGroup
from f3_agents.results.runs import LeftOut, SavedRun, find_runs
from f3_agents.storage.files import short_digest
from f3_agents.storage.folder import worlds_by_content
from f3_agents.storage.records import GameFacts, Identity, plays_otherwise
from f3_envs.registry import GAMES, short_name
from f3_envs.worlds.names import parse_span
from f3_envs.worlds.plans import PRESETS

Facts: TypeAlias = dict[str, Any]
K = TypeVar("K", bound=Hashable)


def _grouped(runs: Iterable[SavedRun], key: Callable[[SavedRun], K]) -> dict[K, list[SavedRun]]:
    groups = collections.defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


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


def _plan_digest(run: SavedRun) -> str:
    """Where each seed draws its own training worlds, they agree only in their pool and their number."""
    worlds: Facts = worlds_by_content(run.result.worlds)
    if pool := run.scores and run.scores.scoring.sampled_from:
        worlds["train"] = pool, sum(len(parse_span(name) or [name]) for name in worlds["train"])
    secret = [worlds["test"]] * (run.result.plan == "fresh")  # such plans differ in nothing else
    return short_digest([worlds["train"], worlds["validation"], *secret])


def _cell(run: SavedRun) -> tuple[str, str]:
    return run.result.env, _plan_digest(run)


def _varying(facts: Sequence[Facts]) -> set[str]:
    return {key for own in facts for key in own if any(other.get(key) != own[key] for other in facts)}


def _varying_within(
    runs: Iterable[SavedRun], part: Callable[[SavedRun], Hashable], facts: Callable[[SavedRun], Facts]
) -> set[str]:
    return {key for own in _grouped(runs, part).values() for key in _varying(list(map(facts, own)))}


def _split(
    runs: list[SavedRun], facts: Callable[[SavedRun], Facts], keys: set[str]
) -> Iterator[tuple[Facts, list[SavedRun]]]:
    def telling(run: SavedRun) -> str:
        return json.dumps(
            {k: v for k, v in facts(run).items() if k in keys and v is not None}, sort_keys=True
        )

    return ((json.loads(text), own) for text, own in sorted(_grouped(runs, telling).items()))


def _scored_first(runs: list[SavedRun], left_out: list[LeftOut]) -> list[SavedRun]:
    """A run without scores has only a curve, which is shown unless its cell has scored runs."""
    scored = {_cell(run) for run in runs if run.scores}
    left_out += [
        LeftOut(r.folder, "not scored", "Run `f3 score` on it.", r.result) for r in runs if not r.scores
    ]
    return [run for run in runs if run.scores or _cell(run) not in scored]


def _methods(
    label: str, runs: list[SavedRun], left_out: list[LeftOut]
) -> Iterator[tuple[str, list[SavedRun]]]:
    """A name shows what sets a method apart from another that played the same game."""

    def choices(run: SavedRun) -> Facts:
        return _choices(run.result)

    keys = _varying_within(runs, lambda run: run.result.env, choices)
    keys &= _varying([run.result.settings | choices(run) for run in runs])  # a default that was spelled out
    for chosen, alike in _split(runs, choices, keys):
        kept = _scored_first(alike, left_out)
        for more, own in _split(kept, _circumstances, _varying_within(kept, _cell, _circumstances)):
            yield f"{label} ({settings_in_words(chosen | more)})" if chosen | more else label, own


def _distinct(runs: list[SavedRun], left_out: list[LeftOut]) -> list[SavedRun]:
    """A copy counts once: the one with the most tests."""

    def rank(run: SavedRun) -> tuple[Any, ...]:
        return (
            -len(run.rows),
            run.result.weights_sha256,
            [(name, len(row.episodes)) for name, row in run.rows.items()],
        )

    kept = []
    for _, copies in sorted(
        _grouped(runs, lambda run: (run.seed, run.lineage, run.result.started_from or "")).items()
    ):
        first, *others = sorted(copies, key=rank) if len(copies) > 1 else copies
        kept.append(first)
        left_out += [
            LeftOut(
                run.folder,
                "a repeat",
                f"It repeats {first.folder}, but ended with other weights.",
                run.result,
            )
            for run in others
            if run.result.weights_sha256 != first.result.weights_sha256
        ]
    return kept


def _plan_names(runs: Iterable[SavedRun]) -> dict[tuple[str, str], str]:
    names = {cell: min(run.result.plan for run in own) for cell, own in _grouped(runs, _cell).items()}
    uses = collections.Counter((env, name) for (env, _), name in names.items())
    return {
        cell: name if uses[cell[0], name] == 1 else f"{name} #{cell[1][:4]}" for cell, name in names.items()
    }


def _notes(name: str, runs: list[SavedRun]) -> list[str]:
    choices = {short_name(run.result.env): _choices(run.result) for run in sorted(runs, key=_cell)}
    keys = sorted(
        _varying(list(choices.values())) & _varying([r.result.settings | _choices(r.result) for r in runs])
    )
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
        return replace(
            run, result=result.replace(settings=revealed(result.settings, texts), env_source_sha256=source)
        )

    return list(map(aligned, runs))


class Loaded(NamedTuple):
    groups: list[SeedGroup]
    left_out: list[LeftOut]


def load_groups(folders: Sequence[Path]) -> Loaded:
    """Every finished run under these folders, and all that are left out."""
    runs, left_out = find_runs(folders)
    by_return = {
        run.result.env for run in runs if run.game.headline == "return"
    }  # an env has one main metric
    runs = _alike(runs)
    plans, groups = _plan_names(runs), []
    labelled = _grouped(runs, lambda run: run.label).items()
    methods = [method for label, own in labelled for method in _methods(label, own, left_out)]
    cells = [
        {cell: _distinct(some, left_out) for cell, some in _grouped(own, _cell).items()} for _, own in methods
    ]
    left_out = sorted({run.folder.resolve(): run for run in left_out}.values(), key=lambda run: run.folder)

    def facts(run: SavedRun) -> GameFacts:
        return run.game.replace(headline="return") if run.result.env in by_return else run.game

    for (name, own), by_cell in zip(methods, cells, strict=True):
        choices = [_choices(run.result) for run in own]
        lacks = [run for run in left_out if run.identity is None or _choices(run.identity) in choices]
        groups += [
            SeedGroup(name, plans[c], c[1], some, facts(some[0]), lacks, _notes(name, own))
            for c, some in by_cell.items()
        ]
    return Loaded(sorted(groups, key=_order), left_out)
