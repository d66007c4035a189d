"""F3 on Skyline Run: it learns how a body moves among tiles, and plans in what it learned."""

from f3_agents.zoo.f3.platformer.agent import PlatformerAgent
from f3_agents.zoo.f3.platformer.policy import PlatformerPolicy

__all__ = ["PlatformerAgent", "PlatformerPolicy"]
