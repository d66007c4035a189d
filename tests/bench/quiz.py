"""A game of one question, and an agent that knows a set share of the answers. Tests edit copies of this."""

import gymnasium as gym
import numpy as np

from f3_agents import Policy
from f3_envs import GymGame


class Quiz(gym.Env):
    """It shows the answer, and how hard the question is."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.card = self.np_random.random(2, np.float32)
        return self.card, {}

    def step(self, action):
        right = bool(action == round(self.card[0]))
        return self.card, float(right), True, False, {"is_success": right}


ONE, TWO = GymGame(Quiz, name="One"), GymGame(Quiz, name="Two")


class Answers(Policy):
    def __init__(self, skill):
        self.skill = float(skill)

    def act(self, obs):
        return np.where(obs[:, 1] < self.skill, obs[:, 0].round(), 1 - obs[:, 0].round()).astype(int)

    def arrays(self):
        return {"skill": np.array(self.skill)}


class Pupil:
    def __init__(self, skill=0.5, sticky=0.0):
        self.skill, self.sticky, self.known = skill, sticky, 0.0

    def train(self, run):
        envs = run.make_envs(4, sticky=self.sticky)
        envs.reset(seed=run.seed)
        while run.steps_left:
            envs.step(np.zeros(4, int))
            self.known = self.skill + run.seed / 100
            run.safe_point()

    def freeze(self):
        return Answers(self.known)

    def load(self, arrays):
        return Answers(arrays["skill"])
