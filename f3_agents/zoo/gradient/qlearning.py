"""The Q-learner of `dqn` and `erl`: Stable-Baselines3's DQN update, over the compact replay."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from stable_baselines3 import DQN
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.utils import polyak_update
from torch import Tensor, nn

from f3_agents.adapters.sb3_log import RunLogger
from f3_agents.contract.agents.interface import Arrays, Tree
from f3_agents.contract.agents.settings import Formerly
from f3_agents.contract.training.run import Run
from f3_agents.zoo.common.curriculum import Count, Share, TierWeights, Weight
from f3_agents.zoo.common.network import Layers, initial_weights, list_offered
from f3_agents.zoo.common.replay import Batch, Replay
from f3_agents.zoo.common.torch_network import (
    GradientSettings,
    TorchNetwork,
    optimiser_state,
    restore_optimiser,
)
from f3_agents.zoo.common.views import View
from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.runtime.jit import kernel
from f3_envs.runtime.streams import as_odds, below, chance
from f3_envs.seeds import derive_seed

EXPLORING_SHARE = 0.1  # of the budget, over which the chance of a random action falls from 1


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
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's rate at the start. It falls evenly to `final_rate` times this."""
    final_rate: Share = 0.05
    """The share of the learning rate that is left at the budget's end."""
    gamma: Share = 0.96
    """The discount."""
    n_steps: int = Field(6, ge=1, le=100)
    """Rewards summed before a value is bootstrapped."""
    epsilon: Share = 0.05
    """The chance of a random action, to which it falls from 1 over the budget's first tenth."""
    reward_scale: float = Field(0.2, gt=0)
    """Rewards are multiplied by this."""
    death_ends: Annotated[bool, Formerly(False)] = True
    """Skyline: a death ends a training episode, and nothing after it counts."""
    temperature: Weight = 0.01
    """Of the saved policy's sampling, in units of scaled reward. 0 always takes the best action."""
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
            "curriculum": ((3, 1, 0), (1, 3, 0.5)),
            "time_limit": 50,
            "train_every": 512,
            "learning_rate": 2e-3,
            "gamma": 0.9,
            "n_steps": 3,
            "epsilon": 0.1,
            "reward_scale": 1.0,
            "temperature": 0.01,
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


class _Update(nn.Module):
    """The parts of SB3's policy and buffer that its update uses. Only the online network is a submodule.

    SB3 takes a column of what each network gives. Here they give only that column.
    """

    batch: Batch

    def __init__(self, online: TorchNetwork, target: TorchNetwork, double: bool) -> None:
        super().__init__()
        self.online, self._target, self._double = online, target.evaluate, double
        self.optimizer = torch.optim.Adam(online.parameters(), eps=1e-5, fused=True)
        self._tensor = functools.partial(torch.as_tensor, device=online.layers["w0"].device)

    def set_training_mode(self, mode: bool) -> None:
        """No layer has a training mode."""

    def sample(self, batch_size: int, env: None) -> ReplayBufferSamples:
        batch = self.batch
        columns = (
            np.zeros_like(batch.actions),
            (batch.discounts == 0).astype(np.float32),
            batch.returns,
            batch.discounts,
        )
        first, dones, returns, discounts = (self._tensor(column[:, None]) for column in columns)
        packed, reached = torch.from_numpy(batch.packed), torch.from_numpy(batch.reached)
        return ReplayBufferSamples(packed, first, reached, dones, returns, discounts)

    def q_net(self, packed: Tensor) -> Tensor:
        """The state's value is added to every score, since one row of a shared view sees too little."""
        scores, taken, values = self.online.forward(packed.numpy(), self.batch.actions)
        return scores.gather(1, taken) + values[:, None]

    def q_net_target(self, packed: Tensor) -> Tensor:
        """Of the best action, which in Double DQN the online network chooses."""
        scores, values = self._target(packed.numpy())
        best = (self.online.evaluate(packed.numpy())[0] if self._double else scores).argmax(1)
        return self._tensor(scores[np.arange(len(best)), best] + values)[:, None]


class QLearner:
    def __init__(self, settings: QSettings, run: Run, view: View, slots: int, *, double: bool) -> None:
        self._settings, self._run = settings, run
        weights = initial_weights(view, settings.hidden, run.seed, run.initial, settings.paths)
        self.online, self.target = (TorchNetwork(view, weights).to(run.device) for _ in range(2))
        self.replay = Replay(settings.replay_size, view.width, slots, derive_seed(run.seed, "replay"))
        self._streams = np.array([derive_seed(run.seed, "actions", slot) for slot in range(slots)])
        self._updates = 0
        self._update = _Update(self.online, self.target, double)
        self._model = self._make_model()

    def _make_model(self) -> DQN:
        s = self._settings
        model = DQN(
            _Update,  # type: ignore[arg-type]
            env=None,  # type: ignore[arg-type]
            learning_rate=lambda left: s.learning_rate * (s.final_rate + (1 - s.final_rate) * left),
            device=self._run.device,
            _init_setup_model=False,
        )
        model.policy = model.replay_buffer = self._update  # type: ignore[assignment]
        model._setup_lr_schedule()
        model._create_aliases()
        model.set_logger(RunLogger(self._run))
        return model

    def act(self, slots: Ints, packed: Bytes) -> Ints:
        """Exploring actions for these slots."""
        return self.explore(slots, self.online.evaluate(packed)[0])

    def explore(self, slots: Ints, scores: Floats) -> Ints:
        run, final = self._run, self._settings.epsilon
        # A policy to continue from has explored already, and random play would wash it out of the replay.
        left = 0 if run.initial else max(1 - run.steps_used / run.budget / EXPLORING_SHARE, 0)
        return epsilon_greedy(scores, as_odds(final + (1 - final) * left), self._streams, slots)

    def learn(self) -> None:
        """Take the gradient steps that are due by now."""
        s, run = self._settings, self._run
        self._model._current_progress_remaining = run.steps_left / run.budget
        while self._updates < run.steps_used // s.train_every:
            batch = self.replay.sample(s.batch_size, s.n_steps, s.gamma)
            if batch is None:
                return
            self._update.batch = batch._replace(returns=batch.returns * s.reward_scale)
            self._model.train(gradient_steps=1, batch_size=s.batch_size)
            self._updates += 1
            if self._updates % s.target_every == 0:
                polyak_update(self.online.parameters(), self.target.parameters(), 1.0)

    def weights(self) -> Arrays:
        return self.online.weights()

    def to_tree(self) -> Tree:
        return {
            "online": self.online.weights(),
            "target": self.target.weights(),
            "optimiser": optimiser_state(self._model.policy.optimizer),
            "replay": self.replay.to_tree(),
            "streams": self._streams,
            "updates": self._updates,
        }

    def restore(self, tree: Tree) -> None:
        self.online.set_weights(tree["online"])
        self.target.set_weights(tree["target"])
        restore_optimiser(self._model.policy.optimizer, tree["optimiser"])
        self.replay.restore(tree["replay"])
        self._streams[:], self._updates = tree["streams"], tree["updates"]
