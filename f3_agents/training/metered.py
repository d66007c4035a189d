"""The env that agents train on: it counts every step, and holds only training worlds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from f3_agents.agents.interface import BudgetExhausted, HoldOutError, Tree
from f3_agents.agents.tracks import EDITS, MASKS
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.records import TrainingTotals
from f3_agents.training.editing import EditedWorlds
from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime import batches
from f3_envs.runtime.campaigns import NOT_LISTED
from f3_envs.runtime.episode import LOST, OUT_OF_TIME, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, STEPS, WON
from f3_envs.runtime.jit import hot
from f3_envs.runtime.slots import Slots
from f3_envs.runtime.vector import Info, SlotVectorEnv, Step
from f3_envs.seeds import derive_seed
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import World, WorldSet

COUNTED_SEEDS = 2**32  # larger ones were hashed or drawn, and are apart already


@dataclass
class Meter:
    """One run's account, which all its envs share."""

    budget: int
    plan: WorldPlan
    exposure: Exposure
    before_step: Callable[["MeteredEnv"], None]
    seed: int  # the run's
    steps: int = 0
    unmetered_steps: int = 0
    played: set[int] = field(default_factory=set)  # indices of the training worlds that were stepped in
    chose_worlds: bool = False
    aids: set[str] = field(default_factory=set)  # those that the agent was seen to take
    ended: Doubles = field(default_factory=lambda: np.zeros(4))  # episodes; sums of return, wins, progress

    def take_summary(self) -> TrainingTotals:
        (count, *sums), self.ended = self.ended.tolist(), np.zeros(4)
        earned, won, progress = (total / count if count else None for total in sums)
        return TrainingTotals(episodes=int(count), mean_return=earned, completion=won, progress=progress)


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

    training = True

    def __init__(self, meter: Meter, worlds: WorldSet, count: int, **options: Any) -> None:
        super().__init__(worlds, count, **options)
        self.require_observations()
        self._meter, self._placed = meter, list[World]()
        self._planned = range(len(worlds))  # siblings and added worlds are recorded only by the exposure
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

    def seed(self, slot: int, seed: int) -> None:
        """The run's seed is mixed in, or seeds such as `run.seed + slot` would give two runs the same episodes."""
        is_counted = whole_number("seed", seed, 0, 2**128) < COUNTED_SEEDS
        super().seed(slot, derive_seed(self._meter.seed, int(seed)) if is_counted else seed)

    def note_played(self, slots: Ints) -> None:
        """Add the worlds of these slots' episodes, where they are under way."""
        indices = self.world_index[slots[self.states[:, STEPS][slots] > 0]].tolist()
        self._meter.played.update(filter(self._planned.__contains__, indices))

    def __getstate__(self) -> dict[str, Any]:
        raise F3Error(
            "A metered env cannot be copied: the copy's steps would not count. Call run.make_envs() again."
        )

    def clear(self, slots: Ints) -> None:
        self.note_played(slots)
        self.returns[slots] = 0.0

    def place(self, slot: int, index: int, world: World) -> None:
        super().place(slot, index, world)
        self._placed.append(world)

    def _load(self, *arguments: Any) -> None:
        super()._load(*arguments)
        self.record_placed()

    def record_placed(self) -> None:
        """After their reset, from which an outside env's worlds are known."""
        while self._placed:
            self._meter.exposure.trained.add(self._placed.pop())

    def step(self, slots: Ints, actions: Array) -> Doubles:
        rewards = super().step(slots, actions)
        self._meter.steps += len(slots)
        self.returns += rewards
        if len(done := slots[self.states[:, STATUS][slots] != RUNNING]):
            self.count_ended(done)
        return rewards

    def count_ended(self, done: Ints) -> None:
        _add_endings(self.states, self.returns, done, self._meter.ended)


@hot
def _add_endings(states: Ints, returns: Doubles, done: Ints, totals: Doubles) -> None:
    earned, progress = 0.0, 0.0
    for slot in done:
        earned += returns[slot]
        progress += states[slot, PROGRESS] / states[slot, PROGRESS_FULL]
        totals[2] += states[slot, STATUS] == WON
    totals[0] += len(done)
    totals[1] += earned
    totals[3] += progress


@hot
def _all_running(states: Ints, which: Ints) -> bool:
    last = -1
    for slot in which:
        if not last < slot < len(states) or states[slot, STATUS] != RUNNING:
            return False
        last = slot
    return True


