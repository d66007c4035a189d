"""A batch of episodes in arrays. The single env, the vector env and the contract all play through it."""

import functools
import os
import secrets
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from f3_envs.arguments import MAX_SLOTS, probability, whole_number
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Game
from f3_envs.runtime import actions as array_actions
from f3_envs.runtime import batches
from f3_envs.runtime.campaigns import LEVEL, NOT_LISTED, WINS, Campaigns, EndedLevels, Listed
from f3_envs.runtime.episode import LOST, OUT_OF_TIME, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, STEPS, WON
from f3_envs.runtime.jit import hot, kernel
from f3_envs.runtime.levelcache import MAX_ROWS, LevelCache
from f3_envs.runtime.simd import aligned
from f3_envs.runtime.streams import as_odds, below, draw, mix
from f3_envs.worlds.names import FILE_PREFIX, WorldNames, example_names
from f3_envs.worlds.plans import PlanSource, load_plan
from f3_envs.worlds.sets import World, WorldSet

SPARE_TIME = 2  # a level from a file has at least so many times its fewest actions


@kernel
def _draw_episodes(streams: Ints, slots: Ints, world_count: int) -> tuple[Ints, Ints]:
    seeds, indices = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    for k, slot in enumerate(slots):
        seeds[k] = draw(streams, slot)
        indices[k] = below(streams, slot, world_count)
    return seeds, indices


@hot
def _scores(states: Ints, completed: Bools, progress: Doubles) -> None:
    for slot in range(len(states)):
        completed[slot] = states[slot, STATUS] == WON
        progress[slot] = states[slot, PROGRESS] / states[slot, PROGRESS_FULL]


@hot
def _sort_endings(states: Ints, terminated: Bools, truncated: Bools, order: Ints) -> int:
    running = 0
    for slot in range(len(states)):
        status = states[slot, STATUS]
        terminated[slot], truncated[slot] = status in (WON, LOST), status == OUT_OF_TIME
        order[running] = slot
        running += status == RUNNING
    ended = running
    for slot in range(len(states) if running < len(states) else 0):
        if terminated[slot] or truncated[slot]:
            order[ended] = slot
            ended += 1
    return running


@hot
def _first_bad_action(actions: Ints, slots: Ints, count: int) -> int:
    for slot in slots:
        if not 0 <= actions[slot] < count:
            return int(slot)
    return -1


def choose_worlds(
    game: Game, worlds: WorldNames | WorldSet | None, plan: PlanSource | None, split: str | None
) -> WorldSet:
    """The worlds that an env's `worlds`, `plan` and `split` options stand for."""
    if worlds is None:
        chosen = load_plan(game, plan or "procedural").worlds(game, split or "train")
    elif plan is not None or split is not None:
        raise F3Error("Give either `worlds`, or `plan` and `split`, not both.")
    else:
        chosen = worlds if isinstance(worlds, WorldSet) else WorldSet(game, worlds)
    if chosen.game is not game:
        raise F3Error(f"These are {chosen.game.name} worlds, and the env is {game.name}.")
    if len(chosen) == 0:
        cause = "`worlds` is empty" if worlds is not None else f"The plan has no {split} worlds"
        raise F3Error(f"{cause}. Name at least one world, such as {example_names(game, split or 'train')!r}.")
    return chosen


def check_reset_options(options: dict[str, Any], *more: str) -> None:
    for key in options.keys() - {*(known := ("world", "levels", *more))}:
        raise unknown("reset option", key, known)
    if "world" in options and "levels" in options:
        raise F3Error("Give either the reset option `world`, or `levels`, not both.")


