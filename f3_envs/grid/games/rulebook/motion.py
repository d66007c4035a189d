"""One action under any rule set. The level's data says whose kernels are called."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, NOWHERE, TALLY, distance, on_screen, operate
from f3_envs.grid.games.rulebook import state
from f3_envs.grid.games.rulebook.registry import RULES
from f3_envs.grid.games.rulebook.rule import STOP, Event, Motion
from f3_envs.grid.games.rulebook.state import belongs, body_at, put, slot_at, thing_at, traits_at, where
from f3_envs.grid.tiles import SOLID
from f3_envs.runtime.episode import LOST, RUNNING, WON
from f3_envs.runtime.jit import hot, inlined

MAX_STEPS = 32  # of one body in one go, since belts and portals can form a loop

# The kernels that are due in a move are bits of one number: a byte for each hook, and in that a bit for each slot.
# An unused slot names the first goal, which has none of them.
_STEER, _FOLLOW = 0xFF, 0xFF00
_AT_EVERY_MOVE = np.array([bool(r.steer) | bool(r.follow) << 8 | bool(r.finish) << 16 for r in RULES])


def _dispatcher(hook: str, otherwise: str) -> Callable[..., Any]:
    """A kernel that calls `hook` of the rule in a slot. It is written out, as numba caches no table of functions."""
    kernels = {f"rule_{k}": kernel for k, rule in enumerate(RULES) if (kernel := getattr(rule, hook))}
    source = [
        f"def {hook}(level, position, slot, cell, body, stride):",
        f"    rule, setting = level[{state.RULE} + slot], level[{state.SETTING} + slot] + 0",
        "    event = Event(slot, setting, cell, body, stride)",
        *(f"    if rule == {name[5:]}: return {name}(level, position, event)" for name in kernels),
        f"    return {otherwise}",
    ]
    names = {"__name__": __name__, "Event": Event, "STOP": STOP, "traits_at": traits_at, **kernels}
    exec(compile("\n".join(source), __file__, "exec"), names)
    return inlined(names[hook])  # type: ignore[no-any-return]


steer = _dispatcher("steer", "stride")
bump = _dispatcher("bump", "STOP")
enter = _dispatcher("enter", f"not traits_at(level, position, cell) & {state.BLOCKS}")
leave = _dispatcher("leave", "None")
arrive = _dispatcher("arrive", "STOP")
follow = _dispatcher("follow", "STOP")
finish = _dispatcher("finish", "None")


@hot
def travel(level: Bytes, position: Ints, body: int, motion: Motion) -> None:
    """Move a body, and on as the spots that it meets send it. Spots treat the player and pieces alike."""
    for _ in range(MAX_STEPS):
        stride, origin = motion.stride, where(position, body)
        cell = origin + motion.hop * stride
        if motion.hop > 1 and (not on_screen(cell) or distance(origin, cell) != motion.hop):
            return
        if origin == NOWHERE or level[cell] & SOLID or body_at(level, position, cell) != state.NOBODY:
            return
        traits, is_spot = traits_at(level, position, cell), thing_at(level, position, cell)
        if traits & state.ITEM and body != state.THE_PLAYER:
            return
        if is_spot and not enter(level, position, slot_at(level, cell), cell, body, stride):
            return
        put(position, body, NOWHERE if traits & state.DEADLY else cell)
        if thing_at(level, position, origin):
            leave(level, position, slot_at(level, origin), origin, body, stride)
        if thing_at(level, position, cell):
            motion = arrive(level, position, slot_at(level, cell), cell, body, stride)
        elif not motion.glides:
            return
        if motion.hop == 0:
            return


@hot
def move(level: Bytes, position: Ints, stride: int, repeat: int) -> int:
    player = state.THE_PLAYER
    origin = where(position, state.THE_PLAYER)
    busy = 0
    if level[state.IS_BUSY]:
        for slot in range(state.MAX_RULES):
            busy |= _AT_EVERY_MOVE[level[state.RULE + slot]] << slot
    while busy & _STEER and stride:
        stride = steer(level, position, trailing_zeros(busy), origin, player, stride)
        busy &= busy - 1
    if stride:
        cell, walks = origin + stride, True
        piece = body_at(level, position, cell)
        is_mechanism = repeat != 1 and (piece >= 0 or thing_at(level, position, cell) != 0)
        if is_mechanism and not operate(position, cell, repeat):
            return RUNNING
        if piece >= 0:
            owner = level[state.PIECE_KIND + piece] // state.FORMS
            motion = bump(level, position, owner, cell, piece, stride)
            travel(level, position, piece, motion)
            walks = not motion.glides
        if not (level[cell] | level[origin]) & (SOLID | state.IS_SPOT) and piece == state.NOBODY:
            position[AT] = cell  # as `travel` would, which most moves need not call
        elif walks and not level[cell] & SOLID:
            travel(level, position, player, Motion(stride, 1, False))
    busy &= ~_STEER
    while busy & _FOLLOW:
        slot, busy = trailing_zeros(busy) % 8, busy & busy - 1
        for piece in range(level[state.PIECE_COUNT] + 0):
            if belongs(level, piece, slot) and where(position, piece) and position[AT] and position[TALLY]:
                motion = follow(level, position, slot, origin, piece, stride)
                if motion.hop:
                    travel(level, position, piece, motion)
    while busy:
        finish(level, position, trailing_zeros(busy) % 8, origin, player, stride)
        busy &= busy - 1
    return LOST if position[AT] == NOWHERE else RUNNING if position[TALLY] else WON
