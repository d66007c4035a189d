# The stored checkpoint and result hold this file's digest, so it must never change.
import numpy as np


class Turning:
    def __init__(self, total):
        self.total = total

    def reset(self, slots, seeds):
        pass

    def act(self, obs):
        return np.full(len(obs), self.total[0] % 4)

    def arrays(self):
        return {"total": self.total}


class CountingAgent:
    def train(self, run):
        envs = run.make_envs(4, obs_mode="cells")
        saved = run.resume()
        self.total = saved["total"] if saved else np.zeros(1, np.int64)
        if not saved:
            envs.reset(seed=run.seed)
        while run.steps_left:
            obs = envs.step(np.random.randint(4, size=4))[0]
            self.total = self.total + obs.reshape(4, -1).argmax(1).sum() + int(obs.sum())
            run.safe_point()

    def freeze(self):
        return Turning(self.total)

    def load(self, arrays):
        return Turning(arrays["total"])

    def checkpoint(self):
        return {"total": self.total}
