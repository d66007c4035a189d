"""Whether one method generalises better than another, from their profiles."""

import functools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from f3_agents.results.matching import Panel, Sides, match, mean_score
from f3_agents.results.profiles import lacking
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.seeds import MOST_SEEDS, Difference, Term
from f3_agents.results.stats.units import bounds, in_words, signed
from f3_agents.storage.tests import TRAINED, TUNING, UNSEEN
from f3_envs.game import Metric
from f3_envs.registry import short_name

COMPARISON_FORMAT = 1
ADVISED_SEEDS = 5  # where one seed gives nothing to reckon from


class Row(NamedTuple):
    env: str
    plan: str  # of the first agent
    test: str
    metric: Metric
    a: float
    b: float
    difference: float
    low: float
    high: float
    trained_on: str  # who trained under this shift's options: "a", "b", "a, b" or ""


@dataclass(frozen=True, repr=False)
class Comparison:
    """Of one side of some panels against the last."""

    panels: list[Panel]
    side: int
    warnings: list[str]
    among: int  # comparisons, which share the 5% chance of a false finding (Bonferroni)

    @property
    def a(self) -> str:
        return self.panels[0].profiles[self.side].label

    @property
    def b(self) -> str:
        return self.panels[0].profiles[-1].label

    @property
    def level(self) -> float:
        return 1 - 0.05 / self.among

    @property
    def comparisons(self) -> list["Comparison"]:
        return [self]

    @property
    def counted(self) -> list[Panel]:
        return [panel for panel in self.panels if panel.counted]

    @functools.cached_property
    def _games(self) -> dict[str, Panel]:
        return {panel.env: panel for panel in self.counted or self.panels}

    @property
    def scaled(self) -> bool:
        """Whether returns stand beside other games' scores."""
        return len(self._games) > 1 and any(panel.metric == "return" for panel in self._games.values())

    @property
    def unit(self) -> Metric:
        """A metric in whose units the overall difference is."""
        return "completion" if self.scaled else next(iter(self._games.values())).metric

    @functools.cached_property
    def by_env(self) -> list["Comparison"]:
        """In place of an overall verdict, where a return has no scale."""
        if not self.scaled or all(panel.scale for panel in self.counted or self.panels):
            return []
        among = self.among * len(self._games)
        return [
            replace(self, panels=[p for p in self.panels if p.env == env], among=among) for env in self._games
        ]

    def _difference(self, weights: Sequence[tuple[Panel, Mapping[str, float]]], scaled: bool) -> Difference:
        """Of weighted sums of tests. Games weigh the same, and within a game its plans."""
        games: dict[str, list[tuple[Panel, Mapping[str, float]]]] = {}
        for panel, own in weights:
            low, high = (scaled and panel.scale) or (0, 1)
            games.setdefault(panel.env, []).append(
                (panel, {name: w / (high - low) for name, w in own.items()})
            )
        return Difference.mean(
            [
                Difference.of(
                    Term(side, sign * weight / len(plans), panel.tests[name][side])
                    for panel, own in plans
                    for name, weight in own.items()
                    for side, sign in ((self.side, 1), (-1, -1))
                )
                for plans in games.values()
            ]
        )._replace(limit=math.inf if scaled else max(bounds(panel.metric)[1] for panel, _ in weights))

    def _rows(self) -> Iterator[tuple[Row, bool]]:
        for panel in self.panels:
            a, b = panel.profiles[self.side], panel.profiles[-1]
            for name, sides in panel.tests.items():
                value, low, high = self._difference([(panel, {name: 1})], False).estimate()
                trained = ", ".join(key for key, own in (("a", a), ("b", b)) if own.tests[name].trained_on)
                means = mean_score(sides[self.side]), mean_score(sides[-1])
                yield (
                    Row(a.env, a.plan, name, a.metric, *means, value, low, high, trained),
                    name in panel.counted,
                )

    @functools.cached_property
    def counted_rows(self) -> list[tuple[Row, bool]]:
        """Each row, and whether the verdict rests on it."""
        return list(self._rows())

    @property
    def rows(self) -> list[Row]:
        return [row for row, _ in self.counted_rows]

    @functools.cached_property
    def overall(self) -> Difference:
        """Over the tests that count. Where none does, over the others, and then it decides nothing."""
        return self._difference(
            [
                (panel, panel.weights(panel.counted or [name for name in panel.tests if name != TRAINED]))
                for panel in self.counted or self.panels
            ],
            self.scaled,
        )

    @property
    def seeds(self) -> int:
        """The fewest that a side has on any game."""
        return min(panel.profiles[k].seeds for panel in self.counted or self.panels for k in (self.side, -1))

    @property
    def estimate(self) -> Estimate:
        return self.overall.estimate(self.level)

    @property
    def better(self) -> str | None:
        """`a` or `b`, or None where these runs cannot tell."""
        if self.by_env:
            found = {own.better for own in self.by_env}
            return found.pop() if len(found) == 1 else None
        _, low, high = self.estimate
        return None if not self.counted or self.seeds < 2 or low <= 0 <= high else "a" if low > 0 else "b"

    @property
    def basis(self) -> str:
        """The tests that count, in words."""
        names = list(dict.fromkeys(name for panel in self.counted for name in panel.counted))
        worlds = [f"{name} worlds" for name in (UNSEEN, TUNING) if name in names]
        curves = {
            name: test.curve[0]
            for p in self.counted
            for name, test in p.profiles[0].tests.items()
            if test.curve
        }
        shifts = list(dict.fromkeys(curves.get(name, name) for name in names if name not in (UNSEEN, TUNING)))
        return " and ".join([*worlds, "shifts"] if worlds and shifts else worlds or shifts)

    def _finding(self) -> str:
        question = f"whether {self.a} generalises better than {self.b}"
        if not self.counted:
            return f"These runs cannot tell {question}: they have no test in common that counts."
        if self.by_env:
            lacking_scale = ", ".join(
                short_name(env) for env, panel in self._games.items() if not panel.scale
            )
            each = " ".join(own._finding() for own in self.by_env)
            return f"Each env has its own verdict, since no reward threshold gives a scale to {lacking_scale}. {each}"
        low, high = (signed(self.unit, end) for end in self.estimate[1:])
        games = list(dict.fromkeys(short_name(panel.env) for panel in self.counted))
        where = f"on {games[0]}" if len(games) == 1 else f"over {len(games)} games"
        where += " (returns scaled from random play to the env's threshold)" * self.scaled
        figure = f"{in_words(self.unit, self.estimate.value)} {where}, on {self.basis}"
        corrected = f", corrected for {self.among} comparisons" * (self.among > 1)
        interval = f"(95% interval {low} to {high}{corrected})"
        if self.better:
            how = "better" if self.better == "a" else "worse"
            return f"{self.a} generalises {how} than {self.b}: {figure} {interval}."
        if self.seeds < 2:
            return f"One seed cannot tell {question}: it scored {figure}, and about {ADVISED_SEEDS} seeds each might."
        needed = self.overall.seeds_to_tell(self.seeds, self.level)
        advice = (
            f"about {needed} each might" if needed else f"so small a difference would take over {MOST_SEEDS}"
        )
        return f"{self.seeds} seeds cannot tell {question}: {figure} {interval}, and {advice}."

    @property
    def verdict(self) -> str:
        profiles = (panel.profiles[k] for panel in self.panels for k in (self.side, -1))
        return f"{self._finding()} {lacking(profiles)}".strip()

    @property
    def explanation(self) -> str:
        """Whether the winner learned more, or lost less from its training worlds to the tests."""
        pairs = [(panel.profiles[self.side], panel.profiles[-1]) for panel in self.counted]
        if self.by_env or not self.better or any(TRAINED not in panel.tests for panel in self.counted):
            return ""
        if any(a.plan_digest != b.plan_digest or not (a.given.metered and b.given.metered) for a, b in pairs):
            return "They trained on different worlds, so learning more cannot be told from losing less."
        sign, winner = (1, self.a) if self.better == "a" else (-1, self.b)
        learned, kept = (
            self._difference(weights, self.scaled).estimate(self.level)
            for weights in (
                [(panel, {TRAINED: sign}) for panel in self.counted],
                [
                    (p, {k: sign * w for k, w in p.weights(p.counted).items()} | {TRAINED: -sign})
                    for p in self.counted
                ],
            )
        )

        def how(part: Estimate, *words: str) -> str:
            return words[0 if part.low > 0 else 1 if part.high < 0 else 2]

        first = how(learned, "learned more", "learned less", "did not clearly learn more")
        second = how(kept, "lost less", "lost more", "did not clearly lose less")
        return (
            f"{winner} {first} ({in_words(self.unit, learned.value)} on trained worlds), and {second} from there to "
            f"the tests ({signed(self.unit, kept.value)})."
        )

    def disagreements(self) -> Iterator[str]:
        """Where an outside env's other score clearly ranks the sides the other way round."""
        for panel in self.counted:
            if all(profile.other for profile in panel.profiles):
                metric: Metric = "completion" if panel.metric == "return" else "return"
                (other,), _ = match([[profile.by(metric)] for profile in panel.profiles], panel.counted)
                ours, theirs = (replace(self, panels=[own], among=1).estimate for own in (panel, other))
                if (ours.value > 0 > theirs.high) or (ours.value < 0 < theirs.low):
                    yield (
                        f"On {short_name(panel.env)}, return and completion disagree: by {metric}, {self.a} is "
                        f"{in_words(metric, theirs.value)} from {self.b}. The verdict goes by {panel.metric}."
                    )

    @property
    def headlines(self) -> list[str]:
        """Which was chosen for each outside env, and why."""
        reasons = {short_name(panel.env): max(p.reason for p in panel.profiles) for panel in self.panels}
        return [f"{game}: {reason}" for game, reason in reasons.items() if reason]

    def _summary(self) -> dict[str, Any]:
        estimate = [None] * 3 if self.by_env else self.estimate
        return {
            "better": self.better,
            "seeds": self.seeds,
            "metric": None if self.by_env else "scaled" if self.scaled else self._metric_name(),
            "overall": dict(zip(("difference", "low", "high"), estimate, strict=True)),
        }

    def _metric_name(self) -> str:
        return " and ".join(dict.fromkeys(panel.metric for panel in self._games.values()))

    def to_dict(self) -> dict[str, Any]:
        """What `f3 compare --json` prints."""
        return {
            "format": COMPARISON_FORMAT,
            "a": self.a,
            "b": self.b,
            "verdict": self.verdict,
            "explanation": self.explanation,
            **self._summary(),
            "by_env": {
                own.panels[0].env: {"verdict": own._finding(), **own._summary()} for own in self.by_env
            },
            "headlines": self.headlines,
            "rows": [row._asdict() | {"counted": counted} for row, counted in self.counted_rows],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        return f"Comparison({self.verdict!r})"


@dataclass(frozen=True)
class Comparisons:
    """Several methods, each against the last, on the games and tests that all have."""

    comparisons: list[Comparison]

    @property
    def verdict(self) -> str:
        return "\n".join(comparison.verdict for comparison in self.comparisons)

    @property
    def warnings(self) -> list[str]:
        return self.comparisons[0].warnings

    def to_dict(self) -> dict[str, Any]:
        each = [comparison.to_dict() for comparison in self.comparisons]
        return {
            "format": COMPARISON_FORMAT,
            "verdict": self.verdict,
            "comparisons": each,
            "warnings": self.warnings,
        }


def against_the_last(sides: Sides, tests: Collection[str] = (), among: int = 0) -> list[Comparison]:
    """`among` is the number of comparisons, where there are more than these."""
    panels, warnings = match(sides, tests)
    lacks = list(filter(None, [lacking(profile for side in sides for profile in side)]))
    found = [Comparison(panels, side, [], among or len(sides) - 1) for side in range(len(sides) - 1)]
    warnings += [text for comparison in found for text in comparison.disagreements()]
    return [replace(comparison, warnings=lacks + warnings) for comparison in found]
