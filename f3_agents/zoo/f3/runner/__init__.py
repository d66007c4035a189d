"""F3 on Skyline Run: it learns how a body moves among tiles, and plans in what it learned."""

from f3_agents.zoo.f3.runner.agent import RunnerAgent
from f3_agents.zoo.f3.runner.policy import RunnerPolicy

__all__ = ["RunnerAgent", "RunnerPolicy"]
