"""Running the audit's conditions."""

import functools
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.agents.loading import AgentSource
from f3_agents.agents.registry import BLIND_PLAYERS
from f3_agents.evaluation.audit.deaths import death_map
from f3_agents.evaluation.audit.probes import CHANGES, Blindfold, Collector, Replay
from f3_agents.evaluation.audit.scoring import Scale, Trial, scores_of
from f3_agents.evaluation.audit.verdict import (
    GENERALISES,
    NOTHING,
    OVERFITTED,
    REPLAYS,
    UNCLEAR,
    Evidence,
    verdict,
    verdict_without_record,
)
from f3_agents.evaluation.player import BATCH, Player, PolicySource, make_player
from f3_agents.evaluation.samples import fixed_sample
from f3_agents.results.advice import advice
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.outputs import require_ours, write_output
from f3_agents.storage.records import PASSES
from f3_agents.storage.tests import UNSEEN, Test
from f3_envs import progress
from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bools
from f3_envs.errors import F3Error
from f3_envs.game import Game, Metric
from f3_envs.pictures import png
from f3_envs.registry import GameSource
from f3_envs.runtime import batches
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.names import Span, WorldNames
from f3_envs.worlds.plans import WorldPlan, load_plan
from f3_envs.worlds.sets import WorldSet
from f3_envs.worlds.twins import key_of

AUDIT_FORMAT = 1
FIRST_UNSEEN = 100  # validation worlds from this number on are in no preset
STEADY = 4  # episodes on each unseen world, at most, so that one lucky episode does not make it look easy
SUSPECTS, RETRIALS = 12, 8  # worlds that may be the worst, and episodes on each
SEARCHED = 3000  # worlds of a tier, for unseen ones


@dataclass(frozen=True)
class Audit:
    verdict: str
    reason: str
    evidence: Evidence = field(repr=False)
    trials: dict[str, Trial] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    remedy: str = field(
        default="", repr=False
    )  # where it is overfitted: what helped in the published results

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
            "remedy": self.remedy,
            "evidence": {name: estimate._asdict() for name, estimate in self.evidence._asdict().items()},
            "conditions": conditions,
            "settings": self.settings,
        }


