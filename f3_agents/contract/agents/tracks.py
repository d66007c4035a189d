"""Tracks and aids: what an agent was given. Agents are ranked only against those that were given the same."""

from collections.abc import Iterable
from typing import get_args

from f3_agents.contract.agents.registry import AGENTS, Track

TRACKS: tuple[Track, ...] = get_args(Track)
BASELINE_OF: dict[Track, str] = {"raw": "ppo-raw", "features": "ppo", "planner": "f3", "informed": "f3"}

MASKS, MEANINGS, SIMULATOR = "action masks", "colour meanings", "the simulator"
SYMMETRIES = "the board's symmetries"  # which key points where, and that a turned board plays alike
_TRACK_WITH: dict[str, Track] = {MASKS: "features", MEANINGS: "features", SIMULATOR: "informed"}
_AS_THE_ENV_GIVES_IT = ("rgb", "frame", "cells", "plain", "blind")


def highest(tracks: Iterable[Track], aids: Iterable[str] = ()) -> Track:
    """Of these tracks, and those that these aids put an agent in."""
    return max([*tracks, *(_TRACK_WITH.get(aid, "raw") for aid in aids)], key=TRACKS.index)


def track_of(built_in: str | None, view: str, knows_the_game: bool = True) -> Track:
    """Before any aid. `built_in` names a zoo agent, whose settings and views were made for our games."""
    if built_in in AGENTS and not AGENTS[built_in].baseline:
        return AGENTS[built_in].track if knows_the_game else "raw"
    return "raw" if view in _AS_THE_ENV_GIVES_IT else "features"
