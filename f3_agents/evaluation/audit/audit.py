"""Choosing an audit's worlds, and deciding what they allow it to claim."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from f3_agents.agents.loading import AgentSource
from f3_agents.evaluation.audit import verdict as rules
from f3_agents.evaluation.audit.deaths import death_map
from f3_agents.evaluation.audit.trials import Evidence, Trial, Trials
from f3_agents.evaluation.player import BATCH, Player, PolicySource, make_player
from f3_agents.evaluation.samples import fixed_sample, subset
from f3_agents.results.advice import advice
from f3_agents.results.failures import Failures, has_solver
from f3_agents.storage.outputs import require_ours, write_output
from f3_agents.storage.tests import UNSEEN
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.pictures import joined, png, titled
from f3_envs.registry import GameSource
from f3_envs.worlds.names import Span, WorldNames
from f3_envs.worlds.plans import WorldPlan, load_plan
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import MAX_COMPARED, key_of

AUDIT_FORMAT = 2
FIRST_UNSEEN = 100  # validation worlds from this number on are in no preset
SEARCHED = 3000  # worlds of a tier, for unseen ones
DISTINCT = 0.9  # the least share of sampled seeds with a level of their own, in an env that has many levels


@dataclass(frozen=True)
class Audit:
    verdict: str
    reason: str
    evidence: Evidence = field(repr=False)
    trials: dict[str, Trial] = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    remedy: str = field(default="", repr=False)  # what helped with overfitting in the published results
    failures: dict[str, Failures] = field(default_factory=dict, repr=False)  # by the role of the worlds

    def to_dict(self) -> dict[str, Any]:
        """What `f3 audit --json` prints."""
        return {
            "format": AUDIT_FORMAT,
            "verdict": self.verdict,
            "reason": self.reason,
            "remedy": self.remedy,
            "evidence": {name: estimate._asdict() for name, estimate in self.evidence._asdict().items()},
            "conditions": {name: trial.to_dict() for name, trial in self.trials.items()},
            "failures": {role: found.to_dict() for role, found in self.failures.items()} or None,
            "settings": self.settings,
        }


def _key(game: Game, world: World) -> str:
    """Equal for a level and its near-duplicates."""
    return key_of(game, world.level) if game.compiled else world.level.glimpse


def _training_worlds(player: Player, names: WorldNames | None, count: int) -> tuple[WorldSet, WorldSet]:
    """Up to `count` training worlds, evenly by tier, and all those that the user named."""
    game = player.game
    if names is None:
        if player.trained is None or player.trained.plan is None:
            raise F3Error(
                "This policy has no record of its training worlds. Name them with --worlds (train_worlds=)."
            )
        return player.trained_sample(max(count // len(player.trained_sample(1)), 1)), WorldSet(game, ())
    named = load_plan(game, WorldPlan(names)).worlds(game, "train")
    if len(named) > MAX_COMPARED and not game.compiled:  # a compiled game's splits share no level
        raise F3Error(
            f"The audit can check up to {MAX_COMPARED:,} training seeds for repeated levels, and --worlds names "
            f"{len(named):,}. Import the policy without --trained-on, and audit that run without --worlds."
        )
    return fixed_sample(named, max(count // len(named.by_tier()), 1)), named


def _candidates(player: Player, train: WorldSet, names: WorldNames | None) -> WorldSet:
    """Where to look for unseen worlds. Test worlds are spent only if the user names them."""
    game, listed = player.game, player.game.world_count("validation")
    if names is not None:
        return player.plan().named_worlds(game, names)
    if listed is not None:
        return WorldSet(game, [f"validation/0..{listed - 1}"] if listed else [])
    tiers = dict.fromkeys(t if t in game.training_tiers else game.usual_tier for t in train.by_tier())
    last = FIRST_UNSEEN + SEARCHED - 1
    return WorldSet(game, [str(Span(tier, "validation", FIRST_UNSEEN, last)) for tier in tiers])


def _unseen_worlds(player: Player, train: WorldSet, named: WorldSet, pool: WorldSet, count: int) -> WorldSet:
    """Up to `count` distinct levels of the pool that played no part in training or in selecting the checkpoint."""
    game, chosen = player.game, list[World]()
    compared = named if len(named) <= MAX_COMPARED else ()
    known = {_key(game, world) for world in itertools.chain(train, compared)}
    tiers = {tier: own for tier, own in pool.by_tier().items() if tier in train.by_tier()} or pool.by_tier()
    for ranges in tiers.values():
        each, worlds = max(count // len(tiers), 1), map(pool.__getitem__, itertools.chain(*ranges))
        enough = len(chosen) + each
        while len(chosen) < enough and (batch := list(itertools.islice(worlds, each))):
            twins = player.twins(batch)
            for world in batch:
                was_met = player.exposure.of_world(world) in ("train", "validation") or world.name in twins
                is_new = not was_met and named.find(world.name) is None and _key(game, world) not in known
                if is_new and len(chosen) < enough:
                    known.add(_key(game, world))
                    chosen.append(world)
    if not chosen:
        raise F3Error(
            f"No world of {game.name} is unseen: every world that the audit may use ({len(pool):,}) is a level "
            f"that this policy trained on, or that selected its checkpoint. {_more_levels(game)}"
        )
    return subset(pool, chosen)


def _more_levels(game: Game) -> str:
    if tested := game.world_count("test"):
        return (
            f"To let the audit play test levels, pass --unseen test/0..{tested - 1} (unseen_worlds=). "
            "Or list more validation levels than the plan uses."
        )
    return "Name other worlds with --unseen (unseen_worlds=), or use an env with more distinct levels."


def _same_levels(game: Game, sample: WorldSet, has_record: bool) -> str:
    """Why the worlds called unseen may be levels that the policy has met, if they may."""
    if not game.follows_seed:
        return (
            f"{game.name} gives different levels for the same seed, so no level is known to be unseen. "
            "In reset(), call super().reset(seed=seed) and draw from self.np_random only."
        )
    if game.doubt and game.doubt.too_many:
        return game.doubt.text
    if not has_record and (levels := len({world.digest for world in sample})) < DISTINCT * len(sample):
        return (
            f"{len(sample)} seeds of {game.name} gave only {levels} distinct levels, so the policy may have trained "
            "on every level. Name its training worlds with --worlds."
        )
    return ""


def _judged(
    game: Game, trials: Mapping[str, Trial], evidence: Evidence, settings: Mapping[str, Any]
) -> tuple[str, str]:
    """The verdict of the evidence, unless these worlds cannot support it."""
    found = (rules.verdict if settings["training_is_known"] else rules.verdict_without_record)(evidence)
    if min(len(trial.episodes) for trial in trials.values()) < rules.MIN_EPISODES:
        return (
            rules.UNCLEAR,
            f"A verdict needs {rules.MIN_EPISODES} episodes in each condition. Raise --episodes.",
        )
    if trials["training, blind play"].score.value > 1 - rules.NOTHING:
        return rules.UNCLEAR, "The random baseline already completes these worlds. Use harder worlds."
    if found[0] == rules.NOT_LEARNED:  # which is no claim about generalisation
        return found
    if settings["same_levels"]:
        return rules.UNCLEAR, settings["same_levels"]
    if len(settings["unseen_worlds"]) < rules.MIN_WORLDS:
        return rules.UNCLEAR, f"A verdict needs {rules.MIN_WORLDS} unseen levels. {_more_levels(game)}"
    if settings["training_is_known"] and not settings["tiers_match"]:
        return rules.UNCLEAR, (
            "The training and unseen worlds are not of the same tiers, so a gap could come from difficulty alone. "
            "Name held-out levels of the same kind with --unseen."
        )
    if found[0] in (rules.GENERALISES, rules.LEARNED) and not game.compiled:
        gain = trials["unseen"].minus(trials["unseen, blind replay"])
        if gain.low <= 0 or gain.high < rules.NOTHING:
            return rules.UNCLEAR, (
                "Actions replayed from other worlds do about as well as the policy, so these worlds do not test "
                "generalisation. If the env's seeds differ only by noise, say what a level is with "
                "GymGame(..., fingerprint=)."
            )
    return found


def _remedy(player: Player, train: WorldSet, named: WorldSet) -> str:
    game, trained, given = player.game, player.trained, player.conditions
    in_use: dict[str, object] = {}
    if trained and trained.plan and given and given.metered:
        in_use = {"agent": trained.recipe.agent, **given.trained_under}
        named = trained.plan.worlds(game, "train")
    count = len(named) or player.exposure.trained.name_count
    # `procedural` adds generated worlds, and cannot add to the levels that a user listed.
    if game.world_count("train") or train.file_texts() or count >= sum(game.presets["procedural"].train):
        in_use["plan"] = "procedural"
    return advice(UNSEEN, game.family, in_use)


def audit(
    policy: PolicySource,
    env: GameSource | None = None,
    *,
    train_worlds: WorldNames | None = None,
    unseen_worlds: WorldNames | None = None,
    episodes: int = 90,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
    picture: str | os.PathLike[str] | None = None,
) -> Audit:
    """Find out whether a policy learned the game or memorised its worlds, with about `episodes` in each condition.

    A policy from elsewhere needs `env` and `train_worlds`. Unseen worlds are taken from `unseen_worlds`, or else
    from the validation split. `picture` names a PNG file for where it dies, in a game that can tell.
    """
    count = whole_number("episodes", episodes, 1, BATCH)  # one batch, so that a slot stands for an episode
    player = make_player(policy, env, env_args, agent)
    game, given = player.game, player.conditions
    if "campaign" in player.env_args:
        raise F3Error("An audit plays single episodes. Leave out `campaign`; `f3 score` plays campaigns.")
    seed, picture = whole_number("seed", seed, 0), picture if game.mishaps else None
    if picture is not None:
        require_ours(Path(picture).parent, [Path(picture).name])
    sample, named = _training_worlds(player, train_worlds, count)
    # Two seeds with one level would play the very same episodes.
    train = subset(sample, {world.digest: world for world in sample}.values())
    unseen = _unseen_worlds(player, train, named, _candidates(player, train, unseen_worlds), count)
    worlds = {"training": train, "unseen": unseen}
    played = Trials(player, worlds, count, seed)
    trials, evidence, unit = played.by_name, played.evidence(), played.unit
    failures = {
        role: Failures.of(own, player.env_args | {"sticky": 0.0}, trials[role].episodes)
        for role, own in worlds.items()
        if has_solver(game)
    }
    if picture is not None:
        mistakes = [titled(*own) for found in failures.values() for own in found.fatal_pictures(1)]
        maps = [death_map(player, own, trials[role].episodes, role, seed) for role, own in worlds.items()]
        write_output(Path(picture), png(joined(maps + mistakes)))
    has_record = train_worlds is not None or not given or given.metered or bool(player.exposure.trained.names)
    same_levels, baseline = _same_levels(game, sample, has_record), trials["training, blind play"].mean_return
    # Whoever trained an imported policy may have selected it on the listed levels.
    may_have_selected = game.world_count("train") and not (given and given.metered)
    is_recorded = player.exposure.complete and not may_have_selected
    settings = {
        "env": player.env,
        "seed": seed,
        "training_worlds": list(train.names),
        "unseen_worlds": list(unseen.names),
        "unseen_is_certain": is_recorded and not same_levels,
        "training_is_known": has_record,
        "same_levels": same_levels,
        "metric": game.headline,
        "metric_reason": game.headline_reason,
        "return_name": game.return_name,
        "scale": {"blind": baseline, "good": baseline + unit} if unit else None,
        "doubt": game.doubt.text if game.doubt else "",
        "beside_completion": game.detail,
        "left_out": [] if game.start_shift else ["shifted start"],
        "tiers_match": train.by_tier().keys() == unseen.by_tier().keys(),
        "picture": None if picture is None else os.fspath(picture),
    }
    verdict, reason = _judged(game, trials, evidence, settings)
    labels = {"training": "training"} if has_record else {}
    if not same_levels:
        labels["unseen"] = "unseen" if is_recorded else "presumed unseen"
    figures = rules.figures(trials, evidence, unit, labels or {"training": "sampled"}, game.return_name)
    remedy = _remedy(player, train, named) if verdict in (rules.OVERFITTED, rules.REPLAYS) else ""
    return Audit(verdict, f"{figures} {reason}", evidence, trials, settings, remedy, failures)
