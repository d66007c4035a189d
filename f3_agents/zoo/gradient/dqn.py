"""Deep Q-learning (Mnih et al., 2015). Its update and most of its settings are in `qlearning.py`.

Departures from the paper:
- Targets sum up to `n_steps` rewards, with no off-policy correction. A time limit bootstraps.
- An action's value is its score plus one output for the whole state. The optimiser is Adam.
- Each sub-environment explores by itself, among the actions that the view offers. With `--from`, exploration starts
  at its final rate.
- The saved policy samples from a softmax, since on a grid a greedy policy that errs once repeats the error.

On Skyline Run a death ends a training episode, as a lost life does in the paper. The runner earns nothing for ground
that it covers again, so the steps after a death would teach it that running does not pay.
"""

import numpy as np

from f3_agents.agents.interface import Arrays, Tree
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import ViewAgent
from f3_agents.zoo.common.curriculum import Count, set_up
from f3_agents.zoo.common.network import Pass
from f3_agents.zoo.gradient.qlearning import QLearner, QSettings
from f3_envs.seeds import derive_seed


class DQNSettings(QSettings):
    num_envs: Count = 192
    """The number of sub-environments. With many, Python's share of the time is small."""


class DQNAgent(ViewAgent):
    Settings = DQNSettings
    settings: DQNSettings

    def train(self, run: Run) -> None:
        envs, self._view, _ = set_up(self.settings, run, self.settings.num_envs)
        self.learner = learner = QLearner(self.settings, run, self._view, envs.num_envs, double=False)
        if saved := run.resume():
            learner.restore(saved)
            self._packed = saved["packed"]
        else:
            self._packed = self._view.pack(envs.reset(seed=derive_seed(run.seed, "envs"))[0])
        everyone = np.arange(envs.num_envs)
        while run.steps_left:
            packed = self._packed
            actions = learner.explore(everyone, Pass(self._view, learner.online, packed).scores)
            obs, rewards, terminated, truncated, info = envs.step(actions)
            slots = info["stepped"].nonzero()[0]
            if "deaths" in info:  # on Skyline Run, a death ends a training episode
                if (respawned := info["deaths"] > 0).any():
                    obs = envs.reset(options={"reset_mask": respawned})[0]
                died = respawned | (truncated & (info.get("final_info", info)["deaths"] > 0))
                terminated, truncated = terminated | died, truncated & ~died
            learner.replay.add(slots, packed[slots], actions[slots], rewards[slots], terminated[slots])
            if len(cut := truncated.nonzero()[0]):
                last = self._view.pack(np.stack(info["final_obs"][cut]), packed[cut], actions[cut])
                learner.replay.cut_off(cut, last)
            self._packed = self._view.pack(obs, packed * ~(terminated | truncated)[:, None], actions)
            learner.learn()
            run.safe_point()

    def weights(self) -> Arrays:
        return self.learner.online

    def checkpoint(self) -> Tree:
        return self.learner.to_tree() | {"packed": self._packed}