class Slots:
    """`count` episodes of one game, each with its own level, state and stream of next episodes."""

    # It is told which slots take each step in this process. None in their place is a call of the solver.
    onlooker: ClassVar[Callable[["Slots", Ints | None], None] | None] = None
    training = False  # whether an agent learns from its episodes. If not, they are scored

    def __init__(
        self,
        worlds: WorldSet,
        count: int,
        *,
        sticky: float = 0.0,
        time_limit: int | None = None,
        threads: int = 1,
        campaign: int | None = None,
        **options: Any,
    ) -> None:
        self.game, self.worlds = worlds.game, worlds
        self.count = whole_number("num_envs", count, 1, MAX_SLOTS)
        self.sticky = as_odds(probability("sticky", sticky))
        self._asked_limit = None if time_limit is None else whole_number("time_limit", time_limit, 1)
        self.asked_threads = whole_number("threads", threads, 1, 256)
        self.options = options
        self.campaigns = None if campaign is None else Campaigns(worlds, self.count, campaign)
        self._equip()
        self.action_count = int(self.engine.action_space.n) if self.game.discrete_actions else 0
        self.all = np.arange(count, dtype=np.int64)
        self.levels = np.zeros((count, self.game.level_size), np.uint8)
        self.states = np.zeros((count, self.engine.state_size), np.int64)
        self.streams = np.array([secrets.randbits(63) for _ in range(count)], np.int64)
        self.world_index = np.full(count, NOT_LISTED, np.int64)
        self.world_name = np.full(count, "", object)
        self.playing = np.full(count, None, object)
        self.sampler: Callable[[int], int | str] | None = None
        self.obs_is_box: bool = isinstance(self.engine.observation_space, spaces.Box)
        self._obs_shape = (count, *(self.engine.observation_space.shape or ()))
        self._obs_dtype = self.engine.observation_space.dtype
        self._warned = self._has_own_limits = False

    def _equip(self) -> None:
        """Make what a copy does not carry."""
        self.engine = engine = self.game.engine(**self.options)
        engine.training = self.training
        self.time_limit = self._asked_limit or engine.time_limit or self.game.time_limit
        self.threads = self.asked_threads if self.game.compiled else 1
        engine.configure(self.time_limit, self.asked_threads)
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process: a forked child has none of the threads
        self._level_cache = LevelCache(self.worlds)
        self._reference_of = functools.lru_cache(MAX_ROWS)(lambda world: engine.reference(world.level))

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles carry the episodes, and find their kernels and worlds again by name."""
        begun = np.flatnonzero(self.world_name != "")
        remade = ("game", "engine", "_pools", "_level_cache", "_reference_of")
        plain = {key: value for key, value in vars(self).items() if key not in remade}
        return plain | {"begun": begun, "histories": self.engine.histories(begun)}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        begun, histories = saved.pop("begun"), saved.pop("histories")
        vars(self).update(saved, game=saved["worlds"].game)
        self._equip()
        self.engine.replay(self.levels, self.states, begun, histories or ())

    def seed(self, slot: int, seed: int) -> None:
        self.streams[slot] = mix(whole_number("seed", seed, 0, 2**128) % 2**63)

    def lookup(self, world: int | str) -> Listed:
        """A world by its index among this env's, or by any world's name."""
        if not isinstance(world, str):
            index = whole_number("A world's index", world, 0, len(self.worlds) - 1)
            return index, self.worlds[index]
        if (found := self.worlds.find(world)) is not None:
            return found, self.worlds[found]
        named = WorldSet(self.game, world)
        if len(named) != 1:
            raise F3Error(f"An episode is one world, and {world!r} names {len(named):,}. Name one of them.")
        found = self.worlds.find(named[0].name)
        return (NOT_LISTED, named[0]) if found is None else (found, self.worlds[found])

    def lookup_levels(self, worlds: Iterable[int | str]) -> tuple[Listed, ...]:
        """All of one campaign's worlds, in order."""
        if self.campaigns is None or isinstance(worlds, str) or not isinstance(worlds, Iterable):
            raise F3Error("`levels` is a list of worlds, one for each level of the env option `campaign`.")
        return self.campaigns.checked(list(map(self.lookup, worlds)))

    def start(
        self,
        slots: Ints,
        chosen: Sequence[Listed | None] | None = None,
        levels: Sequence[tuple[Listed, ...]] | None = None,
    ) -> None:
        """Start each slot's next episode: on its chosen world, or else the sampler's, or else a random one.

        In a campaign that is the first level. `levels` gives each slot all of them instead.
        """
        if levels:
            chosen = [own[0] for own in levels]
        if sampler := self.sampler:
            wishes = zip(slots.tolist(), chosen or [None] * len(slots), strict=True)
            chosen = [own or self.lookup(sampler(slot)) for slot, own in wishes]
        seeds, indices = _draw_episodes(self.streams, slots, len(self.worlds))
        for k, own in enumerate(chosen or ()):
            if own:
                indices[k] = own[0]
        self._load(slots, indices, chosen, seeds)
        if self.campaigns:
            firsts = zip(indices.tolist(), self.playing[slots].tolist(), strict=True)
            self.campaigns.begin(slots, seeds, levels or [(first,) for first in firsts])

    def _load(self, slots: Ints, indices: Ints, chosen: Sequence[Listed | None] | None, seeds: Ints) -> None:
        self.clear(slots)
        rows, missing = self._level_cache.copy_out(slots, indices, self.levels)
        self.playing[slots] = self._level_cache.worlds[rows]
        self.world_name[slots] = self._level_cache.names[rows]
        self.world_index[slots] = indices
        for k in missing.tolist():
            index, world = (chosen and chosen[k]) or (indices.item(k), self.worlds[indices.item(k)])
            self.place(slots[k], index, world)
            self._level_cache.put(index, world, self.levels[slots[k]])
        self.engine.reset(self.levels, self.states, slots, seeds)

    def level_up(self, stepped: Ints) -> EndedLevels | None:
        """Call it after a step. In a campaign, each level that has ended, but the last, gives way to the next."""
        if self.campaigns is None or not len(up := self.campaigns.count_off(self.states, stepped)):
            return None
        states, frames = self.states[up], aligned((len(up), *self._obs_shape[1:]), self._obs_dtype)
        self.engine.observe(self.levels[up], states, self.all[: len(up)], frames)
        ended = EndedLevels(up, self.playing[up], states, frames)
        self.enter_level(up)
        return ended

    def enter_level(self, slots: Ints) -> None:
        """Begin the level that each of these campaigns' numbers stand at."""
        assert self.campaigns
        (chosen, seeds), lasting = self.campaigns.current(slots), (slots[:, None], self.engine.lasting_fields)
        kept = self.states[lasting]
        self._load(slots, np.array([index for index, _ in chosen], np.int64), chosen, seeds)
        self.states[lasting] = kept

    def level_numbers(self) -> Ints:
        return self.campaigns.numbers[:, LEVEL] if self.campaigns else np.zeros(self.count, np.int64)

    def clear(self, slots: Ints) -> None:
        """Called before these slots' episodes, or levels, give way to new ones."""

    def place(self, slot: int, index: int, world: World) -> None:
        """Put a world in a slot, leaving the slot's state as it is."""
        data = world.level.data
        self.levels[slot, : len(data)] = data
        self.levels[slot, len(data) :] = 0
        self.playing[slot], self.world_name[slot], self.world_index[slot] = world, world.name, index
        self._has_own_limits |= self._may_take_longer(world)

    def _may_take_longer(self, world: World) -> bool:
        """Not in training, which would have to solve every level."""
        is_free = self.game.has_references and not (self._asked_limit or self.training)
        return is_free and world.name.startswith(FILE_PREFIX)

    def _limit_of(self, world: World) -> int:
        fewest = self._reference_of(world) if self._may_take_longer(world) else None
        return max(self.time_limit, SPARE_TIME * (fewest or 0))

    def grant_time(self, stepped: Ints) -> None:
        """Call it after the engine's step, which knows only one limit. A long level then plays on."""
        if self._has_own_limits:
            for slot in stepped[self.states[stepped, STATUS] == OUT_OF_TIME].tolist():
                if self.states[slot, STEPS] < self._limit_of(self.playing[slot]):
                    self.states[slot, STATUS] = RUNNING

    def world(self, slot: int) -> World:
        world: World | None = self.playing[slot]
        if world is None:
            raise F3Error("The env has no episode yet. Call reset() first.")
        return world

    def checked_actions(self, actions: Any, slots: Ints) -> Array:
        """`actions` with one row a slot, valid for those in `slots`. Discrete ones are int64."""
        array = np.asarray(actions)
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise F3Error("The actions contain NaN. The policy's numbers may have diverged.")
        if not self.action_count:
            return array_actions.checked(self.engine.action_space, array, self.count, slots)
        if array.shape != (self.count,) or array.dtype.kind not in "iu":
            raise F3Error(
                f"Expected {self.count} integer actions, one for each env, "
                f"not an array of {array.dtype} with shape {array.shape}."
            )
        array = np.ascontiguousarray(array, np.int64)
        if (slot := _first_bad_action(array, slots, self.action_count)) >= 0:
            raise self.bad_action(int(array[slot]))
        return array

    def checked_rows(self, actions: Any, slots: Ints) -> Array:
        """`checked_actions`, from one action for each of `slots` alone."""
        given = np.asarray(actions)
        if given.shape[:1] != slots.shape:
            raise F3Error(f"Expected {len(slots)} actions, one for each env, not shape {given.shape}.")
        every = np.zeros((self.count, *given.shape[1:]), given.dtype)
        every[slots] = given
        return self.checked_actions(every, slots)

    def bad_action(self, action: object) -> F3Error:
        return F3Error(
            f"Action {action!r} is out of range: {self.game.name} takes the integers 0 to {self.action_count - 1}."
        )

    def _spread(self, method: Callable[..., None], slots: Ints, *arguments: object) -> None:
        """Call one of the engine's batch methods, with the slots shared among the threads."""
        if self.threads == 1 or len(slots) < 2 * self.threads:
            return method(self.levels, self.states, slots, *arguments)
        if os.getpid() not in self._pools:
            self._pools = {os.getpid(): ThreadPoolExecutor(self.threads)}
        pool, shares = self._pools[os.getpid()], np.array_split(slots, self.threads)
        list(pool.map(lambda share: method(self.levels, self.states, share, *arguments), shares))

    def step(self, slots: Ints, actions: Array) -> Doubles:
        """Advance running slots by checked actions. Other slots get a reward of 0."""
        if Slots.onlooker:
            Slots.onlooker(self, slots)
        rewards = np.zeros(self.count)
        self._spread(self.engine.step, slots, actions, rewards, self.sticky, self.time_limit)
        self.grant_time(slots)
        return rewards

    def require_observations(self) -> None:
        """Before an agent or a policy is shown any."""
        if 0 in self._obs_shape[1:]:
            raise F3Error(
                f"{self.game.name}'s observations hold no numbers. Convert their text with a wrapper, or give an "
                "agent that reads text the env option flatten=False."
            )

    def observe(self, slots: Ints | None = None, out: Array | None = None) -> Array:
        """A new batch of observations, or `out`, with the rows of `slots` (by default all) filled in.

        Unless `obs_is_box`, it may be a dict or tuple of arrays: `f3_envs.runtime.batches` handles any kind.
        """
        if out is None and self.obs_is_box:
            out = aligned(self._obs_shape, self._obs_dtype)
        elif out is None:
            out = batches.empty(self.engine.observation_space, self.count)
        self._spread(self.engine.observe, self.all if slots is None else slots, out)
        return out

    def reference(self, world: World) -> int | None:
        """The fewest actions that win an episode of a world, where that is proved."""
        return None if self.engine.start_shift else self.checked_length(world, self._reference_of(world))

    def checked_length(self, world: World, actions: int | None) -> int | None:
        """Warn, once, if a win takes more actions than an episode has, and the limit was not lowered on purpose."""
        if actions and not self._warned and actions > self._limit_of(world) >= self.game.time_limit:
            self._warned = True
            warnings.warn(
                f"{world.name} takes {actions:,} actions to win, and an episode ends after "
                f"{self.time_limit:,}, so it always scores 0. Raise the env option time_limit.",
                stacklevel=2,
            )
        return actions

    def action_masks(self) -> Bools:
        masks = self.engine.action_masks(self.levels, self.states)
        if masks is None:
            return np.ones((self.count, array_actions.mask_size(self.engine.action_space)), bool)
        return masks

    def running(self) -> Bools:
        running: Bools = self.states[:, STATUS] == RUNNING
        return running

    def endings(self) -> tuple[Bools, Bools, Ints, Ints]:
        """Which episodes terminated and which were truncated; then the slots still running, and the others."""
        terminated, truncated = np.empty(self.count, bool), np.empty(self.count, bool)
        order = np.empty(self.count, np.int64)
        running = _sort_endings(self.states, terminated, truncated, order)
        return terminated, truncated, order[:running], order[running:]

    def report(self, ended: EndedLevels | None = None) -> dict[str, Array]:
        """The arrays that every `info` has. `completed` and `progress` are those of a level that has just `ended`."""
        states, completed, progress = self.states, np.empty(self.count, bool), np.empty(self.count)
        if ended:
            states = states.copy()
            states[ended.slots] = ended.states
        _scores(states, completed, progress)
        info: dict[str, Array] = {
            "world": self.world_name.copy(),
            "world_index": self.world_index.copy(),
            "completed": completed,
            "progress": progress,
        }
        for key, field in self.engine.info_fields.items():
            info[key] = states[:, field].copy()
        return info | self._of_levels(states, ended) if self.campaigns else info

    def _of_levels(self, states: Ints, ended: EndedLevels | None) -> dict[str, Array]:
        level_up, last_frame = np.zeros(self.count, bool), np.empty(self.count, object)
        if ended:
            level_up[ended.slots] = True
            last_frame[ended.slots] = np.fromiter(ended.frames, object, len(ended.slots))
        earlier_wins = self.campaigns.numbers[:, WINS] if self.campaigns else 0
        return {
            "level": self.level_numbers().copy(),
            "level_up": level_up,
            "last_frame": last_frame,
            "game_over": states[:, STATUS] == LOST,
            "levels_completed": (self.states[:, STATUS] == WON).astype(np.int64) + earlier_wins,
        }

    def outcome(self, stepped: Ints, ended: EndedLevels | None) -> dict[str, Array]:
        """What a step did, with a row for each of `stepped`: the keys of a campaign's `info` that name no world."""
        info = self.report(ended) if self.campaigns else self.report() | self._of_levels(self.states, None)
        return {key: values[stepped] for key, values in info.items() if not key.startswith("world")}

    def close(self) -> None:
        self.engine.close()
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown()
