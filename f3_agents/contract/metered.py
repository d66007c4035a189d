"""The env that agents train on: it counts every step, and holds only training worlds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from f3_agents.contract.exposure import Exposure
from f3_agents.contract.interface import BudgetExhausted, HoldOutError, Tree
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.checks import whole_number
from f3_envs.errors import F3Error
from f3_envs.seeds import derive_seed
from f3_envs.slots import Slots
from f3_envs.vector import Info, SlotVectorEnv, Step
from f3_envs.worlds import World, WorldSet


@dataclass
class Meter:
    """One run's account, which all its envs share."""

    budget: int
    exposure: Exposure
    before_step: Callable[[], None]
    steps: int = 0
    chose_worlds: bool = False
    ended: list[float] = field(default_factory=lambda: [0.0] * 4)  # episodes; sums of return, wins, progress

    def take_summary(self) -> dict[str, Any]:
        """Means over the episodes that ended since this was last called."""
        (count, *sums), self.ended = self.ended, [0.0] * 4
        means = (total / count if count else None for total in sums)
        return {"episodes": int(count), **dict(zip(("return", "completion", "progress"), means, strict=True))}


class WorldLabel(NamedTuple):
    name: str
    tier: str


class WorldLabels:
    """The training worlds' names and tiers, without their content."""

    def __init__(self, worlds: WorldSet) -> None:
        self._worlds = worlds

    def __len__(self) -> int:
        return len(self._worlds)

    def __getitem__(self, index: int) -> WorldLabel:
        world = self._worlds[index]
        return WorldLabel(world.name, world.tier)

    def __iter__(self) -> Iterator[WorldLabel]:
        return map(self.__getitem__, range(len(self)))

    def by_tier(self) -> dict[str, list[range]]:
        """The indices of each tier's worlds."""
        return self._worlds.by_tier()


class TrainingSlots(Slots):
    """Slots that refuse every world but the plan's training worlds, and record those that they play."""

    def __init__(self, meter: Meter, worlds: WorldSet, count: int, **options: Any) -> None:
        super().__init__(worlds, count, **options)
        self._meter = meter
        self.returns = np.zeros(count)

    def lookup(self, world: int | str) -> tuple[int, World]:
        index = self.worlds.find(world) if isinstance(world, str) else world
        if index is None:
            raise HoldOutError(
                f"The agent asked for {world!r}, which is not one of the plan's training worlds. "
                "Validation and test worlds are held out: pick from `envs.worlds`."
            )
        self._meter.chose_worlds = True
        return super().lookup(index)

    def place(self, slot: int, index: int, world: World) -> None:
        super().place(slot, index, world)
        self._meter.exposure.trained.add(world)
        self.returns[slot] = 0.0

    def step(self, slots: Ints, actions: Ints) -> Doubles:
        rewards = super().step(slots, actions)
        self._meter.steps += len(slots)
        self.returns += rewards
        if len(done := (~self.running()).nonzero()[0]):
            info = self.report()[1]
            sums = (self.returns[done].sum(), info["completed"][done].sum(), info["progress"][done].sum())
            self._meter.ended = [
                a + float(b) for a, b in zip(self._meter.ended, (len(done), *sums), strict=True)
            ]
        return rewards


class MeteredEnv(SlotVectorEnv):
    """A Gymnasium vector env with same-step autoreset. Get one from `run.make_envs`."""

    def __init__(self, slots: TrainingSlots, meter: Meter, seed: int) -> None:
        super().__init__(slots, AutoresetMode.SAME_STEP)
        self._training, self._meter = slots, meter
        self.worlds = WorldLabels(slots.worlds)
        self.action_count = slots.action_count
        for slot in range(self.num_envs):  # so that an agent that never seeds its envs still repeats
            slots.seed(slot, derive_seed(seed, slot))

    def step(self, actions: Array, active: Bools | None = None) -> Step:
        """Step the `active` slots (by default all); the others sit idle and cost nothing.

        When fewer steps are left, only the first of them advance. `info["stepped"]` says which did.
        """
        self._require_reset()
        self._meter.before_step()
        left = self._meter.budget - self._meter.steps
        if left <= 0:
            raise BudgetExhausted(f"All {self._meter.budget:,} steps of the budget are used.")
        which = (self._slots.all if active is None else self._mask("active", active).nonzero()[0])[:left]
        obs, rewards, terminated, truncated, info = self._advance(which, actions)
        info["stepped"], info["_stepped"] = np.zeros(self.num_envs, bool), self._everyone.copy()
        info["stepped"][which] = True
        return obs, rewards, terminated, truncated, info

    def reset_slots(
        self, slots: Sequence[int] | Ints, worlds: Sequence[int | str] | Ints, seeds: Sequence[int] | Ints
    ) -> tuple[Array, Info]:
        """Restart some slots, each on a training world and seed. Equal worlds and seeds give equal episodes."""
        if not len(slots) == len(worlds) == len(seeds):
            raise F3Error("reset_slots() takes one world and one seed for each slot.")
        mask = np.zeros(self.num_envs, bool)
        each_world: list[Any] = [None] * self.num_envs
        each_seed: list[Any] = [None] * self.num_envs
        for slot, world, seed in zip(slots, worlds, seeds, strict=True):
            index = whole_number("A slot", slot, 0, self.num_envs - 1)
            mask[index], each_world[index], each_seed[index] = True, world, seed
        return self.reset(seed=each_seed, options={"world": each_world, "reset_mask": mask})

    def observe(self) -> Array:
        """The current observations, as after resuming."""
        self._require_reset()
        return self._slots.observe()

    def _to_tree(self) -> Tree:
        slots = self._training
        arrays = {name: getattr(slots, name) for name in ("world_index", "states", "streams", "returns")}
        return {"started": self._started, **arrays}

    def _restore(self, tree: Tree) -> None:
        slots = self._training
        if tree["states"].shape != slots.states.shape:
            raise F3Error("The agent made other envs than it had when its checkpoint was saved.")
        self._started = tree["started"]
        for slot, index in enumerate(tree["world_index"].tolist() if self._started else []):
            slots.place(slot, index, slots.worlds[index])
        slots.states[:], slots.streams[:], slots.returns[:] = tree["states"], tree["streams"], tree["returns"]
