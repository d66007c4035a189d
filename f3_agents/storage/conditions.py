"""What a policy was given: in training, selection and testing, and through every ancestor."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from f3_agents.agents.registry import Track
from f3_agents.agents.settings import settings_in_words
from f3_agents.agents.tracks import highest
from f3_agents.storage.base import Record

BUDGET_DEPARTURE = "budget "  # and the steps, of which the field `steps` tells too
NOT_METERED = "its training was not metered"  # the departure of an imported policy


def flattened(env_args: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are switched on, with the parts of a table under names such as `twists.palette`."""
    found: dict[str, Any] = {}
    for key, value in env_args.items():
        if isinstance(value, Mapping):
            found |= {f"{key}.{name}": v for name, v in value.items() if v is not None and v is not False}
        elif value:
            found[key] = value
    return found


class Given(Record):
    track: Track
    aids: list[str]
    steps: int  # with its ancestors', and any outside the meter
    trained_under: dict[str, Any]  # options that a shift may change
    departures: list[str]

    @property
    def metered(self) -> bool:
        """If not, it or an ancestor was imported, and all else here is only the least that it was given."""
        return not any(text.endswith(NOT_METERED) for text in self.departures)

    def varied(self, env_args: Mapping[str, Any]) -> bool:
        """Whether training varied one of these options. Playing campaigns changes nothing by itself."""
        names = flattened(env_args).keys() - {"campaign"}
        return any(
            name in self.trained_under or name.partition(".")[0] in self.trained_under for name in names
        )

    def with_aids(self, aids: Iterable[str]) -> Self:
        every = sorted({*self.aids, *aids})
        return self.replace(aids=every, track=highest([self.track], every))

    def joined(self, other: "Given") -> Self:
        """The most that either was given."""
        return self.with_aids(other.aids).replace(
            track=highest([self.track, other.track], self.aids + other.aids),
            steps=max(self.steps, other.steps),
            trained_under=other.trained_under | self.trained_under,
            departures=list(dict.fromkeys(self.departures + other.departures)),
        )

    def after(self, parent: "Given | None") -> Self:
        """For a policy that continued from another, of which there may be no record."""
        if parent is None:
            return self.replace(departures=[*self.departures, "its parent's training is not recorded"])
        earlier = parent.replace(departures=[f"its parent: {text}" for text in parent.departures])
        return self.joined(earlier).replace(steps=self.steps + parent.steps)


class Conditions(Given):
    """With the ways of training that are an agent's own affair, for every table that shows its scores."""

    access: str  # "observations" or "informed"
    view: str
    curriculum: str
    starts: str  # "spawn", or the options that moved the start
    training_sticky: float
    tuned: bool = False  # whether its settings' defaults were chosen on the suite's games
    shaping: str = "none"  # what it learned from, beside or in place of the env's reward

    def __str__(self) -> str:
        parts = [f"track {self.track}", f"view {self.view}"]
        parts += [f"aids: {', '.join(self.aids)}"] if self.aids else []
        parts += [f"curriculum {self.curriculum}"] if self.curriculum != "none" else []
        parts += [f"trained with {settings_in_words(self.trained_under)}"] if self.trained_under else []
        parts += [f"reward shaped by {self.shaping}"] if self.shaping != "none" else []
        parts += ["settings tuned for our games"] * self.tuned
        return "; ".join(parts + self.departures)
