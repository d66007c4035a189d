"""The agents that ship with the suite, by name. A new agent is one line here."""

from typing import NamedTuple


class Entry(NamedTuple):
    target: str
    summary: str
    families: tuple[str, ...] = ("grid", "skyline")
    baseline: bool = False


AGENTS = {
    "ppo": Entry("f3_agents.zoo.ppo:PPOAgent", "Proximal policy optimisation, on Stable-Baselines3"),
    "random": Entry(
        "f3_agents.zoo.baselines:RandomAgent", "The strongest kind of random play", baseline=True
    ),
    "pattern": Entry(
        "f3_agents.zoo.baselines:PatternAgent", "The best fixed repeating key pattern", ("skyline",), True
    ),
}
