"""Saving an episode in mid-play and returning to it."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from f3_envs.errors import F3Error
from f3_envs.runtime.campaigns import NOT_LISTED, Listed
from f3_envs.runtime.slots import Slots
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
    levels: tuple[World, ...] = ()  # of a campaign
    campaign: tuple[int, ...] = ()  # its numbers


def _rule_options(slots: Slots) -> str:
    chosen = {k: v for k, v in slots.options.items() if k not in slots.game.interface and v and v != "expert"}
    chosen |= {"campaign": slots.campaigns.length} if slots.campaigns else {}
    return repr({k: dict(sorted(v.items())) if isinstance(v, dict) else v for k, v in sorted(chosen.items())})


def _checksum(state: EnvState) -> int:
    data = b"".join(world.level.data.tobytes() for world in (state.world, *state.levels))
    return zlib.crc32(f"{state.game}{state.options}{state.campaign or ''}".encode() + data + state.numbers)


def take(slots: Slots, slot: int) -> EnvState:
    if not slots.game.compiled:
        raise F3Error(f"{slots.game.name} is not a compiled game, so its episodes cannot be saved or copied.")
    parts = slots.game.name, _rule_options(slots), slots.world(slot), slots.states[slot].tobytes()
    state = EnvState(*parts, int(slots.streams[slot]), 0)
    if campaigns := slots.campaigns:
        levels = tuple(world for _, world in campaigns.levels[slot])
        state = replace(state, levels=levels, campaign=tuple(campaigns.numbers[slot].tolist()))
    return replace(state, checksum=_checksum(state))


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
    if not whole or state.checksum != _checksum(state):
        raise F3Error("This state was altered after get_state() returned it.")


def _listed(slots: Slots, world: World) -> Listed:
    index = slots.worlds.find(world.name)
    return NOT_LISTED if index is None else index, world


def restore(slots: Slots, slot: int, state: EnvState) -> None:
    """Return a slot to a state that has passed `check`."""
    if slots.playing[slot] is not state.world:
        slots.place(slot, *_listed(slots, state.world))
    if slots.campaigns:
        slots.campaigns.levels[slot] = tuple(_listed(slots, world) for world in state.levels)
        slots.campaigns.numbers[slot] = state.campaign
    slots.states[slot] = np.frombuffer(state.numbers, np.int64)
    slots.streams[slot] = state.stream
