"""A quick task with no goal, and an agent that plays it as well as it is told to."""

import gymnasium as gym
import numpy as np

from f3_agents import Policy
from f3_envs import GymGame


class Dial(gym.Env):
    """Three times, set the dial to the number that is shown. `pull` moves it, and `decor` does nothing."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Box(-3, 3, (1,))

    def __init__(self, pull=0.0, decor=None, pay=10.0):
        self.pull, self.pay = pull, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.aim, self.time = self.np_random.uniform(-1, 1, 1).astype("f"), 0
        self.aim[:] = (options or {}).get("aim", self.aim)
        return self.aim.copy(), {}

    def step(self, action):
        self.time += 1
        return (
            self.aim.copy(),
            -self.pay * abs(action + self.pull - self.aim).item(),
            False,
            self.time == 3,
            {},
        )


DIAL = GymGame(Dial, "Dial")


def exact(obs):
    return obs


class Turner(Policy):
    def __init__(self, error=0.0):
        self.error = float(error)

    def act(self, obs):
        return obs + self.error

    def arrays(self):
        return {"error": np.array(self.error)}
