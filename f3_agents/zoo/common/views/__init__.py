"""Views: what a network is shown of an observation. A view holds no rules of a game and no solver."""

from collections.abc import Mapping

from f3_agents.contract.agents.interface import Arrays
from f3_agents.contract.training.metered import MeteredEnv
from f3_agents.contract.training.run import Run
from f3_agents.zoo.common.views.base import Tokens, View, ViewSettings
from f3_agents.zoo.common.views.cells import CellView, ColourKinds, SharedView
from f3_agents.zoo.common.views.tiles import TileView
from f3_envs.errors import F3Error

__all__ = ["Tokens", "View", "ViewSettings", "load_view", "make_view"]


def _build(settings: ViewSettings, action_count: int, kinds: ColourKinds | None) -> View:
    if kinds is not None:
        return (SharedView if settings.view == "shared" else CellView)(settings, action_count, kinds)
    if settings.view == "shared":
        raise F3Error("The shared view is for grid games. On Skyline Run, set view=crop or view=plain.")
    return TileView(settings, action_count)


def make_view(settings: ViewSettings, run: Run, envs: MeteredEnv) -> View:
    """The view for a run whose envs were made with `obs_mode="cells"`."""
    kinds = None
    if run.family == "grid":
        meanings: Mapping[int, str] = {} if settings.view == "plain" else run.colour_meanings(envs)
        kinds = ColourKinds.from_meanings(meanings)
    view = _build(settings, envs.action_count, kinds)
    run.declare(view=view.description)
    return view


def load_view(settings: ViewSettings, arrays: Arrays) -> View:
    """The view whose `arrays()` are among these."""
    kinds = ColourKinds(arrays["view.colours"]) if "view.colours" in arrays else None
    return _build(settings, int(arrays["view.actions"][0]), kinds)
