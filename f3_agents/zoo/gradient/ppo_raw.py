"""PPO on the observation as the env gives it. Nothing here knows a game, a colour or a level.

In order: the settings, a network for any observation and one for boards, the policy, the optimiser, the training loop.
"""

import copy
import functools
import math
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.contract.agents.interface import Arrays, Policy, Tree
from f3_agents.contract.agents.settings import Settings
from f3_agents.contract.training.metered import MeteredEnv
from f3_agents.contract.training.run import Run
from f3_agents.zoo.common.curriculum import Count, Share, Weight
from f3_envs.arrays import Array, Ints
from f3_envs.seeds import derive_seed

COLOURS = 16  # that a board may have
MAX_CELLS = 32  # along a board's side


class RawSettings(Settings):
    board: bool = True
    """Whether an image of flat squares in few colours is read as a board."""
    channels: Count = 16
    """Of the convolutions."""
    depth: Count = 6
    """A board's residual layers."""
    trail: Share = 0.95
    """On a board, how much of the memory that a square changed is kept at each step."""
    hidden: Count = 128
    """Units in a fully connected layer."""
    num_envs: Count = 128
    """Episodes played side by side."""
    rollout_steps: Count = 32
    """Steps of each env between updates."""
    batch_size: int = Field(512, ge=2)
    """Transitions in one gradient step."""
    epochs: Count = 3
    """Passes over each rollout."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's rate at the start. Both rates fall evenly to 0."""
    muon_rate: Weight = 0.003
    """Muon's rate, for the hidden layers' matrices."""
    gamma: Share = 0.97
    """The discount."""
    gae_lambda: Share = 0.9
    """How far advantages look ahead."""
    clip: float = Field(0.2, gt=0)
    """How far one update may move an action's probability ratio."""
    entropy: Weight = 0.01
    """The bonus for keeping actions uncertain."""
    value_weight: Weight = 0.5
    """The critic's share of the loss."""
    reward_scale: float = Field(0.2, gt=0)
    """Rewards are multiplied by this."""
    idle_cost: Weight = 0.0
    """Taken from the reward, in training, of an action that leaves the observation as it was."""
    time_limit: Count | None = None
    """Actions in a training episode. By default, the game's own limit."""
    temperature: Weight = 0.5
    """Of the saved policy's sampling: 1 plays as in training, and 0 always takes the likeliest action."""

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            "hidden": 64,
            "rollout_steps": 16,
            "batch_size": 256,
            "epochs": 1,
            "learning_rate": 2e-3,
            "muon_rate": 0.006,
            "gamma": 0.95,
            "gae_lambda": 0.7,
            "entropy": 0.03,
            "value_weight": 5.0,
            "reward_scale": 1.0,
            "idle_cost": 0.02,
            "time_limit": 60,
        },
        "plain": {"num_envs": 32, "batch_size": 256, "reward_scale": 0.1},
    }


class NetworkOutput(NamedTuple):
    log_probs: Tensor  # of each action
    value: Tensor
    log_prior: Tensor  # the distribution that the entropy bonus pulls towards


