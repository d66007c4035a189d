"""Playing a Rulebook board that is drawn in a test, and drawing what it has become."""

import gymnasium as gym
import numpy as np

from f3_envs.grid.games.rulebook.game import GAME
from f3_envs.grid.games.rulebook.rule_sets import RuleSet, roles
from f3_envs.worlds.sets import WorldSet

KEYS = "UDLR"


def played(rules, board, keys):
    """`board` is its rows without the walls round them, between slashes. A thing with no symbol shows as `+`."""
    rows = board.split("/")
    text = "\n".join(
        [f"Rules: {rules}", wall := "#" * (len(rows[0]) + 2), *(f"#{row}#" for row in rows), wall]
    )
    env = gym.make("F3/Rulebook-v0", worlds=WorldSet(GAME, "file:a", {"file:a": text}), obs_mode="cells")
    cells, info = env.reset()
    rule_set = RuleSet.of(env.unwrapped.world.level.data)
    symbols = {"background": " ", "wall": "#", "floor": ".", "player": "@", "block": "?", "mark": ","}
    symbols |= {t.name: t.symbol or "+" for choice in rule_set.choices for t in choice.things.values()}
    shown = {
        colour: symbols[role] for role, colour in zip(roles(rule_set.choices), rule_set.colours, strict=True)
    }
    top, left = np.argwhere(cells != cells[0, 0])[0] + 1
    lost = False
    for key in keys:
        cells, _, lost, _, info = env.step(KEYS.index(key))
    after = "/".join(
        "".join(map(shown.get, row)) for row in cells[top:, left:][: len(rows), : len(rows[0])].tolist()
    )
    return "won" if info["completed"] else "lost" if lost else after
