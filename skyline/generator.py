"""The grammar of generated worlds: which patterns a tier strings together."""

from collections.abc import Callable
from dataclasses import dataclass

from f3_envs.game import Level
from f3_envs.seeds import derive_seed
from f3_envs.textfiles import Malformed
from skyline import patterns as p
from skyline.board import build_level
from skyline.patterns import HIGH, Street

Pattern = Callable[[Street], None]
Choice = tuple[Pattern, ...]


@dataclass(frozen=True)
class Grammar:
    choices: tuple[Choice, ...]  # a world takes one pattern from each, in a random order
    runway: tuple[int, int]  # least and most tiles of plain roof after a pattern
    checkpoints: int


LEAPS = (p.gap, p.gap, p.spikes, p.catwalk)
BASICS = (p.gap, p.step, p.chimney, p.spikes, p.patrol)
LONG_LEAPS = (p.wide_gap, p.spike_bed, p.pillar, p.low_ceiling)
GADGETS = (p.slab_bridge, p.spring_wall, p.gate, p.patrol)
TRIALS = (p.narrow_pillars, p.slab_hops, p.double_gate, p.lift)
CLIMBS = (p.fire_escape, p.switchback)
NOVELTIES = (
    p.spring_chain,
    p.slab_stairs,
    p.gated_gap,
    p.guarded_ledge,
    p.ferry_hurdle,
    p.spiked_bridge,
    p.underpass,
)

# Every tier mixes patterns that demand a jump with patterns that punish one, so no rhythm of keys gets far.
GRAMMARS = {
    "easy": Grammar(((p.billboard,), (p.gap,), LEAPS, LEAPS, BASICS, BASICS, BASICS), (4, 5), 1),
    "medium": Grammar(
        ((p.billboard,), (p.billboard,), LEAPS, LONG_LEAPS, LONG_LEAPS, GADGETS, GADGETS, BASICS), (3, 5), 1
    ),
    "hard": Grammar(
        ((p.billboard,), (p.low_hop,), (p.ferry,), CLIMBS, TRIALS, TRIALS, LONG_LEAPS, GADGETS), (3, 4), 2
    ),
    "novel": Grammar((NOVELTIES,) * 5, (4, 5), 2),
}


def choose_patterns(grammar: Grammar, street: Street) -> list[Pattern]:
    """One pattern from each choice, shuffled. A choice avoids what the world already has, if it can."""
    chosen: list[Pattern] = []
    for choice in grammar.choices:
        fresh = [pattern for pattern in choice if pattern not in chosen] or list(choice)
        chosen.insert(street.roll(0, len(chosen)), fresh[street.roll(0, len(fresh) - 1)])
    return chosen


def draw_world(tier: str, seed: int) -> Level | None:
    grammar = GRAMMARS[tier]
    street = Street(derive_seed("skyline", tier, seed))
    chosen = choose_patterns(grammar, street)
    rests = {len(chosen) * k // (grammar.checkpoints + 1) for k in range(1, grammar.checkpoints + 1)}
    street.put(2, 1, "@")
    street.roof(street.roll(6, 8))
    for done, pattern in enumerate(chosen, 1):
        pattern(street)
        if done in rests:
            street.put(1, 1, "C")
            street.roof(1)
        street.roof(street.roll(*grammar.runway))
        if street.height > 2 * HIGH and done < len(chosen):
            street.roof(5, -4)
    street.put(0, 1, "G")
    street.roof(3)
    try:
        return build_level(street.board(), tier)
    except Malformed:
        return None  # taller than a level may be
