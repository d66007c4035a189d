"""The campaigns of a text player's run, each a conversation that is saved turn by turn."""

import collections
import itertools
from collections.abc import Sequence
from pathlib import Path

from f3_agents.evaluation.samples import round_the_tiers
from f3_agents.evaluation.schedule import CAMPAIGNS_PER_TIER
from f3_agents.storage.episodes import Episode, Episodes, episode_seed
from f3_agents.storage.exposure import known_worlds
from f3_agents.storage.files import append_line
from f3_agents.storage.records import Result
from f3_agents.storage.scores import Scores, load_scores
from f3_agents.storage.tests import Test, wiped_name
from f3_agents.storage.turns import TURNS_FILE, Reply, Turn, read_turns
from f3_agents.text.players import Messages
from f3_envs.errors import Damaged, F3Error
from f3_envs.game import ADAPT, ADAPT_LEVELS, Game
from f3_envs.runtime.campaigns import in_campaigns
from f3_envs.textgame import INVALID, TextGame
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import twins_among

CAMPAIGNS = 15  # by default


def chosen_campaigns(game: Game, plan: WorldPlan, count: int) -> list[tuple[World, ...]]:
    """The first of those that `adapt` plays for any policy with this plan, from each tier in turn."""
    worlds = plan.worlds(game, "test")
    most = CAMPAIGNS_PER_TIER * len(worlds.by_tier())
    if game.has_siblings:  # the rules decide the split, so no test world is like a training world
        offered = list(round_the_tiers(worlds, 0, min(count, most)))
    else:
        offered = list(round_the_tiers(worlds, 0, most * ADAPT_LEVELS))
        twins = twins_among(offered, known_worlds(game, plan, []))
        offered = [world for world in offered if world.name not in twins]
    whole = [levels for levels in in_campaigns(game, offered, ADAPT_LEVELS) if len(levels) == ADAPT_LEVELS]
    if len(whole) < count:
        raise F3Error(f"The plan {plan.name} has {len(whole)} test campaigns, not {count}. Lower --worlds.")
    tiers = ([own for own in whole if own[0].tier == tier] for tier in worlds.by_tier())
    return [levels for row in itertools.zip_longest(*tiers) for levels in row if levels][:count]


