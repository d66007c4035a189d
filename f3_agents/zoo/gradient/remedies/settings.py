"""What the remedies' settings share."""

from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings


class RemedySettings(RawSettings):
    packed: bool = True
