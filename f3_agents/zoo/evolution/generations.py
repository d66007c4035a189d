"""Playing one generation of a population: every candidate meets the same worlds with the same luck."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Count, Share, TierWeights, TrainingSettings, Weight, set_up
from f3_agents.zoo.common.views.base import Reach
from f3_envs.arguments import MAX_SLOTS
from f3_envs.arrays import Array, Bools, Bytes, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.jit import kernel
from f3_envs.seeds import derive_seed

SMALL_PLAN = 16  # with at most this many training worlds, every generation plays them all
WIN_BONUS = 0.2  # in progress fitness
# A game from elsewhere reports no progress, so only its return can guide a population.
BY_RETURN = {"view": "plain", "fitness": "return", "patience": 10**9, "curriculum": None}
# What the GA and the NEATs change on grids, and on games from elsewhere.
_OFF_SKYLINE = {"patience": 10**9, "change_cost": 0.0, "weight_decay": 0.015}
ON_GRIDS = {
    **_OFF_SKYLINE,
    "view": "compact",
    "heats": 2,
    "temperature": 1.0,
    "time_limit": 60,
    "curriculum": ((2, 1, 0), (1, 3, 0)),
}
# A Gymnasium env's episodes can be long, and with more of them a small budget buys only a few generations.
ELSEWHERE = {**BY_RETURN, **_OFF_SKYLINE, "episodes": 2}


class GenerationSettings(TrainingSettings):
    population: int = Field(48, ge=2, le=4096)
    """Networks in a generation."""
    episodes: int = Field(4, ge=1, le=1024)
    """Episodes that score a network. A plan of up to 16 worlds is played whole, as often as fits in this
    number and at least once."""
    patience: Count = 12
    """A training episode is cut short after this many actions without new progress."""
    lives: Count = 1
    """On Skyline Run, a training episode is cut short at this many deaths."""
    change_cost: Weight = 0.0
    """In training, this is subtracted from the reward of each action that differs from the last."""
    fitness: Literal["progress", "return"] = "progress"
    """`progress`: the most progress made from the episode's own start, with a bonus for a win that is larger
    for a quick one. `return`: the sum of rewards."""


class SearchSettings(GenerationSettings):
    """Of the learners that search by mutation and selection."""

    heats: int = Field(3, ge=1, le=8)
    """Batches of `episodes` in a generation. After each, the worse half of the networks stops playing."""
    final_mutation: Share = 0.4
    """The share of the mutations' size that is left at the budget's end. It falls evenly."""
    weight_decay: Share = 0.01
    """The share of each weight that a child loses, at the first size of mutation. It falls with that size's
    square, so weights that selection ignores keep one spread."""
    temperature: Weight = 0.3
    """Actions are sampled from the softmax of the scores over this, in training and after. 0 takes the best."""
    population: int = Field(32, ge=2, le=4096)
    # With progress as fitness, a population on Skyline Run often settles on jumping all the time, which fails under
    # low ceilings. A small window also makes that rarer.
    fitness: Literal["progress", "return"] = "return"
    window: tuple[Reach, Reach, Reach, Reach] = (2, 1, 0, 2)
    checkpoint_starts: Share = 0.6
    curriculum: tuple[TierWeights, TierWeights] | None = ((1, 1, 0), (1, 3, 0))

    def cooling(self, run: Run) -> float:
        """The share of the mutations' size that is left now."""
        return 1 - (1 - self.final_mutation) * run.steps_used / run.budget


class Batch(NamedTuple):
    """The episodes that each candidate plays."""

    worlds: list[int]
    seeds: list[int]


class Transitions(NamedTuple):
    """One step of each slot that played. The arrays are not reused, so they may be kept."""

    slots: Ints
    members: Ints
    packed: Bytes
    actions: Ints
    rewards: Doubles
    next_packed: Bytes  # at an ending, the episode's last observation
    terminated: Bools  # the game ended, so nothing follows
    ended: Bools  # terminated, out of time or cut short; the last two still bootstrap
    died: Bools
    obs: Array  # as the env gave them, without the view's memory
    next_obs: Array


Act = Callable[[Ints, Ints, Bytes], Array]  # (slots, their members, their packed observations) -> actions


@kernel
def _stalled(
    slots: Ints, progress: Doubles, died: Bools, best: Doubles, waited: Ints, patience: int
) -> Bools:
    stalled = np.empty(len(slots), np.bool_)
    for k, slot in enumerate(slots):
        waited[slot] = 0 if progress[k] > best[slot] or died[k] else waited[slot] + 1
        best[slot] = max(best[slot], progress[k])
        stalled[k] = waited[slot] >= patience
    return stalled


