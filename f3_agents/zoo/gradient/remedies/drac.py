"""`ppo-drac`: data-regularised actor-critic (Raileanu et al., 2021).

It adds two losses on an augmented frame: the negative log-probability of an action that was drawn on the clean frame,
and half the squared error from the clean frame's value. Unlike in the paper, the action is transformed with the frame:
a click is shifted, and on our grids any action is also turned or mirrored.
"""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from f3_agents.agents.tracks import SYMMETRIES
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Weight
from f3_agents.zoo.gradient.ppo_raw.agent import Batch, RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.networks import NetworkOutput, PlainNetwork
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.errors import F3Error
from f3_envs.grid.screen import PLAIN_ACTION, PLAIN_CELL


class DrACSettings(RawSettings):
    agreement: Weight = 0.1
    """The weight of the two losses on augmented frames."""
    shift: float = Field(1 / 16, ge=0, le=0.5)
    """The most that a frame is moved, as a share of its side. The edge is repeated."""
    turns: bool = True
    """Whether a grid game's frames are also turned and mirrored, and its actions with them."""


class DrACAgent(RawPPOAgent):
    Settings = DrACSettings
    settings: DrACSettings

    def make_envs(self, run: Run, **options: Any) -> MeteredEnv:
        self._turns = self.settings.turns and self.settings.board and run.family == "grid"
        if self._turns:
            run.declare(aids=[SYMMETRIES])
        return super().make_envs(run, **options)

    def extra_loss(self, batch: Batch, output: NetworkOutput) -> Tensor:
        seen, actions = self._augmented(batch.seen, output.distribution.sample())
        distribution, value, _ = self.network(seen)
        error = value - output.value.detach()
        loss: Tensor = error.square().mean() / 2 - distribution.log_prob(actions).mean()
        self.run.log("agreement_loss", loss)
        return self.settings.agreement * loss

    def _augmented(self, seen: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Other views of what was seen, and the actions that do the same there."""
        network = self.network
        if isinstance(network, PlainNetwork) and not network.convolutions:
            raise F3Error(
                "ppo-drac augments images, and this env's observations are not images. Use ppo-raw."
            )
        planes_last = isinstance(network, PlainNetwork) and network.axes[1] == 3
        planes = seen.movedim(-1, 2) if planes_last else seen
        height, width = planes.shape[-2:]
        (rows, down), (columns, right) = (self._shifted(len(seen), n, seen.device) for n in (height, width))
        sources = (rows[:, :, None] * width + columns[:, None]).flatten(1)
        keys = network.actions.size - height * width
        if network.board_input and actions.ndim == 1 and keys >= 0:  # it has clicks
            row, column = (actions - keys) // width - down, (actions - keys) % width - right
            clicks = keys + row.clamp(0, height - 1) * width + column.clamp(0, width - 1)
            actions = actions.where(actions < keys, clicks)
        if self._turns:
            turns = torch.randint(len(PLAIN_CELL), (len(seen),)).numpy()
            sources = sources.gather(1, sources.new_tensor(PLAIN_CELL[turns]))
            actions = actions.new_tensor(PLAIN_ACTION.argsort(1)[turns]).gather(1, actions[:, None])[:, 0]
        flat = planes.reshape(len(seen), -1, height * width)
        planes = flat.gather(2, sources[:, None].expand_as(flat)).view(planes.shape)
        return planes.movedim(2, -1) if planes_last else planes, actions

    def _shifted(self, count: int, side: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """For each frame, the line that each line shows, and how far on that is."""
        most = round(self.settings.shift * side)
        offsets = torch.randint(-most, most + 1, (count,)).to(device)
        return (torch.arange(side, device=device) + offsets[:, None]).clamp(0, side - 1), offsets
