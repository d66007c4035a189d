"""Tracks: what an agent was given. Agents are ranked only against those that were given the same."""

from typing import get_args

from f3_agents.contract.agents.registry import AGENTS, Track

TRACKS: tuple[Track, ...] = get_args(Track)
BASELINE_OF: dict[Track, str] = {"raw": "ppo-raw", "features": "ppo", "planner": "f3", "informed": "f3"}

_AS_THE_ENV_GIVES_IT = ("rgb", "frame", "cells", "plain", "blind")


def track_of(built_in: str | None, access: str, view: str, knows_the_game: bool = True) -> Track:
    """From a run's conditions. `built_in` names a zoo agent, whose settings and views were made for our games."""
    if access == "informed":
        return "informed"
    if built_in in AGENTS and not AGENTS[built_in].baseline:
        return AGENTS[built_in].track if knows_the_game else "raw"
    return "raw" if view in _AS_THE_ENV_GIVES_IT else "features"
