"""Negative transfer: the rules keep their form, and other colours are tried in their roles."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from f3_agents.zoo.f3.grid.induction import goals
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.clues import Clues, clues_at
from f3_agents.zoo.f3.grid.induction.machine import install, make_machine
from f3_agents.zoo.f3.grid.induction.profiles import has_always_shown, has_filled, misfits
from f3_agents.zoo.f3.grid.induction.replay import WRONG_FATE, History, Replay, replay
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.kinds import COLOURS
from f3_envs.arrays import Ints

SAME = np.arange(COLOURS)
STRANGE = 15.0  # bits by which other colours must fit a board better, for its colours to count as new
LOYALTY = 8.0  # and for a colour to change its role, while they are not new
USUAL = 20  # boards, all of which have had a colour, after which a board without it is strange
ENOUGH = 5  # boards. Fewer may all have been small, so that any of their colours could be scenery
HINTS = 3  # that are followed up


def likeliest(theory: Theory, seen: Ints) -> Ints:
    """The colour for each role, by the boards' looks alone."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(misfits(theory.profiles, seen))[1])


def are_new(theory: Theory, seen: Ints) -> bool:
    """Any level may have things that others lack. So a new colour counts only if it is scenery, or if a colour
    that every level has had is missing."""
    known, shown = theory.profiles, has_filled(seen, 1)
    if (shown & ~has_filled(known, 1)).any() and (has_always_shown(known, USUAL) & ~shown).any():
        return True
    costs, scenery = misfits(known, seen), has_filled(seen, 16)
    gain = (costs.diagonal() - costs.min(axis=0))[scenery].sum()
    was_scenery = has_filled(known, 9 if known[0, 0].sum() >= ENOUGH else 1)
    return bool(gain > STRANGE and (scenery & ~was_scenery).any())


def _hints(theory: Theory, clues: Clues) -> Iterator[dict[int, int]]:
    """Colours for the roles of one rule, with which it would make a change that was seen."""
    for rule, event, (old, new) in product(theory.rules, clues.events, clues.changes):
        if rule.event == event.event and rule.effect in (lang.TURN, lang.SWAP):
            hint = {rule.kind: event.kind, rule.old: old, rule.new: new}
            yield {
                role: colour for role, colour in hint.items() if 0 <= role < COLOURS and 0 <= colour < COLOURS
            }


def recast(theory: Theory, seen: Ints, history: History, loyalty: float) -> Ints:
    """The colour for each role that best explains the looks and the history."""
    looks = misfits(theory.profiles, seen) - loyalty * np.eye(COLOURS)
    machine, won, errors = make_machine(history.views.shape[1]), goals.wins(history), {}
    roles = sorted(theory.kinds & set(range(COLOURS)))

    rules = lang.rows(theory.rules)
    is_colour = rules != lang.rows(theory.recoloured(np.roll(SAME, 1)).rules)

    def play(colours: Ints) -> Replay:
        install(machine, np.where(is_colour, colours[rules % COLOURS], rules).tolist())
        return replay(machine, history)

    def cost(colours: Ints, limit: float = np.inf) -> float:
        if (total := float(looks[SAME, colours].sum())) >= limit:
            return total
        if (key := colours[roles].tobytes()) not in errors:
            played, names = play(colours), dict(enumerate(colours.tolist()))
            met = goals.any_met((goal.renamed(names) for goal in theory.goals), history, played)
            errors[key] = int(played.errors.sum()) + WRONG_FATE * np.count_nonzero(met != won)
        return float(total + errors[key])

    def descend(colours: Ints) -> Ints:
        best, least = colours, cost(colours)
        for first, second in combinations(range(COLOURS), 2):
            other = _given(colours, {first: colours[second]})
            if (each := cost(other, least)) < least - 1e-6:
                best, least = other, each
        return colours if best is colours else descend(best)

    best = min((descend(start) for start in (SAME, likeliest(theory, seen))), key=cost)
    played = play(best)
    for step in played.errors.nonzero()[0][-1:].tolist():  # no exchange of two colours puts it right
        hinted = [_given(best, hint) for hint in _hints(theory, clues_at(step, machine, history, played))]
        best = min((best, *map(descend, sorted(hinted, key=cost)[:HINTS])), key=cost)
    return best


def _given(colours: Ints, wanted: dict[int, int]) -> Ints:
    """After the exchanges that give some roles these colours."""
    result = colours.copy()
    for role, colour in wanted.items():
        result[result == colour], result[role] = result[role], colour
    return result
