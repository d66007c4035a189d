"""The rules as sentences. Tiles' and actions' names label them here, and are used nowhere else."""

import numpy as np

from f3_agents.zoo.f3.platformer import memory as m
from f3_agents.zoo.f3.platformer import rules as r
from f3_agents.zoo.f3.platformer.memory import Memory
from f3_agents.zoo.f3.platformer.rules import Rules
from f3_agents.zoo.f3.platformer.scene import GRACE_LEVELS, GRACE_STEP, GROUNDED, KINDS, TILE, TOP_SPEED
from skyline.layout import TILE_CODES, TILE_SCALE

_NAMES = {code + TILE_SCALE: name for name, code in TILE_CODES.items()}
_STOPS = ("blocks the way sideways", "stops a rise", "holds the runner up")
_SITUATIONS = (
    (m.HOLDING, "jump held"),
    (m.WALL_LEFT, "a wall on the left"),
    (m.WALL_RIGHT, "a wall on the right"),
)


def _name(kind: int) -> str:
    return _NAMES.get(kind, f"code {kind - TILE_SCALE}")


def _motion(memory: Memory, rules: Rules) -> list[str]:
    tested = int((memory.motion[..., m.VOTES] > 0).sum())
    lines = [f"Motion: {tested:,} rules of action, speed and stance, from {memory.steps[0]:,} steps."]
    standing = GROUNDED + GRACE_STEP * GRACE_LEVELS
    for action in range(m.ACTIONS):
        across = rules.motion[m.ACROSS, GROUNDED, action, TOP_SPEED]
        down = rules.motion[m.DOWN, standing, action, TOP_SPEED]
        if across[m.VOTES] and down[m.VOTES]:
            moves = f"{across[m.MOVE] / TILE:+.2f} tiles right and {-down[m.MOVE] / TILE:+.2f} up"
            lines.append(f"From rest, action {action} moves the runner {moves}.")
    if rules.kinds[:, m.SIDE].any():
        side, head, foot = rules.reach / TILE
        lines.append(f"The runner is {2 * side:.2f} tiles wide and {head + foot:.2f} high.")
    return lines


def _effects(memory: Memory, rules: Rules, kind: int) -> list[str]:
    row, effects = rules.kinds[kind], []
    for side, words in enumerate(_STOPS):
        if row[side] and memory.stops[kind, side, m.TRIES]:
            tries, hits = memory.stops[kind, side]
            verb = "throws the runner up" if side == m.BELOW and row[r.THROWS] else words
            effects.append(f"{verb} ({hits:,} of {tries:,} tries)")
    for column, ways in ((r.DRIFT_X, ("left", "right")), (r.DRIFT_Y, ("up", "down"))):
        if row[column]:
            effects.append(
                f"travels {ways[int(row[column] > 0)]} at {abs(row[column]) / TILE:.2f} tiles a decision"
            )
    if row[r.RESTLESS] and not (row[r.DRIFT_X] or row[r.DRIFT_Y]):
        effects.append("soon sets off")
    if row[r.LIFETIME]:
        seen = f"seen {memory.changes[kind, row[r.BECOMES]]:,} times"
        effects.append(f"becomes {_name(row[r.BECOMES])} after {row[r.LIFETIME]} decisions ({seen})")
    if row[r.KILLS]:
        near = rules.risk[kind] > rules.risk[kind].max() / 2
        area, confidence = near.sum() * (3 / m.PATCHES) ** 2, r.share(memory.deadly[kind][near].sum(axis=0))
        age = memory.steps[0] - memory.last_death[kind]
        verb = "kills" if rules.risk[kind].max() > r.DEADLY else "is risky"
        effects.append(
            f"{verb} over {area:.2f} square tiles (confidence {confidence:.2f}, age {age:,} steps)"
        )
    if row[r.WINS]:
        effects.append(f"wins ({memory.wins[kind, m.HITS]:,} times)")
    return effects


def describe(memory: Memory, rules: Rules) -> list[str]:
    lines = _motion(memory, rules)
    lines += [f"{_name(kind)} {effect}." for kind in range(KINDS) for effect in _effects(memory, rules, kind)]
    for context, action in np.argwhere(rules.dead > 0):
        where = " and ".join(words for bit, words in _SITUATIONS if context & bit) or "nothing in the way"
        age = memory.steps[0] - memory.last_dead[context, action]
        trust = f"confidence {rules.dead[context, action]:.2f}, age {age:,} steps"
        lines.append(f"At rest with {where}, action {action} has no effect ({trust}).")
    return lines
