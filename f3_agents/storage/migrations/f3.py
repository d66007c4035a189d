"""A grid F3 policy's memory in format 1, which held facts about one avatar and the kinds of cell that it meets.

Its facts about controls become format 2. Where the file has no induced rules, the other facts are put into those.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

Record = dict[str, Any]
Facts = dict[str, dict[tuple[int, int], int]]  # by topic and both subjects: the answer

BLOCK, PASS, PUSH, CARRY, KILL = range(1, 6)  # what happens when the avatar moves into a kind
# The numbers of a theory's format 1.
ANY, OUTSIDE, MAX_RULES, PROFILES = -1, 16, 48, 16 * 5 * 10
PRESS, CLICK, MEET, ENTER, DRAW = 1, 4, 5, 6, 9
STOP, LOSE, MOVE, SEND, TURN, LOOK = 0, 1, 2, 3, 4, 7
HERE, EVERYWHERE, ONWARD, GLIDE = 0, 1, 4, 4
SHOWS, NEXT_TO = 3, 6
PLACES = {1: HERE, 4: 11, 5: 10, 9: 12}  # by the number of cells that a click recolours


def _rule(event: int, kind: int = ANY, effect: int = STOP, **parts: int) -> tuple[int, ...]:
    rest = {"place": HERE, "old": ANY, "new": ANY, "way": ONWARD, "reach": 0, "test": 0, "tested": 0}
    return (event, parts.pop("mover", ANY), kind, effect, *(rest | parts).values(), 0, 0)


def _members(mask: int) -> list[int]:
    return [kind for kind in range(63) if mask >> kind & 1]


def _moves(facts: Facts, saved: Record, avatar: int) -> Iterator[tuple[int, ...]]:
    yield _rule(PRESS, ANY, MOVE, place=EVERYWHERE, old=avatar, reach=1)
    # A pushed thing that shows otherwise on some ground is still the same thing.
    onto = [(kind, ground, new) for (kind, ground), new in facts["ONTO"].items() if new >= 0]
    looks = {
        new: kind
        for kind, _, new in reversed(onto)
        if new != kind and (new, kind) != (onto[0][0], onto[0][2])
    }
    looks.pop(onto[0][0] if onto else ANY, None)
    yield from (
        _rule(DRAW, ground, LOOK, mover=looks[new], new=new) for _, ground, new in onto if new in looks
    )
    for (ground, _), look in facts["LOOK"].items():
        if look not in (avatar, ground):
            yield _rule(DRAW, ground, LOOK, mover=avatar, new=look)
    suspects, cleared, vanishing = dict(saved["suspects"]), dict(saved["cleared"]), saved["sets"][0]
    for (kind, _), outcome in facts["ENTER"].items():
        if outcome == BLOCK:
            yield _rule(MEET, kind)
        elif outcome == KILL:
            yield _rule(ENTER, kind, LOSE)
        elif outcome == CARRY:
            yield _rule(ENTER, kind, SEND, new=facts["EXIT"].get((kind, 0), kind))
        elif outcome == PUSH and kind not in looks:
            reach = GLIDE if facts["ROLLS"].get((kind, 0)) else 1
            yield _rule(MEET, kind, MOVE, mover=avatar, old=kind, reach=reach)
        elif outcome == PASS:
            for key in _members(suspects.get(kind, 0) & ~cleared.get(kind, 0) & vanishing)[:1]:
                yield _rule(MEET, kind, test=SHOWS, tested=key)
            if (left := facts["LEAVES"].get((kind, 0), kind)) != kind:
                yield _rule(ENTER, kind, TURN, old=kind, new=left)
            if facts["SLIDES"].get((kind, 0)):
                yield _rule(ENTER, kind, MOVE, reach=1)


def _changes(facts: Facts) -> Iterator[tuple[int, ...]]:
    for topic, event in (("ENTER_TURNS", ENTER), ("PUSH_TURNS", ENTER), ("CLICK_TURNS", CLICK)):
        for (kind, old), new in facts[topic].items():
            if new != old:
                yield _rule(event, kind, TURN, place=EVERYWHERE, old=old, new=new)
    beside = {0: 0, 1: 0}  # the kinds next to clicks that failed, and to those that worked
    for (mask, _), works in facts["BESIDE"].items():
        beside[works] |= mask
    jams = _members(beside[0] & ~beside[1])
    test = {"test": -NEXT_TO, "tested": min(jams)} if jams else {}
    place = PLACES.get(sum(facts["REACHES"].values()), HERE)
    for (kind, _), is_button in facts["LOCAL"].items():
        for (old, _), new in facts["CYCLE"].items():
            if is_button and new != old:
                yield _rule(CLICK, kind, TURN, place=place, old=old, new=new, **test)


def _theory(facts: Facts, saved: Record) -> Record:
    avatar, goals = facts["AVATAR"].get((0, 0)), []
    rules = dict.fromkeys((*(() if avatar is None else _moves(facts, saved, avatar)), *_changes(facts)))
    for clear, kind, wins, misses, won_with, missed_with in saved["goals"]:
        also_gone = missed_with & ~won_with if misses else 0
        # A kind that the avatar stood on had not gone.
        gone = _members(also_gone | clear << kind)
        looks = {look for (ground, _), look in facts["LOOK"].items() if ground in gone and look != avatar}
        if wins and (also_gone or not misses):
            goals.append([sum(1 << each for each in {*gone, *looks}), (not clear) << kind, ANY])
    return {
        "format": 1,
        "rules": [rule for rule in rules if OUTSIDE not in (rule[2], rule[5], rule[6])][:MAX_RULES],
        "goals": goals,
        "patterns": saved["patterns"],
        **{"profiles": [0] * PROFILES, "forms": [], "examples": [], "steadiness": 1.0},
    }


def current_memory(memory: Record, theory: Record | None = None) -> tuple[Record, Record]:
    """Both records, as they are saved today."""
    if memory["format"] != 1:
        return memory, theory or {}
    facts: Facts = defaultdict(dict)
    for topic, a, b, answer, *_ in memory["rules"]:
        facts[topic][a, b] = answer
    live = {("enter", kind, 0) for (kind, _), outcome in facts["ENTER"].items() if outcome != BLOCK}
    live |= {("click", kind, 0) for topic in ("CLICK_TURNS", "LOCAL") for kind, _ in facts[topic]}
    dead = [
        ((verb.lower(), kind, 0), (rounds, contexts, time))
        for verb, kind, _, _, _, rounds, contexts, time in memory["dead"]
        if verb in ("ENTER", "CLICK") and rounds and (verb.lower(), kind, 0) not in live
    ]
    quirks = {
        name: facts[name.upper()].get((0, 0), int(name == "tries")) for name in ("tries", "delay", "sticky")
    }
    record = {"format": 2, **quirks, "dead": dead, "live": live, "buttons": [], "clock": memory["clock"]}
    return record, theory if theory and theory["rules"] else _theory(facts, memory)
