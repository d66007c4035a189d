"""Which setting of each sweep won, on validation worlds alone."""

import math
from collections.abc import Sequence
from statistics import fmean

from f3_agents.results.groups import HELD_OUT, SeedGroup, by_env
from f3_agents.results.matching import mean_score
from f3_agents.results.profiles import in_seeds, left_out_in_words
from f3_agents.results.report.document import Section, Table, score_cell
from f3_agents.results.stats.seeds import Difference, Seeds, Term
from f3_agents.results.stats.units import in_words
from f3_envs.game import Metric
from f3_envs.registry import short_name


def _validation_scores(group: SeedGroup) -> Seeds:
    """On the suite's tuning worlds, or else on those that selected each policy."""
    tuning = {} if group.tested else group.by_seed(group.scores(HELD_OUT))
    return tuning or group.by_seed(group.scores("validation"))


def _lead(
    first: dict[tuple[str, str], Seeds], second: dict[tuple[str, str], Seeds], rivals: int, unit: Metric
) -> str:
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
        f"Its lead over the next is {in_words(unit, value)}, which {'is clear' if clear else 'may be luck'}."
    )


def _sweep(name: str, groups: Sequence[SeedGroup]) -> tuple[str, Table]:
    scores: dict[str, dict[tuple[str, str], Seeds]] = {group.label: {} for group in groups}
    games = {group.env: group.game for group in groups}
    unit = groups[0].game.headline if len(games) == 1 else "completion"
    for group in groups:
        low, high = (len(games) > 1 and games[group.env].scale) or (0, 1)
        if seeds := _validation_scores(group):
            scores[group.label][group.env, group.plan] = {
                seed: {world: (score - low) / (high - low) for world, score in own.items()}
                for seed, own in seeds.items()
            }
    cells = list(dict.fromkeys(cell for own in scores.values() for cell in own))
    means = {
        label: fmean(fmean(mean_score(own[c]) for c in cells if c[0] == env) for env in dict(cells))
        for label, own in scores.items()
        if cells and len(own) == len(cells)
    }
    ranked = sorted(scores, key=lambda label: -means.get(label, -math.inf))
    rows = [
        [
            label,
            score_cell(unit, means.get(label)),
            *(
                score_cell(unit, mean_score(s), f"\n{in_seeds(len(s))}")
                if (s := scores[label].get(c))
                else "-"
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
    parts += [_lead(scores[ranked[0]], scores[ranked[1]], len(means) - 1, unit)] if len(means) > 1 else []
    parts.append(left_out_in_words(str(run) for group in groups for run in group.left_out))
    return " ".join(parts).strip(), Table(
        name, ["Setting", "Mean", *(f"{short_name(e)}\n{plan}" for e, plan in cells)], rows
    )


def sweeps(groups: Sequence[SeedGroup]) -> tuple[list[str], Section]:
    """A sentence for each, and their tables."""
    names = dict.fromkeys(group.sweep for group in groups if group.sweep)
    found = []
    for name in names:
        games = by_env(own := [group for group in groups if group.sweep == name])
        if len(games) == 1 or all(group.game.scale for group in own):
            found.append(_sweep(name, own))
        else:  # returns without a scale have no mean
            found += [_sweep(f"{name} on {short_name(env)}", listed) for env, listed in games.items()]
    text = (
        "Each setting's headline score on validation worlds. Beside other games, a return is scaled from random play "
        "to the env's threshold. Test the winner in a suite of its own, with new seeds."
    )
    return [line for line, _ in found], Section(
        "sweeps", "Sweeps", text, [table for _, table in found], folded=False
    )
