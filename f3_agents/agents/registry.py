"""The agents that ship with the suite, by name. A new agent is one line here."""

import functools
from typing import Literal, NamedTuple, TypeAlias

from f3_envs.game import Game, ViewKind

# Each is given more than the one before. A text player is not trained here, and may bring all that it has read.
TrainedTrack: TypeAlias = Literal["raw", "features", "taught", "planner", "informed"]
Track: TypeAlias = Literal[TrainedTrack, "text"]
ZOO = "f3_agents.zoo."


class AgentSpec(NamedTuple):
    target: str  # its module within the zoo, and its class
    summary: str
    views: tuple[ViewKind, ...] = ("grid", "tiles", "plain")  # the kinds of observation that it can read
    baseline: bool = False
    track: Track = "features"
    any_actions: bool = False  # or else only Discrete ones

    def plays(self, game: Game) -> bool:
        return game.view in self.views and (self.any_actions or game.discrete_actions)

    def why_not(self, game: Game) -> str:
        if game.view in self.views:
            return (
                f"plays only Discrete actions, and {game.name} has another action space. "
                "Use ppo-raw, random, or an algorithm such as stable_baselines3:PPO."
            )
        reason = ": it learns from the solver, which advises only in grid games" * (self.track == "taught")
        return f"does not play {game.name}{reason}. `f3 list` shows what each agent plays."


_raw = functools.partial(AgentSpec, track="raw", any_actions=True)
_baseline = functools.partial(AgentSpec, baseline=True)
AGENTS = {
    "ga": AgentSpec("evolution.ga:GAAgent", "A genetic algorithm over the weights of a fixed network"),
    "dqn": AgentSpec("gradient.dqn:DQNAgent", "Deep Q-learning"),
    "erl": AgentSpec("evolution.erl:ERLAgent", "A population and a Double DQN learner that share a replay"),
    "ppo": AgentSpec("gradient.ppo:PPOAgent", "Proximal policy optimisation"),
    "ppo-raw": _raw("gradient.ppo_raw.agent:RawPPOAgent", "PPO on the observation as the env gives it"),
    "ppo-plr": _raw("gradient.remedies.plr:PLRAgent", "ppo-raw with Prioritized Level Replay"),
    "ppo-drac": _raw(
        "gradient.remedies.drac:DrACAgent",
        "ppo-raw that is trained to agree with itself on augmented frames",
        ("grid", "plain"),
    ),
    "ppo-symbols": _raw(
        "gradient.remedies.symbols:SymbolsAgent",
        "ppo-raw that knows a colour only by what it has done",
        ("grid",),
        any_actions=False,
    ),
    "ppo-rl2": _raw(
        "gradient.remedies.rl2:RL2Agent", "ppo-raw with a recurrent memory that lasts a campaign"
    ),
    "imitation": AgentSpec(
        "gradient.imitation:ImitationAgent",
        "ppo-raw's network, taught by the solver with DAgger",
        ("grid",),
        track="taught",
    ),
    "neat": AgentSpec("evolution.neat.agents:NeatAgent", "NEAT, which evolves both weights and connections"),
    "neat-baldwin": AgentSpec(
        "evolution.neat.agents:BaldwinAgent", "NEAT whose networks learn, and pass on only their fitness"
    ),
    "neat-lamarck": AgentSpec(
        "evolution.neat.agents:LamarckAgent", "NEAT whose networks learn, and pass on what they learned"
    ),
    "f3": AgentSpec(
        "f3.agent:F3Agent",
        "Learns a game's rules from what it sees, and plans with them",
        ("grid", "tiles"),
        track="planner",
    ),
    "random": _baseline(
        "baselines.blind:RandomAgent", "Random play, in its best variant for the game", any_actions=True
    ),
    "explorer": _baseline(
        "baselines.explorer:ExplorerAgent", "Tries every action in every frame that it meets", ("grid",)
    ),
    "pattern": _baseline("baselines.blind:PatternAgent", "The best fixed repeating key pattern", ("tiles",)),
}

# Any Stable-Baselines3 algorithm is an agent. A policy of one of these loads without `--agent`.
STOCK_ALGORITHMS = (
    *(f"stable_baselines3:{name}" for name in ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")),
    *(f"sb3_contrib:{name}" for name in ("MaskablePPO", "QRDQN", "RecurrentPPO", "TQC", "TRPO")),
)
SB3_ADAPTER = "f3_agents.adapters.sb3_agent:agent_for"
BLIND_PLAYERS = "f3_agents.zoo.baselines.blind:blind_players"  # the random baselines of an audit
