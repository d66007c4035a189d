"""The native vector env that all games share."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.errors import F3Error, unknown
from f3_envs.registry import GameSource, load_game
from f3_envs.runtime import batches, snapshots
from f3_envs.runtime.campaigns import EndedLevels
from f3_envs.runtime.slots import Slots, check_reset_options, choose_worlds
from f3_envs.runtime.snapshots import EnvState
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import PlanSource
from f3_envs.worlds.sets import WorldSet

Info: TypeAlias = dict[str, Any]
Step: TypeAlias = tuple[Array, Doubles, Bools, Bools, Info]

_SEQUENCES = (list, tuple, range, np.ndarray)
_MODES = {mode.value.lower(): mode for mode in AutoresetMode}


def read_mode(given: AutoresetMode | str) -> AutoresetMode:
    spelling = str(getattr(given, "value", given))
    mode = _MODES.get(spelling.lower().replace("_", "").replace("-", ""))
    if mode is None:
        raise unknown("autoreset_mode", spelling, ["next_step", "same_step", "disabled"])
    return mode


def _masked(info: Info, mask: Bools) -> Info:
    """Add Gymnasium's `_key` arrays, which say which envs have each key."""
    for key in list(info):
        info["_" + key] = mask.copy()
    return info


def _joined(infos: dict[int, Info], count: int) -> Info:
    """Some envs' own infos, as an array and a mask for each key. Unless all are numbers, the array holds objects."""
    joined: Info = {}
    for key in dict.fromkeys(key for info in infos.values() for key in info):
        given = {slot: info[key] for slot, info in infos.items() if key in info}
        joined[f"_{key}"] = np.zeros(count, bool)
        joined[f"_{key}"][list(given)] = True
        numbers = all(isinstance(v, int | float | np.generic | np.ndarray) for v in given.values())
        if numbers and len({np.shape(value) for value in given.values()}) == 1:
            values = np.array(list(given.values()))
            joined[key] = np.zeros((count, *values.shape[1:]), values.dtype)
        else:
            joined[key] = np.full(count, None, object)
        for slot, value in given.items():
            joined[key][slot] = value
    return joined


class SlotVectorEnv(VectorEnv[Array, Array, Array]):
    """The Gymnasium vector interface over `Slots`, with nothing that gives a solution away."""

    def __init__(self, slots: Slots, autoreset_mode: AutoresetMode) -> None:
        self._slots = slots
        self._everyone = np.ones(slots.count, bool)
        self._started = False
        self._after_step: tuple[Ints, Ints] | None = None  # the slots then running, and those that ended
        self.num_envs = slots.count
        self.campaign = slots.campaigns.length if slots.campaigns else None  # the levels of an episode
        self.metadata = {"autoreset_mode": autoreset_mode, "render_fps": slots.game.render_fps}
        self.single_observation_space = slots.engine.observation_space
        self.single_action_space = slots.engine.action_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """Made when first asked for, since its bounds take four times the memory of a batch."""
        return batch_space(self.single_observation_space, self.num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        mode: AutoresetMode = self.metadata["autoreset_mode"]
        return mode

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def set_world_sampler(self, sampler: Callable[[int], int | str] | None) -> None:
        """Let `sampler(slot)` pick each episode's first world, by name or index in `worlds`. None picks at random."""
        if sampler is not None and not callable(sampler):
            raise F3Error(f"A world sampler is a function of a sub-environment's index, not {sampler!r}.")
        self._slots.sampler = sampler

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, Info]:
        """Start new episodes. Env i gets `seed + i`. Options: `world` (one, or one an env), `levels`, `reset_mask`."""
        options = options or {}
        check_reset_options(options, "reset_mask")
        mask = self._mask("reset_mask", options.get("reset_mask", self._everyone))
        if not mask.all():
            self._require_reset()
        which, chosen = np.flatnonzero(mask), None
        if "world" in options:
            worlds = self._one_each("world", options["world"])
            chosen = [None if worlds[k] is None else self._slots.lookup(worlds[k]) for k in which.tolist()]
        levels = [self._slots.lookup_levels(options["levels"])] * len(which) if "levels" in options else None
        seeds = self._one_each("seed", seed)
        if seed is not None and not isinstance(seed, _SEQUENCES):
            first = whole_number("seed", seed, 0, 2**128)
            super().reset(seed=first)
            seeds = [first + slot for slot in range(self.num_envs)]
        for slot in which.tolist():
            if seeds[slot] is not None:
                self._slots.seed(slot, seeds[slot])
        self._slots.start(which, chosen, levels)
        self._started, self._after_step = True, None
        return self._slots.observe(), self._info(self._everyone)

    def _info(self, mask: Bools, levels: EndedLevels | None = None) -> Info:
        slots = self._slots
        info = _masked(slots.report(levels), mask)
        if self.campaign:
            info["_last_frame"] &= info["level_up"]
        if slots.game.compiled:
            return info
        given = {k: own for k in mask.nonzero()[0].tolist() if (own := slots.engine.own_info(k))}
        return _joined(given, slots.count) | info if given else info

    def action_masks(self) -> Bools:
        """For each env, the actions that are worth offering now."""
        self._require_reset()
        return self._slots.action_masks()

    def _one_each(self, name: str, value: Any) -> Sequence[Any]:
        values = list(value) if isinstance(value, _SEQUENCES) else [value] * self.num_envs
        if len(values) != self.num_envs:
            raise F3Error(f"Give one {name}, or one for each of the {self.num_envs} envs, not {len(values)}.")
        return values

    def _mask(self, name: str, value: Any) -> Bools:
        mask = np.asarray(value)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise F3Error(f"{name} must be an array of {self.num_envs} booleans, one for each env.")
        return mask

    def _require_reset(self) -> None:
        if not self._started:
            raise F3Error("The env has no episodes yet. Call reset() first.")

    def _advance(self, which: Ints, actions: Any, restart: Ints | None = None) -> Step:
        """Step the slots in `which`, and start anew those in `restart`."""
        slots = self._slots
        if restart is not None and len(restart) and self.autoreset_mode is AutoresetMode.DISABLED:
            raise F3Error(
                f"The episode of env {restart[0]} has ended. Restart it with the reset option reset_mask."
            )
        actions, self._after_step = slots.checked_actions(actions, which), None
        rewards = slots.step(which, actions)
        levels = slots.level_up(which) if self.campaign else None
        if restart is not None and len(restart):
            slots.start(restart)
        terminated, truncated, running, done = slots.endings()
        self._after_step = running, done
        obs = slots.observe()
        if len(done) == 0 and not levels:
            return obs, rewards, terminated, truncated, self._info(self._everyone)
        if len(done) == 0 or self.autoreset_mode is not AutoresetMode.SAME_STEP:
            info = self._info(self._everyone, levels) | self._endings(done, levels)
            return obs, rewards, terminated, truncated, info
        ended, final_obs = terminated | truncated, np.empty(self.num_envs, object)
        for slot in done.tolist():
            final_obs[slot] = obs[slot].copy() if slots.obs_is_box else batches.take(obs, slot)
        final = {"final_obs": final_obs, "final_info": self._info(ended) | self._endings(done)}
        slots.start(done)
        self._after_step = slots.all, done[:0]
        info = self._info(self._everyone, levels) | _masked(final, ended)
        if levels:
            info |= self._endings(done[:0], levels)
        return slots.observe(done, out=obs), rewards, terminated, truncated, info

    def _endings(self, done: Ints, levels: EndedLevels | None = None) -> Info:
        """What only the last `info` of an episode, or of a level, has."""
        return {}

    def close_extras(self, **kwargs: Any) -> None:
        self._slots.close()


