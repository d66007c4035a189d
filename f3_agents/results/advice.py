"""The remedies that the published results support. `make publish` lists them from those results."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path

from f3_agents.results.stats.units import in_words
from f3_agents.storage.base import Record
from f3_agents.storage.tests import TRAINED, TUNING, UNSEEN

REMEDIES = Path(__file__).parents[1] / "policies" / "remedies.json"
COLLAPSE = 0.5  # a shift's score, as a share of that on unseen worlds, below which it has collapsed
LEARNED = 0.1  # the least score on unseen worlds from which there is anything to lose


class Remedy(Record):
    """A change to `ppo-raw` that clearly raised its score on a test, and kept more of what it had learned."""

    test: str
    change: dict[str, str]  # of "agent", "plan" or an env option
    family: str | None  # of the games that it is for, or None for any
    measured_on: str
    gain: float

    def __str__(self) -> str:
        flags = {"agent": "{1}", "plan": "--plan {1}"}
        words = " ".join(
            flags.get(key, "--env-arg {}={}").format(key, value) for key, value in self.change.items()
        )
        return f"{words} ({in_words('rhae', self.gain)} for ppo-raw on {self.measured_on})"


@functools.cache
def published_remedies() -> list[Remedy]:
    return [Remedy.read(data, REMEDIES) for data in json.loads(REMEDIES.read_text("utf-8"))]


def collapsed(profile: Mapping[str, float]) -> list[str]:
    """The shifts that take most of the score, in a profile of shares."""
    usual = profile.get(UNSEEN) or profile.get(TUNING) or 0
    shifts = {test: score for test, score in profile.items() if test not in (TRAINED, UNSEEN, TUNING)}
    return [test for test, score in shifts.items() if usual >= LEARNED and score < COLLAPSE * usual]


def advice(test: str, family: str, in_use: Mapping[str, object]) -> str:
    """What helped on this test, the best first, leaving out what is `in_use`. Empty if nothing did."""
    found = [
        remedy
        for remedy in sorted(published_remedies(), key=lambda remedy: -remedy.gain)
        if remedy.test == test and remedy.family in (None, family)
        if not all(in_use.get(key) == value for key, value in remedy.change.items())
    ]
    trouble = "overfitting" if test == UNSEEN else test
    return f"In our results, this helped with {trouble}: {'; '.join(map(str, found))}." if found else ""
