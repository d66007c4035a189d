"""Proximal policy optimisation (Schulman et al., 2017). A test holds its update equal to Stable-Baselines3's.

Unlike in Stable-Baselines3, the actor and the critic share their hidden layers, the last rollout is shortened to fit
the budget, and the saved policy samples at `temperature`.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from f3_agents.agents.interface import Arrays, Tree
from f3_agents.agents.settings import Settings
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import ViewAgent, choose, list_offered
from f3_agents.zoo.common.curriculum import Count, Share, Weight, set_up
from f3_agents.zoo.common.network import Layers, Pass, initial_weights
from f3_agents.zoo.gradient.descent import Descent, GradientSettings
from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.runtime.jit import kernel
from f3_envs.seeds import derive_seed

MAX_NORM = 0.5  # of a gradient
POLICY_FIGURES = ("policy_gradient_loss", "entropy_loss", "approx_kl", "clip_fraction")


class RolloutSettings(Settings):
    """The settings that `ppo` and `ppo-raw` share."""

    num_envs: Count = 128
    """The number of sub-environments."""
    rollout_steps: Count = 32
    """Steps of each env between updates."""
    batch_size: int = Field(512, ge=2)
    """Transitions in one gradient step."""
    epochs: Count = 3
    """Passes over each rollout."""
    gamma: Share = 0.97
    """The discount."""
    gae_lambda: Share = 0.9
    """The lambda of generalised advantage estimation."""
    clip: float = Field(0.2, gt=0)
    """How far one update may move an action's probability ratio."""
    entropy: Weight = 0.01
    """The weight of the entropy bonus."""
    value_weight: Weight = 0.5
    """The weight of the value loss."""
    reward_scale: float = Field(0.2, gt=0)
    """Rewards are multiplied by this."""
    temperature: Weight = 0.5
    """The saved policy samples at this temperature. 1 plays as in training, and 0 takes the likeliest action."""


class PPOSettings(RolloutSettings, GradientSettings):
    hidden: Layers = (128, 64)
    """Units in each hidden layer. The actor and the critic share them."""
    sticky: Share = 0.1

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            "view": "detailed",
            "radius": 3,
            "paths": True,
            "trail": True,
            "hidden": (64, 32),
            "sticky": 0.0,
            "curriculum": ((2, 2, 0), (0.3, 2, 3)),
            "time_limit": 90,  # with shorter episodes or a lower discount, it learns few `hard` worlds
            "reward_scale": 1.0,
            "gamma": 0.96,
            "gae_lambda": 0.85,
            "epochs": 1,  # steps cost less than updates
            "rollout_steps": 16,
            "batch_size": 256,
            "learning_rate": 2e-3,
            "entropy": 0.04,
            "temperature": 0.5,
        },
        "plain": {
            "view": "plain",
            "sticky": 0.0,
            "num_envs": 32,
            "batch_size": 256,
            "epochs": 4,
            "reward_scale": 0.1,
        },
    }


class Rollout(NamedTuple):
    """A row for each env at the first step, then at the second, and so on."""

    packed: Bytes
    actions: Ints
    log_probs: Floats
    values: Floats
    advantages: Floats


def generalised_advantages(s: RolloutSettings, rewards: Any, values: Any, ended: Any, following: Any) -> Any:
    """Schulman et al. (2016), for arrays or tensors by step and env. `following` are the values after the last step."""
    advantages, ahead = 0 * values, 0.0
    for t in reversed(range(len(values))):
        future = (following + s.gae_lambda * ahead) * ~ended[t]
        advantages[t] = ahead = rewards[t] + s.gamma * future - values[t]
        following = values[t]
    return advantages


@kernel
def _clipped_objective(
    scores: Floats, actions: Ints, log_probs: Floats, gains: Floats, clip: float, bonus: float
) -> tuple[Floats, Floats]:
    """The gradient of the policy's loss by each score, and each row's POLICY_FIGURES."""
    gradient, figures = np.zeros_like(scores), np.empty((len(POLICY_FIGURES), len(scores)), np.float32)
    offered, odds = np.empty(scores.shape[1], np.int64), np.empty(scores.shape[1])
    for row, (own, taken, gain) in enumerate(zip(scores, actions, gains)):  # noqa: B905 - numba has no `strict`
        count, top, total, weighted = list_offered(own, offered), -np.inf, 0.0, 0.0
        for k in range(count):
            top = max(top, own[offered[k]])
        for k in range(count):
            odds[k] = np.exp(np.float32(own[offered[k]] - top))
            total, weighted = total + odds[k], weighted + odds[k] * own[offered[k]]
        log_total, mean_score = top + np.log(total), weighted / total
        change = own[taken] - log_total - log_probs[row]
        ratio = np.exp(change)
        clipped = min(max(ratio, 1 - clip), 1 + clip)
        pull = gain * ratio if gain * ratio <= gain * clipped else 0.0
        for k in range(count):
            slope = odds[k] / total * (pull + bonus * (own[offered[k]] - mean_score))
            gradient[row, offered[k]] = (slope - pull * (offered[k] == taken)) / len(scores)
        figures[0, row], figures[1, row] = -min(gain * ratio, gain * clipped), mean_score - log_total
        figures[2, row], figures[3, row] = ratio - 1 - change, ratio != clipped
    return gradient, figures


