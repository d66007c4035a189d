"""What the controller carries from level to level, and how a policy file holds it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from f3_agents.storage.migrations.f3 import current_memory
from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.actions import NAMES
from f3_agents.zoo.f3.grid.controls import MAX_DELAY, MAX_TRIES, Quirks
from f3_agents.zoo.f3.grid.induction import wording
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.tracker import Dead, DeadSignatureTracker, Signature
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error

FORMAT = 2


def habits(quirks: Quirks, tracker: DeadSignatureTracker) -> Iterator[str]:
    """What is known of the controls, a sentence each."""
    yield from quirks.sentences()
    for verb, kind in sorted(
        {signature[:2] for signature in tracker.dead} - {each[:2] for each in tracker.live}
    ):
        if verb == "click":
            yield f"clicking {kinds.name(kind)} does nothing"
        elif verb == "press" and not any(signature.verb == "enter" for signature in tracker.live):
            yield f"the {NAMES[kind]} key does nothing"


@dataclass(frozen=True)
class Memory:
    theory: Theory = field(default_factory=Theory)
    quirks: Quirks = field(default_factory=Quirks)
    tracker: DeadSignatureTracker = field(default_factory=DeadSignatureTracker)

    def describe(self) -> list[str]:
        if not self.theory.is_steady:
            heading = "The rules change from episode to episode, so it keeps only their forms:"
            return [heading, *wording.forms(self.theory.forms)]
        rules = wording.sentences(self.theory.goals, self.theory.rules)
        return [rule.capitalize() for rule in (*rules, *habits(self.quirks, self.tracker))]

    def to_arrays(self) -> dict[str, Bytes]:
        """Each is JSON, as bytes."""
        tracker = {"dead": sorted(self.tracker.dead.items()), "live": sorted(self.tracker.live)}
        record = {
            "format": FORMAT,
            **vars(self.quirks),
            **tracker,
            "buttons": sorted(self.tracker.buttons),
            "clock": self.tracker.clock,
        }
        records = {"memory": record, "theory": self.theory.to_record()}
        return {
            name: np.frombuffer(json.dumps(each).encode(), np.uint8).copy() for name, each in records.items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Memory":
        try:
            saved = {
                name: json.loads(arrays[name].tobytes()) for name in ("memory", "theory") if name in arrays
            }
            record, theory = current_memory(**saved)
            quirks = Quirks(int(record["tries"]), int(record["delay"]), bool(record["sticky"]))
            dead = {Signature(*key): Dead(n, tuple(seen), time) for key, (n, seen, time) in record["dead"]}
            tracker = DeadSignatureTracker(
                dead,
                {Signature(*key) for key in record["live"]},
                set(record["buttons"]),
                int(record["clock"]),
            )
            if record["format"] != FORMAT:
                raise ValueError(f"format {record['format']!r}")
            if not (0 < quirks.tries <= MAX_TRIES and 0 <= quirks.delay <= MAX_DELAY):
                raise ValueError("a count is out of range")
            return cls(Theory.from_record(theory), quirks, tracker)
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise F3Error(f"This F3 memory cannot be read ({error}). Train the policy again.") from None
