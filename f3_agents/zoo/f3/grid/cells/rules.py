"""The vocabulary of rules. A rule is the believed answer to one question about kinds of cell."""

from enum import IntEnum
from typing import NamedTuple, TypeAlias


class Topic(IntEnum):
    """The questions. `a` and `b` are a rule's two subjects."""

    AVATAR = 0  # which kind do the arrows move?
    FLOOR = 1  # which kind does it start on?
    CONTROL = 2  # which way does arrow a move it? An index into HEADINGS
    LOOK = 3  # how does it look while on a?
    ENTER = 4  # what happens when it moves into a? One of the outcomes below
    SLIDES = 5  # does it keep going over a?
    LEAVES = 6  # what is left where it entered or pushed a?
    EXIT = 7  # on which kind does a put it down?
    ONTO = 8  # what does a become when pushed onto b? STUCK if it will not go
    ENTER_TURNS = 9  # what does every b become when a is entered?
    CLICK_TURNS = 10  # what does every b become when a is clicked?
    LOCAL = 11  # does a click on a recolour the cells around it?
    REACHES = 12  # does such a click reach a rows and b columns away?
    CYCLE = 13  # what does it make of a?
    BESIDE = 14  # do clicks work on a cell whose neighbours are the set a?
    USE = 15  # what does the interact key make of an a that is underfoot or next to the avatar?
    USE_TURNS = 16  # what does every b become when the interact key is used at a?
    TRIES = 17  # how many tries can an action need?
    DELAY = 18  # how many actions later does a click take effect?
    ROLLS = 19  # does a keep going when pushed?
    SLIDE_LIMIT = 20  # after how many cells does a slide end by itself? 0 if never
    PUSH_TURNS = 21  # what does every b become when something is pushed onto a?
    ROAMS = 22  # does a move by itself?
    STICKY = 23  # is the last action sometimes repeated in place of the one chosen?


UNKNOWN, BLOCK, PASS, PUSH, CARRY, KILL = range(6)
STUCK = -2

# Rows and columns. The first four are what the arrows are taken to do until they are seen to do otherwise.
HEADINGS = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))

Question: TypeAlias = tuple[Topic, int, int]


class Rule(NamedTuple):
    answer: int
    held: int = 1  # observations that agreed
    failed: int = 0
    doubt: int = 0  # failures since it last held

    @property
    def confidence(self) -> float:
        """Laplace's rule of succession."""
        return (self.held + 1) / (self.held + self.failed + 2)


class Goal(NamedTuple):
    """A guess at what wins: coming to rest on a kind, or leaving none of it."""

    clear: bool
    kind: int


class GoalRecord(NamedTuple):
    wins: int = 0
    misses: int = 0
    won_with: int = 0  # the kinds present at any win
    missed_with: int = -1  # the kinds present at every miss

    @property
    def also_clear(self) -> int:
        """The kinds whose presence would explain the misses."""
        return self.missed_with & ~self.won_with if self.misses else 0

    @property
    def trusted(self) -> bool:
        return self.wins > 0 and (not self.misses or self.also_clear != 0)
