"""`train`: from an agent, a game and a plan to a selected policy and its result."""

import contextlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from f3_agents.contract import machine, randomness
from f3_agents.contract.agents.loading import AgentSource, ReadyAgent, agent_class, make_agent
from f3_agents.contract.agents.settings import plain
from f3_agents.contract.evaluation.evaluate import INTERFACE_OPTIONS, check_env_args, merged_env_args
from f3_agents.contract.storage.folder import RESULT_FORMAT, RunFolder, curve_row
from f3_agents.contract.storage.policyfile import Recipe, TrainedPolicy, load_policy, rebuild, unwrapped
from f3_agents.contract.training.selection import Boundary
from f3_agents.contract.training.trainer import Trainer
from f3_envs.checks import whole_number
from f3_envs.errors import F3Error
from f3_envs.registry import find_env_id, load_game
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.plans import PlanSource, WorldPlan, load_plan

BUDGET = 2_000_000
BOUNDARIES = 10


@dataclass(frozen=True)
class Trained:
    policy: TrainedPolicy  # the selected candidate
    result: dict[str, Any] = field(repr=False)  # as in result.json


@dataclass(frozen=True)
class Prepared:
    """A run whose arguments have all been checked."""

    ready: ReadyAgent
    plan: WorldPlan
    parent: TrainedPolicy | None
    identity: dict[str, Any]  # all that decides the outcome; these keys are in result.json too


def prepare(
    agent: AgentSource,
    env: str,
    *,
    plan: PlanSource = "procedural",
    seed: int = 0,
    budget: int = BUDGET,
    settings: Mapping[str, Any] | None = None,
    env_args: Mapping[str, Any] | None = None,
    start_from: str | os.PathLike[str] | TrainedPolicy | None = None,
    boundaries: int = BOUNDARIES,
    device: str = "cpu",
    threads: int = 1,
) -> Prepared:
    env_id, game = find_env_id(env), load_game(env)
    source = agent_class(agent) if isinstance(agent, str) else agent
    parent = (
        load_policy(start_from, source)
        if isinstance(start_from, str | os.PathLike)
        else unwrapped(start_from)
    )
    if parent and parent.recipe.env != env_id:
        raise F3Error(f"The policy to continue from was made for {parent.recipe.env}, not for {env_id}.")
    inherited = parent.recipe.settings if parent and isinstance(source, type) else {}
    ready = make_agent(source, game, {**inherited, **(settings or {})})
    if parent and parent.recipe.agent != ready.name:
        raise F3Error(
            f"The policy to continue from is the agent {parent.recipe.agent}'s, not {ready.name}'s."
        )
    if hasattr(ready.agent, "checkpoint") and not hasattr(ready.agent, "load"):
        raise F3Error(
            f"{ready.name} has checkpoint(), so it needs load(arrays) too, to restore its best candidate."
        )
    earlier = (
        {k: v for k, v in parent.recipe.env_args.items() if k not in INTERFACE_OPTIONS} if parent else {}
    )
    checked_plan, options = load_plan(game, plan), plain(merged_env_args(earlier, check_env_args(env_args)))
    Slots(checked_plan.worlds(game, "train"), 1, **options).close()  # refuses bad options before any work
    identity = {
        "agent": ready.name,
        "env": env_id,
        "plan": checked_plan.name,
        "seed": whole_number("seed", seed, 0, 2**32 - 1),
        "budget": whole_number("budget", budget, 1),
        "boundaries": whole_number("boundaries", boundaries, 1, 1000),
        "settings": ready.settings,
        "env_args": options,
        "worlds": {key: value for key, value in checked_plan.to_dict().items() if key != "name"},
        "started_from": parent.weights_sha256 if parent else None,
        "agent_source_sha256": ready.source_sha256,
        "device": machine.check_device(device),
        "threads": whole_number("threads", threads, 1, 256),
    }
    return Prepared(ready, checked_plan, parent, identity)


