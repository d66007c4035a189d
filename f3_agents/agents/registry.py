"""The agents that ship with the suite, by name. A new agent is one line here."""

from typing import Literal, NamedTuple, TypeAlias

from f3_envs.game import Game, ViewKind

# Each is given more than the one before. A text player may bring all that a language model has read.
Track: TypeAlias = Literal["raw", "features", "taught", "planner", "informed", "text"]


class AgentSpec(NamedTuple):
    target: str
    summary: str
    views: tuple[ViewKind, ...] = ("grid", "tiles", "plain")  # the kinds of observation that it can read
    baseline: bool = False
    track: Track = "features"
    any_actions: bool = False  # or else only Discrete ones

    def plays(self, game: Game) -> bool:
        return game.view in self.views and (self.any_actions or game.discrete_actions)


AGENTS = {
    "ga": AgentSpec(
        "f3_agents.zoo.evolution.ga:GAAgent", "A genetic algorithm over the weights of a fixed network"
    ),
    "dqn": AgentSpec("f3_agents.zoo.gradient.dqn:DQNAgent", "Deep Q-learning"),
    "erl": AgentSpec(
        "f3_agents.zoo.evolution.erl:ERLAgent", "A population and a Double DQN learner that share a replay"
    ),
    "ppo": AgentSpec("f3_agents.zoo.gradient.ppo:PPOAgent", "Proximal policy optimisation"),
    "ppo-raw": AgentSpec(
        "f3_agents.zoo.gradient.ppo_raw.agent:RawPPOAgent",
        "PPO on the observation as the env gives it",
        track="raw",
        any_actions=True,
    ),
    "ppo-plr": AgentSpec(
        "f3_agents.zoo.gradient.remedies.plr:PLRAgent",
        "ppo-raw with Prioritized Level Replay",
        track="raw",
        any_actions=True,
    ),
    "ppo-drac": AgentSpec(
        "f3_agents.zoo.gradient.remedies.drac:DrACAgent",
        "ppo-raw that is trained to agree with itself on augmented frames",
        ("grid", "plain"),
        track="raw",
        any_actions=True,
    ),
    "ppo-symbols": AgentSpec(
        "f3_agents.zoo.gradient.remedies.symbols:SymbolsAgent",
        "ppo-raw that knows a colour only by what it has done",
        ("grid",),
        track="raw",
    ),
    "ppo-rl2": AgentSpec(
        "f3_agents.zoo.gradient.remedies.rl2:RL2Agent",
        "ppo-raw with a recurrent memory that lasts a campaign",
        track="raw",
        any_actions=True,
    ),
    "neat": AgentSpec(
        "f3_agents.zoo.evolution.neat.agents:NeatAgent", "Evolves weights and topology, on neat-python"
    ),
    "neat-baldwin": AgentSpec(
        "f3_agents.zoo.evolution.neat.agents:BaldwinAgent",
        "NEAT whose networks learn, and pass on only their fitness",
    ),
    "neat-lamarck": AgentSpec(
        "f3_agents.zoo.evolution.neat.agents:LamarckAgent",
        "NEAT whose networks learn, and pass on what they learned",
    ),
    "f3": AgentSpec(
        "f3_agents.zoo.f3.agent:F3Agent",
        "Learns a game's rules from what it sees, and plans with them",
        ("grid", "tiles"),
        track="planner",
    ),
    "random": AgentSpec(
        "f3_agents.zoo.baselines.blind:RandomAgent",
        "The strongest kind of random play",
        baseline=True,
        any_actions=True,
    ),
    "explorer": AgentSpec(
        "f3_agents.zoo.baselines.explorer:ExplorerAgent",
        "Tries every action in every frame that it meets",
        ("grid",),
        True,
    ),
    "pattern": AgentSpec(
        "f3_agents.zoo.baselines.blind:PatternAgent",
        "The best fixed repeating key pattern",
        ("tiles",),
        True,
    ),
}

# Any Stable-Baselines3 algorithm is an agent. A policy of one of these loads without `--agent`.
STOCK_ALGORITHMS = (
    *(f"stable_baselines3:{name}" for name in ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")),
    *(f"sb3_contrib:{name}" for name in ("MaskablePPO", "QRDQN", "RecurrentPPO", "TQC", "TRPO")),
)
SB3_ADAPTER = "f3_agents.adapters.sb3_agent:agent_for"
BLIND_PLAYERS = "f3_agents.zoo.baselines.blind:blind_players"  # the random baselines of an audit
