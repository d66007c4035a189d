"""The language of rules.

A rule says: at this event, each cell in this place that holds this kind, and passes these tests, has this effect.
The kinds that some rule moves are *bodies*. The others are *ground*, which a body hides while it stands there.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.kinds import KINDS, OUTSIDE
from f3_envs.arrays import Bools, Ints
from f3_envs.runtime.jit import hot, inlined

ANY = -1  # in place of a kind
UNSEEN = KINDS  # the ground under a body that has not yet moved
MAX_RULES = 48

# Events. MEET, ENTER and LEAVE befall a body, the mover: before a step, after it, and when its journey is over.
# RELEASE follows the moves of an arrow's PRESS, and AFTER ends every action. DRAW is no event, and holds the looks.
NEVER, PRESS, RELEASE, USE, CLICK, MEET, ENTER, LEAVE, AFTER, DRAW = range(10)
PLACELESS = (PRESS, RELEASE, USE, AFTER)  # the events that have no cell
# Effects. The last two say how a body is drawn: as another kind on some ground, or beneath what it stands on.
STOP, LOSE, MOVE, SEND, TURN, SWAP, STEER, LOOK, BENEATH = range(9)
# Places, from the event's cell and heading. The two that are in sight end at the first obstacle.
HERE, EVERYWHERE, AHEAD, BEHIND, IN_SIGHT_AHEAD, IN_SIGHT_BEHIND = range(6)
OTHERS, LINES, ROW, COLUMN, CROSS, BESIDE, SQUARE = range(6, 13)
FIRST, SECOND, PLACES = range(13, 16)  # in reading order, of the cells that began the level as either kind
# Ways. The first four are the headings, in the order of the arrows, and the others are relative to the event's.
UP, DOWN, LEFT, RIGHT, ONWARD, BACK, CLOCKWISE, ANTICLOCKWISE, WAYS = range(9)
GLIDE = 4  # as a reach: step after step, until an obstacle or ground that some rule is about
# Tests, whose negatives say the opposite. Those from NEXT_TO on are of each cell, and the others of the event.
ALWAYS, HEADING, DIRECT, SHOWS, APPEARED, COVERED, NEXT_TO, FACING, HOLDS, TESTS = range(10)


class Rule(NamedTuple):
    event: int
    mover: int = ANY
    kind: int = ANY  # what is met, entered, left or clicked
    effect: int = STOP
    place: int = HERE
    old: int = ANY  # what the effect acts on
    new: int = ANY  # what that turns into, is sent to, or looks like
    way: int = ONWARD
    reach: int = 0  # cells in one leap, or GLIDE
    test: int = ALWAYS
    tested: int = 0  # a kind, or a heading
    second_test: int = ALWAYS
    second_tested: int = 0

    @property
    def tests(self) -> list[tuple[int, int]]:
        both = ((self.test, self.tested), (self.second_test, self.second_tested))
        return [test for test in both if test[0] != ALWAYS]

    def given(self, *tests: tuple[int, int]) -> "Rule":
        """With these tests, up to two, in place of its own."""
        first, second = (*tests, (ALWAYS, 0), (ALWAYS, 0))[:2]
        return self._replace(test=first[0], tested=first[1], second_test=second[0], second_tested=second[1])

    @property
    def kinds(self) -> list[int]:
        """Those that it names, in order and once each."""
        tested = (kind for test, kind in self.tests if abs(test) >= SHOWS)
        named = dict.fromkeys((self.mover, self.kind, self.old, self.new, *tested))
        return [kind for kind in named if kind != ANY]

    def renamed(self, names: dict[int, int]) -> "Rule":
        mover, kind, old, new = (names.get(k, k) for k in (self.mover, self.kind, self.old, self.new))
        tests = ((test, names.get(k, k) if abs(test) >= SHOWS else k) for test, k in self.tests)
        return self._replace(mover=mover, kind=kind, old=old, new=new).given(*tests)


EVENT, MOVER, KIND, EFFECT, PLACE, OLD, NEW, WAY, REACH, TEST, TESTED, SECOND_TEST, SECOND_TESTED = range(13)
NO_RULE = Rule(NEVER)


def rows(rules: Sequence[Rule]) -> Ints:
    return np.array(rules, np.int64).reshape(-1, len(Rule._fields))


@inlined
def rule_at(rules: Ints, index: int) -> Rule:
    r = rules[index]
    return Rule(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11], r[12])


@inlined
def _is_sound(rule: Rule) -> bool:
    event, mover, kind, effect, place, old, new, way, reach = rule[:TEST]
    sound = NEVER <= event <= DRAW and STOP <= effect <= BENEATH and 0 <= place < PLACES
    sound &= 0 <= way < WAYS and 0 <= reach <= GLIDE
    for named in (mover, kind, old, new):
        sound &= ANY <= named < KINDS and named != OUTSIDE
    for test, tested in ((rule.test, rule.tested), (rule.second_test, rule.second_tested)):
        sound &= abs(test) < TESTS and 0 <= tested < (ONWARD if abs(test) == HEADING else KINDS)
    sound &= (new != ANY) == (effect in (SEND, TURN, SWAP, LOOK)) and (effect >= LOOK) == (event == DRAW)
    if effect == STOP:
        return sound and event in (MEET, NEVER) and place == HERE
    if effect == STEER:
        return sound and event == PRESS and place == HERE
    if event == DRAW:
        return sound and mover != ANY and (kind == ANY) == (effect == BENEATH)
    sound &= old != ANY or (place == HERE and effect < TURN)
    sound &= effect >= TURN or place < FIRST
    return sound and (event not in PLACELESS or place == EVERYWHERE or place >= FIRST)


@hot
def _check(rules: Ints, sound: Bools) -> None:
    for index in range(len(rules)):
        sound[index] = _is_sound(rule_at(rules, index))


def are_sound(rules: Ints) -> Bools:
    """For rows that begin with a rule: whether it means anything. The interpreter relies on this."""
    _check(rules, sound := np.empty(len(rules), bool))
    return sound
