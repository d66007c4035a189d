"""Running the audit's conditions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from f3_agents.analysis.audit.deaths import death_map
from f3_agents.analysis.audit.probes import CHANGES, Blindfold, Collector, Replay, observation_groups
from f3_agents.analysis.audit.scoring import Trial, episode_score
from f3_agents.analysis.audit.verdict import Evidence, verdict
from f3_agents.contract.agents.interface import Policy
from f3_agents.contract.agents.loading import AgentSource
from f3_agents.contract.agents.simulator import colour_meanings
from f3_agents.contract.evaluation.episodes import BATCH
from f3_agents.contract.evaluation.evaluate import PolicySource, Subject, make_subject, training_sample
from f3_agents.contract.storage.files import write_atomically
from f3_agents.contract.training.selection import PASSES
from f3_agents.stats.means import world_means
from f3_agents.zoo.baselines.pattern import PatternPolicy, key_patterns
from f3_agents.zoo.baselines.random_play import RandomPolicy
from f3_agents.zoo.common.views.cells import OBJECT, ColourKinds
from f3_envs.checks import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import TIERS
from f3_envs.pictures import png
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import WorldPlan, load_plan
from f3_envs.worlds.sets import WorldSet

AUDIT_FORMAT = 1
FIRST_UNSEEN = 100  # validation worlds from this number on are in no preset
SHIFTS = {"grid": 3, "skyline": 48}  # actions, and pixels
PATTERNS_TRIED = 12


@dataclass(frozen=True)
class Audit:
    verdict: str
    reason: str
    evidence: Evidence = field(repr=False)
    trials: dict[str, Trial] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `f3 audit --json` prints."""
        conditions = {
            name: {
                "played": len(trial.episodes),
                "completion": trial.completion,
                "score": trial.score._asdict(),
            }
            for name, trial in self.trials.items()
        }
        return {
            "format": AUDIT_FORMAT,
            "verdict": self.verdict,
            "reason": self.reason,
            "evidence": {name: estimate._asdict() for name, estimate in self.evidence._asdict().items()},
            "conditions": conditions,
            "settings": self.settings,
        }


