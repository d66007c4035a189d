"""Crashes at its first move."""

from arcengine import ARCBaseGame, GameAction, Level


class Boom(ARCBaseGame):
    def __init__(self):
        super().__init__("boom", [Level(sprites=[], grid_size=(8, 8))], available_actions=[1])

    def step(self):
        if self.action.id != GameAction.RESET:
            raise RuntimeError("the fuse blew")
        self.complete_action()