class Conversation:
    """One campaign, brought to where its saved turns left it."""

    def __init__(self, run: "TextRun", test: Test, levels: Sequence[World], turns: list[Turn]) -> None:
        self._run, self.test, self._levels, self.turns = run, test, levels, turns
        self._seeds = [episode_seed(test.seed, test.stream, world.digest, 0) for world in levels]
        self._replay()

    def _replay(self) -> None:
        run, names = self._run, [world.name for world in self._levels]
        options = {key: run.result.settings[key] for key in ("told_rules", "turns")}
        self.game = TextGame(run.game, WorldSet(run.game, self.test.worlds, self.test.levels), **options)
        self._opening = self.game.reset(self._seeds[0], names)
        self._views, self._level_began = [self.game.view], 0
        self._said: Messages = []  # a reply and an answer for each turn
        for number, turn in enumerate(self.turns):
            if turn.player != run.result.weights_sha256:
                raise F3Error(f"{run.folder / TURNS_FILE} has another player's turns. Use another folder.")
            is_next = turn.number == number and turn.opening in ("", self._opening) and not self.game.done
            if not (is_next and self._move(turn.reply.text) == turn.answer):
                raise Damaged(
                    f"Turn {number + 1} of {names[0]} does not go as {run.folder / TURNS_FILE} says, so that file "
                    "or the game has changed. Restore it, or use another folder."
                )

    def _move(self, reply: str) -> str:
        level, answer = len(self.game.outcomes), self.game.move(reply)
        if len(self.game.outcomes) > level:
            self._level_began = len(self._views)
        self._views.append(self.game.view)
        self._said += {"role": "assistant", "content": reply}, {"role": "user", "content": answer}
        return answer

    def first_kept(self, history: int | None) -> int:
        """The earliest turn that the next messages may hold. A turn that was dropped never comes back."""
        return max(
            self.turns[-1].first_kept if self.turns else 0,
            self._level_began * self.test.wiped,
            0 if history is None else len(self.turns) - history,
        )

    def messages(self, first_kept: int) -> Messages:
        """The instructions are in the user's role, since some models have no system role. A player may edit these."""
        opening = {"role": "user", "content": f"{self.game.instructions}\n\n{self._views[first_kept]}"}
        return [opening, *map(dict.copy, self._said[2 * first_kept :])]

    def play(self, reply: Reply, first_kept: int = 0, overflowed: bool = False) -> str:
        """The game's answer, which nobody sees before it is saved."""
        reply = reply.replace(text=reply.text.encode(errors="replace").decode())  # no lone surrogates
        answer = self._move(reply.text)
        turn = Turn(
            player=self._run.result.weights_sha256,
            test=self.test.name,
            campaign=self._levels[0].name,
            number=len(self.turns),
            opening="" if self.turns else self._opening,
            first_kept=first_kept,
            overflowed=overflowed,
            reply=reply,
            valid=not answer.startswith(INVALID),
            answer=answer,
        )
        try:
            append_line(self._run.folder / TURNS_FILE, turn.to_dict(), sync=True)
        except F3Error:
            self._replay()
            raise
        self.turns.append(turn)
        return answer

    def episodes(self) -> list[Episode]:
        """Nobody can say what a language model has met, so the exposure is unknown."""
        return [
            Episode(
                *(level.world.name, level.world.digest, level.world.tier, "unknown", seed),
                completed=level.completed,
                progress=level.progress,
                steps=len(level.actions),
                total_reward=level.total_reward,
                deaths=None,
                reference_actions=level.reference_actions,
                actions=level.actions or None,
            )
            for level, seed in zip(self.game.outcomes, self._seeds, strict=True)
        ]


class TextRun:
    """`count` campaigns, or else as many as the run's scores have, or else the default."""

    def __init__(self, folder: Path, result: Result, game: Game, count: int | None) -> None:
        self.folder, self.result, self.game, self.stored = folder, result, game, load_scores(folder)
        count = count or (len(self.stored.episodes[ADAPT]) // ADAPT_LEVELS if self.stored else CAMPAIGNS)
        plan = WorldPlan(name=result.plan, **result.worlds.to_dict())
        campaigns, saved = chosen_campaigns(game, plan, count), read_turns(folder)
        listed = plan.worlds(game, "test")  # a sibling is not, since its first level stands for it
        names = [w.name for levels in campaigns for w in levels if listed.find(w.name) is not None]
        options = dict(game.shifts[ADAPT].env_args)
        test = Test(name=ADAPT, env_args=options, seed=result.seed, stream="test/clean", paired=True)
        self.tests = [test := test.moved_to(WorldSet(game, names, plan.levels))]
        if result.settings.get("wiped"):
            self.tests.append(test.replace(name=wiped_name(ADAPT), wiped=True, detail=True))
        self.conversations = [
            Conversation(self, test, levels, saved[test.name, levels[0].name])
            for test in self.tests
            for levels in campaigns
        ]

    @property
    def unfinished(self) -> list[Conversation]:
        return [own for own in self.conversations if not own.game.done]

    @property
    def most_turns_left(self) -> int:
        return sum(own.game.most_turns_left for own in self.conversations)

    @property
    def turns(self) -> list[Turn]:
        return [turn for own in self.conversations for turn in own.turns]

    def scores(self) -> Scores:
        """Once every campaign is finished."""
        played = collections.defaultdict[str, list[Episode]](list)
        for own in self.conversations:
            played[own.test.name] += own.episodes()
        return Scores(
            label=self.result.agent,
            weights_sha256=self.result.weights_sha256,
            tests={test.name: test for test in self.tests},
            episodes={name: Episodes.of(rows) for name, rows in played.items()},
        )
