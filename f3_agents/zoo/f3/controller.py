"""The grid controller's public names."""

from f3_agents.zoo.f3.grid.actions import Action, grid_kinds, to_grid_action
from f3_agents.zoo.f3.grid.controller import Controller
from f3_agents.zoo.f3.grid.decision import Belief, Decision

__all__ = ["Action", "Belief", "Controller", "Decision", "grid_kinds", "to_grid_action"]
