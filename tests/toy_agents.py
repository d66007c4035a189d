"""Small agents for the contract's tests."""

import numpy as np

from f3_envs import WorldPlan

ICE = "F3/IceSlide-v0"
SMALL = WorldPlan("easy/train/0..19", "easy/validation/0..3", "easy/test/0..3", name="small")


class TablePolicy:
    def __init__(self, table):
        self.table = table

    def reset(self, slots, seeds):
        pass

    def act(self, obs):
        # It draws from the global generator, as careless policies do.
        return (self.table[rows(obs)] + 0.01 * np.random.rand(len(obs), 5)).argmax(1)

    def arrays(self):
        return {"table": self.table}


def rows(obs):
    return obs.reshape(len(obs), -1).astype(np.int64) @ np.arange(256) ** 2 % 499


class TableAgent:
    """Q-learning on the global generator, so that any draw made for validation would change its weights."""

    def __init__(self, rate=0.5):
        self.rate, self.table = rate, np.zeros((499, 5))

    def train(self, run):
        envs = run.make_envs(16, obs_mode="cells")
        if run.initial:
            self.table = run.initial["table"]
        if saved := run.resume():
            self.table, obs = saved["table"], envs.observe()
        else:
            obs, _ = envs.reset(seed=run.seed)
        while True:
            actions = np.where(
                np.random.rand(16) < 0.5, np.random.randint(5, size=16), self.freeze().act(obs)
            )
            after, rewards, terminated, _, _ = envs.step(actions)
            target = rewards + 0.9 * ~terminated * self.table[rows(after)].max(1)
            self.table[rows(obs), actions] += self.rate * (target - self.table[rows(obs), actions])
            obs = after
            run.safe_point()

    def freeze(self):
        return TablePolicy(self.table.copy())

    def load(self, arrays):
        return TablePolicy(arrays["table"])

    def checkpoint(self):
        return {"table": self.table}


def scripted(script):
    """An agent whose training is `script(run, envs)`."""

    class Scripted(TableAgent):
        def train(self, run):
            envs = run.make_envs(4, obs_mode="cells")
            envs.reset(seed=0)
            script(run, envs)

    return Scripted
