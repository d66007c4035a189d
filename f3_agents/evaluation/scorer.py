"""Playing a run's tests: each episode once, saved as it goes, and again only where something may have changed."""

import contextlib
import functools
import itertools
import logging
import math
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from f3_agents.agents.loading import AgentSource, agent_class
from f3_agents.agents.named import SOURCE_ARRAY
from f3_agents.agents.sources import source_digest
from f3_agents.evaluation.behaviour import go_alike
from f3_agents.evaluation.failing import chosen_rule, random_episodes
from f3_agents.evaluation.options import without_interface
from f3_agents.evaluation.player import Place, Player, Playing
from f3_agents.evaluation.samples import fixed_test
from f3_agents.evaluation.schedule import DISTURBANCES, SMALL_BATCH
from f3_agents.evaluation.shifts import is_playable
from f3_agents.evaluation.validation import Validator
from f3_agents.results.runs import SavedRun
from f3_agents.storage.episodes import Episode, Episodes
from f3_agents.storage.files import short_digest
from f3_agents.storage.machine import versions
from f3_agents.storage.records import GameFacts
from f3_agents.storage.scores import Batch, FailureRule, Journal, Scores, Scoring, save_scores
from f3_agents.storage.tests import Test
from f3_envs import progress
from f3_envs.registry import GAMES
from f3_envs.sources import PROJECT
from f3_envs.worlds.names import parse_span
from f3_envs.worlds.sets import WorldSet

Played: TypeAlias = dict[str, tuple[Test, Episodes]]  # by name

REPEATED = 8  # worlds that are played twice, to find out whether a test is deterministic
SIGNATURE = 12  # episodes that tell one training of a function from another
_LOG = logging.getLogger(__name__)


def _layout(test: Test, places: list[Place]) -> tuple[list[list[Place]], int]:
    """A test's batches, and how many of them play each world once. The next one plays a few worlds again."""
    if not test.batch:
        return [places], 1
    places, count = sorted(places, key=lambda place: place[::-1]), len(places) // test.episodes
    rounds = places[:count], places[count : count + REPEATED], places[count + REPEATED :]
    batches = [some[k : k + test.batch] for some in rounds for k in range(0, len(some), test.batch)]
    return batches, math.ceil(count / test.batch)


