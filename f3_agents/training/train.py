"""`train`: from an agent, a game and a plan to a selected policy and its result."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from f3_agents.agents.loading import AgentSource
from f3_agents.agents.registry import AGENTS
from f3_agents.agents.settings import Settings
from f3_agents.evaluation.behaviour import behaviour_of
from f3_agents.storage import machine
from f3_agents.storage.conditions import BUDGET_DEPARTURE
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.folder import RESULT_FORMAT
from f3_agents.storage.policyfile import TrainedPolicy, load_policy, rebuild
from f3_agents.storage.records import (
    BOUNDARIES,
    BUDGET,
    Candidate,
    GameFacts,
    History,
    Identity,
    NamedPlan,
    Result,
)
from f3_agents.training.preparation import Prepared, as_recorded, prepare
from f3_agents.training.selection import Selector
from f3_agents.training.trainer import Trainer
from f3_envs import randomness
from f3_envs.game import Game
from f3_envs.registry import GameSource
from f3_envs.worlds.names import compress
from f3_envs.worlds.plans import PlanSource


@dataclass(frozen=True)
class Boundary:
    """A checkpoint's report, as `train` gives it to its callback."""

    index: int  # 0 is the checkpoint from before learning
    steps: int
    weights_sha256: str
    training: dict[str, Any]  # the training episodes that ended since the last checkpoint
    validation: dict[str, Any]  # totals over both passes, and `clean` and `sticky` apart
    logs: dict[str, float | None]  # the mean of each value that the agent logged since the last checkpoint
    merit: tuple[float, ...]  # the greatest is selected, with wins taken as a share of the episodes


@dataclass(frozen=True)
class Trained:
    policy: TrainedPolicy  # the selected checkpoint
    outcome: Result = field(repr=False)

    @functools.cached_property
    def result(self) -> dict[str, Any]:
        """As in result.json."""
        return self.outcome.to_dict()


def _departures(prepared: Prepared, trainer: Trainer) -> list[str]:
    identity, meter, selector = prepared.identity, trainer.meter, trainer.selector
    candidates, due = len(selector.boundaries), identity.boundaries + 1
    lacks_candidates = candidates < due and meter.steps == identity.budget
    env_args = {key: value for key, value in identity.env_args.items() if key != "threads"}
    taught = {world.digest for world in trainer.state.dataset or ()}
    checks = {
        f"{BUDGET_DEPARTURE}{identity.budget:,}": identity.budget != BUDGET,
        f"{identity.boundaries} boundaries": identity.boundaries != BOUNDARIES,
        "selected on fewer episodes, to fit the budget": selector.is_light,
        "selected by training-set evaluation": not prepared.plan.validation,
        "selected on worlds of its dataset": any(world.digest in taught for world in selector.validator.met),
        f"only {candidates} of {due} checkpoints, since it had too few safe points": lacks_candidates,
        "stopped early by a callback": trainer.stopped_early,
        "continued from another policy": identity.started_from is not None,
        f"env arguments {env_args}": bool(env_args),
        f"{meter.unmetered_steps:,} steps outside the meter": meter.unmetered_steps > 0,
        "state kept from an earlier run": trainer.remembers is not None,
        "the env does not follow its seed": not prepared.game.follows_seed,
    }
    return [text for text, applies in checks.items() if applies]


def result_of(identity: Identity, game: Game, selector: Selector, exposure: Exposure, **more: Any) -> Result:
    """`more` has the fields in which a training and an import differ."""
    selected, is_known = selector.selected, bool(exposure.trained.names) or not identity.imported
    return Result(
        **dict(identity),
        format=RESULT_FORMAT,
        evaluation_steps=selector.evaluation_steps,
        selected_at=selected.steps,
        selected_boundary=selected.index,
        validation=selected.validation,
        initial_validation=selector.boundaries[0].validation,
        weights_sha256=selected.weights_sha256,
        final_sha256=selector.boundaries[-1].weights_sha256,
        versions=machine.versions(),
        hardware=machine.hardware(),
        game=GameFacts.of(game, behaviour_of(game)),
        worlds_trained=exposure.trained.name_count if is_known else None,
        levels_trained=len(exposure.trained.digests) if is_known else None,
        **more,
    )


def history_of(result: Result, selected: Candidate, levels: Mapping[str, str], **more: Any) -> History:
    """The part of a result that its policy carries. `levels` are those that it learned from beyond its plan."""
    shared = ("seed", "agent_source_sha256", "env_source_sha256", "selected_at", "conditions", "ancestors")
    worlds = result.worlds.replace(levels={**result.worlds.levels, **levels})
    plan = NamedPlan(name=result.plan, **dict(worlds))
    return History(plan=plan, report=selected, **{key: getattr(result, key) for key in shared}, **more)


