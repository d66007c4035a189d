"""Policies that need no training, and use nothing that they see but where objects are."""

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.agents.policies import UniformPolicy
from f3_agents.zoo.baselines.pattern import PatternPolicy, key_patterns
from f3_agents.zoo.baselines.random_play import RANDOM_VARIANTS, UNIFORM, RandomPolicy
from f3_agents.zoo.common.views.cells import OBJECT, ColourKinds
from f3_envs.game import Engine, ViewKind

PATTERNS_TRIED = 12


def blind_players(view: ViewKind, engine: Engine) -> list[Policy]:
    """Random play, and on Skyline Run a spread of key patterns. On a grid they play from `obs_mode="cells"`."""
    if view == "plain":
        return [UniformPolicy(masked=True)]
    objects = ColourKinds.from_meanings(engine.colour_meanings()).table == OBJECT
    arrays = {"actions": np.array([engine.action_space.n]), "objects": objects}
    variants = (
        [k for k, name in enumerate(RANDOM_VARIANTS) if "objects" in name] if view == "grid" else [UNIFORM]
    )
    players: list[Policy] = [RandomPolicy(arrays | {"variant": np.array([k])}) for k in variants]
    if view == "tiles":
        patterns = key_patterns()
        players += [PatternPolicy(np.array(keys)) for keys in patterns[:: len(patterns) // PATTERNS_TRIED]]
    return players
