"""How many rule sets Rulebook has, and a second search of its references: `python -m benchmarks.rulebook`."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from benchmarks.speed.table import heading, row
from f3_envs.game import Level
from f3_envs.grid.board import start_position
from f3_envs.grid.games.rulebook.game import GAME
from f3_envs.grid.games.rulebook.registry import GOALS, MECHANICS
from f3_envs.grid.games.rulebook.rule_sets import Choice, Choices, combination_digest, is_drawn
from f3_envs.grid.screen import RESTART
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.worlds.generation import split_of
from f3_envs.worlds.names import SPLITS
from f3_envs.worlds.sets import WorldSet

SAMPLED, SEARCHED = 100, 70  # worlds of each tier


def fewest_actions(level: Level) -> int | None:
    """Breadth first, sharing nothing with the solver but the rules."""
    front, seen = [start_position(level.data)], set()
    for depth in itertools.count(1):
        further = []
        for position, action in itertools.product(front, range(RESTART)):
            outcome = GAME.advance(level.data, after := np.array(position), action, 0, 1)
            if outcome == WON:
                return depth
            if outcome == RUNNING and after.tobytes() not in seen:
                seen.add(after.tobytes())
                further.append(after)
        if not (front := further):
            break
    return None


def rule_sets(tier: str) -> Iterator[Choices]:
    """All that the generator tries, without their colours."""
    recipe = GAME.recipes[tier]
    for goal, count in itertools.product(GOALS, recipe.mechanics):
        for rules in itertools.combinations(sorted(MECHANICS, key=lambda rule: rule.name), count):
            each = ([Choice(rule.name, setting) for setting in rule.settings] for rule in (goal, *rules))
            yield from (choices for choices in itertools.product(*each) if is_drawn(choices, recipe.entwined))


def main() -> None:
    heading(
        f"Combinations of rules (with their settings; met in {SAMPLED} worlds)", "Tier", *SPLITS, "References"
    )
    for tier in GAME.training_tiers:
        tried = collections.defaultdict(list)
        for choices in rule_sets(tier):
            tried[split_of(combination_digest(choices))].append(combination_digest(choices))
        met = {s: {w.digest[:8] for w in WorldSet(GAME, f"{tier}/{s}/0..{SAMPLED - 1}")} for s in SPLITS}
        levels = [world.level for world in WorldSet(GAME, f"{tier}/train/0..{SEARCHED - 1}")]
        agree = sum(fewest_actions(level) == GAME.engine().reference(level) for level in levels)
        counts = (f"{len(set(tried[s])):,} ({len(tried[s]):,}; {len(met[s])})" for s in SPLITS)
        row(tier, *counts, f"{agree} of {SEARCHED} agree")


if __name__ == "__main__":
    main()