def _conclude(prepared: Prepared, trainer: Trainer) -> Trained:
    ready, parent, recipe = prepared.ready, prepared.parent, trainer.recipe
    state, selector, exposure = trainer.state, trainer.selector, trainer.meter.exposure
    # Where it can, the returned policy is made from the saved arrays, so that it is what the file holds.
    from_arrays = hasattr(ready.agent, "load") or selector.best_policy is None
    policy = rebuild(ready.agent, selector.best_weights, recipe) if from_arrays else selector.best_policy
    assert policy is not None
    departures = _departures(prepared, trainer)
    if from_arrays and not ready.built_in and not selector.plays_like_the_best(trainer.player(policy)):
        departures.append("the saved policy plays unlike the selected one")
        logging.getLogger(__name__).warning(
            "The policy from %s.load() plays differently from the selected checkpoint. Export all that it needs in "
            "arrays(), such as normalising statistics, and seed its sampling in reset().",
            ready.name,
        )
    built_in = ready.name if ready.built_in else None
    is_baseline = ready.built_in and AGENTS[ready.name].baseline
    is_tuned = isinstance(getattr(ready.agent, "settings", None), Settings) and not is_baseline
    conditions = state.conditions(built_in, departures, selector.aids, ready.settings if is_tuned else {})
    played = [state.worlds[index].name for index in selector.best_played.tolist()]
    played += state.dataset.names if state.dataset else ()
    earlier, ancestors = parent.history if parent else None, list[str]()
    if parent:
        played += (earlier and earlier.played) or parent.exposure.trained.names
        conditions = conditions.after(earlier.conditions if earlier else None)
        ancestors = [*(earlier.ancestors if earlier else ()), parent.weights_sha256]
    result = result_of(
        prepared.identity,
        prepared.game,
        selector,
        exposure,
        steps_used=trainer.meter.steps,
        unmetered_steps=trainer.meter.unmetered_steps,
        simulated_steps=selector.simulated_steps + sum(simulator.steps for simulator in state.simulators),
        conditions=conditions,
        curve=selector.curve,
        cpu_seconds=round(trainer.cpu_seconds, 2),
        peak_memory_mb=machine.peak_memory_mb(),
        label=prepared.label,
        ancestors=ancestors,
    )
    steps = result.steps_used + (earlier.steps if earlier else 0)
    history = history_of(result, selector.selected, state.level_texts, steps=steps, played=compress(played))
    saved = TrainedPolicy(policy, selector.best_weights, recipe, history, exposure, prepared.game)
    return Trained(saved, result)


def execute(
    prepared: Prepared,
    out: str | os.PathLike[str] | None = None,
    callback: Callable[[Candidate], object] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    prepared = prepared if out is None else as_recorded(prepared, Path(out))
    ready, identity = prepared.ready, prepared.identity
    folder = None if out is None else prepared.folder(Path(out))
    with (
        folder.locked() if folder else contextlib.nullcontext(),
        randomness.limited_threads(identity.threads),
    ):
        if folder and (result := folder.finished()):
            result = folder.labelled(result, prepared.label)
            return Trained(replace(load_policy(folder.path, ready.agent), game=prepared.game), result)
        listeners = callback or (lambda boundary: None), progress or (lambda share: None)
        trainer = Trainer(prepared, folder, *listeners)
        if folder:
            folder.keep_sources(prepared.named)
        trainer.train()
        trained = _conclude(prepared, trainer)
        if folder:
            folder.finish(trained.policy, trained.outcome)
        return trained


def train(
    agent: AgentSource,
    env: GameSource,
    *,
    plan: PlanSource = "procedural",
    seed: int = 0,
    budget: int = BUDGET,
    out: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    start_from: str | os.PathLike[str] | TrainedPolicy | None = None,
    boundaries: int = BOUNDARIES,
    device: str = "cpu",
    threads: int = 1,
    callback: Callable[[Boundary], object] | None = None,
    label: str | None = None,
) -> Trained:
    """Train an agent under the contract, and return the policy selected on the validation worlds.

    `agent` is a built-in name, `FILE.py:Class`, `module:Class`, a class or an agent. `env` is a game, or
    a name as for `--env`. With `out`, the run is saved there, and the same call again resumes it.
    `callback(boundary)` sees each checkpoint's report, and stops training by returning True. `label` names
    the method in tables.
    """
    prepared = prepare(
        agent, env, plan, seed, budget, settings, env_args, start_from, boundaries, device, threads, label
    )

    def tell(candidate: Candidate) -> object:
        merit = candidate.validation.merit(prepared.game.selects_by)
        return callback and callback(Boundary(**candidate.to_dict(), merit=merit))

    return execute(prepared, out, tell)
