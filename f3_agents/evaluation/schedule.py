"""Which tests a run's scores should hold, and which worlds and episodes each of them plays."""

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from f3_agents.agents.policies import FunctionPolicy
from f3_agents.evaluation.loop import remembers
from f3_agents.evaluation.player import BATCH, Player
from f3_agents.evaluation.samples import round_the_tiers, subset
from f3_agents.evaluation.shifts import is_playable, require_same_spaces
from f3_agents.storage.conditions import flattened
from f3_agents.storage.records import PASSES
from f3_agents.storage.scores import Scoring
from f3_agents.storage.tests import AUTHORED, EXTRA, STICKY, TRAINED, VALIDATION, Test, wiped_name
from f3_envs.errors import F3Error
from f3_envs.game import EACH_EPISODE, NOVEL_TIER, Game, Unsolved
from f3_envs.runtime.campaigns import in_campaigns
from f3_envs.worlds.generation import store_of
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import World, WorldSet

MANY_WORLDS = 100  # a mean over so many is sharpened by more worlds, and hardly by more episodes
LEAST_EPISODES = 40  # of a test on a short list of levels, whose episodes differ by their seeds
CAMPAIGNS_PER_TIER = 20
DISTURBANCES = (STICKY, "noise", "delay")  # the suite's own shifts of a Gymnasium env
SMALL_BATCH = 32  # where the user's Python code takes every step, and a larger batch would be no quicker


def has_test_worlds(worlds: WorldSet) -> bool:
    return any(isinstance(part, Span) and part.split == "test" for part in worlds.parts)


def _is_proved(game: Game, world: World, options: dict[str, object]) -> bool:
    store, name = store_of(game), f"proved {world.digest} {json.dumps(options, sort_keys=True)}"
    if (known := store.read(name)) is None:
        try:
            known = bytes([bool(game.engine(**options).solve(world.level))])
        except Unsolved:
            known = bytes([False])
        store.write(name, known)
    return any(known)


def proved_worlds(worlds: WorldSet, options: Mapping[str, object]) -> WorldSet:
    """Those that can be won under a shift's options, where these can make a world unwinnable."""
    risky = {key: options[key] for key in worlds.game.risky_options if key in options}
    if not risky or EACH_EPISODE in flattened(risky).values():
        return worlds
    return subset(worlds, (world for world in worlds if _is_proved(worlds.game, world, risky)))


def _extended(worlds: WorldSet, count: int) -> WorldSet:
    """With further generated test worlds of the same tiers, where these are fewer than `count`."""
    game, spans = worlds.game, [part for part in worlds.parts if isinstance(part, Span)]
    if count <= len(worlds):
        return worlds
    if game.world_count("test") is not None or not spans:
        raise F3Error(
            f"This run has only {len(worlds):,} listed worlds to be tested on, and --worlds asks for {count:,}. "
            "Play more episodes on each with --episodes."
        )
    more = []
    for tier, span in {span.tier: span for span in spans}.items():
        first = 1 + max(other.last for other in spans if other.tier == tier)
        more.append(str(replace(span, first=first, last=first + count)))
    added = round_the_tiers(WorldSet(game, more), 0, count - len(worlds))
    return WorldSet(game, [*worlds.names, *added.names], worlds.file_texts())


