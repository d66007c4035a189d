"""The Q-learner of `dqn` and `erl`: Stable-Baselines3's DQN update, over the compact replay."""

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
from f3_agents.zoo.common.curriculum import Count, Share, TierWeights, TrainingSettings, Weight
from f3_agents.zoo.common.network import Layers, initial_weights, list_offered
from f3_agents.zoo.common.replay import Replay
from f3_agents.zoo.common.torch_network import TorchNetwork, optimiser_state, restore_optimiser
from f3_agents.zoo.common.views import View
from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.runtime.jit import kernel
from f3_envs.runtime.streams import as_odds, below, chance
from f3_envs.seeds import derive_seed

EXPLORING_SHARE = 0.1  # of the budget, over which the chance of a random action falls from 1


class QSettings(TrainingSettings):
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
            "view": "shared",
            "trail": True,
            "sticky": 0.0,
            "curriculum": ((3, 1, 0), (1, 3, 0.5)),
            "time_limit": 40,
            "train_every": 256,
            "learning_rate": 2e-3,
            "gamma": 0.9,
            "n_steps": 3,
            "epsilon": 0.1,
            "reward_scale": 1.0,
            "temperature": 0.03,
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
        "IceSlide": {"time_limit": 20, "gamma": 0.8, "n_steps": 2, "epsilon": 0.2, "temperature": 0.04},
        "Sokoban": {"radius": 3, "time_limit": 30, "train_every": 160, "gamma": 0.85, "temperature": 0.015},
        "Teleporter": {"radius": 3, "time_limit": 100},
        "SwitchDoor": {"radius": 2, "click_radius": 0, "time_limit": 100, "batch_size": 160},
        "ColorToggle": {
            "radius": 0,
            "hidden": (64, 32),
            "time_limit": 12,
            "batch_size": 128,
            "train_every": 320,
            "gamma": 0.6,
            "n_steps": 1,
            "temperature": 0.12,
            "epsilon": 0.2,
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


class _QNetwork(TorchNetwork):
    def action_values(self, packed: Bytes) -> Tensor:
        """The state's value is added to every score, since one row of a shared view sees too little."""
        scores, values = self.forward(packed)
        return scores + values[:, None]


class _QPolicy(nn.Module):
    """The part of SB3's policy interface that its update uses. Only the online network is a submodule."""

    def __init__(self, online: _QNetwork, target: _QNetwork, double: bool) -> None:
        super().__init__()
        self.online, self._target_values, self._double = online, target.action_values, double
        self.optimizer = torch.optim.Adam(online.parameters(), eps=1e-5, fused=True)

    def set_training_mode(self, mode: bool) -> None:
        """No layer has a training mode."""

    def q_net(self, packed: Tensor) -> Tensor:
        return self.online.action_values(packed.numpy())

    def q_net_target(self, packed: Tensor) -> Tensor:
        """SB3 takes each row's greatest. Double DQN leaves it one column: the online network's choice."""
        values = self._target_values(packed.numpy())
        return values.gather(1, self.q_net(packed).argmax(1, keepdim=True)) if self._double else values


class _Drawn:
    """The part of SB3's buffer interface that its update uses: it hands over the batch just drawn."""

    batch: ReplayBufferSamples

    def sample(self, batch_size: int, env: None) -> ReplayBufferSamples:
        return self.batch


class QLearner:
    def __init__(self, settings: QSettings, run: Run, view: View, slots: int, *, double: bool) -> None:
        self._settings, self._run = settings, run
        weights = initial_weights(view, settings.hidden, run.seed, run.initial)
        self.online, self.target = (_QNetwork(view, weights).to(run.device) for _ in range(2))
        self.replay = Replay(settings.replay_size, view.width, slots, derive_seed(run.seed, "replay"))
        self._streams = np.array([derive_seed(run.seed, "actions", slot) for slot in range(slots)])
        self._updates = 0
        self._drawn = _Drawn()
        self._model = self._make_model(double)

    def _make_model(self, double: bool) -> DQN:
        s = self._settings
        model = DQN(
            _QPolicy,  # type: ignore[arg-type]
            env=None,  # type: ignore[arg-type]
            learning_rate=lambda left: s.learning_rate * (s.final_rate + (1 - s.final_rate) * left),
            device=self._run.device,
            _init_setup_model=False,
        )
        model.policy = _QPolicy(self.online, self.target, double)  # type: ignore[assignment]
        model.replay_buffer = self._drawn  # type: ignore[assignment]
        model._setup_lr_schedule()
        model._create_aliases()
        model.set_logger(RunLogger(self._run))
        return model

    @torch.no_grad()
    def act(self, slots: Ints, packed: Bytes) -> Ints:
        """Exploring actions for these slots."""
        return self.explore(slots, self.online.forward(packed)[0].contiguous().cpu().numpy())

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
            actions, returns, discounts = (
                torch.as_tensor(column[:, None], device=run.device)
                for column in (batch.actions, batch.returns * s.reward_scale, batch.discounts)
            )
            packed, reached = torch.from_numpy(batch.packed), torch.from_numpy(batch.reached)
            dones = (discounts == 0).float()
            self._drawn.batch = ReplayBufferSamples(packed, actions, reached, dones, returns, discounts)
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
