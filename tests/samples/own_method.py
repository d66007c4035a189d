"""A user's method, game and policy for the sample runs."""

import gymnasium as gym

from f3_agents import RawPPOAgent
from f3_envs import GymGame


class Anchored(RawPPOAgent):
    class Settings(RawPPOAgent.Settings):
        anchor: float = 0.1

    def extra_loss(self, batch, output):
        drift = output.distribution.log_prob(batch.actions) - batch.log_probs
        return self.settings.anchor * drift.square().mean()


SWING = GymGame(
    lambda **arguments: gym.make("Pendulum-v1", max_episode_steps=10, **arguments),
    name="Swing",
    shifts={"heavy": {"g": 14}},
    levels={
        "train": [{"x_init": 0.5}, {"x_init": 1.0}],
        "validation": [{"x_init": 2.0}],
        "test": [{"x_init": 3.1}],
    },
)


def balance(obs):
    return int(obs[2] + obs[3] / 2 > 0)


def reply(messages):
    return "Moves: " + "RDLU"[len(messages) // 2 % 4] * 2
