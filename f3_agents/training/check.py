"""`check_agent`: try a user's agent against the contract, in seconds."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from f3_agents.agents.interface import AgentError, Policy
from f3_agents.agents.loading import AgentSource, agent_class
from f3_agents.evaluation.player import Player, make_player
from f3_agents.storage.files import arrays_digest
from f3_agents.storage.policyfile import exported_arrays, load_policy
from f3_agents.storage.records import LOG_COLUMN, Candidate, CurveRow
from f3_agents.storage.tests import Test
from f3_agents.storage.wrappers import Wrapping
from f3_agents.training.preparation import Prepared, prepare
from f3_agents.training.train import Trained, execute
from f3_envs.errors import F3Error
from f3_envs.registry import GameSource, load_game
from f3_envs.worlds.names import Span
from f3_envs.worlds.plans import WorldPlan


class _Interrupted(Exception):
    pass


def _outcomes(player: Player, policy: Policy) -> list[tuple[int, float]]:
    test = Test.on("check", player.plan().worlds(player.game, "validation"), episodes=2)
    return [(episode.steps, episode.total_reward) for episode in replace(player, policy=policy).play(test)]


def _curve(trained: Trained) -> list[CurveRow]:
    """Without what the agent logged, which may be a time."""
    rows = trained.outcome.curve
    return [{key: value for key, value in row.items() if not key.startswith(LOG_COLUMN)} for row in rows]


def _interrupt(boundary: Candidate) -> None:
    if boundary.index == 2:
        raise _Interrupted


def _faults(fresh: Callable[[], Prepared], cls: type) -> Iterator[str]:
    """Each is looked for only when the one before it is absent."""
    first, frozen = fresh(), list[tuple[Policy, str]]()

    def keep(boundary: Candidate) -> None:
        policy = first.ready.agent.freeze()
        frozen.append((policy, arrays_digest(exported_arrays(policy))))

    with tempfile.TemporaryDirectory() as folder:
        trained = execute(first, folder, keep)
        loaded = load_policy(folder, cls)
    if steps := trained.outcome.unmetered_steps:
        yield f"it took {steps:,} steps in an env that the run did not make. Use run.make_envs()."
    if any(arrays_digest(exported_arrays(policy)) != digest for policy, digest in frozen):
        yield "a frozen policy changed as training went on. Copy the weights in freeze()."
    player, selected = make_player(loaded, first.game), frozen[trained.outcome.selected_boundary][0]
    if spaces := loaded.recipe.spaces:
        selected = Wrapping(loaded.recipe.wrappers, spaces.observation_space, loaded.weights).around(selected)
    expected = _outcomes(player, selected)
    if _outcomes(player, selected) != expected:
        yield "its policy plays an episode differently the second time. Clear memory and seed sampling in reset()."
    if _outcomes(player, loaded.policy) != expected:
        yield "the policy from load() plays differently from the frozen one. Export all that it needs in arrays()."
    again = execute(fresh())
    if again.policy.exposure.complete != trained.policy.exposure.complete:
        yield "it keeps state on its class from one run to the next. Keep it on self."
    if _curve(again) != _curve(trained):
        yield "two runs with the same seed differ. Seed every generator from run.seed."
    if hasattr(cls, "checkpoint") and len(frozen) > 2:
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.suppress(_Interrupted):
                execute(fresh(), folder, _interrupt)
            resumed = execute(fresh(), folder)
        if _curve(resumed) != _curve(trained):
            yield "a resumed run differs from an unbroken one. Return all training state from checkpoint()."


def check_agent(
    agent: AgentSource,
    env: GameSource = "F3/IceSlide-v0",
    *,
    budget: int = 5_003,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Run a few short trainings, and raise an error that names the first fault found.

    It checks that the agent trains, repeats with the same seed, freezes policies that stay as they were, and
    saves and loads them; that they forget between episodes; and, if it has `checkpoint`, that it resumes.
    """
    if not isinstance(agent, str | type):
        raise F3Error("check_agent() trains several times. Pass the agent's class, and its settings apart.")
    cls = agent_class(agent)
    tier = load_game(env).training_tiers[0]
    plan = WorldPlan(str(Span(tier, "train", 0, 7)), str(Span(tier, "validation", 0, 1)), name="check")
    fresh = functools.partial(prepare, cls, env, plan, budget=budget, settings=settings, boundaries=3)
    if fault := next(_faults(fresh, cls), None):
        raise AgentError(f"{cls.__name__} fails the check: {fault}")
