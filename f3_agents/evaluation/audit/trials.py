"""Playing the audit's conditions, and scoring their episodes."""

import functools
import itertools
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.agents.policies import PolicyWrapper
from f3_agents.agents.registry import BLIND_PLAYERS
from f3_agents.evaluation.player import Player
from f3_agents.results.stats.intervals import Estimate, gap_estimate, mean_estimate
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.records import PASSES
from f3_agents.storage.tests import Test
from f3_envs import progress
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.game import Game
from f3_envs.runtime import batches
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.sets import WorldSet

STEADY = 4  # episodes on each unseen world, at most, so that one lucky episode does not make it look easy
SPREADS = 4  # times the random baseline's spread: the least gain in return that scores 1
SCORES, DIFFERENCES = (0, 1), (-1, 1)  # their bounds
CHANGES = ("zeroed", "frozen", "shuffled")
_KEPT = 2000  # observations to shuffle in


@dataclass(frozen=True)
class Trial:
    """The episodes of one condition, and their scores. Tiers weigh the same."""

    episodes: Episodes
    scores: Doubles
    over_worlds: bool = False  # whether its worlds stand for others. If not, intervals are over episodes

    def _by_tier(self, values: Array, over_worlds: bool) -> list[list[float]]:
        units = self.episodes["world"] if over_worlds else np.arange(len(values))
        tiers = [self.episodes["tier"] == tier for tier in sorted(self.episodes.distinct("tier"))]
        return [[values[units == unit].mean() for unit in dict.fromkeys(units[own])] for own in tiers]

    def mean(self, values: Array) -> float:
        return fmean(map(fmean, self._by_tier(values, self.over_worlds)))

    @property
    def completion(self) -> float:
        return self.mean(self.episodes["completed"])

    @property
    def mean_return(self) -> float:
        return self.mean(self.episodes["return"])

    @property
    def score(self) -> Estimate:
        return mean_estimate(*self._by_tier(self.scores, self.over_worlds), bounds=SCORES)

    def to_dict(self) -> dict[str, Any]:
        means = {"completion": self.completion, "return": self.mean_return}
        return {"played": len(self.episodes), **means, "score": self.score._asdict()}

    def minus(self, other: "Trial") -> Estimate:
        """Paired with a trial of the same worlds and seeds."""
        return mean_estimate(*self._by_tier(self.scores - other.scores, self.over_worlds), bounds=DIFFERENCES)

    def gap_to(self, unseen: "Trial") -> Estimate:
        """It allows for our worlds being easy ones, which no number of episodes on them could show."""
        ours, theirs = (trial._by_tier(trial.scores, over_worlds=True) for trial in (self, unseen))
        return gap_estimate(ours, theirs, DIFFERENCES)


class Evidence(NamedTuple):
    """Differences in score."""

    learned: Estimate  # the policy minus the random baseline, on training worlds
    gap: Estimate  # training worlds minus unseen worlds
    transfer: Estimate  # the policy minus the random baseline, on unseen worlds
    sight: Estimate  # the policy minus itself with a frozen observation
    recovery: Estimate  # the policy minus its replayed actions, when both are disturbed


def plain_scores(game: Game, episodes: Episodes, among: Episodes | None = None) -> Doubles:
    """The return, or else half for completing and half for the game's other share, if all of `among` have that."""
    if game.headline == "return":
        return episodes["return"]
    has_share = game.detail != "return" and not np.isnan((among or episodes)[game.detail]).any()
    share = episodes[game.detail if has_share else "completed"]
    return np.add(share, episodes["completed"], dtype=np.float64) / 2


class Collector(PolicyWrapper):
    """Keeps a uniform sample of the observations that pass."""

    def __init__(self, policy: Policy, seed: int) -> None:
        super().__init__(policy)
        self.sample: list[Array] = []
        self._rng, self._count = np.random.default_rng(seed), 0

    def alter(self, slots: Ints, obs: Array) -> Array:
        for row in batches.rows(obs):
            self._count += 1
            if len(self.sample) < _KEPT:
                self.sample.append(row)
            elif (place := self._rng.integers(self._count)) < _KEPT:
                self.sample[place] = row
        return obs


