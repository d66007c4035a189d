"""`imitation`: DAgger (Ross et al., 2011) on the network of `ppo-raw`, with the solver as its teacher.

Unlike DAgger, it accepts any of a state's best actions, since the solver's choice among them cannot be learned. It
keeps only the newest labelled states, since a checkpoint holds them all at 1 KB each.

Unlike `ppo-raw`, it stops at `max_steps`, its Muon has a higher rate and weight decay, and its policy samples at a
lower temperature. Those settings were chosen in short trials on validation worlds.
"""

import numpy as np
import torch
from pydantic import Field
from torch import nn

from f3_agents.agents.interface import Tree
from f3_agents.agents.settings import Settings
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Count, Share, Weight
from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.networks import Step
from f3_envs.errors import F3Error


class ImitationSettings(Settings):
    max_steps: Count = 512_000
    """Training ends here if the budget is larger, since each step costs several searches and several gradients."""
    num_envs: Count = 256
    """Episodes played side by side."""
    time_limit: Count | None = 60
    """Actions in a training episode."""
    own_actions: Share = 0.6
    """The share of actions that the network chooses, and not the solver, at the end. It rises evenly from 0."""
    memory: int = Field(32_768, ge=1, le=2**20)
    """How many of the newest labelled states are kept."""
    updates: Count = 3
    """Gradient steps after each step of the envs."""
    batch_size: Count = 256
    """States in one gradient step."""
    learning_rate: float = Field(5e-3, gt=0)
    """Adam's rate at the start. Both rates fall evenly to 0."""
    muon_rate: Weight = 0.025
    """Muon's rate, for the hidden layers' matrices."""
    weight_decay: Share = 0.05
    """Of those matrices, as a share of Muon's rate."""
    temperature: Weight = 0.2
    """Of the saved policy's sampling: 0 always takes the likeliest action."""
    channels: Count = 16
    """Of the convolutions."""
    depth: Count = 6
    """Residual layers."""
    trail: Share = 0.95
    """How much of the memory that a square changed is kept at each step."""
    hidden: Count = 64
    """Units in the fully connected layer."""


class ImitationAgent(RawPPOAgent):
    """It keeps the baseline's network, optimisers and policy, and trains them by other means."""

    Settings = ImitationSettings  # type: ignore[assignment]
    settings: ImitationSettings  # type: ignore[assignment]

    def train(self, run: Run) -> None:
        s, envs = self.settings, self.make_envs(run)
        saved = self._begin(run, envs, on_board=True)
        # Half precision holds a board's colours exactly, and halves the checkpoint.
        self._states = self._seen.new_zeros((s.memory, *self._seen.shape[1:]), dtype=torch.float16)
        shape = s.memory, self.network.actions.size
        self._labels, self._count = torch.zeros(shape, dtype=torch.bool, device=run.device), 0
        if saved:
            self.restore(saved)
        total = min(run.budget, s.max_steps)
        while (done := run.steps_used / total) < 1:
            self._play(envs, s.own_actions * done)
            for optimiser, rate in zip(self._optimisers, (s.learning_rate, s.muon_rate), strict=True):
                optimiser.param_groups[0]["lr"] = rate * (1 - done)
            for _ in range(s.updates):
                self._learn()
            run.safe_point(min(run.steps_used / total, 1))

    @torch.no_grad()
    def _play(self, envs: MeteredEnv, own_share: float) -> None:
        """The solver labels each state with all its best actions, and then the network or the solver acts in it."""
        network, seen, memory = self.network, self._seen, self.settings.memory
        best = self.run.expert(envs, all_best=True).actions
        actions = (best + np.random.random(best.shape)).argmax(1)  # any action, where the solver gave up
        proved = np.flatnonzero(best.any(1))[:memory]
        rows = (self._count + np.arange(len(proved))) % memory
        self._states[rows], self._labels[rows] = seen[proved].half(), self._labels.new_tensor(best[proved])
        self._count += len(proved)
        if not self._count:
            raise F3Error("The solver found no win in these training worlds, so there is nothing to imitate.")
        if len(own := np.flatnonzero(np.random.random(len(seen)) < own_share)):
            actions[own] = network(seen[own]).distribution.sample().cpu().numpy()
        obs, rewards, terminated, truncated, info = envs.step(actions)
        self._seen = network.read(obs, Step(seen, None, actions, rewards, info["completed"], terminated))
        if len(begun := np.flatnonzero(terminated | truncated | info.get("level_up", False))):
            self._seen[begun] = network.begin(obs[begun])

    def _learn(self) -> None:
        s, muon = self.settings, self._optimisers[1].param_groups[0]
        rows = torch.randint(min(self._count, s.memory), (s.batch_size,))
        log_probs = self.network(self._states[rows].float()).distribution.log_probs.flatten(1)
        loss = (
            -log_probs.masked_fill(~self._labels[rows], -torch.inf).logsumexp(1).mean()
        )  # of any best action
        self.run.log("loss", loss)
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, error_if_nonfinite=True, foreach=True)
        for optimiser in self._optimisers:
            optimiser.step()
        for matrix in muon["params"]:
            matrix.data.mul_(1 - s.weight_decay * muon["lr"])

    def checkpoint(self) -> Tree:
        states, labels = (kept[: self._count].cpu().numpy() for kept in (self._states, self._labels))
        return super().checkpoint() | {"states": states, "labels": labels, "count": self._count}

    def restore(self, saved: Tree) -> None:
        super().restore(saved)
        self._count = count = saved["count"]
        self._states[:count] = torch.tensor(saved["states"])
        self._labels[:count] = torch.tensor(saved["labels"])
