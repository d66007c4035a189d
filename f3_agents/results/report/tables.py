"""The table of a comparison: by game and test for two methods, and by method and game for more."""

import collections
from collections.abc import Sequence

from f3_agents.results.comparison import Comparison, Row
from f3_agents.results.questions import Question
from f3_agents.results.report.document import Table
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.units import shown, signed
from f3_agents.results.verdicts import interval
from f3_agents.storage.tests import TUNING, UNSEEN
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

_SPREAD = " After ± stands the standard deviation over seeds."


def _score(row: Row, side: str) -> str:
    spread = getattr(row, f"{side}_sd")
    spread = "" if spread is None else f" ± {signed(row.metric, spread)[1:]}"
    return shown(row.metric, getattr(row, side)) + spread + " *" * (side in row.trained_on)


def _units(rows: Sequence[Row]) -> str:
    return ", or in ".join(
        dict.fromkeys("return" if row.metric == "return" else "percentage points" for row in rows)
    )


def _by_test(comparison: Comparison, narrow: bool) -> Table:
    plans, rows = collections.Counter(match.env for match in comparison.matches), comparison.rows
    cells = [
        [
            f"{short_name(row.env)}{f', {row.plan}' * (plans[row.env] > 1)} ({METRIC_NAMES[row.metric]})",
            row.test if row.counted else f"({row.test})",
            _score(row, "a"),
            _score(row, "b"),
            signed(row.metric, row.difference),
            interval(row.metric, Estimate(row.difference, row.low, row.high)),
        ]
        for row in rows
    ]
    title = f"Differences are in {_units(rows)}." + _SPREAD * any(row.a_sd or row.b_sd for row in rows)
    title += " A test in brackets counts in no verdict." * (not all(row.counted for row in rows))
    title += " A star marks a shift that the agent trained on." * any(row.trained_on for row in rows)
    title += " With one seed, an interval leaves out the luck of training." * (comparison.seeds < 2)
    header = ["Game", "Test", comparison.a, comparison.b, "Difference", "95% interval"]
    header, *cells = ([*row[:-2], "\n".join(row[-2:])] if narrow else row for row in (header, *cells))
    return Table(title, header, cells, keys=2)


def _difference(question: Question) -> str:
    if not question.parts or question.by_env:
        return "by env" if question.by_env else "-"
    return f"{signed(question.unit, question.estimate.value)}\n{interval(question.unit, question.estimate)}"


def _by_method(comparisons: Sequence[Comparison]) -> Table:
    first, main = (
        comparisons[0],
        [[row for row in own.rows if row.test in (UNSEEN, TUNING)] for own in comparisons],
    )
    every = [row for rows in main for row in rows]
    plans = collections.Counter(env for env, _ in {(row.env, row.plan) for row in every})
    games = {
        (row.env, row.plan): short_name(row.env)
        + f"\n{row.plan}" * (plans[row.env] > 1)
        + f"\n{METRIC_NAMES[row.metric]}"
        for row in every
    }
    asked = [{"tests": own.main} if own.asked else own.questions for own in comparisons]
    keys = [key for key in asked[0] if any(own[key].parts for own in asked)]

    def scores(rows: Sequence[Row], side: str) -> list[str]:
        return [next((_score(row, side) for row in rows if (row.env, row.plan) == key), "-") for key in games]

    cells = [
        [own.a, *scores(rows, "a"), *(_difference(questions[key]) for key in keys)]
        for own, rows, questions in zip(comparisons, main, asked, strict=True)
    ]
    title = (
        f"Each method's score on unseen worlds, and its difference from {first.b} in {_units(every or first.rows)}, on "
        f"the games that the two share. The 95% intervals are corrected for {first.among} comparisons.{_SPREAD}"
    )
    header = ["Method", *games.values(), *(f"Difference\n{key}" for key in keys)]
    return Table(title, header, [*cells, [first.b, *scores(every, "b"), *[""] * len(keys)]])


def comparison_table(comparisons: Sequence[Comparison], narrow: bool = False) -> Table:
    return _by_test(comparisons[0], narrow) if len(comparisons) == 1 else _by_method(comparisons)
