"""`ppo-raw`: PPO (Schulman et al., 2017). A variant overrides some of its public methods: see docs/your-method.md.

Departures from the paper, whose reasons are in docs/baselines.md:
- On a board, the network also sees a fading count of each square's changes (`trail`).
- On grids, training has a cost for actions with no effect (`idle_cost`), and shorter episodes (`time_limit`).
- A click on each colour starts as likely as each key. The entropy bonus pulls towards this prior, so `entropy_loss`
  is the divergence from the prior.
- Muon trains the weight matrices, and Adam trains the rest.
- A loss keeps the mean of continuous actions within their bounds (`bound_cost`).
- The saved policy samples at `temperature`.
"""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import torch
from gymnasium import Space
from torch import Tensor, nn

from f3_agents.agents.interface import Arrays, Policy, Tree
from f3_agents.boards import BoardInput, square_size
from f3_agents.storage.migrations.weights import renamed
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.gradient.ppo import generalised_advantages
from f3_agents.zoo.gradient.ppo_raw.distributions import Gaussian
from f3_agents.zoo.gradient.ppo_raw.networks import BoardNetwork, Network, NetworkOutput, PlainNetwork
from f3_agents.zoo.gradient.ppo_raw.optimisers import make_optimisers, optimiser_state, restore_optimiser
from f3_agents.zoo.gradient.ppo_raw.playing import RawPolicy, RememberingPolicy, Rollout, collect, weights_of
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.errors import F3Error
from f3_envs.seeds import derive_seed

SAMPLE = 16  # observations on which a frozen policy is held to the network in training


class Batch(NamedTuple):
    """A row for each transition."""

    seen: Tensor
    actions: Tensor
    log_probs: Tensor
    returns: Tensor
    advantages: Tensor  # standardised over the rollout


