"""Whether one agent generalises better than another, from their profiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from f3_agents.bench.profiles import Profile
from f3_agents.contract.evaluation.shifts import TRAINED
from f3_agents.stats.intervals import Estimate
from f3_agents.stats.seeds import MOST_SEEDS, Difference
from f3_envs.errors import F3Error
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


def _pairs(ours: Sequence[Profile], theirs: Sequence[Profile]) -> list[tuple[Profile, Profile]]:
    """On each game, the plans that both have. Failing that, one of each, `procedural` first."""
    pairs = []
    for env in dict.fromkeys(profile.env for profile in ours):
        a, b = (
            sorted((p for p in side if p.env == env), key=lambda p: p.plan != "procedural")
            for side in (ours, theirs)
        )
        pairs += [(x, y) for x in a for y in b if x.plan == y.plan] or list(zip(a, b, strict=False))[:1]
    return pairs


def _shared_tests(a: Profile, b: Profile) -> list[str]:
    return [name for name in a.tests if name in b.tests and a.shifts.get(name) == b.shifts.get(name)]


def _warnings(a: Profile, b: Profile) -> list[str]:
    game, found = short_name(a.env), []
    both_learn = not (a.is_baseline or b.is_baseline)
    if a.track != b.track and both_learn:
        found.append(
            f"{a.label} is in the track {a.track} and {b.label} in {b.track}: they were given different things."
        )
    if a.budget != b.budget and both_learn:
        found.append(f"{a.label} had a budget of {a.budget:,} steps, and {b.label} of {b.budget:,}.")
    if a.plan != b.plan:
        found.append(f"On {game}, {a.label} trained with the plan {a.plan}, and {b.label} with {b.plan}.")
    if a.course != b.course:
        found.append(f"On {game}, they were not scored on the same worlds and env options.")
    if unshared := [name for name in a.tests | b.tests if name not in (*_shared_tests(a, b), TRAINED)]:
        found.append(
            f"On {game}, these tests are left out, since only one side has them: {', '.join(unshared)}."
        )
    return found


def _points(share: float) -> str:
    return f"{100 * share:+.1f}"


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    pairs: list[tuple[Profile, Profile]]
    rows: list[Row]
    overall: Difference  # the mean over games, of the mean over unseen worlds and the shifts
    warnings: list[str]

    @classmethod
    def of(cls, ours: Sequence[Profile], theirs: Sequence[Profile]) -> "Comparison":
        pairs = [(a, b) for a, b in _pairs(ours, theirs) if set(_shared_tests(a, b)) - {TRAINED}]
        if not pairs:
            games = (", ".join(dict.fromkeys(short_name(p.env) for p in side)) for side in (ours, theirs))
            raise F3Error(
                "They have no game with unseen worlds in common: one has {}, and the other {}.".format(*games)
            )
        rows, games_apart = [], []
        for a, b in pairs:
            tests = _shared_tests(a, b)
            for name in tests:
                estimate = Difference.of([a.tests[name]], [b.tests[name]]).estimate()
                trained = ", ".join(key for key, side in (("a", a), ("b", b)) if name in side.trained_on)
                rows.append(
                    Row(a.env, a.plan, name, a.metric, a.means[name], b.means[name], *estimate, trained)
                )
            games_apart.append(
                Difference.of(*([p.tests[name] for name in tests if name != TRAINED] for p in (a, b)))
            )
        warnings = list(dict.fromkeys(warning for pair in pairs for warning in _warnings(*pair)))
        return cls(ours[0].label, theirs[0].label, pairs, rows, Difference.mean(games_apart), warnings)

    @property
    def seeds(self) -> int:
        """The fewest that a side has on any game."""
        return min(len(profile.seeds) for pair in self.pairs for profile in pair)

    @property
    def estimate(self) -> Estimate:
        return self.overall.estimate()

    @property
    def better(self) -> str | None:
        """`a` or `b`, or None where these runs cannot tell."""
        _, low, high = self.estimate
        return None if self.seeds < 2 or low <= 0 <= high else "a" if low > 0 else "b"

    @property
    def verdict(self) -> str:
        value, low, high = map(_points, self.estimate)
        games = list(dict.fromkeys(short_name(a.env) for a, _ in self.pairs))
        where = f"on {games[0]}" if len(games) == 1 else f"over {len(games)} games"
        figure = f"{value} points {where}, on unseen worlds and shifts"
        if self.better:
            how = "better" if self.better == "a" else "worse"
            return f"{self.a} generalises {how} than {self.b}: {figure} (95% interval {low} to {high})."
        question = f"whether {self.a} generalises better than {self.b}"
        if self.seeds < 2:
            return f"One seed cannot tell {question}: it scored {figure}, and about {ADVISED_SEEDS} seeds each might."
        needed = self.overall.seeds_to_tell(self.seeds)
        advice = (
            f"about {needed} each might" if needed else f"so small a difference would take over {MOST_SEEDS}"
        )
        return f"{self.seeds} seeds cannot tell {question}: {figure} (95% interval {low} to {high}), and {advice}."

    def to_dict(self) -> dict[str, Any]:
        """What `f3 compare --json` prints."""
        return {
            "format": COMPARISON_FORMAT,
            "a": self.a,
            "b": self.b,
            "verdict": self.verdict,
            "better": self.better,
            "seeds": self.seeds,
            "overall": dict(zip(("difference", "low", "high"), self.estimate, strict=True)),
            "rows": [row._asdict() for row in self.rows],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        return f"Comparison({self.verdict!r})"
