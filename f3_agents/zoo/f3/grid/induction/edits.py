"""The changes to a program that might put a wrong prediction right."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product, starmap

import numpy as np

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.clues import Clues
from f3_agents.zoo.f3.grid.induction.language import ANY, Rule
from f3_agents.zoo.f3.grid.induction.machine import Event
from f3_agents.zoo.f3.grid.kinds import members
from f3_envs.arrays import Ints

_PLACES, _WAYS, _REACHES = range(lang.PLACES), range(lang.WAYS), range(1, lang.GLIDE + 1)
_IN_LINE = (lang.AHEAD, lang.BEHIND, lang.IN_SIGHT_AHEAD, lang.IN_SIGHT_BEHIND)


def _triggers(events: list[Event]) -> list[tuple[int, int, int]]:
    found = {(event.event, event.mover, event.kind) for event in events if event.kind != lang.UNSEEN}
    found |= {(event.event, event.mover, ANY) for event in events if event.event in (lang.LEAVE, lang.CLICK)}
    return sorted(found)


@cache
def _moves(body: int) -> Ints:
    moves = list(product([lang.HERE] if body == ANY else [lang.HERE, lang.EVERYWHERE], _WAYS, _REACHES))
    moves += product(_IN_LINE * (body != ANY), (lang.ONWARD, lang.BACK), (1, lang.GLIDE))
    moves += [(lang.HERE, lang.ONWARD, 0)] * (body == ANY)  # which ends a glide
    return lang.rows(
        [Rule(lang.NEVER, ANY, ANY, lang.MOVE, place, body, ANY, *move) for place, *move in moves]
    )


@cache
def _changes(old: int, new: int) -> Ints:
    forms = product((lang.TURN, lang.SWAP), _PLACES)
    return lang.rows([Rule(lang.NEVER, ANY, ANY, effect, place, old, new) for effect, place in forms])


def _effects(clues: Clues) -> Ints:
    if clues.died:
        return lang.rows([Rule(lang.NEVER, effect=lang.LOSE)])
    others = [lang.NO_RULE, *(Rule(lang.NEVER, effect=lang.STEER, way=way) for way in _WAYS)]
    others += [
        Rule(lang.NEVER, effect=lang.SEND, new=kind, reach=on) for kind in clues.scarce for on in (0, 1)
    ]
    return np.vstack(
        [lang.rows(others), *map(_moves, (ANY, *clues.movers)), *starmap(_changes, clues.changes)]
    )


def new_rules(clues: Clues) -> Ints:
    """Every effect that the clues suggest, at every event. None has a test, and each names its mover."""
    effects, triggers = _effects(clues), np.array(_triggers(clues.events))
    rules = np.tile(effects, (len(triggers), 1))
    rules[:, : lang.EFFECT] = np.repeat(triggers, len(effects), axis=0)
    looks = [Rule(lang.DRAW, body, ground, lang.LOOK, new=look) for body, ground, look in clues.looks]
    return np.vstack([rules, lang.rows([*looks, *enablers(clues)])])


def enablers(clues: Clues) -> list[Rule]:
    """Rules that may do no good until another is added: an end to a long move, or a cover for a body."""
    stops = [Rule(lang.MEET, kind=kind) for kind in clues.stoppers]
    return [*(Rule(lang.DRAW, body, effect=lang.BENEATH) for body in clues.missing), *stops]


def narrowed(edit: Sequence[int], kinds: int) -> Ints:
    """With a further test of these kinds, or with another in place of one. An edit is a rule and then an index."""
    rule = Rule(*edit[:-1])
    tests = _tests(lang.NEXT_TO if rule.effect == lang.STEER else lang.TESTS, kinds)
    kept = [[test] for test in rule.tests] + [[]] * (len(rule.tests) < 2)
    variants = np.array([(*rule.given(*each), edit[-1]) for each in kept])[:, None].repeat(len(tests), axis=1)
    for variant, each in zip(variants, kept, strict=True):
        field = lang.SECOND_TEST if each else lang.TEST
        variant[:, field : field + 2] = tests
    return variants.reshape(-1, len(edit))[: None if rule.event not in (lang.DRAW, lang.NEVER) else 0]


@lru_cache(64)
def _tests(end: int, kinds: int) -> Ints:
    """Each with its negation."""
    headings = ((lang.HEADING, heading) for heading in range(lang.ONWARD))
    tests = [(lang.DIRECT, 0), *headings, *product(range(lang.SHOWS, end), members(kinds))]
    return np.concatenate([tests, np.multiply(tests, (-1, 1))])


def widened(rule: Rule) -> Iterator[Rule]:
    """With a part left out, or all of it."""
    yield lang.NO_RULE
    for test in rule.tests:
        yield rule.given(*(other for other in rule.tests if other != test))
    if rule.mover != ANY and rule.event != lang.DRAW:
        yield rule._replace(mover=ANY)


def retriggered(rule: Rule, movers: Sequence[int]) -> Iterator[Rule]:
    """With another event or mover."""
    if rule.event in (lang.MEET, lang.ENTER, lang.LEAVE):
        yield from (rule._replace(mover=mover) for mover in movers)
        yield from (rule._replace(event=event) for event in (lang.MEET, lang.ENTER, lang.LEAVE))
    if rule.event in lang.PLACELESS:
        yield from (rule._replace(event=event) for event in lang.PLACELESS)


def varied(rule: Rule) -> Iterator[Rule]:
    """With one part of its effect changed."""
    if rule.effect in (lang.MOVE, lang.SEND, lang.STEER):
        yield from (rule._replace(way=way) for way in _WAYS)
    if rule.effect in (lang.MOVE, lang.SEND):
        yield from (rule._replace(reach=reach) for reach in (0, *_REACHES))
    if rule.effect in (lang.MOVE, lang.TURN, lang.SWAP):
        effects = (lang.MOVE,) if rule.effect == lang.MOVE else (lang.TURN, lang.SWAP)
        yield from (rule._replace(effect=e, place=place) for e, place in product(effects, _PLACES))
