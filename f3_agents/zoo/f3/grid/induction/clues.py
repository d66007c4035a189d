"""What a wrong prediction suggests."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.induction.language import UNSEEN
from f3_agents.zoo.f3.grid.induction.machine import BODY, TRACED, Event, Machine, run, stride_of
from f3_agents.zoo.f3.grid.induction.replay import DIED, START, History, Replay, load
from f3_agents.zoo.f3.grid.kinds import NONE, OUTSIDE, SCARCE

MAX_HIDDEN = 4  # steps for which the cause of a change may have been out of sight
MAX_CHANGES, MAX_MOVERS = 8, 4


class Clues(NamedTuple):
    first: int  # the step at which a body covered the wrong cells, or else the wrong step itself
    last: int
    events: list[Event]  # that were predicted in those two
    changes: list[tuple[int, int]]  # what a wrong cell held or was expected to, and what was seen there
    looks: list[tuple[int, int, int]]  # a body that was expected, its ground, and the kind seen there
    movers: list[int]  # kinds that may have moved
    stoppers: list[int]  # kinds just beyond where they came to rest
    missing: list[int]  # bodies that were expected, and are not seen
    scarce: list[int]
    kinds: int  # the set that tests may name
    died: bool


def clues_at(step: int, machine: Machine, history: History, played: Replay) -> Clues:
    """The machine holds the program that was played."""
    before, seen, expected = played.boards[step - 1], played.boards[step], played.predicted[step]
    died, body_of = history.outcomes[step] == DIED, machine.looks[BODY]
    is_body = body_of != NONE
    wrong = ((seen != expected) & ((expected != UNSEEN) | is_body[seen]) & ~died).nonzero()[0]
    first, hidden = step, wrong[~is_body[seen[wrong]] & ~is_body[expected[wrong]]]
    while step - first < MAX_HIDDEN and history.actions[first - 1] != START:
        if not len(hidden := hidden[is_body[played.boards[first - 1][hidden]]]):
            break
        first -= 1
    events = []
    for each in dict.fromkeys((first, step)):
        load(machine, history, each - 1, played.boards[each - 1], played.grounds[each - 1])
        run(machine, history.actions[each])
        events += [Event(*row) for row in machine.trace[: machine.registers[TRACED]].tolist()]
    was, now, grounds, foreseen = (
        cells[wrong].tolist() for cells in (before, seen, machine.ground, expected)
    )
    pairs = zip(foreseen + grounds + was, 3 * now, strict=True)
    changes = Counter(pair for pair in pairs if len(set(pair) - {UNSEEN, OUTSIDE}) == 2)
    looks = set(zip(bodies := body_of[foreseen].tolist(), grounds, now, strict=True))
    census = np.bincount(before, minlength=UNSEEN + 1)
    stirred = {body_of.item(kind) if is_body[kind] else kind for kind in (*was, *now)} | {*bodies} - {NONE}
    movers = [kind for count, kind in sorted((census[k], k) for k in stirred) if count <= SCARCE][:MAX_MOVERS]
    beyond = wrong[np.isin(seen[wrong], movers)] + stride_of(machine, events[-1].heading)
    return Clues(
        first,
        step,
        events,
        [change for change, _ in changes.most_common(MAX_CHANGES)],
        sorted(look for look in looks if look[0] != NONE and look[1] not in (UNSEEN, look[2])),
        movers,
        sorted(set(seen[beyond].tolist()) - {*movers, OUTSIDE}),
        sorted(set(bodies) - set(body_of[now].tolist()) - {NONE}),
        ((census > 0) & (census <= SCARCE)).nonzero()[0].tolist(),
        int(np.bitwise_or.reduce(played.shown)),
        bool(died),
    )