class Generations:
    """A population's envs and view. It keeps nothing between generations, so it resumes exactly.

    Make it before `run.resume()`. `members` is the most candidates that will play at once, by default the
    population.
    """

    def __init__(self, settings: GenerationSettings, run: Run, members: int | None = None) -> None:
        self._settings, self._run = settings, run
        self._members = members or settings.population
        # The number of slots depends on the number of worlds, which only an env tells.
        self._world_count = worlds = len(run.make_envs(1, obs_mode="cells").worlds)
        self._whole_plan = worlds <= SMALL_PLAN
        rounds = max(settings.episodes // worlds, 1)
        self.episodes = worlds * rounds if self._whole_plan else settings.episodes
        if (slots := self._members * self.episodes) > MAX_SLOTS:
            raise F3Error(
                f"A generation would play {slots:,} episodes, and the limit is {MAX_SLOTS:,}. "
                "Lower population or episodes."
            )
        self.envs, self.view, self._curriculum = set_up(settings, run, slots)
        if self._whole_plan:
            run.declare(curriculum="none")
        self.streams = np.zeros(slots, np.int64)  # for `act` to sample with; alike for all members at a start

    def draw(self, episodes: int | None = None) -> Batch:
        """A new batch: the full one that scores a generation, or this many of `self.episodes` for lessons."""
        run, keys = self._run, range(self.episodes if episodes is None else min(episodes, self.episodes))
        whole = self._whole_plan and len(keys) == self.episodes
        return Batch(
            [key % self._world_count if whole else self._curriculum(key) for key in keys],
            [derive_seed(run.seed, "episode", run.steps_used, key) for key in keys],
        )

    def play(
        self,
        act: Act,
        learn: Callable[[Transitions], object] | None = None,
        *,
        members: int | None = None,
        batch: Batch | None = None,
    ) -> Doubles | None:
        """Each member's mean fitness on a batch, by default a new one.

        None means that the budget ran out first, to the last step: such a generation must not reproduce.
        Member m plays episode e of the batch in slot `m * len(batch.worlds) + e`.
        """
        if not self._run.steps_left:
            return None
        s, envs, members = self._settings, self.envs, members or self._members
        worlds, seeds = batch or self.draw()
        obs = envs.start_batch(worlds, seeds, members)
        packed = self.view.pack(obs)
        count = len(packed)
        self.streams[:count] = np.tile([derive_seed(seed, "actions") for seed in seeds], members)
        slots, waited, deaths = np.arange(count), np.zeros(count, np.int64), np.zeros(count, np.int64)
        best, bonus, returns = np.zeros((3, count))
        step, last = 0, np.zeros(count, np.int64)
        while len(slots) and self._run.steps_left:
            step += 1
            owners = slots // len(worlds)
            actions = act(slots, owners, packed)
            next_obs, rewards, terminated, truncated, info = envs.step_batch(slots, actions)
            n = len(rewards)
            next_packed = self.view.pack(next_obs, packed[:n], actions[:n])
            played, now = slots[:n], info.get("deaths", 0)
            died = now > deaths[played]
            cut = _stalled(played, info["progress"], died, best, waited, s.patience)
            deaths[played] = now
            rewards = rewards - s.change_cost * (actions[:n] != last[played])
            returns[played] += rewards
            last[played] = actions[:n]
            over = terminated | truncated
            cut = (cut | (now >= s.lives)) & ~over
            ended = over | cut
            if learn:
                before = played, owners[:n], packed[:n], actions[:n]
                learn(Transitions(*before, rewards, next_packed, terminated, ended, died, obs[:n], next_obs))
            if n < len(slots):
                return None
            packed, obs = next_packed, next_obs
            if ended.any():
                envs.cut_short(slots[cut])
                bonus[slots[info["completed"]]] = WIN_BONUS + 1 / step
                slots, packed, obs = slots[~ended], packed[~ended], obs[~ended]
        if len(slots):
            return None
        fitness: Doubles = (returns if s.fitness == "return" else best + bonus).reshape(members, -1).mean(1)
        return fitness

    def race(self, act: Act, heats: int) -> Doubles | None:
        """Fitness from several batches, each played by the better half of those who played the last.

        A candidate that stops is taken to do as badly afterwards as the worst one that plays on.
        """
        totals, racing = np.zeros(self._members), np.arange(self._members)

        def act_as_racers(slots: Ints, members: Ints, packed: Bytes) -> Array:
            return act(slots, racing[members], packed)

        for _ in range(heats):
            if (fitness := self.play(act_as_racers, members=len(racing))) is None:
                return None
            earned = np.full(self._members, fitness.min())
            earned[racing] = fitness
            totals += earned
            racing = racing[np.argsort(-totals[racing], kind="stable")[: (len(racing) + 1) // 2]]
        return self.logged(totals / heats)

    def logged(self, fitness: Doubles) -> Doubles:
        self._run.log("best_fitness", fitness.max())
        self._run.log("mean_fitness", fitness.mean())
        return fitness