class MeteredEnv(SlotVectorEnv):
    """A Gymnasium vector env. Get one from `run.make_envs`."""

    def __init__(self, slots: TrainingSlots, meter: Meter, seed: int, autoreset_mode: AutoresetMode) -> None:
        super().__init__(slots, autoreset_mode)
        self._training, self._meter = slots, meter
        self._added: dict[str, str] = {}  # the text of each added world, by its name
        self._in_batch = False
        for slot in range(self.num_envs):  # so that an agent that never seeds its envs still repeats
            slots.seed(slot, derive_seed(seed, slot))

    @property
    def worlds(self) -> WorldLabels:
        return WorldLabels(self._slots.worlds)

    def _edited_worlds(self) -> EditedWorlds:
        slots = self._slots
        if not isinstance(slots.worlds, EditedWorlds):
            slots.worlds = EditedWorlds(slots.game, self._meter.plan)
            self._added = slots.worlds.added
        return slots.worlds

    def world_text(self, world: int | str) -> str:
        """One of `worlds` as the text of a level file, to be edited. Results will say that it was used."""
        self._meter.aids.add(EDITS)
        return self._slots.game.format(self._slots.lookup(world)[1].level)

    def add_worlds(self, texts: Sequence[str]) -> list[int]:
        """Add a level for each text to this env's `worlds`, and give their indices. They count as trained on.

        If one is malformed, is not proved solvable or repeats a held-out world, an `F3Error` says so and none is added.
        """
        if self.campaign or not self._slots.game.compiled:
            raise F3Error("add_worlds() needs a game that has level files, and an env without `campaign`.")
        self._meter.aids.add(EDITS)
        worlds = self._edited_worlds()
        indices = worlds.add([texts] if isinstance(texts, str) else list(texts), self._slots.time_limit)
        for index in indices:
            self._meter.exposure.trained.add(worlds[index])
        return indices

    @property
    def action_count(self) -> int:
        if not self._slots.action_count:
            raise F3Error(
                f"The agent asked for the number of actions, and {self._slots.game.name} takes "
                f"{self.single_action_space}. Read envs.single_action_space, or use an agent that plays such actions."
            )
        return self._slots.action_count

    def step(self, actions: Array, active: Bools | None = None) -> Step:
        """Step the `active` slots (by default all); the others sit idle and cost nothing.

        When fewer steps are left, only the first of them advance. `info["stepped"]` says which did. In
        next-step autoreset, the step that only restarts an episode costs nothing.
        """
        left = self._steps_left()
        if self._in_batch:
            raise F3Error("After start_batch(), call step_batch(). To use step() again, first call reset().")
        chosen, restart = self._everyone if active is None else self._mask("active", active), None
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            running = self._slots.running()
            chosen, restart = chosen & running, np.flatnonzero(chosen & ~running)
        which = chosen.nonzero()[0][:left]
        obs, rewards, terminated, truncated, info = self._advance(which, actions, restart)
        info["stepped"], info["_stepped"] = np.zeros(self.num_envs, bool), self._everyone.copy()
        info["stepped"][which] = True
        return obs, rewards, terminated, truncated, info

    def _steps_left(self) -> int:
        self._require_reset()
        self._meter.before_step(self)
        if (left := self._meter.budget - self._meter.steps) <= 0:
            raise BudgetExhausted(f"All {self._meter.budget:,} steps of the budget are used.")
        return left

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, Info]:
        result = super().reset(seed=seed, options=options)
        self._in_batch = self._has_idle_slots()
        return result

    def _has_idle_slots(self) -> bool:
        """Episodes that a batch ended, and that same-step autoreset will never restart."""
        return self.autoreset_mode is AutoresetMode.SAME_STEP and not self._slots.running().all()

    def action_masks(self) -> Bools:
        masks = super().action_masks()
        if not masks.all():
            self._meter.aids.add(MASKS)
        return masks

    def start_batch(self, worlds: Sequence[int | str], seeds: Sequence[int], copies: int) -> Array:
        """Start the same episodes `copies` times over: slot k plays episode `k % len(worlds)`.

        This and `step_batch` are for populations. Their cost is that of the slots still playing.
        """
        count, slots = len(worlds), self._training
        if not count or count != len(seeds):
            raise F3Error("start_batch() takes one seed for each of one or more worlds.")
        whole_number("The number of copies", copies, 1, self.num_envs // count)
        chosen = [slots.lookup(world) for world in worlds]
        slots.note_played(slots.all)
        if not self._started:  # a checkpoint needs a world in every slot
            slots.start(slots.all, chosen[:1] * self.num_envs)
        for slot, seed in enumerate(seeds):
            slots.seed(slot, seed)
        slots.start(slots.all[:count], chosen)
        end = count * copies
        worlds_met: list[Array] = [slots.levels, slots.world_index, slots.world_name, slots.playing]
        worlds_met += [slots.campaigns.levels, slots.campaigns.numbers] if slots.campaigns else []
        for rows in (*worlds_met, slots.states, slots.streams, slots.returns):
            rows[count:end].reshape(copies - 1, count, *rows.shape[1:])[:] = rows[:count]
        slots.engine.replay(slots.levels, slots.states, slots.all[count:end], [()] * (end - count))
        self._started = self._in_batch = True
        obs: Array = batches.each_part(lambda part: part[:end], slots.observe(slots.all[:end]))
        return obs

    def step_batch(self, which: Ints, actions: Array) -> Step:
        """Step the slots in `which`, in rising order, by one action each, with no autoreset.

        Every result has a row for each slot that advanced: the first ones only, when few steps are left.
        `info` has `completed`, `progress`, the game's own keys and those of a campaign.
        """
        left, slots, which = self._steps_left(), self._training, self._playing(which)
        every = slots.checked_rows(actions, which)
        which, self._in_batch = which[:left], True
        rewards = slots.step(which, every)[which]
        ended = slots.level_up(which)
        states = slots.states[which]
        status = states[:, STATUS]
        info: Info = {key: states[:, column] for key, column in slots.engine.info_fields.items()}
        info |= {"completed": status == WON, "progress": states[:, PROGRESS] / states[:, PROGRESS_FULL]}
        terminated = info["completed"] | (status == LOST)
        if self.campaign:
            info = slots.outcome(which, ended)
        obs = slots.observe(which)
        return (
            obs[which] if slots.obs_is_box else batches.take(obs, which),
            rewards,
            terminated,
            status == OUT_OF_TIME,
            info,
        )

    def cut_short(self, which: Ints) -> None:
        """End these slots' episodes here, so that the learning curve counts them."""
        which, self._in_batch = self._playing(which), True
        self._training.count_ended(which)
        self._training.states[which, STATUS] = OUT_OF_TIME

    def _playing(self, which: Ints) -> Ints:
        self._require_reset()
        which = np.asarray(which)
        if which.ndim != 1 or which.dtype != np.int64 or not _all_running(self._training.states, which):
            raise F3Error(
                "Give an int64 array of sub-environments, in rising order, whose episodes have not ended."
            )
        return which

    def reset_slots(
        self, slots: Sequence[int] | Ints, worlds: Sequence[int | str] | Ints, seeds: Sequence[int] | Ints
    ) -> tuple[Array, Info]:
        """Restart some slots, each on a training world and seed. Equal worlds and seeds give equal episodes."""
        if not len(slots) == len(worlds) == len(seeds):
            raise F3Error("reset_slots() takes one world and one seed for each sub-environment.")
        mask = np.zeros(self.num_envs, bool)
        each_world: list[Any] = [None] * self.num_envs
        each_seed: list[Any] = [None] * self.num_envs
        for slot, world, seed in zip(slots, worlds, seeds, strict=True):
            index = whole_number("A sub-environment's index", slot, 0, self.num_envs - 1)
            mask[index], each_world[index], each_seed[index] = True, world, seed
        return self.reset(seed=each_seed, options={"world": each_world, "reset_mask": mask})

    def observe(self) -> Array:
        """The current observations, as after resuming."""
        self._require_reset()
        return self._slots.observe()

    def _to_tree(self) -> Tree:
        slots = self._training
        arrays = {name: getattr(slots, name) for name in ("world_index", "states", "streams", "returns")}
        histories = slots.engine.histories(slots.all) if self._started else None
        if slots.campaigns and self._started:
            levels = [
                [world.name if k == NOT_LISTED else k for k, world in own] for own in slots.campaigns.levels
            ]
            arrays |= {"levels": levels, "campaigns": slots.campaigns.numbers}
        return {"started": self._started, "histories": histories, "added": [*self._added.values()], **arrays}

    def _restore(self, tree: Tree) -> None:
        slots = self._training
        states = tree["states"]
        saved = len(tree["levels"][0]) if "levels" in tree else None if tree["started"] else self.campaign
        if (
            len(states) != len(slots.states)
            or states.shape[1] > slots.states.shape[1]
            or saved != self.campaign
        ):
            raise F3Error(
                "The run cannot resume, because the agent's envs differ from those that it had before."
            )
        self._started = tree["started"]
        if tree.get("added"):
            self._edited_worlds().restore(tree["added"])
        if slots.campaigns and self._started:
            for slot, own in enumerate(tree["levels"]):  # past the hold-out, which knows no siblings
                slots.campaigns.levels[slot] = tuple(Slots.lookup(slots, world) for world in own)
            slots.campaigns.numbers[:] = tree["campaigns"]
            slots.enter_level(slots.all)
        elif self._started:
            for slot, index in enumerate(tree["world_index"].tolist()):
                slots.place(slot, index, slots.worlds[index])
        slots.states[:, : states.shape[1]] = states  # a field that a later release added stays 0
        slots.streams[:], slots.returns[:] = tree["streams"], tree["returns"]
        if tree["histories"]:
            slots.engine.replay(slots.levels, slots.states, slots.all, tree["histories"])
        slots.record_placed()
        self._in_batch = self._has_idle_slots()
