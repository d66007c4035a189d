"""Tracks and aids: what an agent was told. Agents are ranked only against those that were given the same."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from f3_agents.agents.registry import AGENTS, Track

TRACKS: tuple[Track, ...] = get_args(Track)
BASELINE_OF: dict[Track, str] = {
    "raw": "ppo-raw",
    "features": "ppo",
    "taught": "imitation",
    "planner": "f3",
    "informed": "f3",
    "text": "f3",
}

MASKS, MEANINGS, SIMULATOR = "action masks", "colour meanings", "the simulator"
SOLVER, DATASET = "the solver", "a dataset or a teacher"
EDITS = "level editing"  # the text of its training worlds, and levels of its own that are proved solvable
PATHS = "the path layer"  # a search for cheapest ways, in the forms of the grid games' rules
SYMMETRIES = "the board's symmetries"  # which key points where, and that a turned board plays alike
_TRACK_WITH: dict[str, Track] = {
    MASKS: "features",
    MEANINGS: "features",
    PATHS: "features",
    SOLVER: "taught",
    DATASET: "taught",
    SIMULATOR: "informed",
}
HOLD_NO_WORLDS = {MASKS, MEANINGS, PATHS, SYMMETRIES}  # any other aid that an agent declares may hold some
_AS_THE_ENV_GIVES_IT = ("rgb", "frame", "cells", "plain", "blind")
_COSTS = {"idle_cost": "an idle cost of {:g}", "change_cost": "a cost of {:g} for changing action"}


def highest(tracks: Iterable[Track], aids: Iterable[str] = ()) -> Track:
    """Of these tracks, and those that these aids put an agent in."""
    return max([*tracks, *(_TRACK_WITH.get(aid, "raw") for aid in aids)], key=TRACKS.index)


def track_of(built_in: str | None, view: str, knows_the_game: bool = True) -> Track:
    """Before any aid. `built_in` names a zoo agent, whose views know only our games."""
    spec = AGENTS.get(built_in or "")
    if spec and not spec.baseline and (spec.track != "features" or not knows_the_game):
        return spec.track if knows_the_game else "raw"
    return "raw" if view in _AS_THE_ENV_GIVES_IT else "features"


def shaping_of(settings: Mapping[str, Any]) -> str:
    """What these settings of a zoo agent add to the env's reward, or put in its place."""
    kinds = ["progress in its place"] * (settings.get("fitness") == "progress")
    kinds += [words.format(settings[name]) for name, words in _COSTS.items() if settings.get(name)]
    return ", and ".join(kinds) or "none"
