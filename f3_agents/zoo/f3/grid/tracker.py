"""The DeadSignatureTracker: actions that had no effect, and when they deserve another try."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

FIRST_AGE = 12  # actions after which a signature is reopened; each further failure multiplies it
BACKOFF = 3
MAX_ROUNDS = 6


class Signature(NamedTuple):
    """An action, by what it meets."""

    verb: str  # "press" a key, with nothing steered to say what it meets; "enter" a kind; or "click" one
    kind: int  # or the key
    size: int = 0  # in cells, of a clicked shape, where cells have patterns


class Dead(NamedTuple):
    rounds: int  # how often it has failed
    contexts: tuple[int, ...]  # in which it failed: each is the set of kinds that had come or gone
    time: int  # of the last failure


@dataclass
class DeadSignatureTracker:
    dead: dict[Signature, Dead] = field(default_factory=dict)
    live: set[Signature] = field(default_factory=set)  # these have had an effect, and are never blocked
    buttons: set[int] = field(default_factory=set)  # for each click that worked, the set of kinds beside it
    clock: int = 0

    def copy(self) -> "DeadSignatureTracker":
        return replace(self, dead=dict(self.dead), live=set(self.live), buttons=set(self.buttons))

    def note(self, signature: Signature, context: int, had_effect: bool) -> None:
        self.clock += 1
        if had_effect:
            self.live.add(signature)
            self.dead.pop(signature, None)
        elif signature not in self.live:
            rounds, contexts, _ = self.dead.get(signature, Dead(0, (), 0))
            self.dead[signature] = Dead(rounds + 1, tuple({*contexts, context}), self.clock)

    def rounds(self, signature: Signature, context: int) -> int:
        """How often it has failed, if it has in this very context."""
        dead = self.dead.get(signature)
        return dead.rounds if dead and context in dead.contexts else 0

    def blocks(self, signature: Signature, context: int, blocking: str) -> bool:
        if (dead := self.dead.get(signature)) is None or blocking != "on":
            return dead is not None and blocking == "never_reopen"
        age = FIRST_AGE * BACKOFF ** min(dead.rounds - 1, MAX_ROUNDS)
        return context in dead.contexts and self.clock - dead.time < age
