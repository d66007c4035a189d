"""The Q-learner of `dqn` and `erl`. A test holds its update equal to Stable-Baselines3's."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from f3_agents.agents.interface import Tree
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import list_offered
from f3_agents.zoo.common.curriculum import Count, Share, TierWeights, Weight
from f3_agents.zoo.common.network import Layers, Pass, initial_weights
from f3_agents.zoo.common.replay import Batch, Replay
from f3_agents.zoo.common.views import View
from f3_agents.zoo.gradient.descent import Descent, GradientSettings, copy_into
from f3_envs.arrays import Floats, Ints
from f3_envs.runtime.jit import kernel
from f3_envs.runtime.streams import as_odds, below, chance
from f3_envs.seeds import derive_seed

EXPLORING_SHARE = 0.1  # of the budget, over which the chance of a random action falls from 1
MAX_NORM = 10.0  # of a gradient


class QSettings(GradientSettings):
    hidden: Layers = (64, 64)
    """Units in each hidden layer."""
    replay_size: int = Field(150_000, ge=1, le=5_000_000)
    """Observations that the replay keeps."""
    batch_size: int = Field(256, ge=1, le=65_536)
    """Transitions in one gradient step."""
    train_every: Count = 192
    """Env steps for each gradient step."""
    target_every: Count = 50
    """Gradient steps between copies to the target network."""
    gamma: Share = 0.96
    """The discount."""
    n_steps: int = Field(6, ge=1, le=100)
    """Rewards summed before a value is bootstrapped."""
    epsilon: Share = 0.05
    """The chance of a random action, to which it falls from 1 over the budget's first tenth."""
    reward_scale: float = Field(0.2, gt=0)
    """Rewards are multiplied by this."""
    temperature: Weight = 0.01
    """The saved policy samples at this temperature, in units of scaled reward. 0 takes the best action."""
    # On Skyline Run, short episodes from the flags of `hard` worlds fill the replay with obstacles.
    sticky: Share = 0.2
    checkpoint_starts: Share = 0.8
    time_limit: Count | None = 100
    curriculum: tuple[TierWeights, TierWeights] | None = ((1, 1, 2), (0, 1, 6))

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            "view": "detailed",
            "radius": 2,
            "paths": True,
            "hidden": (64, 32),
            "trail": True,
            "sticky": 0.0,
            "curriculum": ((2, 2, 0), (0.3, 2, 3)),
            "time_limit": 90,
            "train_every": 512,
            "learning_rate": 2e-3,
            "gamma": 0.96,  # with 0.9 it learns few `hard` mazes, and a little more of Sokoban
            "n_steps": 3,
            "epsilon": 0.1,
            "reward_scale": 1.0,
            "temperature": 0.005,
        },
        "plain": {
            "view": "plain",
            "sticky": 0.0,
            "train_every": 32,
            "batch_size": 128,
            "reward_scale": 1.0,
            "time_limit": None,
            "curriculum": None,
            "gamma": 0.97,
            "n_steps": 4,
            "epsilon": 0.02,
            "temperature": 0.005,
        },
    }


@kernel
def epsilon_greedy(scores: Floats, odds: int, streams: Ints, slots: Ints) -> Ints:
    """Each row flips its slot's own coin, and takes the best action or any that the view offers."""
    actions, offered = np.empty(len(scores), np.int64), np.empty(scores.shape[1], np.int64)
    for row in range(len(scores)):
        actions[row] = np.argmax(scores[row])
        if chance(streams, slots[row], odds):
            count = list_offered(scores[row], offered)
            actions[row] = offered[below(streams, slots[row], count)]
    return actions


class QLearner:
    """An action's value is its score plus the state's value, since one row of a shared view sees too little."""

    def __init__(self, settings: QSettings, run: Run, view: View, slots: int, *, double: bool) -> None:
        self._settings, self._run, self._view, self._double = settings, run, view, double
        self.target = initial_weights(view, settings.hidden, run.seed, run.initial, settings.paths)
        self._descent = Descent(self.target, MAX_NORM)
        self.online = self._descent.weights
        self.replay = Replay(settings.replay_size, view.width, slots, derive_seed(run.seed, "replay"))
        self._streams = np.array([derive_seed(run.seed, "actions", slot) for slot in range(slots)])
        self._updates = 0

    def explore(self, slots: Ints, scores: Floats) -> Ints:
        run, final = self._run, self._settings.epsilon
        # A policy to continue from has explored already, and random play would wash it out of the replay.
        left = 0 if run.initial else max(1 - run.steps_used / run.budget / EXPLORING_SHARE, 0)
        return epsilon_greedy(scores, as_odds(final + (1 - final) * left), self._streams, slots)

    def learn(self) -> None:
        """Take the gradient steps that are due by now."""
        s, run = self._settings, self._run
        while self._updates < run.steps_used // s.train_every:
            batch = self.replay.sample(s.batch_size, s.n_steps, s.gamma)
            if batch is None:
                return
            self._update(batch)
            self._updates += 1
            if self._updates % s.target_every == 0:
                copy_into(self.target, self.online)

    def _update(self, batch: Batch) -> None:
        """One step on the Huber loss. In Double DQN the online network chooses the action that follows."""
        s, rows = self._settings, np.arange(len(batch.actions))
        after = Pass(self._view, self.target, batch.reached)
        chooser = Pass(self._view, self.online, batch.reached, after.tokens) if self._double else after
        future = after.scores[rows, chooser.scores.argmax(1)] + after.values
        targets = s.reward_scale * batch.returns + batch.discounts * future
        seen = Pass(self._view, self.online, batch.packed)
        errors = seen.scores[rows, batch.actions] + seen.values - targets
        slopes, by_score = errors.clip(-1, 1), np.zeros_like(seen.scores)
        by_score[rows, batch.actions] = by_value = slopes / len(rows)
        self._descent.step(seen, by_score, by_value, s.rate(self._run))
        self._run.log("loss", by_value @ (errors - slopes / 2))

    def to_tree(self) -> Tree:
        return {
            "online": self.online,
            "target": self.target,
            "optimiser": self._descent.to_tree(),
            "replay": self.replay.to_tree(),
            "streams": self._streams,
            "updates": self._updates,
        }

    def restore(self, tree: Tree) -> None:
        self._descent.restore(tree["online"], tree["optimiser"])
        copy_into(self.target, tree["target"])
        self.replay.restore(tree["replay"])
        self._streams[:], self._updates = tree["streams"], tree["updates"]
