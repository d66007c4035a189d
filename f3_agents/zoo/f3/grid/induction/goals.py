"""What wins: the shortest conditions that held at the wins, and at no other step."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.induction.language import ANY, UNSEEN
from f3_agents.zoo.f3.grid.induction.replay import WON, WON_UNSEEN, History, Replay
from f3_agents.zoo.f3.grid.kinds import KINDS, members
from f3_envs.arrays import Bools, Bytes
from f3_envs.runtime.jit import hot


@hot
def shortfall(gone: int, covered: int, by: int, board: Bytes, ground: Bytes) -> int:
    """How far a board is from a `Goal`: the cells that are left to clear, and 1 if a kind is left to stand on."""
    left, its = 0, 0
    for cell in range(len(board)):
        left += gone >> board[cell] & 1
        if board[cell] != ground[cell] and by in (ANY, board[cell] + 0):
            its |= 1 << ground[cell]
        elif board[cell] != ground[cell]:
            left += gone >> ground[cell] & 1
    return left + (its & covered != covered)


@hot
def _holds_at_each(gone: int, covered: int, by: int, played: Replay, met: Bools) -> None:
    for step in range(len(met)):
        met[step] = not played.shown[step] & gone and not shortfall(
            gone, covered, by, played.boards[step], played.grounds[step]
        )


class Goal(NamedTuple):
    gone: int  # a set of kinds: none of them shows
    covered: int  # and another: a body stands on each
    by: int = ANY  # the only body that counts, whether it stands on a kind or puts one out of sight

    def met(self, history: History, played: Replay) -> Bools:
        """At each step. A goal that holds from a level's start is not that level's."""
        _holds_at_each(*self, played, met := np.empty(len(played.shown), bool))
        return np.asarray(met & ~met[history.firsts])

    def suits(self, shown: int) -> bool:
        """A level that starts with these kinds."""
        return bool(self.covered & shown == self.covered and (self.covered or self.gone & shown))

    @property
    def is_sound(self) -> bool:
        return not (self.gone | self.covered) >> KINDS and ANY <= self.by < KINDS

    @property
    def size(self) -> int:
        return self.gone.bit_count() + self.covered.bit_count() + (self.by != ANY)

    def renamed(self, names: dict[int, int]) -> "Goal":
        gone, covered = (sum(1 << names.get(kind, kind) for kind in members(kinds)) for kinds in self[:2])
        return Goal(gone, covered, names.get(self.by, self.by))


def wins(history: History) -> Bools:
    return np.asarray((history.outcomes == WON) | (history.outcomes == WON_UNSEEN))


def any_met(goals: Iterable[Goal], history: History, played: Replay) -> Bools:
    return np.asarray(sum((goal.met(history, played) for goal in goals), 0 * played.errors) > 0)


def _deeds(played: Replay, step: int) -> Iterator[Goal]:
    """What a step brought about: a kind went out of sight, or a body came to stand on one."""
    board, ground = played.boards[step], played.grounds[step]
    gone = played.shown.item(step - 1) & ~played.shown.item(step)
    yield from (Goal(1 << kind, 0) for kind in members(gone))
    arrived = (board != ground) & (board != played.boards[step - 1]) & (ground != UNSEEN)
    for body, kind in sorted(set(zip(board[arrived].tolist(), ground[arrived].tolist(), strict=True))):
        if kind not in played.grounds[step - 1][played.boards[step - 1] == body] or gone >> kind & 1:
            yield from (Goal(0, 1 << kind, by) for by in (ANY, body))
            yield from [Goal(1 << kind, 0, body)] * (gone >> kind & 1)


def _guesses(history: History, played: Replay, step: int) -> Iterator[Goal]:
    """What the winning step brought about, with whatever else was gone that sets it apart from other steps.

    A kind that play had removed is a likelier part of the goal than one that the won levels never had.
    """
    won = wins(history)
    for deed in _deeds(played, step):
        met = deed.met(history, played)
        missed = played.shown[met & ~won]
        absent = ~int(np.bitwise_or.reduce(played.shown[met & won]))
        removed = absent & int(np.bitwise_or.reduce(played.shown[history.firsts[met & won]]))
        always, ever = (int(each.reduce(missed)) for each in (np.bitwise_and, np.bitwise_or))
        if not len(missed):
            yield deed
            continue
        for also in (always & removed, ever & removed, always & absent, ever & absent):
            if np.all(missed & also):
                yield deed._replace(gone=deed.gone | also)
                break


def induce(history: History, played: Replay, remembered: Iterable[Goal]) -> list[Goal]:
    """Each win is put down to the goals that explain the most wins, and of those to the shortest."""
    won = wins(history)
    sound = {goal: goal.met(history, played) for goal in remembered}
    goals = [goal for goal, met in sound.items() if not (met & ~won).any()]
    for step in won.nonzero()[0].tolist():
        if not any_met(goals, history, played)[step]:
            sound = {goal: goal.met(history, played) for goal in _guesses(history, played, step)}
            ranks = {goal: (-met.sum(), goal.size) for goal, met in sound.items() if not (met & ~won).any()}
            goals += [goal for goal, rank in ranks.items() if rank == min(ranks.values())]
    return goals


def together(goals: Iterable[Goal], history: History, played: Replay) -> list[Goal]:
    """Goals that explain the same wins are rivals. To meet them all at once is the surest way to win."""
    joined: dict[object, Goal] = {}
    for goal in goals:
        explained = (goal.met(history, played) & wins(history)).nonzero()[0].tobytes() or goal
        gone, covered, by = joined.get(explained, goal)
        joined[explained] = Goal(gone | goal.gone, covered | goal.covered, max(by, goal.by))
    return list(joined.values())
