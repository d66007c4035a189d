"""A click paints its pixel, and undo clears it. Interact takes three frames, and wins if (61, 2) is painted."""

from arcengine import ARCBaseGame, Camera, GameAction, Level, Sprite


class Dots(ARCBaseGame):
    def __init__(self):
        self.waited = 0
        super().__init__(
            "dots", [Level(sprites=[], grid_size=(64, 64))], Camera(background=0), available_actions=[5, 6, 7]
        )

    def step(self):
        print("a game that talks")
        level, dots = self.current_level, self.current_level.get_sprites()
        if self.action.id == GameAction.ACTION6:
            level.add_sprite(Sprite([[12]], x=self.action.data["x"], y=self.action.data["y"]))
        elif self.action.id == GameAction.ACTION7 and dots:
            level.remove_sprite(dots[-1])
        elif self.action.id == GameAction.ACTION5:
            self.waited += 1
            if self.waited % 3:
                return
            if any((dot.x, dot.y) == (61, 2) for dot in dots):
                self.next_level()
        self.complete_action()
