"""A grid game's rules in words, for a player that is told them."""

import re
from collections.abc import Sequence

from f3_envs.errors import F3Error
from f3_envs.game import Level
from f3_envs.grid.game import GridGame
from f3_envs.grid.screen import COLOUR_NAMES
from f3_envs.grid.tiles import COLOUR

_CLASSIC = {
    "IceSlide": "A move slides the player until a wall or a decoy is in the way, or until it is on a pad. "
    "Sliding onto the goal wins, and sliding onto a hole loses.",
    "SwitchDoor": "A move takes one step. Walls, switches, the lever, decoys, doors and shut gates block it. "
    "A click on switch a, from any distance, opens every door a for good, and switch b opens every door b. "
    "A click on the lever opens every shut gate and shuts every open gate. Stepping on the goal wins.",
    "Sokoban": "A move takes one step, and pushes a box in the way if the cell behind the box is free. Walls and "
    "decoys block it. Boxes cannot be pulled, and two cannot be pushed at once. You win when every box is on a target.",
    "ColorToggle": "A click on a node flips it, and the nodes above, below, left and right of it, between node a and "
    "node b. You win when every node has the symbol of the board's corners. The four moves do nothing.",
    "Teleporter": "A move takes one step. Walls and decoys block it. Stepping on a portal puts the player on the other "
    "portal that looks the same. Stepping on a key picks it up, and a held key shows in the top wall. "
    "Lock a blocks a player who lacks key a, and lock b needs key b. Stepping on the goal wins.",
}


def rules_text(game: GridGame, level: Level, symbols: Sequence[str]) -> str:
    """`symbols` has what each of the game's plain colours is shown as."""
    lines = game.rules_in_words(level)
    if not lines and game.name in _CLASSIC and not game.source_sha256:
        lines = [_CLASSIC[game.name]]
    if not lines:
        raise F3Error(f"{game.name} has no rules in words. Give it a rules_in_words(level) method.")
    if not game.own_scenery:
        things = (f"{tile.role.replace('_', ' ')} ({symbols[tile.code & COLOUR]})" for tile in game.tiles)
        lines = [f"The things are: {', '.join(dict.fromkeys(things))}.", *lines]
    colour = rf"\(({'|'.join(COLOUR_NAMES)})\)"
    return re.sub(colour, lambda found: f"({symbols[COLOUR_NAMES.index(found[1])]})", "\n".join(lines))