class PPOAgent(ViewAgent):
    Settings = PPOSettings
    settings: PPOSettings

    def train(self, run: Run) -> None:
        s = self.settings
        envs, self._view, _ = set_up(s, run, s.num_envs)
        weights = initial_weights(self._view, s.hidden, run.seed, run.initial, s.paths)
        self._descent = Descent(weights, MAX_NORM)
        self._streams = np.array([derive_seed(run.seed, "actions", slot) for slot in range(s.num_envs)])
        if saved := run.resume():
            self._descent.restore(saved["weights"], saved["optimiser"])
            self._streams, self._packed = saved["streams"], saved["packed"]
        else:
            self._packed = self._view.pack(envs.reset(seed=derive_seed(run.seed, "envs"))[0])
        while length := min(s.rollout_steps, run.steps_left // s.num_envs):
            rate = s.rate(run)
            self._update(self._collect(envs, length), rate, run)
            run.safe_point()
        if run.steps_left:  # fewer than one step an env: they are played, and too few to learn from
            envs.step(choose(self._pass(self._packed).scores, 1.0, self._streams, np.arange(s.num_envs))[0])

    def _pass(self, packed: Bytes) -> Pass:
        return Pass(self._view, self._descent.weights, packed)

    def _collect(self, envs: MeteredEnv, length: int) -> Rollout:
        s, packed, slots = self.settings, self._packed, np.arange(envs.num_envs)
        steps, cut_off = [], []
        for _ in range(length):
            seen = self._pass(packed)
            actions, log_probs = choose(seen.scores, 1.0, self._streams, slots)
            obs, rewards, terminated, cut, info = envs.step(actions)
            if cut.any():
                cut_off.append(self._view.pack(np.stack(info["final_obs"][cut]), packed[cut], actions[cut]))
            ended = terminated | cut
            steps.append((packed, actions, log_probs, seen.values, rewards * s.reward_scale, ended, cut))
            self._packed = packed = self._view.pack(obs, packed * ~ended[:, None], actions)
        *played, values, rewards, ended, cut = map(np.stack, zip(*steps, strict=True))

        last = self._pass(np.concatenate([packed, *cut_off])).values
        rewards[cut] += s.gamma * last[len(packed) :]  # what a time limit cut off still counts
        advantages = generalised_advantages(s, rewards, values, ended, last[: len(packed)])
        return Rollout(*map(np.concatenate, (*played, values, advantages)))

    def _update(self, rollout: Rollout, rate: float, run: Run) -> None:
        s, returns = self.settings, rollout.values + rollout.advantages
        run.log("explained_variance", 1 - rollout.advantages.var() / (returns.var() or np.nan))
        for _ in range(s.epochs):
            order = np.random.permutation(len(returns))
            for rows in np.split(order, range(s.batch_size, len(order), s.batch_size)):
                packed, actions, log_probs, _, gains = Rollout._make(column[rows] for column in rollout)
                if len(rows) > 1:
                    gains = (gains - gains.mean()) / (gains.std(ddof=1) + 1e-8)
                seen = self._pass(packed)
                slope, figures = _clipped_objective(seen.scores, actions, log_probs, gains, s.clip, s.entropy)
                errors = seen.values - returns[rows]
                self._descent.step(seen, slope, errors * np.float32(2 * s.value_weight / len(rows)), rate)
                for name, figure in zip(POLICY_FIGURES, figures.mean(1), strict=True):
                    run.log(name, figure)
                run.log("value_loss", errors @ errors / len(rows))

    def weights(self) -> Arrays:
        return self._descent.weights

    def checkpoint(self) -> Tree:
        return {
            "weights": self._descent.weights,
            "optimiser": self._descent.to_tree(),
            "streams": self._streams,
            "packed": self._packed,
        }