def _stacked(*rows: Any) -> Array:
    return np.array(rows, object if isinstance(rows[0], str) else None)


class AlteredObservations(PolicyWrapper):
    """Replaces a group with zeros, with its value at the episode's start, or with other moments' values."""

    def __init__(
        self, policy: Policy, group: Bools | None, change: str, sample: list[Any], seed: int
    ) -> None:
        super().__init__(policy)
        self._group, self._change, self._sample = group, change, batches.each_part(_stacked, *sample)
        self._rng = np.random.default_rng(seed)
        self._first: Array | None = None

    def reset(self, slots: Ints, seeds: Ints) -> None:
        super().reset(slots, seeds)
        self._first = None  # an audit starts all slots together

    def alter(self, slots: Ints, obs: Array) -> Array:
        if self._first is None:
            self._first = batches.each_part(np.copy, obs)
        if self._change == "zeroed":
            other: Array = batches.each_part(lambda p: np.full_like(p, "" if p.dtype == object else 0), obs)
        elif self._change == "frozen":
            other = batches.take(self._first, slots)
        else:
            moments = self._rng.integers(batches.length(self._sample), size=len(slots))
            other = batches.take(self._sample, moments)
        return other if self._group is None else np.where(self._group, other, obs)


class Reseeded(PolicyWrapper):
    """Makes other random choices, while the env's own chance stays the same."""

    def reset(self, slots: Ints, seeds: Ints) -> None:
        super().reset(slots, seeds + 1)

    def alter(self, slots: Ints, obs: Array) -> Array:
        return obs


class Replay(Policy):
    """Each slot plays a list of actions without its observations, and then starts the list again."""

    def __init__(self, lists: Sequence[Sequence[Any]]) -> None:
        self._lists, self._step = lists, 0

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._step = 0

    def act(self, obs: Array) -> Array:
        self._step += 1
        lists = itertools.islice(itertools.cycle(self._lists), batches.length(obs))
        return np.array([actions[(self._step - 1) % len(actions)] for actions in lists])


