"""Which setting of each sweep won, on validation worlds alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.profiles import counted
from f3_agents.results.questions import LEAST_SEEDS
from f3_agents.results.report.document import Table, score_cell
from f3_agents.results.runs import HELD_OUT
from f3_agents.results.stats.samples import Difference, Sample, Term
from f3_agents.results.stats.units import in_words
from f3_envs.game import Metric
from f3_envs.registry import short_name

Cells: TypeAlias = dict[tuple[str, str], Sample]  # by game and plan


def _validation_scores(group: SeedGroup) -> Sample | None:
    """On the suite's tuning worlds, or else on those that selected each policy."""
    tuning = None if group.tested else group.sample(group.scores(HELD_OUT))
    return tuning or group.sample(group.scores("validation"))


def _mean(*sides: tuple[float, Cells]) -> Difference:
    """Of each side's scores, times its sign. Games weigh the same, and within a game its plans."""
    games = [[cell for cell in sides[0][1] if cell[0] == env] for env in dict(list(sides[0][1]))]
    return Difference.mean(
        [
            Difference.of(
                Term(k, sign / len(cells), own[cell]) for k, (sign, own) in enumerate(sides) for cell in cells
            )
            for cells in games
        ]
    )


def _lead(first: Cells, second: Cells, rivals: int, unit: Metric) -> str:
    value, low, _ = _mean((1, first), (-1, second)).estimate(1 - 0.05 / rivals)
    clear = low > 0 and all(
        len(sample.seeds) >= LEAST_SEEDS for own in (first, second) for sample in own.values()
    )
    return (
        f"Its lead over the next is {in_words(unit, value)}, which {'is clear' if clear else 'may be luck'}."
    )


def _sweep(name: str, groups: Sequence[SeedGroup]) -> tuple[str, Table]:
    scores: dict[str, Cells] = {group.label: {} for group in groups}
    games = {group.env: group.game for group in groups}
    unit = groups[0].game.headline if len(games) == 1 else "completion"
    for group in groups:
        low, high = (len(games) > 1 and games[group.env].scale) or (0, 1)
        if sample := _validation_scores(group):
            scores[group.label][group.env, group.plan] = replace(
                sample, values=(sample.values - low) / (high - low)
            )
    cells = list(dict.fromkeys(cell for own in scores.values() for cell in own))
    means = {
        label: _mean((1, own)).value for label, own in scores.items() if cells and len(own) == len(cells)
    }
    ranked = sorted(scores, key=lambda label: -means.get(label, -math.inf))

    def cell(sample: Sample | None) -> str:
        return score_cell(unit, sample.mean, f"\n{counted(len(sample.seeds), 'seed')}") if sample else "-"

    rows = [
        [label, score_cell(unit, means.get(label)), *map(cell, map(scores[label].get, cells))]
        for label in ranked
    ]
    parts = [
        f"In the sweep of {name}, {ranked[0]} won on validation worlds."
        if means
        else f"The sweep of {name} has no winner: no setting has validation scores on all its games."
    ]
    parts += [_lead(scores[ranked[0]], scores[ranked[1]], len(means) - 1, unit)] if len(means) > 1 else []
    lacks = ", ".join(sorted({str(run) for group in groups for run in group.left_out}))
    parts += [f"These runs are left out, and could change this: {lacks}."] if lacks else []
    parts += ["Test the winner in a suite of its own, with new seeds."] if means else []
    header = ["Setting", "Mean", *(f"{short_name(env)}\n{plan}" for env, plan in cells)]
    return " ".join(parts), Table(f"The sweep of {name}, on validation worlds", header, rows)


def sweeps(groups: Sequence[SeedGroup]) -> tuple[list[str], list[Table]]:
    """A sentence and a table for each. Beside other games, a return is scaled from random play to its threshold."""
    found = []
    for name in dict.fromkeys(group.sweep for group in groups if group.sweep):
        games = by_env(own := [group for group in groups if group.sweep == name])
        if len(games) == 1 or all(group.game.scale for group in own):
            found.append(_sweep(name, own))
        else:  # returns without a scale have no mean
            found += [_sweep(f"{name} on {short_name(env)}", listed) for env, listed in games.items()]
    return [line for line, _ in found], [table for _, table in found]
