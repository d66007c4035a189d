"""A report's comparisons: the user's agents beside their baselines, the winners of sweeps, and the rankings."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from f3_agents.agents.tracks import BASELINE_OF
from f3_agents.results.comparison import Comparison
from f3_agents.results.groups import SeedGroup, by_env, grouped
from f3_agents.results.profiles import Profile, published_labels, published_profiles
from f3_agents.results.questions import LEAST_SEEDS
from f3_agents.results.report.document import Section, Table, score_cell
from f3_agents.results.report.rankings import METHOD, rankings
from f3_agents.results.stats.samples import Difference, Sample, Term
from f3_agents.results.stats.units import counted, in_words
from f3_envs.errors import unknown
from f3_envs.game import ADAPT
from f3_envs.registry import short_name

LAST_RESORT = "random"  # where a track's baseline has no scores
_MARK = " (published)"
Cells: TypeAlias = dict[tuple[str, str], Sample]  # by game and plan


def _published(name: str, taken: set[str], budget: float) -> list[Profile]:
    label = name.removesuffix(_MARK)
    found = (p for p in published_profiles(label) if p.is_baseline or p.given.steps <= budget)
    return [profile.replace(label=label + _MARK * (label in taken)) for profile in found]


def _meets(ours: Profile, theirs: Profile) -> bool:
    """Tuning worlds never meet test worlds. A run that has only campaigns needs those of its own plan."""
    has_campaigns = ADAPT in theirs.tests and ours.plan_digests == theirs.plan_digests
    return ours.env == theirs.env and (ours.main == theirs.main if ours.main else has_campaigns)


def against_baselines(
    profiles: Sequence[Profile], agents: Sequence[str], baseline: str | None
) -> list[Comparison]:
    """For each of these agents that has a baseline on one of its games, in the folders or in the published results."""
    here, pairs = {profile.label for profile in profiles}, []
    if baseline is not None and baseline.removesuffix(_MARK) not in (known := here | set(published_labels())):
        raise unknown("baseline", baseline, sorted(known))
    for label in (label for label in dict.fromkeys(agents) if label != baseline):
        ours = [p for p in profiles if p.label == label and (p.main or ADAPT in p.tests) and not p.sweep]
        names = [baseline] if baseline else [*(BASELINE_OF[p.given.track] for p in ours[:1]), LAST_RESORT]
        # Unless it is asked for, a published baseline that had more steps is no rival.
        budget = max([p.given.steps or math.inf for p in ours if not baseline], default=math.inf)
        choices = (
            [p for p in pool if any(_meets(own, p) for own in ours)]
            for name in names
            for pool in ([p for p in profiles if p.label == name != label], _published(name, here, budget))
        )
        if theirs := next(filter(None, choices), None):
            pairs.append((ours, theirs))
    return [Comparison.of(*pair, among=len(pairs)) for pair in pairs]


def _sum(*sides: tuple[int, Cells]) -> Difference:
    """Of each side's scores, times its sign."""
    return Difference.over_games(
        [[Term(number, sign, own[cell]) for number, (sign, own) in enumerate(sides)] for cell in cells]
        for cells in grouped(sides[0][1], lambda cell: cell[0]).values()
    )


def _sweep(name: str, groups: Sequence[SeedGroup]) -> tuple[str, Table]:
    """It is won on the suite's tuning worlds, or else on those that selected each policy."""
    scores: dict[str, Cells] = {group.label: {} for group in groups}
    is_scaled = len(by_env(groups)) > 1
    unit = "completion" if is_scaled else groups[0].game.headline
    for group in groups:
        if sample := (not group.tested and group.held_out) or group.sample(group.scores("validation")):
            scale = group.game.scale if is_scaled else None
            scores[group.label][group.env, group.plan] = sample.scaled(scale)
    cells = list(dict.fromkeys(cell for own in scores.values() for cell in own))
    means = {label: _sum((1, own)).value for label, own in scores.items() if cells and len(own) == len(cells)}
    ranked = sorted(scores, key=lambda label: -means.get(label, -math.inf))
    text = f"The sweep of {name} has no winner: no setting has validation scores on all its games."
    if means:
        text = f"In the sweep of {name}, {ranked[0]} won on validation worlds."
    if len(means) > 1:
        first, second = scores[ranked[0]], scores[ranked[1]]
        lead, low, _ = _sum((1, first), (-1, second)).estimate(1 - 0.05 / (len(means) - 1))
        seeds = min(len(sample.seeds) for sample in (*first.values(), *second.values()))
        how = "is clear" if low > 0 and seeds >= LEAST_SEEDS else "may be luck"
        text += f" Its lead over the next is {in_words(unit, lead)}, which {how}."
    if lacks := sorted({str(run) for group in groups for run in group.left_out}):
        text += f" These runs are left out, and could change this: {', '.join(lacks)}."
    text += " Test the winner in a suite of its own, with new seeds." * bool(means)

    def row(label: str) -> list[str]:
        each = (
            score_cell(unit, own.mean, f"\n{counted(len(own.seeds), 'seed')}") if own else "-"
            for own in map(scores[label].get, cells)
        )
        return [label, score_cell(unit, means.get(label)), *each]

    header = ["Setting", "Mean", *(f"{short_name(env)}\n{plan}" for env, plan in cells)]
    return text, Table(f"The sweep of {name}, on validation worlds", header, [*map(row, ranked)])


def _sweeps(groups: Sequence[SeedGroup]) -> Iterator[tuple[str, Table]]:
    """Beside other games, a return is scaled from random play to its threshold. Without one, it has no mean."""
    for name, own in grouped(groups, lambda group: group.profile.sweep).items():
        if name and (len(by_env(own)) == 1 or all(group.game.scale for group in own)):
            yield _sweep(name, own)
        elif name:
            yield from (_sweep(f"{name} on {short_name(env)}", some) for env, some in by_env(own).items())


def comparisons(groups: Sequence[SeedGroup], rivals: Sequence[Comparison]) -> tuple[Section, dict[str, Any]]:
    """The section, and its part of the report's JSON."""
    swept, ranked = dict(_sweeps(groups)), list(rankings(groups))
    ranks = [ranking.table() for ranking in ranked if len(ranking.scores) > 1]
    findings = [*swept, *(f"{' '.join(own.findings)}\n{' '.join(own.warnings)}".strip() for own in rivals)]
    text, tables = METHOD * bool(ranks), [*swept.values(), *ranks]
    return Section("comparisons", "Comparisons", text, tables, findings=findings, folded=not findings), {
        "sweeps": list(swept),
        "comparisons": [comparison.to_dict() for comparison in rivals],
        "aggregates": [ranking.to_dict() for ranking in ranked],
    }
