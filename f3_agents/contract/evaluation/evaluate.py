"""Judging a policy on any worlds."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from f3_agents.contract import randomness
from f3_agents.contract.agents.interface import Policy
from f3_agents.contract.agents.loading import AgentSource
from f3_agents.contract.evaluation.episodes import Episode, play, summarise
from f3_agents.contract.storage.exposure import EXPOSURES, Exposure
from f3_agents.contract.storage.policyfile import TrainedPolicy, load_policy, unwrapped
from f3_envs.arrays import Array, Ints
from f3_envs.checks import probability, whole_number
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.registry import find_env_id, load_game
from f3_envs.seeds import derive_seed
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import PlanSource, WorldPlan, load_plan
from f3_envs.worlds.sets import WorldSet

PolicySource: TypeAlias = str | os.PathLike[str] | Policy | Callable[[Array], Any]

EVALUATION_FORMAT = 1
INTERFACE_OPTIONS = ("obs_mode", "full_action_space")  # a policy works with only the values it was made for
TRAINING_ONLY = ("sticky", "checkpoint_starts", "start_shift", "threads")  # judging is clean, from the spawn
SAMPLE_PER_TIER = 100  # training worlds that stand for a larger set


class _FunctionPolicy(Policy):
    def __init__(self, function: Callable[[Array], Any]) -> None:
        self._function = function

    def act(self, obs: Array) -> Array:
        return np.array([self._function(row) for row in obs])

    def act_on(self, slots: Ints, obs: Array) -> Array:
        return self.act(obs)


@dataclass(frozen=True)
class Subject:
    """A policy from any source, with the env that it is to play."""

    policy: Policy
    env: str
    env_args: dict[str, Any]
    exposure: Exposure
    trained: TrainedPolicy | None  # None for a policy from elsewhere

    @property
    def game(self) -> Game:
        return load_game(self.env)

    @property
    def informed(self) -> bool:
        return self.trained is not None and self.trained.recipe.access == "informed"

    @property
    def conditions(self) -> dict[str, Any] | None:
        """What it was given in training, where that is recorded."""
        return self.trained.record["conditions"] if self.trained and self.trained.record else None

    def plan(self, source: PlanSource | None = None) -> WorldPlan:
        """The plan asked for, or else the policy's own, or else `procedural`."""
        own = self.trained.plan if self.trained and source is None else None
        return own or load_plan(self.game, source or "procedural")

    def play(
        self, worlds: WorldSet, episodes: int, seed: int, stream: str, *, record: bool = False, **options: Any
    ) -> list[Episode]:
        with randomness.limited_threads(1):
            return play(
                self.policy,
                worlds,
                episodes=whole_number("episodes", episodes, 1),
                seed=whole_number("seed", seed, 0),
                stream=stream,
                options=self.env_args | options,
                exposure=self.exposure,
                informed=self.informed,
                record=record,
            )


def check_env_args(env_args: Mapping[str, Any] | None) -> dict[str, Any]:
    for key in ("worlds", "plan", "split", "count", "render_mode"):
        if key in (env_args or {}):
            raise F3Error(
                f"{key!r} cannot be an env argument here. Choose worlds with the plan or with --worlds."
            )
    return dict(env_args or {})


