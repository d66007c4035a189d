"""Rules and goals in words."""

from collections.abc import Callable, Iterable, Mapping

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.goals import Goal
from f3_agents.zoo.f3.grid.induction.language import ANY, Rule
from f3_agents.zoo.f3.grid.kinds import name, names

_EVENTS = {
    lang.PRESS: "at an arrow",
    lang.RELEASE: "after an arrow",
    lang.USE: "at the interact key",
    lang.CLICK: "at a click on {kind}",
    lang.MEET: "when {mover} meets {kind}",
    lang.ENTER: "when {mover} enters {kind}",
    lang.LEAVE: "when {mover} leaves {kind}",
    lang.AFTER: "after every action",
}
_EFFECTS = {
    lang.STOP: "it stops",
    lang.LOSE: "the game is lost",
    lang.MOVE: "{old} {motion}",
    lang.SEND: "{old} goes to another {new}{then}",
    lang.TURN: "{old} becomes {new}",
    lang.SWAP: "{old} becomes {new}, and the reverse",
    lang.STEER: "the move goes {way} instead",
}
_PLACES = {
    lang.HERE: "the {} there",
    lang.EVERYWHERE: "each {}",
    lang.AHEAD: "the {} ahead",
    lang.BEHIND: "the {} behind",
    lang.IN_SIGHT_AHEAD: "the {} in sight ahead",
    lang.IN_SIGHT_BEHIND: "the {} in sight behind",
    lang.OTHERS: "each other {}",
    lang.LINES: "each {} in that row or column",
    lang.ROW: "each {} in that row",
    lang.COLUMN: "each {} in that column",
    lang.CROSS: "each {} there or beside it",
    lang.BESIDE: "each {} beside it",
    lang.SQUARE: "each {} there or around it",
    lang.FIRST: "the first {}",
    lang.SECOND: "the second {}",
}
_WAYS = (
    "up",
    "down",
    "left",
    "right",
    "onward",
    "backward",
    "a quarter clockwise",
    "a quarter anticlockwise",
)
_REACHES = ("stays", "steps {}", "leaps 2 cells {}", "leaps 3 cells {}", "glides {}")
_TESTS = {
    lang.HEADING: "the move is {}",
    lang.DIRECT: "the move comes straight from a key",
    lang.SHOWS: "{} shows",
    lang.APPEARED: "{} has appeared somewhere",
    lang.COVERED: "something stands on {}",
    lang.NEXT_TO: "it is next to {}",
    lang.FACING: "{} lies beyond",
    lang.HOLDS: "it shares its cell with {}",
}


def _sentence(rule: Rule, name: Callable[[int], str] = name) -> str:
    mover, kind, new = ("anything" if k == ANY else name(k) for k in (rule.mover, rule.kind, rule.new))
    if rule.effect == lang.LOOK:
        return f"{mover} on {kind} shows as {new}"
    if rule.effect == lang.BENEATH:
        return f"{mover} is drawn beneath the things that it stands on"
    old = "it" if rule.old == ANY else _PLACES[rule.place].format(name(rule.old))
    motion = _REACHES[rule.reach].format(_WAYS[rule.way])
    then = f" and {motion}" if rule.reach else ""
    effect = _EFFECTS[rule.effect].format(old=old, new=new, motion=motion, then=then, way=_WAYS[rule.way])
    tests = [
        f", {'if' if test > 0 else 'unless'} "
        + _TESTS[abs(test)].format(name(tested) if abs(test) >= lang.SHOWS else _WAYS[tested % lang.ONWARD])
        for test, tested in rule.tests
    ]
    return f"{_EVENTS[rule.event].format(mover=mover, kind=kind)}, {effect}{''.join(tests)}"


def _goal_sentence(goal: Goal) -> str:
    body, gone = "something" if goal.by == ANY else name(goal.by), names(goal.gone).replace(" and ", " or ")
    parts = [f"{body} stands on {names(goal.covered)}"] * bool(goal.covered)
    parts += [f"no {gone} shows" if goal.by == ANY else f"any {gone} is under {body}"] * bool(goal.gone)
    return f"it is won when {' and '.join(parts)}"


def sentences(goals: Iterable[Goal], rules: Iterable[Rule]) -> list[str]:
    return [*map(_goal_sentence, goals), *map(_sentence, rules)]


def forms(episodes: Mapping[Rule, int]) -> list[str]:
    """The commonest first, with letters in place of kinds."""
    lines = []
    for rule, count in sorted(episodes.items(), key=lambda item: -item[1]):
        text = _sentence(rule, dict(zip(rule.kinds, "ABCDEF", strict=False)).__getitem__)
        lines.append(f"{text[0].upper()}{text[1:]} ({count} episode{'s' * (count > 1)})")
    return lines