def _training_worlds(subject: Subject, names: WorldNames | None, count: int) -> WorldSet:
    """Up to `count` of the plan's training worlds, evenly by tier, and those that it really played if any."""
    if names is None and (subject.trained is None or subject.trained.plan is None):
        raise F3Error(
            "This policy has no record of its training worlds. Name them with --worlds (train_worlds=)."
        )
    plan = subject.plan() if names is None else load_plan(subject.game, WorldPlan(names))
    pool = training_sample(subject.game, plan, BATCH)
    met = [
        world for world in pool if subject.exposure.of(world.digest) == "train" or names is not None
    ] or list(pool)
    tiers = dict.fromkeys(world.tier for world in met)
    each = max(count // len(tiers), 1)
    chosen = [name for tier in tiers for name in [w.name for w in met if w.tier == tier][:each]]
    return WorldSet(subject.game, chosen, plan.levels)


def _unseen_worlds(subject: Subject, train: WorldSet, count: int) -> WorldSet:
    """Validation-split worlds of the same tiers, so that an audit never spends test worlds."""
    tiers = dict.fromkeys(tier if tier in TIERS else "medium" for tier in train.by_tier())
    each, known, names = max(count // len(tiers), 1), {world.digest for world in train}, []
    for tier in tiers:
        pool = WorldSet(subject.game, f"{tier}/validation/{FIRST_UNSEEN}..{FIRST_UNSEEN + 100_000}")
        fresh = (
            w
            for w in pool
            if w.digest not in known and subject.exposure.of(w.digest) in ("unseen", "unknown")
        )
        names += [world.name for world, _ in zip(fresh, range(each), strict=False)]
    return WorldSet(subject.game, names)


class _Bench:
    def __init__(self, subject: Subject, count: int, seed: int) -> None:
        self._subject, self._count, self._seed = subject, count, seed

    def trial(self, policy: Policy, worlds: WorldSet, *, blind: bool = False, **options: Any) -> Trial:
        player = replace(self._subject, policy=policy, trained=None if blind else self._subject.trained)
        episodes = max(self._count // len(worlds), 1)
        return Trial(
            player.play(worlds, episodes, self._seed, "audit", record=True, **{"sticky": 0.0} | options)
        )

    def blind_play(self, worlds: WorldSet) -> Trial:
        """The best, on these worlds, of the `random` baseline's play and on Skyline a spread of key patterns."""
        is_grid = self._subject.game.family == "grid"
        options: dict[str, Any] = {"obs_mode": "cells"} if is_grid else {}
        slots = Slots(worlds, 1, **self._subject.env_args | options)
        objects = ColourKinds.from_meanings(colour_meanings(slots)).table == OBJECT
        arrays = {"actions": np.array([slots.action_count]), "objects": objects}
        players: list[Policy] = [
            RandomPolicy(arrays | {"variant": np.array([k])}) for k in ((0, 3) if is_grid else (0,))
        ]
        patterns = [] if is_grid else key_patterns()
        players += [
            PatternPolicy(np.array(keys)) for keys in patterns[:: len(patterns) // PATTERNS_TRIED or 1]
        ]
        trials = [self.trial(player, worlds, blind=True, **options) for player in players]
        return max(trials, key=lambda trial: fmean(map(episode_score, trial.episodes)))


def _run_trials(
    subject: Subject, train: WorldSet, unseen: WorldSet, count: int, seed: int
) -> dict[str, Trial]:
    bench, policy, family = _Bench(subject, count, seed), subject.policy, subject.game.family
    collector = Collector(policy, seed)
    trials = {
        "training": bench.trial(collector, train),
        "training, blind play": bench.blind_play(train),
        "unseen": bench.trial(collector, unseen),
        "unseen, blind play": bench.blind_play(unseen),
        "unseen, sticky": bench.trial(policy, unseen, sticky=PASSES["sticky"]),
    }
    replay = Replay([episode.actions or (0,) for episode in trials["training"].episodes])
    disturbances: dict[str, dict[str, Any]] = {
        "sticky": {"sticky": PASSES["sticky"]},
        "shifted start": {"start_shift": SHIFTS[family]},
    }
    for name, options in disturbances.items():
        trials[f"training, {name}"] = bench.trial(policy, train, **options)
        trials[f"training, {name}, blind replay"] = bench.trial(replay, train, blind=True, **options)
    sample = np.array(collector.sample)
    for group, entries in observation_groups(family).items():
        for change in CHANGES:
            trials[f"training, {group} {change}"] = bench.trial(
                Blindfold(policy, entries, change, sample, seed), train
            )
    twists = subject.env_args.get("twists") or {}
    for twist in ("palette", "layout") if family == "grid" else ():
        other = twists | {twist: (twists.get(twist) or 0) + 1}
        trials[f"training, {twist} twist"] = bench.trial(policy, train, twists=other)
    return trials


def _evidence(trials: Mapping[str, Trial], family: str) -> Evidence:
    def disturbed(suffix: str) -> Trial:
        return Trial(
            [e for name in ("sticky", "shifted start") for e in trials[f"training, {name}{suffix}"].episodes]
        )

    whole = next(iter(observation_groups(family)))
    return Evidence(
        learned=trials["training"].minus(trials["training, blind play"]),
        gap=trials["training"].minus(trials["unseen"]),
        transfer=trials["unseen"].minus(trials["unseen, blind play"]),
        sight=trials["training"].minus(trials[f"training, {whole} frozen"]),
        recovery=disturbed("").minus(disturbed(", blind replay")),
    )


def _worst(trial: Trial, worlds: WorldSet) -> WorldSet:
    means = world_means((e.world, episode_score(e) - 0.01 * (e.deaths or 0)) for e in trial.episodes)
    return WorldSet(worlds.game, min(means, key=means.__getitem__), worlds.file_texts())


def audit(
    policy: PolicySource,
    env: str | None = None,
    *,
    train_worlds: WorldNames | None = None,
    episodes: int = 90,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
    picture: str | os.PathLike[str] | None = None,
) -> Audit:
    """Find out whether a policy learned the game or memorised its worlds, with about `episodes` a condition.

    A policy from elsewhere needs `env` and `train_worlds`. `picture` names a PNG file for where it dies.
    """
    count = whole_number("episodes", episodes, 1, BATCH)  # one batch, so that a slot stands for an episode
    subject = make_subject(policy, env, env_args, agent)
    train = _training_worlds(subject, train_worlds, count)
    unseen = _unseen_worlds(subject, train, count)
    trials = _run_trials(subject, train, unseen, count, seed)
    if picture is not None:
        shown = [
            (_worst(trials["training"], train), "training"),
            (_worst(trials["unseen"], unseen), "unseen"),
        ]
        write_atomically(Path(picture), png(death_map(subject, shown, seed)))
    settings = {
        "env": subject.env,
        "seed": seed,
        "training_worlds": list(train.names),
        "unseen_worlds": list(unseen.names),
        "unseen_is_certain": subject.exposure.complete,
        "tiers_match": train.by_tier().keys() == unseen.by_tier().keys(),
        "picture": None if picture is None else os.fspath(picture),
    }
    evidence = _evidence(trials, subject.game.family)
    return Audit(
        *verdict(evidence, min(len(t.episodes) for t in trials.values())), evidence, trials, settings
    )
