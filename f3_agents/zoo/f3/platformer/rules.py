"""From evidence to the rules that the planner uses."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.platformer import memory as m
from f3_agents.zoo.f3.platformer.memory import Memory
from f3_agents.zoo.f3.platformer.scene import GROUNDED, KINDS, LAUNCHED, OLDEST, TILE, TOP_SPEED, UNSEEN
from f3_envs.arrays import Array, Doubles, Floats, Ints

# Columns of `Rules.kinds`. The first three say whether it stops the runner, as SIDE, ABOVE and BELOW.
# A RESTLESS kind travels or soon will, and its SPREAD is the sideways speed at which it may.
THROWS, KILLS, WINS, RESTLESS, SPREAD, DRIFT_X, DRIFT_Y, LIFETIME, BECOMES = range(3, 12)
GRAVITY, PACE, GRIP = range(3)  # of `Rules.physics`
TARGET, RATE = range(2)  # of `Rules.steering`

EVIDENCE = 5  # sightings before a rule is believed
STOP_SHARE = 0.65  # below 1, since the place of a moving tile is known only roughly
DRIFT_FLOOR = 0.012  # tiles a decision
RISK_FLOOR = 0.02
DEADLY = 0.5  # a kind whose risk is nowhere higher is only called risky
DEAD_SHARE = 0.95
HALF_LIFE = 400_000  # steps over which a signature that is not confirmed loses half of its confidence


class Rules(NamedTuple):
    motion: Array  # as in Memory; an untested speed borrows the nearest tested one's rule, with no votes
    kinds: Ints  # [kind, THROWS...]
    reach: Ints  # [SIDE...]: the body's size, from its centre
    contacts: Ints  # [row, MOVE...]: the usual outcome
    risk: Floats  # [kind, patch down, patch across]: the chance of death
    dead: Floats  # [situation, action]: confidence that it has no effect
    rest: int  # the action that most often leaves a standing runner as it is
    steering: Ints  # [grounded, action, TARGET or RATE]: the sideways speed that it leads to, and how fast
    stride: float  # how far a decision at a speed of 1 goes
    physics: Doubles  # [GRAVITY...]: factors on the motion of training, for the episode in hand


def share(counts: Array) -> Doubles:
    """Hits over tries, drawn towards 0 while the tries are few."""
    result: Doubles = counts[..., m.HITS] / (counts[..., m.TRIES] + 1.0)
    return result


def faded(age: Array | int) -> Doubles:
    result: Doubles = 0.5 ** (np.asarray(age) / HALF_LIFE)
    return result


def _fill_motion(motion: Array) -> Array:
    speeds, tested = np.arange(m.SPEEDS, dtype=np.int16), motion[..., m.VOTES] > 0
    far = np.int16(4 * m.SPEEDS)
    lower = np.maximum.accumulate(np.where(tested, speeds, -far), axis=-1)
    upper = np.minimum.accumulate(np.where(tested, speeds, far)[..., ::-1], axis=-1)[..., ::-1]
    nearest = np.where(speeds - lower <= upper - speeds, lower, upper).clip(0, m.SPEEDS - 1)
    filled = np.take_along_axis(motion, nearest[..., None], axis=-2)
    filled[..., m.VOTES] *= tested
    return filled


def _steering(motion: Array) -> tuple[Ints, float]:
    """What the sideways rules have in common, so that they can be scaled."""
    speeds = np.arange(m.SPEEDS) - TOP_SPEED
    move, following, _, votes = np.moveaxis(motion[m.ACROSS, : GROUNDED + 1].astype(np.int64), -1, 0)
    change, trusted = following - speeds, votes >= EVIDENCE
    steady = votes * (change == 0)
    rates = [[np.median(row[row > 0]) if row.any() else 0 for row in rows] for rows in abs(change) * trusted]
    stride = (steady * move * speeds).sum() / max((steady * speeds**2).sum(), 1)
    return np.stack([speeds[steady.argmax(axis=-1)], np.array(rates, np.int64)], axis=-1), float(stride)


def _usual_contacts(contacts: Ints) -> Ints:
    stance = contacts[..., m.COUNT].argmax(axis=1)
    count, move, speed = contacts[np.arange(m.CONTACTS), stance].T
    some = np.maximum(count, 1)
    usual = (np.clip(move // some, -4 * TILE, 4 * TILE), np.clip(speed // some, -TOP_SPEED, TOP_SPEED))
    return np.stack([*usual, np.where(count > 0, stance, GROUNDED), count], axis=1)


def _risk(deadly: Floats) -> Floats:
    """A patch with few visits takes after its neighbours."""
    padded = np.pad(deadly, ((0, 0), (1, 1), (1, 1), (0, 0)))
    size = m.PATCHES
    around = np.sum([padded[:, r : r + size, c : c + size] for r in range(3) for c in range(3)], axis=0)
    risk = (deadly[..., m.HITS] + 2 * share(around)) / (deadly[..., m.TRIES] + 2)
    return np.where(risk < RISK_FLOOR, 0, risk).astype(np.float32)


def _add_changes(memory: Memory, kinds: Ints) -> None:
    """Which kinds travel, and which turn into another after a fixed time."""
    right, left, down, up = (memory.shifts[..., m.HITS] / (memory.shifts[..., m.TRIES] + 10.0 * EVIDENCE)).T
    for column, forth, back in ((DRIFT_X, right, left), (DRIFT_Y, down, up)):
        one_way = abs(forth - back) > DRIFT_FLOOR + 0.8 * (forth + back)  # a kind that only spreads goes both
        kinds[:, column] = np.where(one_way, np.round((forth - back) * TILE), 0)
    ages, changes = memory.lifetimes[:, :OLDEST], memory.changes
    pairs = ages + np.pad(ages[:, 1:], ((0, 0), (0, 1)))  # a lifetime need not be whole decisions
    regular = pairs.max(axis=1) > 0.8 * memory.lifetimes.sum(axis=1) + EVIDENCE
    travels, sideways = kinds[:, [DRIFT_X, DRIFT_Y]].any(axis=1), abs(kinds[:, DRIFT_X])
    sets_off = regular & ~travels & (changes @ travels > 0.8 * changes.sum(axis=1))
    kinds[:, RESTLESS] = travels | sets_off
    kinds[:, SPREAD] = np.where(sets_off, changes @ sideways // np.maximum(changes.sum(axis=1), 1), sideways)
    regular &= (changes.max(axis=1) > 0.8 * changes.sum(axis=1)) & ~travels & ~sets_off
    kinds[:, LIFETIME] = np.where(regular, ages.argmax(axis=1) + 1, 0)
    kinds[:, BECOMES] = np.where(regular, changes.argmax(axis=1), np.arange(KINDS))


def draw_rules(memory: Memory) -> Rules:
    kinds = np.zeros((KINDS, BECOMES + 1), np.int64)
    kinds[:, :THROWS] = (share(memory.stops) > STOP_SHARE) & (memory.stops[..., m.HITS] >= EVIDENCE)
    contacts, risk = _usual_contacts(memory.contacts), _risk(memory.deadly)
    kinds[:, THROWS] = kinds[:, m.BELOW] & (contacts[:KINDS, m.NEXT_STANCE] & LAUNCHED > 0)
    # A kind that it never came down on is worth trying as a floor. Taken for air, it would leave no way on.
    kinds[:UNSEEN, m.BELOW] |= (memory.stops[:UNSEEN, m.BELOW, m.TRIES] == 0) & kinds[:, m.BELOW].any()
    kinds[:, KILLS] = risk.max(axis=(1, 2)) > 5 * RISK_FLOOR
    kinds[:, WINS] = share(memory.wins) > 0.5
    _add_changes(memory, kinds)
    walls = kinds[:, m.SIDE] > 0
    reach = memory.closest[walls].min(axis=0) if walls.any() else np.zeros(3, np.int64)
    rate = memory.dead[..., m.HITS] / np.maximum(memory.dead[..., m.TRIES], 1)
    dead = (rate > DEAD_SHARE) * share(memory.dead) * faded(memory.steps[0] - memory.last_dead)
    motion = _fill_motion(memory.motion)
    rest = int(memory.dead[0, :, m.HITS].argmax())
    sizes, scaling = reach.clip(1, TILE // 2), (*_steering(memory.motion), np.ones(3))
    return Rules(motion, kinds, sizes, contacts, risk, dead.astype(np.float32), rest, *scaling)


def gist(rules: Rules) -> bytes:
    """What must stay the same for the rules to count as unchanged."""
    kinds = rules.kinds.copy()
    kinds[:, KILLS] = rules.risk.max(axis=(1, 2)) > DEADLY
    kinds[:, SPREAD:BECOMES] = np.sign(kinds[:, SPREAD:BECOMES])
    return kinds.tobytes() + rules.reach.tobytes()