def _training_worlds(player: Player, names: WorldNames | None, count: int) -> WorldSet:
    """Up to `count` of the worlds that it really played, or of those named, evenly by tier."""
    if names is None and (player.trained is None or player.trained.plan is None):
        raise F3Error(
            "This policy has no record of its training worlds. Name them with --worlds (train_worlds=)."
        )
    if names is None:
        return player.trained_sample(max(count // len(player.trained_sample(1)), 1))
    named = load_plan(player.game, WorldPlan(names)).worlds(player.game, "train")
    return fixed_sample(named, max(count // len(named.by_tier()), 1))


def _unseen_worlds(player: Player, train: WorldSet, count: int) -> WorldSet:
    """Distinct validation-split worlds of the same tiers, so that an audit never spends test worlds."""
    game = player.game
    tiers = dict.fromkeys(
        tier if tier in game.training_tiers else game.usual_tier for tier in train.by_tier()
    )
    each, known = max(count // len(tiers), 1), {key_of(game, world.level) for world in train}
    if listed := game.world_count("validation"):  # a list has no others, so those that selected it must do
        pool = fixed_sample(WorldSet(game, f"validation/0..{listed - 1}"), count)
        others = [w.name for w in pool if w.digest not in known and player.exposure.of_world(w) != "train"]
        if not others:
            raise F3Error(f"Each validation level of {game.name} is one that this policy trained on.")
        return WorldSet(game, others)
    if listed == 0:
        raise F3Error(
            f"An audit plays validation levels, and {game.name} lists none. Add some to its levels=."
        )
    names: list[str] = []
    for tier in tiers:
        enough = len(names) + each
        for first in range(FIRST_UNSEEN, FIRST_UNSEEN + SEARCHED, each):
            pool = WorldSet(game, str(Span(tier, "validation", first, first + each - 1)))
            twins = player.twins(pool)
            for world in pool:
                key, fresh = (
                    key_of(game, world.level),
                    player.exposure.of_world(world) in ("unseen", "unknown"),
                )
                if fresh and key not in known and world.name not in twins and len(names) < enough:
                    known.add(key)
                    names.append(world.name)
            if len(names) == enough:
                break
    if not names:
        raise F3Error(
            f"No world of {game.name} is unseen: each of {SEARCHED:,} other seeds repeats a level that this policy "
            "met. Train on fewer worlds, or use an env with more distinct levels."
        )
    return WorldSet(game, names)


def _detail(game: Game, episodes: Episodes) -> Metric:
    """The game's score beside completion if it is a share that each episode has, and else completion again."""
    return "completion" if game.detail == "return" or np.isnan(episodes[game.detail]).any() else game.detail


class _Bench:
    def __init__(self, player: Player, count: int, seed: int) -> None:
        self._player, self._count, self._seed = player, count, seed

    def trial(
        self, policy: Policy, worlds: WorldSet, *, blind: bool = False, at_least: int = 1, **options: Any
    ) -> Trial:
        audited, episodes = self._player, max(self._count // len(worlds), at_least)
        player = Player(policy, audited.game, audited.env_args, informed=audited.informed and not blind)
        test = Test.on(
            "audit", worlds, episodes=episodes, seed=self._seed, env_args={"sticky": 0.0, **options}
        )
        played = player.play(test, record=True)
        return Trial(played, _detail(player.game, played))

    def blind_play(self, worlds: WorldSet, at_least: int = 1) -> Trial:
        """The best on these worlds."""
        game = self._player.game
        options: dict[str, Any] = {"obs_mode": "cells"} if "obs_mode" in game.interface else {}
        players = pkgutil.resolve_name(BLIND_PLAYERS)(
            game.view, Slots(worlds, 1, **self._player.env_args | options).engine
        )
        trials = [
            self.trial(player, worlds, blind=True, at_least=at_least, **options)
            for player in progress.in_turn(list(players))
        ]
        return max(trials, key=lambda trial: trial.pooled)


def _disturbances(game: Game) -> dict[str, dict[str, Any]]:
    moved = {"shifted start": {"start_shift": game.start_shift}} if game.start_shift else {}
    return {"sticky": {"sticky": PASSES["sticky"]}, **moved}


def _stacked(*rows: Any) -> Array:
    return np.array(rows, object if isinstance(rows[0], str) else None)


def _run_trials(player: Player, train: WorldSet, unseen: WorldSet, count: int, seed: int) -> dict[str, Trial]:
    bench, policy, game = _Bench(player, count, seed), player.policy, player.game
    collector, steady = Collector(policy, seed), min(max(count // len(train) // STEADY, 1), STEADY)
    trials: dict[str, Trial] = {}
    play, trial = functools.partial, bench.trial

    def replayed(worlds: WorldSet, **options: Any) -> Trial:
        replay = Replay([episode.actions or (0,) for episode in trials["training"].episodes])
        return trial(replay, worlds, blind=True, **options)

    def blindfolded(entries: Bools | None, change: str) -> Trial:
        sample = batches.each_part(_stacked, *collector.sample)
        return trial(Blindfold(policy, entries, change, sample, seed), train)

    due = {
        "training": play(trial, collector, train),
        "training, blind play": play(bench.blind_play, train),
        "unseen": play(trial, collector, unseen, at_least=steady),
        "unseen, blind play": play(bench.blind_play, unseen, steady),
        "unseen, sticky": play(trial, policy, unseen, sticky=PASSES["sticky"]),
    }
    for name, options in _disturbances(game).items():
        due[f"training, {name}"] = play(trial, policy, train, **options)
        due[f"training, {name}, blind replay"] = play(replayed, train, **options)
    if not game.compiled:
        due["unseen, blind replay"] = play(replayed, unseen, at_least=steady)
    for group, entries in game.observation_groups().items():
        due |= {f"training, {group} {change}": play(blindfolded, entries, change) for change in CHANGES}
    for name, options in game.other_looks(player.env_args).items():
        due[f"training, {name}"] = play(trial, policy, train, **options)
    for name in progress.in_turn(list(due)):
        trials[name] = due[name]()
    detail: Metric | Scale = _detail(game, Episodes.joined(trial.episodes for trial in trials.values()))
    if game.headline == "return":
        best = max(trials[name].mean_return for name in ("training", "unseen"))
        detail = Scale.of(trials["training, blind play"], best)
    return {name: replace(trial, detail=detail) for name, trial in trials.items()}


def _evidence(trials: Mapping[str, Trial], game: Game) -> Evidence:
    def disturbed(suffix: str) -> Trial:
        played = Episodes.joined(trials[f"training, {name}{suffix}"].episodes for name in _disturbances(game))
        return Trial(played, trials["training"].detail)

    whole = next(iter(game.observation_groups()))
    return Evidence(
        learned=trials["training"].minus(trials["training, blind play"]),
        gap=trials["training"].gap_to(trials["unseen"]),
        transfer=trials["unseen"].minus(trials["unseen, blind play"]),
        sight=trials["training"].minus(trials[f"training, {whole} frozen"]),
        recovery=disturbed("").minus(disturbed(", blind replay")),
    )


def _sameness(trials: Mapping[str, Trial], game: Game) -> str:
    """Why an outside env's unseen worlds may be no new levels, if they may."""
    if game.doubt and game.doubt.too_many:
        return game.doubt.text
    if not game.compiled and trials["unseen"].minus(trials["unseen, blind replay"]).high < NOTHING:
        return (
            "Its actions from training worlds, replayed blind, do as well on unseen ones, which so ask nothing new. "
            "If its seeds differ only by noise, say what a level is with GymGame(..., fingerprint=)."
        )
    return ""


def _worst(player: Player, trial: Trial, worlds: WorldSet, seed: int) -> WorldSet:
    """One episode says little, so the worlds that did worst are played again before one is chosen."""

    def worst_first(episodes: Episodes) -> list[str]:
        names, deaths = episodes.by_world("deaths", "world")  # type: ignore[arg-type]
        marks = scores_of(episodes, trial.detail) - 0.01 * deaths
        return [names[k] for k in np.argsort(marks, kind="stable")]

    suspects = WorldSet(worlds.game, worst_first(trial.episodes)[:SUSPECTS], worlds.file_texts())
    with progress.heard_by(progress.NOBODY):
        again = player.play(
            Test.on("worst", suspects, episodes=RETRIALS, seed=seed, env_args={"sticky": 0.0})
        )
    return WorldSet(worlds.game, worst_first(again)[0], worlds.file_texts())


def _in_use(player: Player) -> dict[str, object]:
    trained, given = player.trained, player.conditions
    if not (trained and trained.plan and given and given.metered):
        return {}
    has_many = len(trained.plan.worlds(player.game, "train")) >= sum(player.game.presets["procedural"].train)
    plan = "procedural" if has_many else trained.plan.name
    return {"agent": trained.recipe.agent, "plan": plan} | given.trained_under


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
    player = make_player(policy, env, env_args, agent)
    if "campaign" in player.env_args:
        raise F3Error("An audit plays single episodes. Leave out `campaign`; `f3 score` plays campaigns.")
    seed, picture = whole_number("seed", seed, 0), picture if player.game.mishaps else None
    if picture is not None:
        require_ours(Path(picture).parent, [Path(picture).name])
    train = _training_worlds(player, train_worlds, count)
    unseen = _unseen_worlds(player, train, count)
    trials = _run_trials(player, train, unseen, count, seed)
    if picture is not None:
        shown = [
            (_worst(player, trials["training"], train, seed), "training"),
            (_worst(player, trials["unseen"], unseen, seed), "unseen"),
        ]
        write_output(Path(picture), png(death_map(player, shown, seed)))
    game, given, scale = player.game, player.conditions, trials["training"].detail
    has_record = train_worlds is not None or not given or given.metered or bool(player.exposure.trained.names)
    settings = {
        "env": player.env,
        "seed": seed,
        "training_worlds": list(train.names),
        "unseen_worlds": list(unseen.names),
        "unseen_is_certain": all(player.exposure.of_world(world) == "unseen" for world in unseen),
        "training_is_known": has_record,
        "metric": game.headline,
        "metric_reason": game.headline_reason,
        "scale": scale._asdict() if isinstance(scale, Scale) else None,
        "doubt": game.doubt.text if game.doubt else "",
        "beside_completion": player.game.detail,
        "left_out": [] if player.game.start_shift else ["shifted start"],
        "tiers_match": train.by_tier().keys() == unseen.by_tier().keys(),
        "picture": None if picture is None else os.fspath(picture),
    }
    evidence = _evidence(trials, player.game)
    fewest, blind = min(len(t.episodes) for t in trials.values()), trials["training, blind play"].score.value
    found = (verdict if has_record else verdict_without_record)(evidence, fewest, blind)
    if found[0] == GENERALISES and (reason := _sameness(trials, game)):
        found = UNCLEAR, reason
    remedy = advice(UNSEEN, game.family, _in_use(player)) if found[0] in (OVERFITTED, REPLAYS) else ""
    return Audit(*found, evidence, trials, settings, remedy)
