"""The worlds of a metered env that has been given edited levels."""

import dataclasses
import hashlib
from collections.abc import Sequence

from f3_agents.agents.interface import HoldOutError
from f3_envs.errors import F3Error
from f3_envs.game import CUSTOM_TIER, Game, Level, Unsolved
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import MAX_COMPARED, key_of, keyed_names

MAX_ADDED = 10_000_000  # characters, since the policy's file holds the text of every added level


class EditedWorlds(WorldSet):
    """A plan's training worlds, and after them those that were added."""

    def __init__(self, game: Game, plan: WorldPlan) -> None:
        super().__init__(game, plan.train, plan.levels)
        shifted = [name for shift in game.shifts.values() for name in shift.worlds]
        held_out = WorldSet(game, [*plan.validation, *plan.test, *shifted], plan.levels)
        if len(held_out) > MAX_COMPARED:
            raise F3Error(
                f"add_worlds() compares each level with up to {MAX_COMPARED:,} held-out worlds, and this plan has "
                f"{len(held_out):,}. Use shorter ranges for validation and the test."
            )
        self._held_out_keys = {key for key, _ in keyed_names(game, held_out.parts)}
        self._characters = 0
        self.added: dict[str, str] = {}  # each level's text, by its world's name

    def _level(self, text: object, source: str) -> Level:
        levels = self.game.parse(text.replace("\r\n", "\n"), source) if isinstance(text, str) else []
        if len(levels) != 1:
            raise F3Error(f"{source} is not the text of one {self.game.name} level.")
        if isinstance(levels[0], F3Error):
            raise levels[0]
        return dataclasses.replace(levels[0], tier=CUSTOM_TIER)  # an edit is no sample of any tier

    def _proved(self, text: object, source: str, time_limit: int) -> Level:
        level = self._level(text, source)
        if key_of(self.game, level) in self._held_out_keys:
            raise HoldOutError(f"{source} is a copy or a near-duplicate of a world that is held out.")
        try:
            actions = len(self.game.engine().solve(level))
        except Unsolved as error:
            raise Unsolved(
                f"{source} is not proved solvable. {str(error).partition('. ')[0].rstrip('.')}."
            ) from None
        if actions > time_limit:
            raise Unsolved(
                f"{source} takes the solver {actions:,} actions, and an episode has {time_limit:,}."
            )
        return level

    def _append(self, level: Level) -> int:
        text = self.game.format(level)
        name = f"{FILE_PREFIX}added-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        if name not in self.added:
            self.added[name], self._named[name] = text, len(self)
            self.parts.append(World.holding(name, level))
            self._starts.append(len(self) + 1)
            self._characters += len(text)
        return self._named[name]

    def add(self, texts: Sequence[str], time_limit: int) -> list[int]:
        """Their indices. If one is refused, none is added."""
        levels = [self._proved(text, f"Text {k} of add_worlds()", time_limit) for k, text in enumerate(texts)]
        if self._characters + sum(map(len, texts)) > MAX_ADDED:
            raise F3Error(f"add_worlds() takes up to {MAX_ADDED:,} characters in all, for one env.")
        return list(map(self._append, levels))

    def restore(self, texts: Sequence[str]) -> None:
        for text in texts:
            self._append(self._level(text, "The checkpoint"))
