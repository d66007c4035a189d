"""Collect every gem."""

from f3_envs.grid.games.rulebook.goals.exit import take
from f3_envs.grid.games.rulebook.rule import Rule, Thing
from f3_envs.grid.games.rulebook.state import ITEM, WANTED

RULE = Rule(
    "collect",
    (Thing("gem", "%", WANTED | ITEM, (2, 3)),),
    {"": "Step on every {gem} to win."},
    arrive=take,
)