class Trials:
    """Plays every condition. A condition's name begins with the role of its worlds: "training" or "unseen"."""

    def __init__(self, player: Player, worlds: Mapping[str, WorldSet], count: int, seed: int) -> None:
        self._player, self._game, self._worlds, self._seed = player, player.game, worlds, seed
        self._repeats = {role: max(count // len(own), 1) for role, own in worlds.items()}
        steady = min(self._repeats["training"] // STEADY, STEADY)
        self._repeats["unseen"] = max(self._repeats["unseen"], steady)
        self._disturbances: dict[str, dict[str, Any]] = {"sticky": {"sticky": PASSES["sticky"]}}
        if self._game.start_shift:
            self._disturbances["shifted start"] = {"start_shift": self._game.start_shift}
        self._played: dict[str, Episodes] = {}
        self._play_all()
        self.unit = self._return_unit() if self._game.headline == "return" else None
        every = Episodes.joined(self._played.values())
        self.by_name = {name: self._scored(name, every) for name in self._played}

    def _play(self, policy: Policy, role: str, blind: bool = False, **options: Any) -> Episodes:
        audited = self._player
        player = Player(policy, audited.game, audited.env_args, informed=audited.informed and not blind)
        test = Test.on("audit", self._worlds[role], episodes=self._repeats[role], seed=self._seed)
        return player.play(test.replace(env_args={"sticky": 0.0, **options}), record=True)

    def _baseline(self, role: str, reseeded: bool = False) -> Episodes:
        """The best of the game's random baselines on these worlds."""
        options: dict[str, Any] = {"obs_mode": "cells"} if "obs_mode" in self._game.interface else {}
        engine = Slots(self._worlds[role], 1, **self._player.env_args | options).engine
        played = [
            self._play(Reseeded(policy) if reseeded else policy, role, blind=True, **options)
            for policy in progress.in_turn(pkgutil.resolve_name(BLIND_PLAYERS)(self._game.view, engine))
        ]
        return max(played, key=lambda episodes: plain_scores(self._game, episodes).mean())

    def _play_all(self) -> None:
        policy, game, later = self._player.policy, self._game, functools.partial
        collector = Collector(policy, self._seed)

        def replayed(role: str, **options: Any) -> Episodes:
            replay = Replay([episode.actions or (0,) for episode in self._played["training"]])
            return self._play(replay, role, blind=True, **options)

        def altered(entries: Bools | None, change: str) -> Episodes:
            return self._play(
                AlteredObservations(policy, entries, change, collector.sample, self._seed), "training"
            )

        due = {}
        for role in self._worlds:
            due[role] = later(self._play, collector, role)
            due[f"{role}, blind play"] = later(self._baseline, role)
        due["unseen, sticky"] = later(self._play, policy, "unseen", sticky=PASSES["sticky"])
        if not game.compiled:
            due["unseen, blind replay"] = later(replayed, "unseen")
        for name, options in self._disturbances.items():
            due[f"training, {name}"] = later(self._play, policy, "training", **options)
            due[f"training, {name}, blind replay"] = later(replayed, "training", **options)
        for group, entries in game.observation_groups().items():
            due |= {f"training, {group} {change}": later(altered, entries, change) for change in CHANGES}
        for name, options in game.other_looks(self._player.env_args).items():
            due[f"training, {name}"] = later(self._play, policy, "training", **options)
        for name in progress.in_turn(list(due)):
            self._played[name] = due[name]()

    def _spread(self, role: str) -> float:
        """How far apart two random plays of one episode end. What a world pays for any play cancels out."""
        with progress.heard_by(progress.NOBODY):
            again = self._baseline(role, reseeded=True)
        return float(np.abs(self._played[f"{role}, blind play"]["return"] - again["return"]).mean())

    def _gains(self, name: str) -> Doubles:
        """Each episode's return, less the random baseline's mean on the same world."""
        baseline = self._played[f"{name.partition(',')[0]}, blind play"]
        usual = dict(zip(*baseline.by_world("return", "world"), strict=True))
        return np.array([episode.total_reward - usual[episode.world] for episode in self._played[name]])

    def _return_unit(self) -> float:
        """The gain that scores 1: the policy's own, unless that hardly stands out from the baseline's luck."""
        gains = [float(self._gains(role).mean()) for role in self._worlds]
        return max(*gains, SPREADS * self._spread("training")) or 1.0

    def _scored(self, name: str, every: Episodes) -> Trial:
        played = self._played[name]
        scores = self._gains(name) / self.unit if self.unit else plain_scores(self._game, played, every)
        return Trial(played, scores, over_worlds=name.startswith("unseen"))

    def _gap(self) -> Estimate:
        """Seeds draw both sets alike, but one list of levels may pay a multiple of what another list pays.

        The baseline's spread shows that multiple, so the interval also covers the gap without it.
        """
        training, unseen = self.by_name["training"], self.by_name["unseen"]
        gap = training.gap_to(unseen)
        if not (self.unit and self._game.world_count("train") and (theirs := self._spread("unseen"))):
            return gap
        rescaled = training.gap_to(replace(unseen, scores=unseen.scores * self._spread("training") / theirs))
        return Estimate(gap.value, min(gap.low, rescaled.low), max(gap.high, rescaled.high))

    def evidence(self) -> Evidence:
        trials, whole = self.by_name, next(iter(self._game.observation_groups()))

        def disturbed(suffix: str) -> Trial:
            own = [trials[f"training, {name}{suffix}"] for name in self._disturbances]
            return Trial(Episodes.joined(t.episodes for t in own), np.concatenate([t.scores for t in own]))

        return Evidence(
            learned=trials["training"].minus(trials["training, blind play"]),
            gap=self._gap(),
            transfer=trials["unseen"].minus(trials["unseen, blind play"]),
            sight=trials["training"].minus(trials[f"training, {whole} frozen"]),
            recovery=disturbed("").minus(disturbed(", blind replay")),
        )
