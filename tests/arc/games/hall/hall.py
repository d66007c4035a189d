"""Walk to the green cell; red kills. The cell size changes between levels, and a bar counts actions."""

from arcengine import ARCBaseGame, Camera, GameAction, Level, RenderableUserDisplay, Sprite

BOARDS = [["....", "@..*", ".x..", "...."], ["......*", "..x....", ".......", ".......", "@......"]]
COLOURS = {"@": 9, "*": 14, "x": 8}
MOVES = {1: (0, -1), 2: (0, 1), 3: (-1, 0), 4: (1, 0)}


class Bar(RenderableUserDisplay):
    length = 0

    def render_interface(self, frame):
        frame[63, : self.length % 64] = 11
        return frame


def level(rows):
    cells = [(x, y, mark) for y, row in enumerate(rows) for x, mark in enumerate(row) if mark in COLOURS]
    sprites = [Sprite([[COLOURS[m]]], name=m, x=x, y=y, layer=int(m == "@")) for x, y, m in cells]
    return Level(sprites=sprites, grid_size=(len(rows[0]), len(rows)))


class Hall(ARCBaseGame):
    def __init__(self):
        self.bar = Bar()
        camera = Camera(background=0, letter_box=3, interfaces=[self.bar])
        super().__init__("hall", [level(rows) for rows in BOARDS], camera, available_actions=[1, 2, 3, 4])

    def step(self):
        self.bar.length = 0 if self.action.id == GameAction.RESET else self.bar.length + 1
        rows, (player,) = BOARDS[self.level_index], self.current_level.get_sprites_by_name("@")
        dx, dy = MOVES.get(self.action.id.value, (0, 0))
        x, y = player.x + dx, player.y + dy
        if 0 <= y < len(rows) and 0 <= x < len(rows[0]):
            player.set_position(x, y)
            if rows[y][x] == "x":
                self.lose()
            elif rows[y][x] == "*":
                self.next_level()
        self.complete_action()
