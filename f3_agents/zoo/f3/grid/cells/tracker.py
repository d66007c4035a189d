"""The DeadSignatureTracker: actions that had no effect, and when they deserve another try."""

from enum import IntEnum
from typing import NamedTuple, TypeAlias

FIRST_AGE = 12  # actions after which a signature is reopened; each further round of failures multiplies it
BACKOFF = 3
MAX_ROUNDS = 6


class Verb(IntEnum):
    PRESS = 0  # key a, with no avatar to say what it meets
    ENTER = 1  # move into kind a
    PUSH = 2  # push kind a onto kind b
    CLICK = 3  # click kind a
    USE = 4  # the interact key, at kind a


Signature: TypeAlias = tuple[Verb, int, int]


class Dead(NamedTuple):
    failures: int
    streak: int  # failures since it was last reopened
    rounds: int  # how often it has been closed
    contexts: tuple[int, ...]  # in which it failed: each is the set of kinds that had come or gone
    time: int  # of the last failure

    @property
    def confidence(self) -> float:
        return (self.failures + 1) / (self.failures + 2)


class DeadSignatureTracker:
    def __init__(self) -> None:
        self.dead: dict[Signature, Dead] = {}
        self.clock = 0

    def fail(self, signature: Signature, context: int, tries: int) -> None:
        """Note an action without effect. `tries` in a row close its signature."""
        old = self.dead.get(signature, Dead(0, 0, 0, (), 0))
        fresh = self._reopened(old, context)
        streak = 1 if fresh else old.streak + 1
        contexts = old.contexts if context in old.contexts else (*old.contexts, context)
        rounds = old.rounds + (streak == tries)
        self.dead[signature] = Dead(old.failures + 1, streak, rounds, contexts, self.clock)

    def succeed(self, signature: Signature) -> None:
        self.dead.pop(signature, None)

    def forget_fewer_than(self, tries: int) -> None:
        """Actions can need this many tries, so those given up sooner were never tested."""
        self.dead = {key: dead for key, dead in self.dead.items() if dead.failures >= tries}

    def reopen_all(self) -> None:
        """A trusted rule has failed, so the game may no longer be the one in which these were dead."""
        self.dead = {
            key: dead._replace(rounds=min(dead.rounds, 1), contexts=()) for key, dead in self.dead.items()
        }

    def rounds(self, signature: Signature) -> int:
        return self.dead[signature].rounds if signature in self.dead else 0

    def is_stale(self, signature: Signature, context: int) -> bool:
        """Whether it has already failed in this very context."""
        dead = self.dead.get(signature)
        return dead is not None and dead.rounds > 0 and context in dead.contexts

    def blocks(self, signature: Signature, context: int, tries: int, blocking: str) -> bool:
        dead = self.dead.get(signature)
        if dead is None or blocking == "off":
            return False
        if blocking == "never_reopen":
            return dead.rounds > 0
        return dead.streak >= tries and not self._reopened(dead, context)

    def _reopened(self, dead: Dead, context: int) -> bool:
        age = FIRST_AGE * BACKOFF ** min(max(dead.rounds - 1, 0), MAX_ROUNDS)
        return context not in dead.contexts or self.clock - dead.time >= age