def _by_world(table: Episodes, batches: list[list[Place]]) -> Episodes:
    """The rows of these batches, in the order of their places. A campaign has several rows."""
    places = np.array(list(itertools.chain(*batches))).reshape(-1, 2)
    rows = places.repeat(len(table) // max(len(places), 1), axis=0)
    return table.take(np.lexsort(rows.T[::-1]))


def _changes(old: Episode, new: Episode) -> list[str]:
    """Without `world`, since a level file may have moved."""
    then, now = old.to_dict(), new.to_dict()
    return [
        f"{key} was {then[key]} and is now {now[key]}"
        for key in now
        if key not in ("world", "rhae") and then[key] != now[key]
        if not (isinstance(now[key], float) and math.isclose(then[key], now[key], rel_tol=1e-6, abs_tol=1e-6))
    ]


def _is_among(played: Iterable[Episode], stored: Episodes, where_played: bool = False) -> bool:
    """Whether each episode went as the stored one with its seed did. With `where_played`, if there is one."""
    known = {(episode.world, episode.seed): episode for episode in stored}
    pairs = ((known.get((new.world, new.seed)), new) for new in played)
    return all(not _changes(old, new) if old else where_played for old, new in pairs)


def _repeats(first: Episodes, again: Episodes) -> bool:
    """Whether each episode of `again` went as the one in `first` did, although its seed is another."""
    return all(
        (old.actions == new.actions or None in (old.actions, new.actions))
        and not _changes(old, new._replace(seed=old.seed))
        for old, new in zip(first, again, strict=False)
    )


def _commit() -> str | None:
    if (PROJECT / ".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(PROJECT), "describe", "--always", "--abbrev=12", "--dirty"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def _size(test: Test) -> int:
    return test.episodes * sum(len(parse_span(name) or [name]) for name in test.worlds)


class Scorer:
    """Adds to a run's `earlier` scores. With `reuse`, these are trusted whatever may have changed."""

    def __init__(
        self, run: SavedRun, player: Player, agent: AgentSource | None, earlier: Scores, reuse: bool
    ) -> None:
        assert player.trained is not None
        self.player, self.earlier, self._folder = player, earlier, run.folder
        agent, weights = agent if run.result.needs_agent else None, player.trained.weights
        self._code = short_digest([versions(), agent and source_digest(agent_class(agent))])
        # Only then must the same code play the same episodes. A user's env or function may read any file.
        self._is_fixed = run.result.env in GAMES and (not agent or (weights and SOURCE_ARRAY not in weights))
        self._is_function = weights.keys() == {SOURCE_ARRAY}
        self._trusts = reuse or (self._is_fixed and earlier.code == self._code)

    @functools.cached_property
    def _journal(self) -> Journal:
        return Journal(self._folder)

    def _key(self, test: Test) -> str:
        played_by = self.earlier.weights_sha256, self._code, self.player.game.source_sha256
        return short_digest([test.definition, test.batch, *played_by])

    def _may_be_inert(self, test: Test) -> bool:
        """The suite's own shifts are not in doubt."""
        ours = self.player.game.shifts if self.player.game.compiled else DISTURBANCES
        return bool(test.env_args) and not (test.campaign or test.detail or test.name in ours)

    def _is_inert(self, test: Test, played: Iterable[Episode]) -> bool:
        """Whether a shift's recorded episodes would have gone the same without it."""
        worlds = WorldSet(self.player.game, test.worlds, test.levels)
        return go_alike(worlds, played, self.player.env_args, self.player.options(test))

    def _may_repeat(self, test: Test, count: int) -> bool:
        """A listed level gets a new seed in each episode, and a few episodes would not show a rare event."""
        return test.episodes > 1 and count >= REPEATED and self.player.game.world_count("test") is None

    def _play(self, test: Test) -> tuple[Test, Episodes]:
        """World by world, with what was found about the test. A batch that the journal holds is not played."""
        playing, key = Playing(self.player, test, record=True), self._key(test)
        saved = self._journal.batches[key]
        (batches, once), inert = _layout(test, playing.places), self._may_be_inert(test)
        taken: list[list[Place]] = []
        for number, places in progress.in_turn(list(enumerate(batches)), lambda batch: len(batch[1])):
            if len(taken) < number:  # the test has proved deterministic
                continue
            if number not in saved:
                played = playing.play(places, number)
                inert = inert and self._is_inert(test, played)
                self._journal.add(key, number, Batch(Episodes.of(played), inert, sorted(self.player.aids)))
            inert = saved[number].inert
            self.player.aids.update(saved[number].aids)
            is_trial = number == once and self._may_repeat(test, len(playing.places) // test.episodes)
            if not (is_trial and _repeats(saved[0].episodes, saved[number].episodes)):
                taken.append(places)
        table = Episodes.joined(saved[number].episodes for number in range(len(taken)))
        found = test.replace(inert=inert and bool(taken), deterministic=len(taken) < len(batches))
        if not self.player.game.compiled:
            found = found.replace(time_limit=self.player.time_limit(test.env_args))
        return found, _by_world(table, taken)

    def _still_holds(self, test: Test, stored: Episodes) -> bool:
        """Whether a test's first batch goes as it did."""
        playing = Playing(self.player, test, record=False)
        places = _layout(test, playing.places)[0][0] if playing.places else []
        with progress.heard_by(progress.NOBODY):
            again = playing.play(places if test.batch else places[:SMALL_BATCH])
        return _is_among(again, stored)

    def _check_journal(self, tests: Iterable[Test]) -> None:
        """Scoring resumes only if a sample of what it saved plays the same again."""
        begun = [(test, saved[0]) for test in tests if (saved := self._journal.batches.get(self._key(test)))]
        if not (self._is_fixed or all(self._still_holds(test, batch.episodes) for test, batch in begun)):
            _LOG.warning(
                "The scoring of %s starts again, since its saved episodes now play differently.", self._folder
            )
            self._journal.clear()

    def _facts(self) -> GameFacts | None:
        """Of a Gymnasium env: with the return of random play, where that and a threshold give a scale."""
        game, earlier = self.player.game, self.earlier.game
        if game.detail != "return":
            return None
        facts = GameFacts.of(game).replace(random_return=earlier and earlier.random_return)
        if facts.headline != "return" or facts.reward_threshold is None or facts.random_return is not None:
            return facts
        return facts.replace(random_return=random_episodes(self.player).mean("return", "world"))

    def _digest_of_play(self) -> str | None:
        """A function may read its weights from any file, so only its play identifies it, and only if that repeats."""
        if not self._is_function:
            return None
        player = replace(self.player, aids=set())
        test = fixed_test(Validator(player.game, player.plan(), 0).worlds, SIGNATURE)
        with progress.heard_by(progress.NOBODY):
            first, second = (short_digest(player.play(test, record=True).to_columns()) for _ in range(2))
        return first if first == second else None

    def due(self, tests: Iterable[Test]) -> list[Test]:
        """Those of these tests that must be played."""
        stored = {name: test.definition for name, test in self.earlier.tests.items() if self._trusts}
        return [test for test in tests if stored.get(test.name) != test.definition]

    def _kept(self, names: Iterable[str], found: Played) -> Played:
        """The stored tests that were not just played. Unless they are trusted, a sample must go as it did."""
        earlier, stored = self.earlier, self.earlier.tests
        kept = {name: (stored[name], earlier.table(name)) for name in names if name in stored.keys() - found}
        if self._trusts or not kept:
            return kept
        agrees = all(
            _is_among(table, earlier.table(name), where_played=True)
            for name, (test, table) in found.items()
            if name in stored and stored[name].env_args == test.env_args
        )
        if agrees and all(self._still_holds(*own) for own in kept.values() if is_playable(own[0])):
            return kept
        _LOG.warning(
            "The policy or the env of %s now plays differently, so the stored scores of its other tests are "
            "dropped. `f3 score` without --tests plays them again.",
            self._folder,
        )
        return {}

    def score(
        self, scoring: Scoring, names: Sequence[str], due: Sequence[Test], failure: FailureRule | None
    ) -> Scores:
        """Play the tests that are `due`, and save them with the stored episodes of the other tests in `names`."""
        start, scores = time.process_time(), self.earlier
        self._check_journal(due)
        found = {test.name: self._play(test) for test in progress.in_turn(due, _size)}
        if not (kept := self._kept(names, found)):
            play = self._digest_of_play()
            scores = scores.replace(code=self._code, commit=_commit(), play=play, cpu_seconds=0, aids=[])
        every = {name: own for name in names if (own := (kept | found).get(name))}
        usual = every[scoring.main][1] if scoring.main in every else Episodes.of()
        scores = scores.replace(
            scoring=scoring,
            cpu_seconds=round(scores.cpu_seconds + time.process_time() - start, 2),
            env_args=without_interface(self.player.game, self.player.env_args),
            aids=sorted({*self.player.aids, *scores.aids}),
            game=self._facts(),
            failure=failure or chosen_rule(self.player, usual),
            tests={name: test for name, (test, _) in every.items()},
            episodes={name: table for name, (_, table) in every.items()},
        )
        save_scores(self._folder, scores)
        self._journal.clear()
        return scores

    def differences(self, tests: Iterable[Test]) -> Iterator[str]:
        """Play these stored tests again, and describe each episode that the scores lack, add or have otherwise."""
        for test in progress.in_turn(list(tests), _size):
            playing = Playing(self.player, test, record=test.inert)
            batches, once = _layout(test, playing.places)
            batches = batches[:once] if test.deterministic else batches
            played = [
                episode
                for number, places in progress.in_turn(list(enumerate(batches)), lambda batch: len(batch[1]))
                for episode in playing.play(places, number)
            ]
            recorded, again = self.earlier.table(test.name), _by_world(Episodes.of(played), batches)
            if len(again) != len(recorded):
                yield f"{test.name}: {len(recorded)} episodes are recorded, and there should be {len(again)}"
                continue
            for old, new in zip(recorded, again, strict=True):
                if changes := _changes(old, new):
                    yield f"{test.name}, {old.world}, seed {old.seed}: {'; '.join(changes)}"
            if test.inert and not self._is_inert(test, played):
                yield f"The shift {test.name} is recorded as changing no episode, but it changes some"