def _head(inputs: int, outputs: int) -> nn.Linear:
    """Starts at zero, so that the first policy is the prior."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class PlainNetwork(nn.Module):
    """Two hidden layers. An image first goes through convolutions that halve it until it is small."""

    def __init__(self, s: RawSettings, shape: tuple[int, ...], actions: int) -> None:
        super().__init__()
        self.convolutions, inputs = nn.Sequential(), math.prod(shape)
        if len(shape) == 3:
            self.axes = (0, 1, 2, 3) if shape[0] < shape[2] else (0, 3, 1, 2)  # planes go first
            height, width, planes = (shape[axis - 1] for axis in (*self.axes[2:], self.axes[1]))
            while not self.convolutions or max(height, width) > 8:
                stride = 2 if max(height, width) > 8 else 1
                self.convolutions.extend([nn.Conv2d(planes, s.channels, 3, stride, 1), nn.ReLU()])
                height, width, planes = -(-height // stride), -(-width // stride), s.channels
            inputs = height * width * planes
        self.body = nn.Sequential(
            nn.Linear(inputs, s.hidden), nn.ReLU(), nn.Linear(s.hidden, s.hidden), nn.ReLU()
        )
        self.head = _head(s.hidden, actions + 1)

    def read(self, obs: Tensor, before: Tensor | None = None, fresh: Tensor | None = None) -> Tensor:
        """What is seen: the observation, and then any memory. This network has none."""
        return obs[:, None].clone()

    def forward(self, seen: Tensor) -> NetworkOutput:
        x = seen[:, 0].float()  # brought to a small range, with no running statistics
        if self.convolutions:
            x = self.convolutions(functional.layer_norm(x, x.shape[1:]).permute(self.axes))
        else:
            x = x.sign() * x.abs().log1p()
        out = self.head(self.body(x.flatten(1)))
        scores = out[:, :-1]
        return NetworkOutput(scores.log_softmax(1), out[:, -1], torch.zeros_like(scores).log_softmax(1))


def square_size(frames: Array) -> int:
    """The side in pixels of the flat squares that these images are made of, or 0 if they are no board."""
    frames = frames[..., None] if frames.ndim == 3 else frames
    if frames.ndim != 4 or frames.dtype != np.uint8 or frames.shape[1] < frames.shape[3]:
        return 0
    _, height, width, planes = frames.shape
    rows = np.flatnonzero((frames[:, 1:] != frames[:, :-1]).any((0, 2, 3))) + 1
    columns = np.flatnonzero((frames[:, :, 1:] != frames[:, :, :-1]).any((0, 1, 3))) + 1
    size = math.gcd(height, width, *rows, *columns)
    if not 4 * size <= max(height, width) <= MAX_CELLS * size:
        return 0
    return size * (len(np.unique(frames[:, ::size, ::size].reshape(-1, planes), axis=0)) <= COLOURS)


class BoardNetwork(nn.Module):
    """Residual convolutions over a board's squares, with each colour as a symbol that means nothing at first.

    If there are at least as many actions as squares, the last ones are scored by place, as clicks.
    """

    square: Tensor
    palette: Tensor

    def __init__(self, s: RawSettings, shape: tuple[int, ...], actions: int, square: int) -> None:
        super().__init__()
        self.register_buffer("square", torch.tensor([square]))
        self.register_buffer("palette", torch.full((COLOURS, math.prod(shape[2:])), math.inf))
        places = shape[0] * shape[1] // square**2
        keys = actions - places if actions >= places else actions
        self.first = nn.Conv2d(COLOURS, s.channels, 3, padding=1)
        self.fading, self.trail = s.trail, nn.Parameter(torch.randn(s.channels) / 4)
        self.context = nn.Linear(s.channels, s.channels)
        self.layers = nn.ModuleList(nn.Conv2d(s.channels, s.channels, 3, padding=1) for _ in range(s.depth))
        self.click = _head(s.channels, 1) if keys < actions else None
        self.body = nn.Sequential(nn.Linear(COLOURS * (s.channels + 2) + s.channels, s.hidden), nn.ReLU())
        self.head = _head(s.hidden, keys + 2)  # then the score of a click on the margin, and the value
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def read(self, obs: Tensor, before: Tensor | None = None, fresh: Tensor | None = None) -> Tensor:
        """Each square's colour, and a fading count of its changes in this episode, which a `fresh` one lacks."""
        cells = self._colours(obs).float()
        trail = torch.zeros_like(cells)
        if before is not None:
            trail = self.fading * before[:, 1] + (cells != before[:, 0])
        if fresh is not None:
            trail[fresh] = 0
        return torch.stack([cells, trail], 1)

    def _colours(self, obs: Tensor) -> Tensor:
        """Each square's colour, numbered in the order in which training met them. Any other is the nearest."""
        size = int(self.square)
        pixels = obs.reshape(*obs.shape[:3], -1)[:, ::size, ::size].float()
        while True:
            known = self.palette[self.palette[:, 0].isfinite()]
            if len(known):
                nearness, cells = (2 * pixels @ known.T - known.square().sum(1)).max(3)
                new = pixels[nearness < pixels.square().sum(3)]
                if not (self.training and len(new) and len(known) < COLOURS):
                    return cells
            self.palette[len(known)] = new[0] if len(known) else pixels[0, 0, 0]

    def check(self, obs: Tensor) -> None:
        """The first frames were a board, but a later one may have finer detail or more colours."""
        size = int(self.square)
        drawn = self.palette[self._colours(obs)].repeat_interleave(size, 1).repeat_interleave(size, 2)
        if (drawn.view(obs.shape) != obs).any():
            warnings.warn(
                f"ppo-raw took this env's frames for squares of {size} pixels in at most {COLOURS} colours, and "
                "now misreads some. Train it with --set board=false.",
                stacklevel=1,
            )

    def forward(self, seen: Tensor) -> NetworkOutput:
        # The margin, in the corner's colour, costs nothing: boards of like size are cropped together.
        cells, trail = seen[:, 0].long(), seen[:, 1]
        differs = cells != cells[:, :1, :1]
        rows, columns = _span(differs.any(2)), _span(differs.any(1))
        order = (rows.sum(1) * columns.sum(1)).argsort(stable=True)
        groups = order.chunk(min(3, 1 + len(seen) // 32))
        parts = [self._look(cells[group], trail[group], rows[group], columns[group]) for group in groups]
        summary, clicks = (torch.cat(part)[order.argsort()] for part in zip(*parts, strict=True))
        out = self.head(self.body(summary))
        scores = out[:, :-2]
        prior = torch.zeros_like(scores)
        if self.click:  # each colour starts as likely as one key, however many squares it covers
            cells, inside = cells.flatten(1), (rows[:, :, None] & columns[:, None]).flatten(1)
            counts = out.new_zeros(len(seen), COLOURS).scatter_add(1, cells, torch.ones_like(clicks))
            scores = torch.cat([scores, clicks.where(inside, out[:, -2:-1])], 1)
            prior = torch.cat([prior, -counts.gather(1, cells).log()], 1)
        return NetworkOutput((scores + prior).log_softmax(1), out[:, -1], prior.log_softmax(1))

    def _look(self, cells: Tensor, trail: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """A summary of each board, and a score for each square."""
        ys, xs = rows.any(0).nonzero()[:, 0].tolist(), columns.any(0).nonzero()[:, 0].tolist()
        crop = np.s_[:, ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
        inside = (rows[:, :, None] & columns[:, None])[crop][..., None].float()
        colours = torch.eye(COLOURS, device=cells.device)[cells[crop]] * inside
        mask = inside.permute(0, 3, 1, 2)
        x = self.first(colours.permute(0, 3, 1, 2))
        x = (x + (trail[crop][..., None].log1p() * self.trail).permute(0, 3, 1, 2)).relu() * mask
        x = x + self.context(_strongest(x))[:, :, None, None]
        for layer in self.layers:
            x = x + layer((x * mask).relu_())
        x = (x * mask).relu_()

        # What lies at each colour's squares, and where they are. Whatever is unique, such as a player, stands out.
        features, members = x.permute(0, 2, 3, 1).flatten(1, 2), colours.flatten(1, 2).transpose(1, 2)
        shares = members / members.sum(2, keepdim=True).clamp(min=1)
        places = torch.cartesian_prod(*(torch.linspace(-2, 2, n, device=x.device) for n in cells.shape[1:]))
        centres = shares @ places.view(*cells.shape[1:], 2)[crop[1:]].flatten(0, 1)
        summary = torch.cat([(shares @ features).flatten(1), centres.flatten(1), _strongest(x)], 1)
        clicks = x.new_zeros(cells.shape if self.click else (len(cells), 0, 0))
        if self.click:
            clicks[crop] = self.click(features).view(inside.shape[:3])
        return summary, clicks.flatten(1)


def _span(marked: Tensor) -> Tensor:
    """All from the first mark to the last, or everything if there is none."""
    marked = marked | ~marked.any(1, keepdim=True)
    return (marked.cumsum(1) > 0) & (marked.flip(1).cumsum(1).flip(1) > 0)


def _strongest(x: Tensor) -> Tensor:
    return functional.adaptive_max_pool2d(x, 1).flatten(1)


Network = PlainNetwork | BoardNetwork


def make_network(s: RawSettings, shape: tuple[int, ...], actions: int, square: int) -> Network:
    return BoardNetwork(s, shape, actions, square) if square else PlainNetwork(s, shape, actions)


class RawPolicy(Policy):
    def __init__(self, network: Network, temperature: float) -> None:
        self._network, self._temperature = copy.deepcopy(network).cpu().eval(), max(temperature, 1e-9)
        self._sampler = SlotSampler()
        self._seen: dict[int, Tensor] = {}  # by slot

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)
        for slot in slots.tolist():
            self._seen.pop(slot, None)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        frames, playing = torch.tensor(obs), slots.tolist()
        before = [
            self._seen.get(slot, now) for slot, now in zip(playing, self._network.read(frames), strict=True)
        ]
        seen = self._network.read(frames, torch.stack(before))
        self._seen.update(zip(playing, seen, strict=True))
        return self._sampler.sample(playing, self._network(seen).log_probs.numpy() / self._temperature)

    def arrays(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self._network.state_dict().items()}


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made nearly orthogonal, so that rare directions learn too (Jordan et al., 2024)."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for weight in self.param_groups[0]["params"]:
            momentum = (
                self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.1)
            )
            x = weight.grad.lerp(momentum, 0.9).flatten(1)
            x /= x.norm() + 1e-12
            for _ in range(5):  # Newton-Schulz steps, which take the singular values towards 1
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            weight.sub_(x.view(weight.shape), alpha=self.param_groups[0]["lr"])


def make_optimisers(network: Network) -> tuple[torch.optim.Adam, Muon]:
    """Muon takes the hidden layers' matrices, and Adam the biases and heads."""
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, weight in network.named_parameters():
        (others if weight.ndim == 1 or name.startswith(("head", "click")) else matrices).append(weight)
    return torch.optim.Adam(others, eps=1e-5), Muon(matrices, {"lr": 0.0})


def optimiser_state(optimiser: torch.optim.Optimizer) -> Tree:
    return {
        str(index): {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        for index, moments in optimiser.state_dict()["state"].items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, saved: Tree) -> None:
    state = {int(index): {k: torch.tensor(v) for k, v in moments.items()} for index, moments in saved.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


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

    def train(self, run: Run) -> None:
        s = self.settings
        options: dict[str, Any] = {"time_limit": s.time_limit} if s.time_limit else {}
        envs = run.make_envs(s.num_envs, **options)
        saved = run.resume()
        obs = envs.observe() if saved else envs.reset(seed=derive_seed(run.seed, "envs"))[0]
        if weights := (saved["weights"] if saved else run.initial):
            self._network = self._restored(weights, obs.shape[1:], envs.action_count)
        else:
            self._network = make_network(s, obs.shape[1:], envs.action_count, square_size(obs) * s.board)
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
            self._update(self._collect(envs, length), run)
            if isinstance(network, BoardNetwork):
                network.check(torch.as_tensor(envs.observe(), device=run.device))
            run.safe_point()
        if run.steps_left:  # fewer than one step an env: they are played, and too few to learn from
            self._collect(envs, 1)

    @torch.no_grad()
    def _collect(self, envs: MeteredEnv, length: int) -> Batch:
        """A rollout, with its advantages (Schulman et al., 2016)."""
        s, network, seen = self.settings, self._network, self._seen
        tensor = functools.partial(torch.as_tensor, device=seen.device)
        steps, cut_off = [], []
        for _ in range(length):
            log_probs, value, _ = network(seen)
            actions = torch.multinomial(log_probs.exp(), 1)
            obs, rewards, terminated, truncated, info = envs.step(actions[:, 0].cpu().numpy())
            ended, cut = tensor(terminated | truncated), tensor(truncated & ~terminated)
            if cut.any():
                cut_off.append(
                    network.read(tensor(np.stack(info["final_obs"][truncated & ~terminated])), seen[cut])
                )
            after = network.read(tensor(obs), seen, ended)
            idle = (after[:, :1] == seen[:, :1]).flatten(1).all(1) & ~ended
            reward = s.reward_scale * tensor(rewards).float() - s.idle_cost * idle
            steps.append((seen, actions, log_probs.gather(1, actions)[:, 0], value, reward, ended, cut))
            self._seen = seen = after
        *played, values, reward, ended, cut = map(torch.stack, zip(*steps, strict=True))

        last = network(torch.cat([seen, *cut_off])).value
        reward[cut] += s.gamma * last[len(seen) :]  # a time limit is no ending: what it cut off still counts
        advantages, ahead, following = torch.zeros_like(values), 0.0, last[: len(seen)]
        for t in reversed(range(length)):
            future = (following + s.gae_lambda * ahead) * ~ended[t]
            advantages[t] = ahead = reward[t] + s.gamma * future - values[t]
            following = values[t]
        return Batch(*(x.flatten(0, 1) for x in (*played, values, advantages)))

    def _update(self, batch: Batch, run: Run) -> None:
        """Gradient steps on the clipped objective (Schulman et al., 2017)."""
        s, returns = self.settings, batch.values + batch.advantages
        gains = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std(correction=0) + 1e-8)
        run.log("explained_variance", 1 - batch.advantages.var(correction=0) / returns.var(correction=0))
        for _ in range(s.epochs):
            for rows in torch.split(torch.randperm(len(gains)), s.batch_size):
                log_probs, value, log_prior = self._network(batch.seen[rows])
                change = log_probs.gather(1, batch.actions[rows])[:, 0] - batch.log_probs[rows]
                ratio = change.exp()
                clipped = ratio.clamp(1 - s.clip, 1 + s.clip)
                policy_loss = -torch.min(ratio * gains[rows], clipped * gains[rows]).mean()
                value_loss = (value - returns[rows]).square().mean()
                entropy_loss = (log_probs.exp() * (log_probs - log_prior)).sum(1).mean()
                self._network.zero_grad()
                (policy_loss + s.value_weight * value_loss + s.entropy * entropy_loss).backward()
                nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
                for optimiser in self._optimisers:
                    optimiser.step()
                run.log("policy_gradient_loss", policy_loss)
                run.log("value_loss", value_loss)
                run.log("entropy_loss", entropy_loss)
                run.log("approx_kl", (ratio - 1 - change).mean())
                run.log("clip_fraction", (ratio != clipped).float().mean())

    def _restored(self, arrays: Arrays, shape: tuple[int, ...], actions: int) -> Network:
        with torch.random.fork_rng([]):  # a resumed run must draw what the whole one would
            network = make_network(self.settings, shape, actions, int(arrays.get("square", [0])[0]))
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return network

    def freeze(self) -> Policy:
        return RawPolicy(self._network, self.settings.temperature)

    def load(
        self, arrays: Arrays, observation_space: spaces.Box, action_space: "spaces.Discrete[Any]"
    ) -> Policy:
        network = self._restored(arrays, observation_space.shape, int(action_space.n))
        return RawPolicy(network, self.settings.temperature)

    def checkpoint(self) -> Tree:
        return {
            "weights": dict(self.freeze().arrays()),
            "optimisers": [optimiser_state(optimiser) for optimiser in self._optimisers],
            "seen": self._seen.cpu().numpy(),
        }
