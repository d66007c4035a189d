"""The algorithm. A variant overrides `make_network`, `advantages` or `loss`."""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from f3_agents.contract.agents.interface import Arrays, Policy, Tree
from f3_agents.contract.training.metered import MeteredEnv
from f3_agents.contract.training.run import Run
from f3_agents.zoo.gradient.ppo_raw.networks import BoardNetwork, Network, PlainNetwork, square_size
from f3_agents.zoo.gradient.ppo_raw.optimisers import make_optimisers, optimiser_state, restore_optimiser
from f3_agents.zoo.gradient.ppo_raw.policy import RawPolicy
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.seeds import derive_seed


class Rollout(NamedTuple):
    """Each tensor is indexed by step and then by env."""

    seen: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor  # with the discounted value of what a time limit cut off
    ended: Tensor
    last_values: Tensor  # of each env, after the last step
    infos: list[dict[str, Any]]  # the env's, of each step


class Batch(NamedTuple):
    seen: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor


class RawPPOAgent:
    Settings = RawSettings

    def __init__(self, settings: RawSettings) -> None:
        self.settings = settings

    def make_network(self, shape: tuple[int, ...], action_space: Space[Any], square: int) -> Network:
        """`square` is the side in pixels of a board's squares, and 0 where the observation is no board."""
        if square:
            return BoardNetwork(self.settings, shape, action_space, square)
        return PlainNetwork(self.settings, shape, action_space)

    def train(self, run: Run) -> None:
        s = self.settings
        options: dict[str, Any] = {"time_limit": s.time_limit} if s.time_limit else {}
        envs = run.make_envs(s.num_envs, **options)
        saved = run.resume()
        obs = envs.observe() if saved else envs.reset(seed=derive_seed(run.seed, "envs"))[0]
        if weights := (saved["weights"] if saved else run.initial):
            self._network = self._restored(weights, obs.shape[1:], envs.single_action_space)
        else:
            self._network = self.make_network(
                obs.shape[1:], envs.single_action_space, square_size(obs) * s.board
            )
        network = self._network.to(run.device)
        self._optimisers = make_optimisers(network)
        for optimiser, state in zip(self._optimisers, saved["optimisers"] if saved else [], strict=False):
            restore_optimiser(optimiser, state)

        self._seen = network.read(torch.as_tensor(obs, device=run.device))
        if saved:
            self._seen = torch.tensor(saved["seen"], device=run.device)
        while length := min(s.rollout_steps, run.steps_left // s.num_envs):
            for optimiser, rate in zip(self._optimisers, (s.learning_rate, s.muon_rate), strict=True):
                optimiser.param_groups[0]["lr"] = rate * run.steps_left / run.budget
            rollout = self._collect(envs, length)
            columns = (
                rollout.seen,
                rollout.actions,
                rollout.log_probs,
                rollout.values,
                self.advantages(rollout),
            )
            self._update(Batch(*(column.flatten(0, 1) for column in columns)), run)
            network.check(torch.as_tensor(envs.observe(), device=run.device))
            run.safe_point()
        if run.steps_left:  # fewer than one step an env: they are played, and too few to learn from
            self._collect(envs, 1)

    @torch.no_grad()
    def _collect(self, envs: MeteredEnv, length: int) -> Rollout:
        s, network, seen = self.settings, self._network, self._seen
        tensor = functools.partial(torch.as_tensor, device=seen.device)
        steps, infos, cut_off = [], [], []
        for _ in range(length):
            distribution, value = network(seen)
            actions = distribution.sample()
            obs, rewards, terminated, truncated, info = envs.step(
                network.actions.for_env(actions.cpu().numpy())
            )
            ended, cut = tensor(terminated | truncated), tensor(truncated & ~terminated)
            if cut.any():
                cut_off.append(
                    network.read(tensor(np.stack(info["final_obs"][truncated & ~terminated])), seen[cut])
                )
            after = network.read(tensor(obs), seen, ended)
            idle = (after[:, :1] == seen[:, :1]).flatten(1).all(1) & ~ended
            reward = s.reward_scale * tensor(rewards).float() - s.idle_cost * idle
            steps.append((seen, actions, distribution.log_prob(actions), value, reward, ended, cut))
            infos.append(info)
            self._seen = seen = after
        every_seen, actions, log_probs, values, reward, ended, cut = map(
            torch.stack, zip(*steps, strict=True)
        )
        last = network(torch.cat([seen, *cut_off])).value
        reward[cut] += s.gamma * last[len(seen) :]  # a time limit is no ending: what it cut off still counts
        return Rollout(every_seen, actions, log_probs, values, reward, ended, last[: len(seen)], infos)

    def advantages(self, rollout: Rollout) -> Tensor:
        """Generalised advantages (Schulman et al., 2016). It is called once for each rollout."""
        s, values = self.settings, rollout.values
        advantages, ahead, following = torch.zeros_like(values), torch.tensor(0.0), rollout.last_values
        for t in reversed(range(len(values))):
            future = (following + s.gae_lambda * ahead) * ~rollout.ended[t]
            advantages[t] = ahead = rollout.rewards[t] + s.gamma * future - values[t]
            following = values[t]
        return advantages

    def _update(self, batch: Batch, run: Run) -> None:
        returns = batch.values + batch.advantages
        gains = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std(correction=0) + 1e-8)
        run.log("explained_variance", 1 - batch.advantages.var(correction=0) / returns.var(correction=0))
        for _ in range(self.settings.epochs):
            for rows in torch.split(torch.randperm(len(gains)), self.settings.batch_size):
                self._network.zero_grad()
                self.loss(Batch(*(column[rows] for column in batch)), gains[rows], run).backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
                for optimiser in self._optimisers:
                    optimiser.step()

    def loss(self, batch: Batch, gains: Tensor, run: Run) -> Tensor:
        """The clipped objective (Schulman et al., 2017). `gains` are the advantages, standardised over the rollout."""
        s, (distribution, value) = self.settings, self._network(batch.seen)
        change = distribution.log_prob(batch.actions) - batch.log_probs
        ratio = change.exp()
        clipped = ratio.clamp(1 - s.clip, 1 + s.clip)
        policy_loss = -torch.min(ratio * gains, clipped * gains).mean()
        value_loss = (value - (batch.values + batch.advantages)).square().mean()
        entropy_loss = distribution.divergence().mean()
        run.log("policy_gradient_loss", policy_loss)
        run.log("value_loss", value_loss)
        run.log("entropy_loss", entropy_loss)
        run.log("approx_kl", (ratio - 1 - change).mean())
        run.log("clip_fraction", (ratio != clipped).float().mean())
        total: Tensor = policy_loss + s.value_weight * value_loss + s.entropy * entropy_loss
        return total

    def _restored(self, arrays: Arrays, shape: tuple[int, ...], action_space: Space[Any]) -> Network:
        with torch.random.fork_rng([]):  # a resumed run must draw what the whole one would
            network = self.make_network(shape, action_space, int(arrays.get("square", [0])[0]))
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network

    def freeze(self) -> Policy:
        return RawPolicy(self._network, self.settings.temperature)

    def load(self, arrays: Arrays, observation_space: Space[Any], action_space: Space[Any]) -> Policy:
        network = self._restored(arrays, observation_space.shape or (), action_space)
        return RawPolicy(network, self.settings.temperature)

    def checkpoint(self) -> Tree:
        return {
            "weights": dict(self.freeze().arrays()),
            "optimisers": [optimiser_state(optimiser) for optimiser in self._optimisers],
            "seen": self._seen.cpu().numpy(),
        }
