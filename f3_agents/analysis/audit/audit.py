"""Running the audit's conditions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from f3_agents.analysis.audit.deaths import death_map
from f3_agents.analysis.audit.probes import CHANGES, Blindfold, Collector, Replay
from f3_agents.analysis.audit.scoring import Trial, episode_score
from f3_agents.analysis.audit.verdict import Evidence, verdict
from f3_agents.contract.agents.interface import Policy
from f3_agents.contract.agents.loading import AgentSource
from f3_agents.contract.evaluation.episodes import BATCH
from f3_agents.contract.evaluation.evaluate import training_sample
from f3_agents.contract.evaluation.subject import PolicySource, Subject, make_subject
from f3_agents.contract.storage.files import write_atomically
from f3_agents.contract.storage.records import PASSES
from f3_agents.stats.means import world_means
from f3_agents.zoo.baselines.blind import blind_players
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.pictures import png
from f3_envs.registry import GameSource
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.names import Span, WorldNames
from f3_envs.worlds.plans import WorldPlan, load_plan
from f3_envs.worlds.sets import WorldSet

AUDIT_FORMAT = 1
FIRST_UNSEEN = 100  # validation worlds from this number on are in no preset
SEARCHED = 3000  # worlds of a tier, for unseen ones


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
                "return": trial.mean_return,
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
    """Distinct validation-split worlds of the same tiers, so that an audit never spends test worlds."""
    game = subject.game
    tiers = dict.fromkeys(
        tier if tier in game.training_tiers else game.usual_tier for tier in train.by_tier()
    )
    each, known, names = max(count // len(tiers), 1), {world.digest for world in train}, list[str]()
    for tier in tiers:
        enough = len(names) + each
        for world in WorldSet(game, str(Span(tier, "validation", FIRST_UNSEEN, FIRST_UNSEEN + SEARCHED - 1))):
            if world.digest not in known and subject.exposure.of(world.digest) in ("unseen", "unknown"):
                known.add(world.digest)
                names.append(world.name)
            if len(names) == enough:
                break
    if not names:
        raise F3Error(
            f"No world of {game.name} is unseen: each of {SEARCHED:,} other seeds repeats a level that this policy "
            "met. Train on fewer worlds, or use an env with more distinct levels."
        )
    return WorldSet(game, names)


class _Bench:
    def __init__(self, subject: Subject, count: int, seed: int) -> None:
        self._subject, self._count, self._seed = subject, count, seed

    def trial(self, policy: Policy, worlds: WorldSet, *, blind: bool = False, **options: Any) -> Trial:
        player = replace(self._subject, policy=policy, trained=None if blind else self._subject.trained)
        episodes = max(self._count // len(worlds), 1)
        played = player.play(worlds, episodes, self._seed, "audit", record=True, **{"sticky": 0.0} | options)
        return Trial(played, player.game.detail)

    def blind_play(self, worlds: WorldSet) -> Trial:
        """The best on these worlds."""
        game = self._subject.game
        options: dict[str, Any] = {"obs_mode": "cells"} if "obs_mode" in game.interface else {}
        players = blind_players(game.view, Slots(worlds, 1, **self._subject.env_args | options).engine)
        trials = [self.trial(player, worlds, blind=True, **options) for player in players]
        return max(trials, key=lambda trial: fmean(trial.scores))


def _disturbances(game: Game) -> dict[str, dict[str, Any]]:
    moved = {"shifted start": {"start_shift": game.start_shift}} if game.start_shift else {}
    return {"sticky": {"sticky": PASSES["sticky"]}, **moved}


def _run_trials(
    subject: Subject, train: WorldSet, unseen: WorldSet, count: int, seed: int
) -> dict[str, Trial]:
    bench, policy, game = _Bench(subject, count, seed), subject.policy, subject.game
    collector = Collector(policy, seed)
    trials = {
        "training": bench.trial(collector, train),
        "training, blind play": bench.blind_play(train),
        "unseen": bench.trial(collector, unseen),
        "unseen, blind play": bench.blind_play(unseen),
        "unseen, sticky": bench.trial(policy, unseen, sticky=PASSES["sticky"]),
    }
    replay = Replay([episode.actions or (0,) for episode in trials["training"].episodes])
    for name, options in _disturbances(game).items():
        trials[f"training, {name}"] = bench.trial(policy, train, **options)
        trials[f"training, {name}, blind replay"] = bench.trial(replay, train, blind=True, **options)
    sample = np.array(collector.sample)
    for group, entries in game.observation_groups().items():
        for change in CHANGES:
            trials[f"training, {group} {change}"] = bench.trial(
                Blindfold(policy, entries, change, sample, seed), train
            )
    for name, options in game.other_looks(subject.env_args).items():
        trials[f"training, {name}"] = bench.trial(policy, train, **options)
    return trials


def _evidence(trials: Mapping[str, Trial], game: Game) -> Evidence:
    def disturbed(suffix: str) -> Trial:
        played = [e for name in _disturbances(game) for e in trials[f"training, {name}{suffix}"].episodes]
        return Trial(played, game.detail)

    whole = next(iter(game.observation_groups()))
    return Evidence(
        learned=trials["training"].minus(trials["training, blind play"]),
        gap=trials["training"].minus(trials["unseen"]),
        transfer=trials["unseen"].minus(trials["unseen, blind play"]),
        sight=trials["training"].minus(trials[f"training, {whole} frozen"]),
        recovery=disturbed("").minus(disturbed(", blind replay")),
    )


def _worst(trial: Trial, worlds: WorldSet) -> WorldSet:
    means = world_means(
        (e.world, episode_score(e, trial.detail) - 0.01 * (e.deaths or 0)) for e in trial.episodes
    )
    return WorldSet(worlds.game, min(means, key=means.__getitem__), worlds.file_texts())


def audit(
    policy: PolicySource,
    env: GameSource | None = None,
    *,
    train_worlds: WorldNames | None = None,
    episodes: int = 90,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
    picture: str | os.PathLike[str] | None = None,
) -> Audit:
    """Find out whether a policy learned the game or memorised its worlds, with about `episodes` a condition.

    A policy from elsewhere needs `env` and `train_worlds`. `picture` names a PNG file for where it dies,
    in a game that can tell.
    """
    count = whole_number("episodes", episodes, 1, BATCH)  # one batch, so that a slot stands for an episode
    subject = make_subject(policy, env, env_args, agent)
    train = _training_worlds(subject, train_worlds, count)
    unseen = _unseen_worlds(subject, train, count)
    trials = _run_trials(subject, train, unseen, count, seed)
    picture = picture if subject.game.mishaps else None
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
        "left_out": [] if subject.game.start_shift else ["shifted start"],
        "tiers_match": train.by_tier().keys() == unseen.by_tier().keys(),
        "picture": None if picture is None else os.fspath(picture),
    }
    evidence = _evidence(trials, subject.game)
    fewest, blind = min(len(t.episodes) for t in trials.values()), trials["training, blind play"].score.value
    return Audit(*verdict(evidence, fewest, blind), evidence, trials, settings)
