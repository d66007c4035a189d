"""The mechanics that appear only in `novel`."""

from f3_envs.grid.games.rulebook.novel import boulder, hunter, tide, wisp

RULES = (hunter.RULE, wisp.RULE, tide.RULE, boulder.RULE)
