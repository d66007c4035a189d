"""Saving an episode in mid-play and returning to it."""

import zlib
from dataclasses import dataclass

import numpy as np

from f3_envs.errors import F3Error
from f3_envs.runtime.slots import NOT_LISTED, Slots
from f3_envs.worlds.sets import World


@dataclass(frozen=True)
class EnvState:
    """All of one episode, its timers and random streams included. Treat it as opaque."""

    game: str
    options: str  # those that change what the numbers mean
    world: World
    numbers: bytes
    stream: int
    checksum: int  # kernels trust their state, so an edited one must never reach them


def _rule_options(slots: Slots) -> str:
    chosen = {k: v for k, v in slots.options.items() if k not in slots.game.interface and v and v != "expert"}
    return repr({k: dict(sorted(v.items())) if isinstance(v, dict) else v for k, v in sorted(chosen.items())})


def _checksum(game: str, options: str, world: World, numbers: bytes) -> int:
    return zlib.crc32(f"{game}{options}".encode() + world.level.data.tobytes() + numbers)


def take(slots: Slots, slot: int) -> EnvState:
    if not slots.game.compiled:
        raise F3Error(
            f"{slots.game.name} does not run on our engine, so its episodes cannot be saved or copied."
        )
    parts = slots.game.name, _rule_options(slots), slots.world(slot), slots.states[slot].tobytes()
    return EnvState(*parts, int(slots.streams[slot]), _checksum(*parts))


def check(slots: Slots, state: object) -> None:
    if not isinstance(state, EnvState):
        raise F3Error(f"set_state() takes what get_state() returned, not a {type(state).__name__}.")
    if state.game != slots.game.name:
        raise F3Error(f"This state is from {state.game}, and the env is {slots.game.name}.")
    if state.options != _rule_options(slots):
        raise F3Error(
            f"This state is from an env with the options {state.options}, and this one has {_rule_options(slots)}."
        )
    whole = len(state.numbers) == slots.states[0].nbytes
    if not whole or state.checksum != _checksum(state.game, state.options, state.world, state.numbers):
        raise F3Error("This state was altered after get_state() returned it.")


def restore(slots: Slots, slot: int, state: EnvState) -> None:
    """Return a slot to a state that has passed `check`."""
    if slots.playing[slot] is not state.world:
        index = slots.worlds.find(state.world.name)
        slots.place(slot, NOT_LISTED if index is None else index, state.world)
    slots.states[slot] = np.frombuffer(state.numbers, np.int64)
    slots.streams[slot] = state.stream