@dataclass(frozen=True)
class Schedule:
    """A test in `earlier` keeps its worlds, episodes and seeds, unless `worlds` or `episodes` asks for others."""

    player: Player
    scoring: Scoring
    seed: int
    earlier: Mapping[str, Test] = field(default_factory=dict)
    worlds: int | None = None  # in each test, at most
    episodes: int | None = None  # on each world

    def _worlds_of(self, test: Test) -> WorldSet:
        return WorldSet(self.player.game, test.worlds, test.levels)

    def _sized(self, test: Test, worlds: WorldSet, episodes: int) -> Test:
        game, old = self.player.game, self.earlier.get(test.name)
        is_slow = not game.compiled or isinstance(self.player.policy, FunctionPolicy)
        seed = test.seed if test.paired else self.seed
        test = test.replace(seed=seed, batch=SMALL_BATCH if is_slow else BATCH)
        if game.world_count("test") is not None and not test.detail:
            episodes = max(episodes, LEAST_EPISODES // max(len(worlds), 1))
        if old and old.env_args == test.env_args:
            test, episodes = test.replace(seed=old.seed, stream=old.stream), old.episodes
            worlds = worlds if test.paired or self.worlds else self._worlds_of(old)
        if self.worlds and len(worlds) > self.worlds:
            worlds = round_the_tiers(worlds, 0, self.worlds)
        return test.moved_to(worlds).replace(episodes=self.episodes or episodes)

    def _episodes_for(self, worlds: WorldSet) -> int:
        return 1 if len(worlds) >= MANY_WORLDS else self.scoring.episodes

    def _unshifted(self) -> Iterator[Test]:
        player, game, scoring, plan = self.player, self.player.game, self.scoring, self.player.plan()

        def test(name: str, stream: str, worlds: WorldSet, episodes: int = scoring.episodes) -> Test:
            sticky = {STICKY: PASSES[STICKY]} if name.endswith(f"/{STICKY}") else {}
            unsized = Test(name=name, stream=stream, env_args=sticky, detail=name == stream)
            return self._sized(unsized, worlds, episodes)

        if not player.conditions or player.conditions.metered or player.exposure.trained.names:
            sample = player.trained_sample()
            yield test(TRAINED, "train/clean", sample, self._episodes_for(sample))
        yield test(VALIDATION, VALIDATION, plan.worlds(game, "validation"))
        extra = WorldSet(game, scoring.worlds, scoring.levels)
        held_out = plan.worlds(game, "test") if scoring.test else extra
        usual = (n for n, part in zip(held_out.names, held_out.parts, strict=True) if part.tier != NOVEL_TIER)
        held_out = WorldSet(game, list(usual), held_out.file_texts())
        held_out = _extended(held_out, self.worlds) if self.worlds and len(held_out) else held_out
        yield test(scoring.main, "test/clean" if scoring.test else "extra/clean", held_out)
        if scoring.test:
            yield test(EXTRA, "extra/clean", extra)
            for name in AUTHORED:
                yield test(name, name, WorldSet(game, game.authored_names))

    def _campaign_worlds(self, shift: Test, worlds: WorldSet) -> WorldSet:
        """Unseen ones alone, and none if they make no whole campaign."""
        player, game = self.player, worlds.game
        if shift.paired:
            count = CAMPAIGNS_PER_TIER * (1 if game.has_siblings else shift.campaign)
            tiers = (itertools.chain(*ranges) for ranges in worlds.by_tier().values())
            worlds = subset(worlds, (worlds[k] for tier in tiers for k in itertools.islice(tier, count)))
        twins, met = player.twins(worlds), ("train", "validation")
        new = [w for w in worlds if w.name not in twins and player.exposure.of_world(w) not in met]
        is_enough = any(len(levels) == shift.campaign for levels in in_campaigns(game, new, shift.campaign))
        return subset(worlds, new if is_enough else [])

    def _shifted(self, shift: Test, reference: Test) -> Iterator[Test]:
        """A change of options plays the worlds and the seeds of `reference`, so that nothing else differs."""
        player, game = self.player, self.player.game
        if not game.compiled:
            require_same_spaces(game, shift, player.env_args)
        if shift.worlds:
            shift = shift.replace(stream=f"shift:{shift.name}/clean")
        else:
            shift = shift.replace(paired=True, seed=reference.seed, stream=reference.stream)
        offered = self._worlds_of(reference if shift.paired else shift)
        episodes = reference.episodes if shift.name == STICKY else self._episodes_for(offered)
        test = self._sized(shift, offered, 1 if shift.campaign else episodes)
        chosen = self._worlds_of(test)
        worlds = proved_worlds(chosen, {key: player.options(shift)[key] for key in shift.env_args})
        test = test.replace(left_out=len(chosen) - len(worlds))
        test = test.moved_to(self._campaign_worlds(shift, worlds) if shift.campaign else worlds)
        yield test
        if shift.campaign and remembers(player.policy):  # any other policy has no memory to wipe
            yield test.replace(name=wiped_name(test.name), wiped=True, detail=True)

    def shifts(self) -> dict[str, Test]:
        """The game's and the user's. Without a test, a standard shift that names test worlds is not played."""
        standard = {
            name: Test(name=name, env_args=dict(shift.env_args), worlds=list(shift.worlds), curve=shift.curve)
            for name, shift in self.player.game.shifts.items()
        }
        every = standard | self.scoring.shifts
        if self.scoring.test:
            return every
        return {name: test for name, test in every.items() if not has_test_worlds(self._worlds_of(test))}

    def tests(self) -> dict[str, Test]:
        """Where no worlds are held out, a user's env is shifted on validation worlds."""
        tests, own = {test.name: test for test in self._unshifted()}, self.scoring.shifts
        main = tests[self.scoring.main]
        for shift in filter(is_playable, self.shifts().values()):
            is_on_main = main.worlds or self.player.game.compiled or shift.name in DISTURBANCES
            for test in self._shifted(shift, main if is_on_main else tests[VALIDATION]):
                tests[test.name] = test
        return {name: test for name, test in tests.items() if test.worlds or test.left_out or name in own}
