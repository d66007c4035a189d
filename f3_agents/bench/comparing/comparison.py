"""Whether one method generalises better than another, from their profiles."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from f3_agents.bench.comparing.matching import Panel, Sides, match
from f3_agents.bench.comparing.profiles import lacking
from f3_agents.contract.evaluation.shifts import TRAINED, TUNING, UNSEEN
from f3_agents.stats.intervals import Estimate
from f3_agents.stats.seeds import MOST_SEEDS, Difference, Seeds, Term
from f3_envs.registry import short_name

COMPARISON_FORMAT = 1
ADVISED_SEEDS = 5  # where one seed gives nothing to reckon from


class Row(NamedTuple):
    env: str
    plan: str  # of the first agent
    test: str
    metric: str
    a: float
    b: float
    difference: float
    low: float
    high: float
    trained_on: str  # who trained under this shift's options: "a", "b", "a, b" or ""


def points(share: float) -> str:
    return f"{100 * share:+.1f}"


def mean_score(seeds: Seeds) -> float:
    return fmean(fmean(run.values()) for run in seeds.values())


def _equally(tests: Sequence[str], sign: int = 1) -> dict[str, float]:
    return dict.fromkeys(tests, sign / len(tests)) if tests else {}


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

    def _difference(self, weights: Sequence[tuple[Panel, Mapping[str, float]]]) -> Difference:
        """Of weighted sums of tests. Games weigh the same, and within a game its plans."""
        games: dict[str, list[tuple[Panel, Mapping[str, float]]]] = {}
        for panel, own in weights:
            games.setdefault(panel.env, []).append((panel, own))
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
        )

    def _rows(self) -> Iterator[tuple[Row, bool]]:
        for panel in self.panels:
            a, b = panel.profiles[self.side], panel.profiles[-1]
            for name, sides in panel.tests.items():
                value, low, high = self._difference([(panel, {name: 1})]).estimate()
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
                (panel, _equally(panel.counted or [name for name in panel.tests if name != TRAINED]))
                for panel in self.counted or self.panels
            ]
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
        _, low, high = self.estimate
        return None if not self.counted or self.seeds < 2 or low <= 0 <= high else "a" if low > 0 else "b"

    @property
    def basis(self) -> str:
        """The tests that count, in words."""
        names = list(dict.fromkeys(name for panel in self.counted for name in panel.counted))
        worlds = [f"{name} worlds" for name in (UNSEEN, TUNING) if name in names]
        shifts = [name for name in names if name not in (UNSEEN, TUNING)]
        return " and ".join([*worlds, "shifts"] if worlds and shifts else worlds or shifts)

    def _finding(self) -> str:
        question = f"whether {self.a} generalises better than {self.b}"
        if not self.counted:
            return f"These runs cannot tell {question}: they have no test in common that counts."
        value, low, high = map(points, self.estimate)
        games = list(dict.fromkeys(short_name(panel.env) for panel in self.counted))
        where = f"on {games[0]}" if len(games) == 1 else f"over {len(games)} games"
        figure = f"{value} points {where}, on {self.basis}"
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
        if not self.better or any(TRAINED not in panel.tests for panel in self.counted):
            return ""
        if any(a.plan_digest != b.plan_digest for a, b in pairs):
            return "They trained on different worlds, so learning more cannot be told from losing less."
        sign, winner = (1, self.a) if self.better == "a" else (-1, self.b)
        learned, kept = (
            self._difference(weights).estimate(self.level)
            for weights in (
                [(panel, {TRAINED: sign}) for panel in self.counted],
                [(panel, _equally(panel.counted, sign) | {TRAINED: -sign}) for panel in self.counted],
            )
        )

        def how(part: Estimate, *words: str) -> str:
            return words[0 if part.low > 0 else 1 if part.high < 0 else 2]

        first = how(learned, "learned more", "learned less", "did not clearly learn more")
        second = how(kept, "lost less", "lost more", "did not clearly lose less")
        return (
            f"{winner} {first} ({points(learned.value)} points on trained worlds), and {second} from there to the "
            f"tests ({points(kept.value)})."
        )

    def to_dict(self) -> dict[str, Any]:
        """What `f3 compare --json` prints."""
        return {
            "format": COMPARISON_FORMAT,
            "a": self.a,
            "b": self.b,
            "verdict": self.verdict,
            "explanation": self.explanation,
            "better": self.better,
            "seeds": self.seeds,
            "overall": dict(zip(("difference", "low", "high"), self.estimate, strict=True)),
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
    return [
        Comparison(panels, side, lacks + warnings, among or len(sides) - 1) for side in range(len(sides) - 1)
    ]