class RawPPOAgent:
    """`ppo-raw`, and the base of methods that change one thing in it."""

    Settings: type[RawSettings] = RawSettings
    across_levels = False  # whether returns run on through a campaign

    def __init__(self, settings: RawSettings) -> None:
        self.settings = settings

    def make_envs(self, run: Run, **options: Any) -> MeteredEnv:
        limit: dict[str, Any] = {"time_limit": self.settings.time_limit} if self.settings.time_limit else {}
        return run.make_envs(self.settings.num_envs, **limit | options)

    def make_network(self, shape: tuple[int, ...], action_space: Space[Any], square: int) -> Network:
        """`square` is the side in pixels of a board's squares, and 0 where the observation is no board."""
        if square:
            return BoardNetwork(self.settings, shape, action_space, square)
        return PlainNetwork(self.settings, shape, action_space)

    def extra_loss(self, batch: Batch, output: NetworkOutput) -> Tensor | float:
        """Added to PPO's loss. `output` is the network's on this batch."""
        return 0.0

    def _begin(self, run: Run, envs: MeteredEnv, on_board: bool) -> Tree | None:
        """Make the network and its optimisers. Returns the checkpoint that is still to be restored, if there is one."""
        saved = run.resume()
        obs = envs.observe() if saved else envs.reset(seed=derive_seed(run.seed, "envs"))[0]
        self._first, self._action_space = obs[:SAMPLE].copy(), envs.single_action_space
        if weights := (saved["weights"] if saved else run.initial):
            network = self._restored(weights, obs.shape[1:], self._action_space)
        else:
            network = self._made(obs.shape[1:], self._action_space, square_size(obs) * on_board)
        self.run, self.network = run, network.to(run.device)
        self._optimisers, self._seen = make_optimisers(network), network.begin(obs)
        # Once glibc has freed so large a block it keeps smaller ones, in place of fetching new pages for each batch.
        torch.empty(30 << 20, dtype=torch.uint8)
        return saved

    def train(self, run: Run) -> None:
        s, envs = self.settings, self.make_envs(run)
        if saved := self._begin(run, envs, s.board):
            self.restore(saved)
        network = self.network
        while length := min(s.rollout_steps, run.steps_left // s.num_envs):
            for optimiser, rate in zip(self._optimisers, (s.learning_rate, s.muon_rate), strict=True):
                optimiser.param_groups[0]["lr"] = rate * run.steps_left / run.budget
            rollout, self._seen = collect(network, envs, self._seen, length, s, self.across_levels)
            self._update(rollout)
            run.safe_point()
        if run.steps_left:  # fewer than one step an env: they are played, and too few to learn from
            collect(network, envs, self._seen, 1, s, self.across_levels)

    def advantages(self, rollout: Rollout) -> Tensor:
        """Generalised advantages (Schulman et al., 2016). It is called once for each rollout."""
        played = rollout.rewards, rollout.values, rollout.ended, rollout.last_values
        return cast(Tensor, generalised_advantages(self.settings, *played))

    def _update(self, rollout: Rollout) -> None:
        advantages = self.advantages(rollout)
        returns = rollout.values + advantages
        self.run.log("explained_variance", 1 - advantages.var(correction=0) / returns.var(correction=0))
        advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        whole = Batch(rollout.seen, rollout.actions, rollout.log_probs, returns, advantages)
        parameters = list(self.network.parameters())
        for _ in range(self.settings.epochs):
            for batch in self._batches(whole):
                for parameter in parameters:
                    parameter.grad = None
                self._loss(batch).backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True, foreach=True)
                for optimiser in self._optimisers:
                    optimiser.step()

    def _batches(self, whole: Batch) -> Iterator[Batch]:
        """One pass over a rollout, whose tensors are indexed by step and then by env."""
        order = torch.randperm(whole.returns.numel()).to(self.run.device)
        for rows in torch.split(order, self.settings.batch_size):
            yield Batch(*(column.flatten(0, 1).index_select(0, rows) for column in whole))

    def _loss(self, batch: Batch) -> Tensor:
        """The clipped objective (Schulman et al., 2017)."""
        s, run, gains = self.settings, self.run, batch.advantages
        distribution, value, _ = output = self.network(batch.seen)
        change = distribution.log_prob(batch.actions) - batch.log_probs
        ratio = change.exp()
        clipped = ratio.clamp(1 - s.clip, 1 + s.clip)
        policy_loss = -torch.min(ratio * gains, clipped * gains).mean()
        value_loss = (value - batch.returns).square().mean()
        entropy_loss = distribution.divergence().mean()
        run.log("policy_gradient_loss", policy_loss)
        run.log("value_loss", value_loss)
        run.log("entropy_loss", entropy_loss)
        run.log("approx_kl", (ratio - 1 - change).mean())
        run.log("clip_fraction", (ratio != clipped).float().mean())
        total: Tensor = policy_loss + s.value_weight * value_loss + s.entropy * entropy_loss
        if isinstance(distribution, Gaussian):  # past a bound samples act alike, so no gradient leads back
            total = total + s.bound_cost * distribution.overshoot().mean()
        return total + self.extra_loss(batch, output)

    def _made(self, shape: tuple[int, ...], action_space: Space[Any], square: int) -> Network:
        """On a board, each `Network` in it that has no way to read one is given ours."""
        network = self.make_network(shape, action_space, square)
        parts = [part for part in network.modules() if isinstance(part, Network)]
        # One that reads for itself gets it too, since the saved weights are what remember `square`.
        for part in [part for part in parts if not part.reads_for_itself] or parts[:1]:
            if square and not part.board_input:
                part.board_input = BoardInput(shape, square, self.settings.trail)
        return network

    def _restored(self, arrays: Arrays, shape: tuple[int, ...], action_space: Space[Any]) -> Network:
        with torch.random.fork_rng([]):  # a resumed run must draw what the whole one would
            squares = [int(array[0]) for name, array in arrays.items() if name.rpartition(".")[2] == "square"]
            network = self._made(shape, action_space, max(squares, default=0))
        arrays = renamed(arrays, network.state_dict())
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network

    def _policy(self, network: Network) -> Policy:
        return (RememberingPolicy if network.remembers else RawPolicy)(network, self.settings.temperature)

    @torch.no_grad()
    def _answers(self, network: Network) -> Tensor:
        """What a network in evaluation mode makes of some observations. Its mode and the generators are kept."""
        modes = {part: part.training for part in network.modules()}
        with torch.random.fork_rng([]):
            seen = torch.cat([network.eval().begin(self._first), self._seen[:SAMPLE]])
            distribution, value, _ = network(seen)
        for part, mode in modes.items():
            part.training = mode
        law = distribution.normal.loc if isinstance(distribution, Gaussian) else distribution.log_probs
        return torch.column_stack([value, law.flatten(1)])

    def freeze(self) -> Policy:
        """The policy is made as `load` makes it, so what is scored is what is saved."""
        # `make_network` may note things on its agent, which must stay those of the network in training.
        shape = self._first.shape[1:]
        network = copy.copy(self)._restored(weights_of(self.network), shape, self._action_space)
        saved, trained = self._answers(network.to(self.run.device)), self._answers(self.network)
        if not torch.allclose(saved, trained, rtol=1e-3, atol=1e-4, equal_nan=True):
            raise F3Error(
                "With the same weights, the network in training and a new one from make_network() give different "
                "outputs, so the saved policy would be wrong. Change layers only in make_network(), and keep "
                "each tensor that is random or that changes in a parameter or in a buffer (register_buffer)."
            )
        return self._policy(network)

    def load(self, arrays: Arrays, observation_space: Space[Any], action_space: Space[Any]) -> Policy:
        return self._policy(self._restored(arrays, observation_space.shape or (), action_space))

    def checkpoint(self) -> Tree:
        return {
            "weights": weights_of(self.network),
            "optimisers": [optimiser_state(optimiser) for optimiser in self._optimisers],
            "seen": self._seen.cpu().numpy(),
        }

    def restore(self, saved: Tree) -> None:
        """Take up what `checkpoint` returned. The network already has its weights."""
        for optimiser, state in zip(self._optimisers, saved["optimisers"], strict=True):
            restore_optimiser(optimiser, state)
        self._seen = torch.tensor(saved["seen"], device=self.run.device)
