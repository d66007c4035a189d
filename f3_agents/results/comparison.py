"""Two methods side by side: a verdict on each of the three questions, and a row for each game and test."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from f3_agents.results import verdicts
from f3_agents.results.matching import Match, match, matched
from f3_agents.results.profiles import Profile
from f3_agents.results.questions import Question, Side
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference
from f3_agents.results.stats.units import amount, listed
from f3_agents.storage.tests import TRAINED, TUNING, UNSEEN
from f3_envs.game import ADAPT, Metric
from f3_envs.registry import short_name

COMPARISON_FORMAT = 2
SHIFTS = "shifts"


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
    counted: bool  # whether a verdict rests on it
    a_sd: float | None  # the standard deviation over seeds
    b_sd: float | None

    @classmethod
    def of(cls, found: Match, name: str) -> "Row":
        (a, b), tests = found.tests[name], {"a": found.a.tests.get(name), "b": found.b.tests.get(name)}
        trained_on = ", ".join(side for side, test in tests.items() if test and test.trained_on)
        place = found.env, found.a.plan, name, found.a.metric
        figures = a.mean, b.mean, *Difference.between(a, b).estimate()
        return cls(*place, *figures, trained_on, name in found.counted, a.spread, b.spread)


def _answers(question: str, found: Match, test: str) -> bool:
    if test in (UNSEEN, TUNING):
        return question == UNSEEN
    return question == (ADAPT if test in found.a.tests and found.a.tests[test].by_level else SHIFTS)


@dataclass(frozen=True, repr=False)
class Comparison:
    matches: list[Match]
    notes: list[str]
    asked: Collection[str] = ()  # the tests on which the main verdict is to rest, in place of `unseen`
    among: int = 1  # comparisons, which share the 5% chance of a false finding
    ignore_failed: bool = False

    @classmethod
    def of(
        cls, ours: Sequence[Profile], theirs: Sequence[Profile], tests: Collection[str] = (), **more: Any
    ) -> "Comparison":
        return cls(*match(ours, theirs, tests), tests, **more)

    @property
    def a(self) -> str:
        return self.matches[0].a.label

    @property
    def b(self) -> str:
        return self.matches[0].b.label

    @property
    def comparisons(self) -> list["Comparison"]:
        return [self]

    def _question(self, subject: str, takes: Callable[[Match, str], bool], split: bool = False) -> Question:
        parts = [(found, [name for name in found.counted if takes(found, name)]) for found in self.matches]
        return Question(subject, [part for part in parts if part[1]], self.among, self.ignore_failed, split)

    @functools.cached_property
    def questions(self) -> dict[str, Question]:
        worlds = TUNING if any(TUNING in found.tests for found in self.matches) else UNSEEN
        subjects = {UNSEEN: f"on {worlds} worlds", SHIFTS: "under shifts", ADAPT: "at adapting to new rules"}
        return {
            key: self._question(subject, functools.partial(_answers, key), key == SHIFTS)
            for key, subject in subjects.items()
        }

    @functools.cached_property
    def main(self) -> Question:
        if set(self.asked) <= {UNSEEN, TUNING}:
            return self.questions[UNSEEN]
        return self._question(f"on {listed(self.asked)}", lambda found, name: True)

    @property
    def verdict(self) -> str:
        return verdicts.verdict(self.main)

    @property
    def better(self) -> Side | None:
        return self.main.better

    @property
    def better_policy(self) -> Side | None:
        return self.main.better_policy

    @property
    def withheld(self) -> str | None:
        return verdicts.withheld(self.main)

    @property
    def overall(self) -> Difference | None:
        """None where no one difference answers the main question."""
        return self.main.difference if self.main.has_figure else None

    @property
    def estimate(self) -> Estimate | None:
        return self.overall and self.main.estimate

    @property
    def seeds(self) -> int:
        """The fewest independent trainings that a side has on any game."""
        return min(side.seeds for found in self.matches for side in (found.a, found.b))

    @functools.cached_property
    def rows(self) -> list[Row]:
        return [Row.of(found, name) for found in self.matches for name in found.tests]

    @functools.cached_property
    def explanation(self) -> str:
        """Whether the sides differ on training worlds, or in their gaps, on the tiers that both sides trained on."""
        question, matches = self.questions[UNSEEN], []
        if question.by_env or not question.better:
            return ""
        for found, (main, *_) in question.parts:
            a, b, tiers = found.a, found.b, found.a.trained_tiers & found.b.trained_tiers
            if not tiers or a.training != b.training or not (a.given.metered and b.given.metered):
                return ""
            ours, theirs = a.rows(tiers), b.rows(tiers)
            names = {TRAINED: TRAINED, UNSEEN: main}
            tests = {key: (ours[name].sample, theirs[name].sample) for key, name in names.items()}
            matches.append(found._replace(tests=tests))
        question = replace(question, parts=[(found, [UNSEEN]) for found in matches])
        trained, gap = (
            question.weighed({"a": 1, "b": -1}, tests).estimate(question.level)
            for tests in ({TRAINED: 1}, {TRAINED: 1, UNSEEN: -1})
        )
        return verdicts.explanation(self.a, question.unit, trained, gap)

    def _disagreements(self) -> Iterator[str]:
        """Where a Gymnasium env's return clearly ranks the sides the other way round from its completion."""
        for found, tests in self.main.parts:
            if found.a.by_return and found.b.by_return:
                other = matched(found.a.by_return, found.b.by_return, tests)[0]
                ours, theirs = (replace(self.main, parts=[(own, tests)]).estimate for own in (found, other))
                if (ours.value > 0 > theirs.high) or (ours.value < 0 < theirs.low):
                    richer = self.a if theirs.value > 0 else self.b
                    yield (
                        f"On {short_name(found.env)}, return and completion disagree: {richer} "
                        f"completes fewer episodes, and earns {amount('return', abs(theirs.value))} more. "
                        'The verdict goes by completion, and GymGame(..., headline="return") changes that.'
                    )

    @functools.cached_property
    def warnings(self) -> list[str]:
        lacks = {run for found in self.matches for run in (*found.a.lacks, *found.b.lacks)}
        notes = [*self.notes, *self._disagreements()]
        if lacks and self.ignore_failed:
            notes.insert(0, f"These runs are left out: {', '.join(sorted(lacks))}.")
        return notes

    @property
    def findings(self) -> list[str]:
        """A verdict on each question that was measured. Why a verdict is withheld is said once."""
        every = [self.main] if self.asked else self.questions.values()
        due = all(found.a.main and found.b.main for found in self.matches)  # a side may have only campaigns
        first, *others = [own for own in every if own.parts or (due and own is self.main)] or [self.main]
        reason = verdicts.withheld(first) or ""
        lines = [verdicts.verdict(first), self.explanation]
        lines += [verdicts.verdict(question).removesuffix(f" {reason}") for question in others]
        if first.has_single_policy:
            lines.append(f"This compares trained policies, and not methods. {reason}")
        return list(filter(None, lines))

    def _answer(self, question: Question) -> dict[str, Any]:
        metrics = " and ".join(dict.fromkeys(found.a.metric for found in question.games.values()))
        value, low, high = question.estimate if question.has_figure else (None, None, None)
        return {
            "verdict": verdicts.verdict(question),
            "better": question.better,
            "better_policy": question.better_policy,
            "withheld": verdicts.withheld(question),
            "tests": list(dict.fromkeys(name for _, tests in question.parts for name in tests)),
            "metric": None if not question.has_figure else "scaled" if question.scaled else metrics,
            "overall": {"difference": value, "low": low, "high": high},
            "by_env": {own.parts[0][0].env: self._answer(own) for own in question.by_env},
        }

    def to_dict(self) -> dict[str, Any]:
        """What `f3 compare --json` prints."""
        reasons = {short_name(found.env): max(found.a.reason, found.b.reason) for found in self.matches}
        return {
            "format": COMPARISON_FORMAT,
            "a": self.a,
            "b": self.b,
            **self._answer(self.main),
            "seeds": self.seeds,
            "explanation": self.explanation,
            "questions": {key: self._answer(question) for key, question in self.questions.items()},
            "headlines": [f"{game}: {reason}" for game, reason in reasons.items() if reason],
            "rows": [row._asdict() for row in self.rows],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        return f"Comparison({self.verdict!r})"


def findings_of(comparisons: Sequence[Comparison]) -> list[str]:
    """Several comparisons give only their first."""
    return comparisons[0].findings if len(comparisons) == 1 else [own.findings[0] for own in comparisons]


@dataclass(frozen=True)
class Comparisons:
    """Several methods, each against the last, on the games and tests that those two have in common."""

    comparisons: list[Comparison]

    @property
    def verdict(self) -> str:
        return "\n".join(comparison.verdict for comparison in self.comparisons)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(text for comparison in self.comparisons for text in comparison.warnings))

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": COMPARISON_FORMAT,
            "verdict": self.verdict,
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "warnings": self.warnings,
        }
