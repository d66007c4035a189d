"""A policy from any source, with the game that it is to play. Every test is played through it."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any, TypeAlias, cast

from f3_agents.agents.interface import Policy
from f3_agents.agents.loading import AgentSource
from f3_agents.agents.policies import FunctionPolicy
from f3_agents.evaluation.loop import Loop
from f3_agents.evaluation.options import check_env_args, merged_env_args
from f3_agents.evaluation.samples import SAMPLE_PER_TIER, fixed_sample, subset
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.episodes import Episode, Episodes, episode_seed
from f3_agents.storage.exposure import Exposure, known_worlds, recorded_worlds
from f3_agents.storage.policyfile import TrainedPolicy, load_policy, unwrapped
from f3_agents.storage.tests import Test
from f3_envs import progress, randomness
from f3_envs.arrays import Array
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.outside.gym_game import GymGame
from f3_envs.outside.making import Env, layers
from f3_envs.registry import GAMES, GYM_PREFIX, GameSource, env_id_of, load_game
from f3_envs.runtime.campaigns import NOT_LISTED, Listed, checked_length, in_campaigns
from f3_envs.runtime.slots import Slots
from f3_envs.seeds import derive_seed
from f3_envs.worlds.names import compress
from f3_envs.worlds.plans import PlanSource, WorldPlan, load_plan
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import twins_among

PolicySource: TypeAlias = str | os.PathLike[str] | Policy | Callable[[Array], Any]
Place: TypeAlias = tuple[int, int]  # of an episode in a test: which world or campaign, and which repeat

BATCH = 512  # episodes played side by side, at most
MAX_EPISODES = 1_000_000


@dataclass(frozen=True)
class Player:
    policy: Policy
    game: Game
    env_args: dict[str, Any]
    exposure: Exposure = field(default_factory=Exposure)
    trained: TrainedPolicy | None = None  # None for a policy from elsewhere
    informed: bool = False  # whether it is given the simulator
    aids: set[str] = field(default_factory=set)  # those that it has taken while it played here

    @property
    def env(self) -> str:
        return env_id_of(self.game)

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
        met = compress(self.exposure.trained.names | self.exposure.validated.names)
        return known_worlds(self.game, self.plan(), met)

    def twins(self, worlds: Iterable[World]) -> set[str]:
        """The names of those that it never met, and that are too like a known world to count as unseen."""
        unseen = [w for w in worlds if self.exposure.of_world(w) == "unseen"] if self.game.compiled else []
        return twins_among(unseen, self._known) if unseen else set()

    def options(self, test: Test) -> dict[str, Any]:
        return merged_env_args(self.game, self.env_args, test.env_args)

    def time_limit(self, changes: Mapping[str, Any]) -> int:
        options = merged_env_args(self.game, self.env_args, changes)
        return int(options.get("time_limit") or self.game.under(options).time_limit)

    def play(self, test: Test, record: bool = False) -> Episodes:
        """World by world. With `record`, each episode has its actions."""
        playing = Playing(self, test, record)
        return Episodes.of(playing.play(playing.places))


class Playing:
    """One test of one player, whose episodes can be played a few at a time."""

    def __init__(self, player: Player, test: Test, record: bool) -> None:
        self._player, self._test, self._record = player, test, record
        self._options = player.options(test)
        self.worlds = WorldSet(player.game.under(self._options), test.worlds, test.levels)
        if len(self.worlds) * test.episodes > MAX_EPISODES:
            raise F3Error(
                f"{len(self.worlds):,} worlds x {test.episodes:,} episodes is over the limit of {MAX_EPISODES:,}. "
                "Name fewer worlds or episodes."
            )
        self._levels = _in_turn(self.worlds, self._options.get("campaign"))
        self.places: list[Place] = list(product(range(len(self._levels)), range(test.episodes)))
        if self._options.get("campaign") is not None:  # an env would refuse the worlds that fill no campaign
            played = {world.name for levels in self._levels for _, world in levels}
            self.worlds = subset(self.worlds, (world for world in self.worlds if world.name in played))

    @functools.cached_property
    def _twins(self) -> set[str]:
        return self._player.twins(self.worlds)

    def _batch(self, places: Sequence[Place]) -> Iterator[Episode]:
        player, test, levels = self._player, self._test, [self._levels[k] for k, _ in places]
        seeds = [
            [episode_seed(test.seed, test.stream, world.digest, repeat) for _, world in self._levels[k]]
            for k, repeat in places
        ]
        firsts = [own[0] for own in seeds]  # these decide all that a campaign leaves to chance
        with contextlib.closing(Slots(self.worlds, len(places), **self._options)) as slots:
            for slot, seed in enumerate(firsts):
                slots.seed(slot, seed)
            slots.start(slots.all, levels=levels)
            loop = Loop(player.policy, slots, firsts, player.informed, player.aids, test.wiped)
            played = loop.episodes(self._record)
        for episode, (_, world), seed in zip(played, chain(*levels), chain(*seeds), strict=True):
            exposure = "twin" if world.name in self._twins else player.exposure.of_world(world)
            yield episode._replace(exposure=exposure, seed=seed)

    def play(self, places: Sequence[Place], number: int = 0) -> list[Episode]:
        """A policy that uses the global generators gets other random numbers in each `number` of batch."""
        test, size = self._test, self._options.get("threads", 1) if self.worlds.game.exclusive else BATCH
        batches = [places[k : k + size] for k in range(0, len(places), size)]
        with randomness.limited_threads(1), randomness.isolated(derive_seed(test.seed, test.stream) + number):
            return [episode for some in progress.in_turn(batches, len) for episode in self._batch(some)]


def _in_turn(worlds: WorldSet, campaign: object) -> list[tuple[Listed, ...]]:
    """Each world alone, or as many whole campaigns as they make."""
    if campaign is None:
        return [(listed,) for listed in enumerate(worlds)]
    length = checked_length(worlds.game, campaign)
    whole = [levels for levels in in_campaigns(worlds.game, list(worlds), length) if len(levels) == length]
    if len(worlds) and not whole:
        raise F3Error(
            f"A campaign of {length} levels needs {length} different worlds. Name more, or lower `campaign`."
        )
    return [tuple((NOT_LISTED, world) for world in levels) for levels in whole]


def look_at_env(game: Game, env_args: Mapping[str, Any], look: Callable[[Env], Any]) -> Any:
    """None for one of our own games."""
    if not isinstance(game, GymGame):
        return None
    with contextlib.closing(game.engine(**env_args).maker()) as env:
        return look(env)


def require_wrappers(policy: object, game: Game, env_args: Mapping[str, Any]) -> None:
    """An SB3 model's policy names the Gymnasium wrappers that it was trained through, which the env must have."""
    if needed := set(getattr(policy, "env_wrappers", ())):
        found = look_at_env(game, env_args, lambda env: [type(layer).__mro__ for layer in layers(env)])
        if lacking := sorted(needed - {kind.__name__ for kind in chain(*found or ())}):
            raise F3Error(
                f"This model was trained through {', '.join(lacking)}, which {game.name} lacks. Give a GymGame that "
                "has the same wrappers. If one is for training only, set `needs_saving = False` on it."
            )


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
    return game.under(merged_env_args(game, policy.recipe.env_args, changes))


def make_player(
    source: PolicySource,
    env: GameSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
) -> Player:
    changes = check_env_args(env_args)
    policy = load_policy(source, agent) if isinstance(source, str | os.PathLike) else unwrapped(source)
    if isinstance(policy, TrainedPolicy):
        recipe, game = policy.recipe, _game_of(policy, env, changes)
        made_for = {**game.interface, **recipe.env_args}
        for key in game.interface:
            if changes.get(key, made_for[key]) != made_for[key]:
                raise F3Error(f"This policy was made for {key}={made_for[key]!r}. Leave {key} as it is.")
        options = merged_env_args(game, recipe.env_args, changes)
        return Player(policy.policy, game, options, policy.exposure, policy, recipe.access == "informed")
    if env is None:
        raise F3Error("This policy has no record of its env. Name the env with env=, such as env='Sokoban'.")
    if not hasattr(policy, "act"):
        if not callable(policy):
            raise F3Error(
                f"A {type(policy).__name__} is not a policy. Pass a policy file, an object with reset() and act(), "
                "a function of one observation, or from_sb3(model)."
            )
        policy = FunctionPolicy(policy)
    require_wrappers(policy, game := load_game(env).under(changes), changes)
    return Player(cast(Policy, policy), game, changes)
