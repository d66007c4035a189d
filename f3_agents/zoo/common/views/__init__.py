"""Views: what a network is shown of an observation. A view holds no rules of a game and no solver."""

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.views.base import Tokens, View, ViewSettings
from f3_agents.zoo.common.views.cells import CellView, GridView, SharedView, colour_kinds
from f3_agents.zoo.common.views.compact import CompactView
from f3_agents.zoo.common.views.detailed import DetailedView
from f3_agents.zoo.common.views.plain import PlainView
from f3_agents.zoo.common.views.tiles import TileView
from f3_envs.errors import F3Error

__all__ = ["Tokens", "View", "ViewSettings", "load_view", "make_view"]

_GRID_ONLY: dict[str, type[GridView]] = {
    "shared": SharedView,
    "compact": CompactView,
    "detailed": DetailedView,
}


def load_view(settings: ViewSettings, arrays: Arrays) -> View:
    """The view whose `arrays()` are among these."""
    actions = int(arrays["view.actions"][0])
    if "view.colours" in arrays:
        kind = _GRID_ONLY.get(settings.view, CellView)
        return kind(settings, actions, arrays["view.colours"])
    if "view.sample" in arrays:
        if settings.view != "plain":
            raise F3Error(f"The {settings.view} view is built for our games. On this one, set view=plain.")
        return PlainView(settings, actions, arrays["view.sample"])
    if settings.view in _GRID_ONLY:
        raise F3Error(
            f"The {settings.view} view is for grid games. On Skyline Run, set view=crop or view=plain."
        )
    return TileView(settings, actions)


def make_view(settings: ViewSettings, run: Run, envs: MeteredEnv) -> View:
    """The view for a run whose envs were made with `obs_mode="cells"`."""
    arrays, space = {"view.actions": np.array([envs.action_count])}, envs.single_observation_space
    if run.view == "grid":
        meanings = {} if settings.view == "plain" else run.colour_meanings(envs)
        arrays["view.colours"] = colour_kinds(meanings)
    elif run.view == "plain":
        arrays["view.sample"] = np.zeros(space.shape or (), space.dtype)
    view = load_view(settings, arrays)
    run.declare(view=view.description)
    return view
