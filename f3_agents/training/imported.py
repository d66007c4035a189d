"""The run of a policy that was trained elsewhere: what is known of it, and what is not."""

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from f3_agents.agents.interface import Arrays, Policy
from f3_agents.agents.loading import ReadyAgent
from f3_agents.agents.settings import plain
from f3_agents.agents.tracks import track_of
from f3_agents.evaluation.options import judging_options, variations, without_interface
from f3_agents.evaluation.player import Player
from f3_agents.evaluation.validation import same_totals
from f3_agents.storage.conditions import NOT_METERED, Conditions
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.files import arrays_digest
from f3_agents.storage.folder import RunFolder
from f3_agents.storage.policyfile import TrainedPolicy, rebuild
from f3_agents.storage.records import Origin, Recipe, TrainingTotals
from f3_agents.storage.spaces import Spaces
from f3_agents.training.import_checks import check_actions, check_score
from f3_agents.training.preparation import identity_of
from f3_agents.training.selection import Selector
from f3_agents.training.train import Trained, history_of, result_of
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.names import compress
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet
from f3_envs.worlds.twins import MAX_COMPARED


@dataclass(frozen=True)
class Task:
    """Where an imported policy is to play."""

    game: Game
    plan: WorldPlan
    env_args: Mapping[str, Any]

    @functools.cached_property
    def spaces(self) -> Spaces:
        with contextlib.closing(Slots(self.plan.worlds(self.game, "train"), 1, **self.env_args)) as slots:
            return Spaces.of(slots.engine.observation_space, slots.engine.action_space)


@dataclass(frozen=True)
class Saved:
    """A policy as its file will hold it."""

    ready: ReadyAgent
    arrays: Arrays
    original: Policy | None = None  # which the saved one must play like
    interface: Mapping[str, Any] = field(default_factory=dict)  # the env options that it needs
    steps: int = 0  # of training, by its own account; 0 if it gives none
    seed: int | None = None
    returns: Sequence[float] | None = None  # its last in training, where its score is to be checked
    sampling: Policy | None = None  # a greedy policy as it explored in training


def _exposure(worlds: WorldSet | None) -> Exposure:
    if worlds is None:
        return Exposure()
    if not 0 < len(worlds) <= MAX_COMPARED:
        raise F3Error(f"--trained-on takes 1 to {MAX_COMPARED:,} worlds, not {len(worlds):,}.")
    exposure = Exposure(complete=worlds.game.follows_seed)
    for world in worlds:
        exposure.trained.add(world)
    return exposure


def _conditions(player: Player, env_args: Mapping[str, Any], steps: int) -> Conditions:
    view, varied = env_args.get("obs_mode", "plain"), variations(player.game, env_args)
    changes = without_interface(player.game, env_args)
    conditions = Conditions(
        track=track_of(None, view),
        aids=[],
        steps=steps,
        trained_under=varied,
        departures=[NOT_METERED, *[f"env arguments {changes}"] * bool(changes)],
        access="observations",
        view=view,
        curriculum="unknown",
        starts="unknown",
        training_sticky=varied.get("sticky", 0.0),
    )
    return conditions.with_aids(player.aids)


def record_import(
    saved: Saved,
    task: Task,
    out: str | os.PathLike[str],
    trained_on: WorldSet | None,
    seed: int | None,
    label: str | None,
    named: Iterable[object],
) -> Trained:
    """`named` are the policy, its agent and the game, as the user gave them."""
    ready, game, digest = saved.ready, task.game, arrays_digest(saved.arrays)
    env_args, exposure = plain({**saved.interface, **task.env_args}), _exposure(trained_on)
    played = compress(trained_on.names) if trained_on else None
    identity = identity_of(
        ready,
        game,
        task.plan,
        # Different weights get different seeds by default.
        seed=next(each for each in (seed, saved.seed, int(digest, 16) % 10**6) if each is not None),
        budget=saved.steps,
        boundaries=0,
        env_args=without_interface(game, env_args),
        started_from=None,
        device="cpu",
        threads=1,
        chosen_settings=ready.chosen,
        imported=Origin(weights_sha256=digest, trained_on=played),
    )
    recipe = Recipe(
        agent=ready.name,
        built_in=ready.built_in,
        settings=ready.settings,
        env=identity.env,
        env_args=judging_options(game, env_args),
        spaces=replace(task, env_args=env_args).spaces,
    )
    policy = rebuild(ready.agent, saved.arrays, recipe)
    player, selector = Player(policy, game, recipe.env_args), Selector(game, task.plan, identity)
    if saved.original:
        check_actions(player, saved.original, selector.validator.worlds)
    if saved.returns is not None:
        familiar = trained_on or task.plan.worlds(game, "train")
        check_score(player, saved.returns, saved.sampling, familiar)
    training = TrainingTotals(episodes=0, mean_return=None, completion=None, progress=None)
    # There is only one checkpoint, so the validation worlds stay unseen.
    report = selector.consider(player, saved.arrays, steps=saved.steps, training=training)
    result = result_of(
        identity,
        game,
        selector,
        exposure,
        steps_used=0,
        unmetered_steps=saved.steps,
        simulated_steps=0,
        conditions=_conditions(player, env_args, saved.steps),
        curve=[],
        cpu_seconds=0,
        peak_memory_mb=None,
        label=label,
    )
    levels = trained_on.file_texts() if trained_on else {}
    history = history_of(result, report, levels, steps=saved.steps, played=played)
    trained = TrainedPolicy(policy, saved.arrays, recipe, history, exposure, game)
    with RunFolder(Path(out), identity).locked() as folder:
        if earlier := folder.finished():
            if game.follows_seed and not same_totals(earlier.validation.clean, report.validation.clean):
                raise F3Error(
                    f"{out} holds an import that played differently, so a file that the policy or the env reads "
                    "may have changed. Use another folder, or delete this one to start again."
                )
            return Trained(trained, folder.labelled(earlier, label))
        folder.load_checkpoint()  # which refuses a folder that holds another run
        folder.save_checkpoint(None)
        folder.keep_sources(named)
        folder.finish(trained, result)
    return Trained(trained, result)