def _departures(identity: Mapping[str, Any], trainer: Trainer) -> list[str]:
    candidates, due = len(trainer.selector.boundaries), identity["boundaries"] + 1
    checks = {
        f"budget {identity['budget']:,}": identity["budget"] != BUDGET,
        f"{identity['boundaries']} boundaries": identity["boundaries"] != BOUNDARIES,
        "selected by training-set evaluation": trainer.selector.label != "validation",
        f"{candidates} candidates of {due}, for want of safe points": candidates < due
        and trainer.meter.steps == identity["budget"],
        "stopped early by a callback": trainer.stopped_early,
        "continued from another policy": identity["started_from"] is not None,
        f"env arguments {identity['env_args']}": bool(identity["env_args"]),
    }
    return [text for text, applies in checks.items() if applies]


def _conclude(prepared: Prepared, trainer: Trainer) -> Trained:
    ready, identity, parent = prepared.ready, prepared.identity, prepared.parent
    ledger, selector, steps = trainer.ledger, trainer.selector, trainer.meter.steps
    selected = selector.boundaries[selector.best]
    earlier = parent.record if parent and parent.record else {"steps": 0}
    conditions = ledger.conditions() | {"departures": _departures(identity, trainer)}
    record = {
        "plan": prepared.plan.to_dict(),
        "seed": identity["seed"],
        "agent_source_sha256": ready.source_sha256,
        "steps": earlier["steps"] + steps,
        "selected_at": selected.steps,
        "report": vars(selected),
        "conditions": conditions,
    }
    result = {
        "format": RESULT_FORMAT,
        **identity,
        "steps_used": steps,
        "evaluation_steps": selector.evaluation_steps,
        "simulated_steps": selector.simulated_steps + sum(simulator.steps for simulator in ledger.simulators),
        "selected_at": selected.steps,
        "selected_boundary": selected.index,
        "validation": selected.validation,
        "initial_validation": selector.boundaries[0].validation,
        "weights_sha256": selected.weights_sha256,
        "final_sha256": selector.boundaries[-1].weights_sha256,
        "conditions": conditions,
        "curve": [curve_row(boundary) for boundary in selector.boundaries],
        "cpu_seconds": round(trainer.cpu_seconds, 2),
        "peak_memory_mb": machine.peak_memory_mb(),
        "versions": machine.versions(),
        "hardware": machine.hardware(),
    }
    # Where it can, the returned policy is made from the saved arrays, so that it is what the file holds.
    from_arrays = hasattr(ready.agent, "load") or selector.best_policy is None
    policy = rebuild(ready.agent, selector.best_weights) if from_arrays else selector.best_policy
    assert policy is not None
    recipe = Recipe(
        ready.name, ready.built_in, ready.settings, identity["env"], ledger.play_options, ledger.access
    )
    return Trained(
        TrainedPolicy(policy, selector.best_weights, recipe, record, trainer.meter.exposure), result
    )


def execute(
    prepared: Prepared,
    out: str | os.PathLike[str] | None = None,
    callback: Callable[[Boundary], object] | None = None,
    progress: Callable[[int], None] | None = None,
) -> Trained:
    ready, identity = prepared.ready, prepared.identity
    folder = None if out is None else RunFolder(Path(out), identity)
    with (
        folder.locked() if folder else contextlib.nullcontext(),
        randomness.limited_threads(identity["threads"]),
    ):
        if folder and (result := folder.finished()):
            return Trained(load_policy(folder.path, ready.agent), result)
        listeners = callback or (lambda boundary: None), progress or (lambda steps: None)
        trainer = Trainer(ready, identity, prepared.plan, prepared.parent, folder, *listeners)
        trainer.train()
        trained = _conclude(prepared, trainer)
        if folder:
            folder.finish(trained.policy, trained.result)
        return trained


def train(
    agent: AgentSource,
    env: str,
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
) -> Trained:
    """Train an agent under the contract, and return the policy selected on the validation worlds.

    `agent` is a built-in name, `FILE.py:Class`, `module:Class`, a class or an agent. With `out`, the run is
    saved there, and the same call again resumes it. `callback(boundary)` sees each candidate's report, and
    stops training by returning True.
    """
    prepared = prepare(
        agent,
        env,
        plan=plan,
        seed=seed,
        budget=budget,
        settings=settings,
        env_args=env_args,
        start_from=start_from,
        boundaries=boundaries,
        device=device,
        threads=threads,
    )
    return execute(prepared, out, callback)
