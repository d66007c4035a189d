"""The settings of `ppo-symbols`."""

from f3_agents.zoo.common.curriculum import Count
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings


class SymbolSettings(RawSettings):
    campaign: Count = 3
    """Levels in a training episode."""
    directed: Count = 2
    """Features of a square that come in fours, one for each direction. Each takes four of the `channels`."""
    heads: Count = 3
    """Colours that the keys' scores attend to."""