def merged_env_args(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A change to one twist leaves the others as they were."""
    both = [options.get("twists") for options in (base, changes)]
    twists = {"twists": both[0] | both[1]} if isinstance(both[0], dict) and isinstance(both[1], dict) else {}
    return {**base, **changes, **twists}


def judging_options(env_args: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in env_args.items() if key not in TRAINING_ONLY}


def make_subject(
    source: PolicySource,
    env: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
) -> Subject:
    changes = check_env_args(env_args)
    policy = load_policy(source, agent) if isinstance(source, str | os.PathLike) else unwrapped(source)
    if isinstance(policy, TrainedPolicy):
        recipe = policy.recipe
        if env is not None and find_env_id(env) != recipe.env:
            raise F3Error(f"This policy was made for {recipe.env}, and cannot play {find_env_id(env)}.")
        made_for = {"obs_mode": "rgb", "full_action_space": False} | recipe.env_args
        for key in INTERFACE_OPTIONS:
            if changes.get(key, made_for[key]) != made_for[key]:
                raise F3Error(f"This policy was made for {key}={made_for[key]!r}. Leave {key} as it is.")
        return Subject(
            policy.policy, recipe.env, merged_env_args(recipe.env_args, changes), policy.exposure, policy
        )
    if env is None:
        raise F3Error("A policy from elsewhere does not say which game it plays. Pass env='F3/...'.")
    if not hasattr(policy, "act"):
        if not callable(policy):
            raise F3Error(
                f"A {type(policy).__name__} is no policy. Pass a policy file, an object with reset() and act(), "
                "a function of one observation, or from_sb3(model)."
            )
        policy = _FunctionPolicy(policy)
    return Subject(cast(Policy, policy), find_env_id(env), changes, Exposure(), None)


def training_sample(game: Game, plan: WorldPlan, per_tier: int = SAMPLE_PER_TIER) -> WorldSet:
    """The plan's training worlds: all of a small tier, and of a large one a sample that is always the same."""
    worlds = plan.worlds(game, "train")
    names = []
    for tier, ranges in worlds.by_tier().items():
        total = sum(map(len, ranges))
        strata = min(total, per_tier)
        for stratum in range(strata):
            low, high = stratum * total // strata, (stratum + 1) * total // strata
            position = low + derive_seed(tier, stratum) % (high - low)
            for indices in ranges:
                if 0 <= position < len(indices):
                    names.append(worlds[indices[position]].name)
                position -= len(indices)
    return WorldSet(game, names, plan.levels)


@dataclass(frozen=True)
class Evaluation:
    """Episodes and their totals. The test split's totals count only `unseen` worlds."""

    settings: dict[str, Any]
    episodes: list[Episode]

    def _totals(self, tier: str | None = None) -> dict[str, Any]:
        counted = ("unseen",) if self.settings["split"] == "test" else EXPOSURES
        return summarise([e for e in self.episodes if e.exposure in counted and tier in (None, e.tier)])

    @property
    def completion(self) -> float | None:
        return cast(float | None, self._totals()["completion"])

    @property
    def progress(self) -> float | None:
        return cast(float | None, self._totals()["progress"])

    @property
    def rhae(self) -> float | None:
        return cast(float | None, self._totals()["rhae"])

    def to_dict(self) -> dict[str, Any]:
        """What `f3 eval --json` prints."""
        groups = {mark: [e for e in self.episodes if e.exposure == mark] for mark in EXPOSURES}
        return {
            "format": EVALUATION_FORMAT,
            **self._totals(),
            "settings": self.settings,
            "by_tier": {tier: self._totals(tier) for tier in dict.fromkeys(e.tier for e in self.episodes)},
            "by_exposure": {mark: summarise(group) for mark, group in groups.items() if group},
            "episodes": [episode.to_dict() for episode in self.episodes],
        }

    def __repr__(self) -> str:
        totals, apart = self._totals(), ""
        if left_out := len(self.episodes) - totals["played"]:
            apart = (
                f"; {left_out} episodes on worlds not known to be unseen are under to_dict()['by_exposure']"
            )
        return f"Evaluation({', '.join(f'{key}={value}' for key, value in totals.items())}{apart})"


def evaluate(
    policy: PolicySource,
    env: str | None = None,
    *,
    worlds: WorldNames | None = None,
    split: str | None = None,
    plan: PlanSource | None = None,
    sticky: float | None = None,
    episodes: int = 3,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
) -> Evaluation:
    """Play a policy `episodes` times on each world: by default, its plan's validation worlds.

    `policy` is a policy file or run folder, a policy, or a function from one observation to an action.
    One that the contract did not train needs `env`, and every world is `unknown` to it.
    """
    subject = make_subject(policy, env, env_args, agent)
    game, chosen_plan = subject.game, subject.plan(plan)
    if worlds is not None:
        if split is not None:
            raise F3Error("Give either a split or worlds, not both.")
        chosen = chosen_plan.named_worlds(game, worlds)
    else:
        split = split or ("validation" if chosen_plan.validation else "train")
        chosen = training_sample(game, chosen_plan) if split == "train" else chosen_plan.worlds(game, split)
    if len(chosen) == 0:
        cause = f"The plan {chosen_plan.name!r} has no {split} worlds" if split else "No worlds were named"
        raise F3Error(f"{cause}. Name some with --worlds, such as easy/validation/0..9.")
    sticky = probability("sticky", subject.env_args.get("sticky", 0.0) if sticky is None else sticky)
    settings = {
        "env": subject.env,
        "agent": subject.trained.recipe.agent if subject.trained else None,
        "weights_sha256": subject.trained.weights_sha256 if subject.trained else None,
        "conditions": subject.conditions,
        "plan": chosen_plan.name if split else None,
        "split": split,
        "worlds": list(chosen.names),
        "sticky": sticky,
        "episodes_per_world": episodes,
        "seed": seed,
        "env_args": subject.env_args,
    }
    return Evaluation(settings, subject.play(chosen, episodes, seed, "evaluation", sticky=sticky))