class F3VectorEnv(SlotVectorEnv):
    """Many episodes stepped in compiled code. Make it with `gymnasium.make_vec`."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 - Gymnasium's own attribute

    def __init__(
        self,
        game: GameSource,
        num_envs: int = 1,
        *,
        worlds: WorldNames | WorldSet | None = None,
        plan: PlanSource | None = None,
        split: str | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        modes = self.metadata["render_modes"]
        if render_mode not in (None, *modes):
            raise unknown("render_mode", render_mode, modes)
        if max_episode_steps is not None:
            options.setdefault("time_limit", max_episode_steps)
        self.worlds = choose_worlds(load_game(game).under(options), worlds, plan, split)
        super().__init__(Slots(self.worlds, num_envs, **options), read_mode(autoreset_mode))
        self.metadata["render_modes"] = modes
        self.render_mode = render_mode

    def step(self, actions: Array) -> Step:
        self._require_reset()
        running, ended = self._after_step or self._slots.endings()[2:]
        return self._advance(running, actions, restart=ended)

    def _endings(self, done: Ints, levels: EndedLevels | None = None) -> Info:
        slots = self._slots
        if not slots.game.has_references:
            return {}
        references = np.zeros(self.num_envs, np.int64)
        for slot in done.tolist():
            references[slot] = slots.reference(slots.playing[slot]) or 0
        if levels:
            references[levels.slots] = [slots.reference(world) or 0 for world in levels.worlds]
        return {"reference_actions": references, "_reference_actions": references > 0}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._require_reset()
        return tuple(map(self._slots.engine.render, self._slots.levels, self._slots.states))

    def get_state(self) -> tuple[EnvState, ...]:
        """One state an env. Each also fits the single env."""
        return tuple(snapshots.take(self._slots, slot) for slot in range(self.num_envs))

    def set_state(self, states: Sequence[EnvState]) -> Array:
        """Return to states from `get_state`, and give their observations."""
        states = self._one_each("state", states)
        for state in states:
            snapshots.check(self._slots, state)
        for slot, state in enumerate(states):
            snapshots.restore(self._slots, slot, state)
        self._started, self._after_step = True, None
        return self._slots.observe()
