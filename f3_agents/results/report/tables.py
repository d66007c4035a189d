"""The table of a comparison: by game and test for two methods, and by method and game for more."""

import collections
from collections.abc import Sequence

from f3_agents.results.comparison import Comparison, Row
from f3_agents.results.profiles import Profile
from f3_agents.results.questions import Question
from f3_agents.results.report.document import Table
from f3_agents.results.stats.units import interval, shown, signed
from f3_agents.storage.tests import TUNING, UNSEEN
from f3_envs.game import ADAPT
from f3_envs.registry import short_name

_SPREAD = " The number after ± is the standard deviation over seeds."


def _score(row: Row, side: str) -> str:
    spread = getattr(row, f"{side}_sd")
    spread = "" if spread is None else f" ± {signed(row.metric, spread)[1:]}"
    return shown(row.metric, getattr(row, side)) + spread + " *" * (side in row.trained_on)


def _games(comparisons: Sequence[Comparison]) -> dict[tuple[str, str], tuple[str, Profile]]:
    """By game and plan: a name, which has the plan only where the game has several, and a side's profile."""
    sides = {(match.env, match.a.plan): match.a for own in comparisons for match in own.matches}
    plans = collections.Counter(env for env, _ in sides)
    return {key: (short_name(p.env) + f", {p.plan}" * (plans[p.env] > 1), p) for key, p in sides.items()}


def _units(comparisons: Sequence[Comparison]) -> str:
    sides = (match.a for own in comparisons for match in own.matches)
    units = (side.return_name if side.metric == "return" else "percentage points" for side in sides)
    return ", or in ".join(dict.fromkeys(units))


def _by_test(comparison: Comparison, narrow: bool) -> Table:
    games, rows = _games([comparison]), comparison.rows
    cells = [
        [
            "{} ({.metric_name})".format(*games[row.env, row.plan]),
            row.test if row.counted else f"({row.test})",
            _score(row, "a"),
            _score(row, "b"),
            signed(row.metric, row.difference),
            interval(row.metric, (row.difference, row.low, row.high)),
        ]
        for row in rows
    ]
    title = f"Differences are in {_units([comparison])}."
    title += _SPREAD * any(row.a_sd or row.b_sd for row in rows)
    title += " A test in brackets counts in no verdict." * (not all(row.counted for row in rows))
    title += " A star marks a shift that the agent trained on." * any(row.trained_on for row in rows)
    title += " With one seed, an interval does not allow for the luck of training." * (comparison.seeds < 2)
    header = ["Game", "Test", comparison.a, comparison.b, "Difference", "95% interval"]
    header, *cells = ([*row[:-2], "\n".join(row[-2:])] if narrow else row for row in (header, *cells))
    return Table(title, header, cells, keys=2)


def _difference(question: Question) -> str:
    if not question.has_figure:
        return "by env" if question.by_env else "-"
    return f"{signed(question.unit, question.estimate.value)}\n{interval(question.unit, question.estimate)}"


def _by_method(comparisons: Sequence[Comparison]) -> Table:
    first, games = comparisons[0], _games(comparisons)
    has_worlds = any(row.test in (UNSEEN, TUNING) for own in comparisons for row in own.rows)
    tests, where = ((UNSEEN, TUNING), "on unseen worlds") if has_worlds else ((ADAPT,), "in campaigns")
    asked = [{"tests": own.main} if own.asked else own.questions for own in comparisons]
    keys = [key for key in asked[0] if any(own[key].parts for own in asked)]

    def scores(some: Sequence[Comparison], side: str) -> list[str]:
        rows = {(row.env, row.plan): row for own in reversed(some) for row in own.rows if row.test in tests}
        return [_score(rows[key], side) if key in rows else "-" for key in games]

    cells = [
        [own.a, *scores([own], "a"), *(_difference(questions[key]) for key in keys)]
        for own, questions in zip(comparisons, asked, strict=True)
    ]
    title = (
        f"Each method's score {where}, and its difference from {first.b} in {_units(comparisons)}, on the games "
        f"that the two share. The 95% intervals are corrected for {first.among} comparisons.{_SPREAD}"
    )
    columns = (f"{name}\n{profile.metric_name}".replace(", ", "\n", 1) for name, profile in games.values())
    header = ["Method", *columns, *(f"Difference\n{key}" for key in keys)]
    return Table(title, header, [*cells, [first.b, *scores(comparisons, "b"), *[""] * len(keys)]])


def comparison_table(comparisons: Sequence[Comparison], narrow: bool = False) -> Table:
    return _by_test(comparisons[0], narrow) if len(comparisons) == 1 else _by_method(comparisons)
