"""Which setting of each sweep won, on validation worlds alone."""

from collections.abc import Sequence
from statistics import fmean

from f3_agents.bench.comparing.comparison import mean_score, points
from f3_agents.bench.comparing.groups import SeedGroup
from f3_agents.bench.comparing.profiles import in_seeds, left_out_in_words
from f3_agents.bench.report.document import Section, Table, percent
from f3_agents.bench.scoring.table import HELD_OUT
from f3_agents.stats.seeds import Difference, Seeds, Term
from f3_envs.registry import short_name


def _validation_scores(group: SeedGroup) -> Seeds:
    """On the suite's tuning worlds, or else on those that selected each policy."""
    tuning = {} if group.tested else group.by_seed(group.scores(HELD_OUT))
    return tuning or group.by_seed(group.scores("validation"))


def _lead(first: dict[tuple[str, str], Seeds], second: dict[tuple[str, str], Seeds], rivals: int) -> str:
    games = []
    for env in dict.fromkeys(env for env, _ in first):
        cells = [cell for cell in first if cell[0] == env]
        sides = ((0, 1 / len(cells), first), (1, -1 / len(cells), second))
        games.append(
            Difference.of(Term(side, weight, own[cell]) for side, weight, own in sides for cell in cells)
        )
    value, low, _ = Difference.mean(games).estimate(1 - 0.05 / rivals)
    clear = low > 0 and all(len(seeds) > 1 for own in (first, second) for seeds in own.values())
    return (
        f"Its lead over the next is {points(value)} points, which {'is clear' if clear else 'may be luck'}."
    )


def _sweep(name: str, groups: Sequence[SeedGroup]) -> tuple[str, Table]:
    scores: dict[str, dict[tuple[str, str], Seeds]] = {group.label: {} for group in groups}
    for group in groups:
        if seeds := _validation_scores(group):
            scores[group.label][group.env, group.plan] = seeds
    cells = list(dict.fromkeys(cell for own in scores.values() for cell in own))
    means = {
        label: fmean(fmean(mean_score(own[c]) for c in cells if c[0] == env) for env in dict(cells))
        for label, own in scores.items()
        if cells and len(own) == len(cells)
    }
    ranked = sorted(scores, key=lambda label: -means.get(label, -1))
    rows = [
        [
            label,
            percent(means.get(label)),
            *(
                percent(mean_score(s), f"\n{in_seeds(len(s))}") if (s := scores[label].get(c)) else "-"
                for c in cells
            ),
        ]
        for label in ranked
    ]
    parts = [
        f"In the sweep of {name}, {ranked[0]} won on validation worlds."
        if means
        else f"The sweep of {name} has no winner: no setting has validation scores on all its games."
    ]
    parts += [_lead(scores[ranked[0]], scores[ranked[1]], len(means) - 1)] if len(means) > 1 else []
    parts.append(left_out_in_words(str(run) for group in groups for run in group.left_out))
    return " ".join(parts).strip(), Table(
        name, ["Setting", "Mean", *(f"{short_name(e)}\n{plan}" for e, plan in cells)], rows
    )


def sweeps(groups: Sequence[SeedGroup]) -> tuple[list[str], Section]:
    """A sentence for each, and their tables."""
    names = dict.fromkeys(group.sweep for group in groups if group.sweep)
    found = [_sweep(name, [group for group in groups if group.sweep == name]) for name in names]
    text = "Each setting's headline score on validation worlds. Test the winner in a suite of its own, with new seeds."
    return [line for line, _ in found], Section(
        "sweeps", "Sweeps", text, [table for _, table in found], folded=False
    )
