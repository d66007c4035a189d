"""Checking a run's arguments, before any work is done."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from f3_agents.agents.defaults import is_digest, revealed
from f3_agents.agents.loading import AgentSource, ReadyAgent, agent_class, make_agent
from f3_agents.agents.settings import plain, settings_in_words
from f3_agents.evaluation.behaviour import behaviour_of
from f3_agents.evaluation.options import check_env_args, merged_env_args, without_interface
from f3_agents.storage import machine
from f3_agents.storage.folder import RESULT_FILE, RunFolder, read_checkpoint, read_result, recorded_identity
from f3_agents.storage.migrations.runs import has_source
from f3_agents.storage.migrations.settings import current_settings
from f3_agents.storage.policyfile import TrainedPolicy, load_policy, unwrapped
from f3_agents.storage.records import BOUNDARIES, BUDGET, Identity, PlanWorlds, checked_label, plays_otherwise
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.registry import GameSource, env_id_of, load_game
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.plans import PlanSource, WorldPlan, load_plan


@dataclass(frozen=True)
class Prepared:
    """A run whose arguments have all been checked."""

    ready: ReadyAgent
    game: Game
    plan: WorldPlan
    parent: TrainedPolicy | None
    identity: Identity
    label: str | None
    named: tuple[object, ...]  # the agent and the game, as the user gave them
    game_is_edited: bool = False  # whether the game's source has changed since the run began

    def folder(self, path: Path) -> RunFolder:
        return RunFolder(path, self.identity, behaviour_of(self.game))


def identity_of(ready: ReadyAgent, game: Game, plan: WorldPlan, **more: Any) -> Identity:
    return Identity(
        agent=ready.name,
        settings=ready.settings,
        agent_source_sha256=ready.source_sha256,
        env=env_id_of(game),
        env_source_sha256=game.source_sha256,
        plan=plan.name,
        worlds=PlanWorlds(**{key: value for key, value in plan.to_dict().items() if key != "name"}),
        **more,
    )


def _chosen(ready: ReadyAgent, game: Game, given: Mapping[str, Any]) -> list[str]:
    """Of the settings that a run inherits, only those that are no defaults were chosen."""
    defaults = make_agent(type(ready.agent), game, given).settings if ready.built_in else {}
    return [key for key in ready.chosen if key in given or ready.settings[key] != defaults.get(key)]


def prepare(
    agent: AgentSource,
    env: GameSource,
    plan: PlanSource = "procedural",
    seed: int = 0,
    budget: int = BUDGET,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    start_from: str | os.PathLike[str] | TrainedPolicy | None = None,
    boundaries: int = BOUNDARIES,
    device: str = "cpu",
    threads: int = 1,
    label: str | None = None,
) -> Prepared:
    game = load_game(env)
    env_id = env_id_of(game)
    source = agent_class(agent) if isinstance(agent, str | type) else agent
    if isinstance(start_from, str | os.PathLike):
        start_from = load_policy(start_from, source)
    parent = unwrapped(start_from)
    if parent and parent.recipe.env != env_id:
        raise F3Error(f"The policy to continue from was made for {parent.recipe.env}, not for {env_id}.")
    earlier = without_interface(game, parent.recipe.env_args) if parent else {}
    options = plain(merged_env_args(game, earlier, check_env_args(env_args)))
    game = game.under(options)
    inherited = (
        current_settings(source, parent.recipe.settings) if parent and isinstance(source, type) else {}
    )
    ready = make_agent(source, game, {**inherited, **(settings or {})})
    if parent and parent.recipe.agent != ready.name:
        raise F3Error(
            f"The policy to continue from belongs to the agent {parent.recipe.agent}, and not to {ready.name}."
        )
    if hasattr(ready.agent, "checkpoint") and not hasattr(ready.agent, "load"):
        raise F3Error(
            f"{ready.name} has checkpoint(), so it needs load(arrays) too, to restore its best policy."
        )
    checked_plan = load_plan(game, plan)
    Slots(checked_plan.worlds(game, "train"), 1, **options).close()  # refuses bad options before any work
    if game.doubt:
        logging.getLogger(__name__).warning("%s", game.doubt.text)
    identity = identity_of(
        ready,
        game,
        checked_plan,
        seed=whole_number("seed", seed, 0, 2**32 - 1),
        budget=whole_number("budget", budget, 1),
        boundaries=whole_number("boundaries", boundaries, 1, 1000),
        env_args=options,
        started_from=parent.weights_sha256 if parent else None,
        device=machine.check_device(device),
        threads=whole_number("threads", threads, 1, 256),
        chosen_settings=_chosen(ready, game, settings or {}) if inherited else ready.chosen,
    )
    return Prepared(ready, game, checked_plan, parent, identity, checked_label(label), (agent, env))


def _with_edited_game(prepared: Prepared, folder: Path, recorded: Identity) -> Prepared:
    """An edit is harmless if the game plays alike. Scoring and resuming also play the validation episodes again."""
    facts = read_result(folder).game if (folder / RESULT_FILE).exists() else None
    then, now = facts.behaviour if facts else read_checkpoint(folder).behaviour, behaviour_of(prepared.game)
    if not (then and now) or plays_otherwise(then, now):
        return prepared  # the folder will refuse it
    identity = prepared.identity.replace(env_source_sha256=recorded.env_source_sha256)
    return replace(prepared, identity=identity, game_is_edited=True)


def as_recorded(prepared: Prepared, folder: Path) -> Prepared:
    """The run that a folder holds, where it differs only by a harmless edit, or by what a later release changed."""
    ready, recorded = prepared.ready, recorded_identity(folder)
    if recorded is None or (recorded.agent, recorded.env) != (prepared.identity.agent, prepared.identity.env):
        return prepared
    if recorded.env_source_sha256 != prepared.identity.env_source_sha256:
        prepared = _with_edited_game(prepared, folder, recorded)
    identity, cls = prepared.identity, type(ready.agent)
    if not ready.built_in:
        if not has_source(cls, recorded.agent_source_sha256):
            return prepared
        identity = identity.replace(agent_source_sha256=recorded.agent_source_sha256)
    settings = current_settings(cls, recorded.settings)
    wanted = revealed(identity.settings, settings.values())
    kept = {key: value for key, value in settings.items() if wanted.get(key) != value}
    chosen = {*identity.chosen_settings, *recorded.chosen_settings}
    if any(key in chosen or is_digest(value) for key, value in kept.items()):
        return replace(prepared, identity=identity)  # the folder will refuse it, and name the difference
    if kept:
        logging.getLogger(__name__).warning(
            "%s keeps the settings that it recorded, which differ from this version's defaults: %s.",
            folder,
            settings_in_words(kept),
        )
        ready = make_agent(cls, prepared.game, settings)
    return replace(prepared, ready=ready, identity=identity.replace(settings=recorded.settings))
