"""A policy from any source, with the game that it is to play."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, cast

from f3_agents.agents.interface import Policy
from f3_agents.agents.loading import AgentSource
from f3_agents.agents.policies import FunctionPolicy
from f3_agents.evaluation.episodes import Episode, play, with_twins
from f3_agents.evaluation.options import check_env_args, merged_env_args
from f3_agents.evaluation.samples import SAMPLE_PER_TIER, fixed_sample, known_worlds, recorded_worlds
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.policyfile import TrainedPolicy, load_policy, unwrapped
from f3_envs import randomness
from f3_envs.arguments import whole_number
from f3_envs.arrays import Array
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.registry import GAMES, GYM_PREFIX, GameSource, env_id_of, load_game
from f3_envs.worlds.names import compress
from f3_envs.worlds.plans import PlanSource, WorldPlan, load_plan
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import twins_among

PolicySource: TypeAlias = str | os.PathLike[str] | Policy | Callable[[Array], Any]


@dataclass(frozen=True)
class Subject:
    policy: Policy
    game: Game
    env_args: dict[str, Any]
    exposure: Exposure
    trained: TrainedPolicy | None  # None for a policy from elsewhere
    aids: set[str] = field(default_factory=set)  # those that it has taken while it played here

    @property
    def env(self) -> str:
        return env_id_of(self.game)

    @property
    def informed(self) -> bool:
        return self.trained is not None and self.trained.recipe.access == "informed"

    @property
    def conditions(self) -> Conditions | None:
        """What it was given, where its training is recorded."""
        history = self.trained and self.trained.history
        return history.conditions.with_aids(self.aids) if history else None

    def plan(self, source: PlanSource | None = None) -> WorldPlan:
        """The plan asked for, or else the policy's own, or else `procedural`."""
        own = self.trained.plan if self.trained and source is None else None
        return own or load_plan(self.game, source or "procedural")

    def trained_sample(self, per_tier: int = SAMPLE_PER_TIER) -> WorldSet:
        """A fixed sample of the worlds that it really played. Without a record of any, of its plan's."""
        plan, history = self.plan(), self.trained and self.trained.history
        names = (history and history.played) or compress(self.exposure.trained.names)
        played = recorded_worlds(self.game, names, plan.levels)
        return fixed_sample(played if len(played) else plan.worlds(self.game, "train"), per_tier)

    @functools.cached_property
    def _known(self) -> WorldSet:
        return known_worlds(
            self.game, self.plan(), compress(self.exposure.trained.names | self.exposure.validated.names)
        )

    def twins(self, worlds: Iterable[World]) -> set[str]:
        """The names of those that it never met, and that are too like a known world to count as unseen."""
        unseen = [world for world in worlds if self.exposure.of_world(world) == "unseen"]
        return twins_among(unseen, self._known) if unseen and self.game.compiled else set()

    def play(
        self,
        worlds: WorldSet,
        episodes: int,
        seed: int,
        stream: str,
        *,
        record: bool = False,
        wiped: bool = False,
        **options: Any,
    ) -> list[Episode]:
        with randomness.limited_threads(1):
            played = play(
                self.policy,
                worlds,
                episodes=whole_number("episodes", episodes, 1),
                seed=whole_number("seed", seed, 0),
                stream=stream,
                options=self.env_args | options,
                exposure=self.exposure,
                aids=self.aids,
                informed=self.informed,
                record=record,
                wiped=wiped,
            )
        return with_twins(played, self.twins(worlds))


def _game_of(policy: TrainedPolicy, env: GameSource | None, changes: Mapping[str, Any]) -> Game:
    made_for = policy.recipe.env
    if env is None and policy.game is None and made_for not in GAMES:
        name = f"{made_for}, or {GYM_PREFIX}MODULE:ID" if made_for.startswith(GYM_PREFIX) else "FILE.py:NAME"
        raise F3Error(
            f"This policy was made for {made_for}, and a policy file never imports code. "
            f"Name the game with --env {name} (in Python, env=...)."
        )
    game = load_game(env or policy.game or made_for)
    if env_id_of(game) != made_for:
        raise F3Error(f"This policy was made for {made_for}, and cannot play {env_id_of(game)}.")
    game = game.under(merged_env_args(game, policy.recipe.env_args, changes))
    if policy.history and policy.history.env_source_sha256 not in (None, game.source_sha256):
        logging.getLogger(__name__).warning(
            "The source of %s has changed since this policy was trained.", game.name
        )
    return game


def make_subject(
    source: PolicySource,
    env: GameSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
) -> Subject:
    changes = check_env_args(env_args)
    policy = load_policy(source, agent) if isinstance(source, str | os.PathLike) else unwrapped(source)
    if isinstance(policy, TrainedPolicy):
        recipe, game = policy.recipe, _game_of(policy, env, changes)
        made_for = {**game.interface, **recipe.env_args}
        for key in game.interface:
            if changes.get(key, made_for[key]) != made_for[key]:
                raise F3Error(f"This policy was made for {key}={made_for[key]!r}. Leave {key} as it is.")
        return Subject(
            policy.policy, game, merged_env_args(game, recipe.env_args, changes), policy.exposure, policy
        )
    if env is None:
        raise F3Error("A policy from elsewhere does not say which game it plays. Pass env='F3/...'.")
    if not hasattr(policy, "act"):
        if not callable(policy):
            raise F3Error(
                f"A {type(policy).__name__} is no policy. Pass a policy file, an object with reset() and act(), "
                "a function of one observation, or from_sb3(model)."
            )
        policy = FunctionPolicy(policy)
    return Subject(cast(Policy, policy), load_game(env).under(changes), changes, Exposure(), None)
