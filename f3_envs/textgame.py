"""A campaign of any grid game, played in text."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from f3_envs.arguments import whole_number
from f3_envs.arrays import Array
from f3_envs.boardtext import SYMBOLS, board_text, changes_text
from f3_envs.errors import F3Error
from f3_envs.game import ADAPT, ADAPT_LEVELS
from f3_envs.grid import paint
from f3_envs.grid.game import GridGame
from f3_envs.grid.layout import CENTRED
from f3_envs.grid.screen import CELLS, FIRST_CLICK, SIDE
from f3_envs.grid.twists import flag
from f3_envs.grid.words import rules_text
from f3_envs.registry import GameSource, load_game
from f3_envs.runtime.episode import LOST, OUT_OF_TIME, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, WON
from f3_envs.runtime.slots import Slots, choose_worlds
from f3_envs.scores import level_rhae
from f3_envs.worlds.names import NUMBER_LIMIT, Span, WorldNames
from f3_envs.worlds.sets import World, WorldSet

TURNS, MAX_TURNS = 40, 1000  # on each level
INVALID = "That reply held no valid moves, and it cost a turn."
_FOLLOWERS = 200  # the worlds after a lone generated one, from which its campaign is drawn
_KEYS, _KEY_WORDS = "UDLRX", ("UP", "DOWN", "LEFT", "RIGHT", "RESTART")
_LABELLED = re.compile(r"\bMOVES?:\s*(.*)")
_MOVE = re.compile(
    rf"({'|'.join(_KEY_WORDS)}|[{_KEYS}])|(?:CLICK ?|C)?\(? ?(\d\d?)[, ] ?(\d\d?)(?!\d) ?\)?|[\s,;.]",
    re.ASCII,
)
_ENDINGS = {WON: "You won level {}.", LOST: "You lost level {}.", OUT_OF_TIME: "Level {} ran out of {}."}


class Outcome(NamedTuple):
    """Of a finished level."""

    world: World
    completed: bool
    progress: float
    actions: tuple[int, ...]
    total_reward: float
    reference_actions: int | None


def grid_game(source: GameSource) -> GridGame:
    if not isinstance(game := load_game(source), GridGame):
        raise F3Error(
            f"Only grid games, such as Rulebook, can be played in text, and {game.name} is not one."
        )
    return game


def _actions(reply: str, clicks: bool) -> list[int]:
    """Those after the last `Moves:`, or else on the last line. There are none if anything else is among them."""
    text = re.sub(r"```\w*$|[*`\"']", "", reply.upper(), flags=re.MULTILINE).strip()
    line, actions, end = (_LABELLED.findall(text) or text.splitlines() or [""])[-1], [], 0
    while end < len(line):
        if not (found := _MOVE.match(line, end)):
            return []
        (key, row, column), end = found.groups(), found.end()
        if key:
            actions.append(_KEY_WORDS.index(key) if key in _KEY_WORDS else _KEYS.index(key))
        elif row:
            if not clicks or max(int(row), int(column)) >= SIDE:
                return []
            actions.append(FIRST_CLICK + SIDE * int(row) + int(column))
    return actions


def _name(action: int) -> str:
    return _KEYS[action] if action < FIRST_CLICK else "C({},{})".format(*divmod(action - FIRST_CLICK, SIDE))


class TextGame:
    """`reset()` gives the instructions and the first board, and `move(reply)` plays one turn.

    Each campaign starts on one of `worlds`, and has colours of its own, as in the test `adapt`. A level ends unwon
    after `turns` turns. With `told_rules`, the instructions say the rules.
    """

    def __init__(
        self,
        game: GameSource,
        worlds: WorldNames | WorldSet | None = None,
        *,
        campaign: int = ADAPT_LEVELS,
        told_rules: bool = False,
        turns: int = TURNS,
    ) -> None:
        self._game, self._told_rules = grid_game(game), flag("told_rules", told_rules)
        self._turns = whole_number("turns", turns, 1, MAX_TURNS)
        self._length = whole_number("campaign", campaign, 1)
        pool = choose_worlds(self._game, worlds, None, None)
        self._first = pool[0].name if len(pool) == 1 else None
        if self._first and isinstance(span := pool.parts[0], Span) and not self._game.has_siblings:
            last = min(span.last + _FOLLOWERS, NUMBER_LIMIT - 1)
            pool = WorldSet(self._game, str(replace(span, last=last)))
        options = self._game.shifts[ADAPT].env_args if ADAPT in self._game.shifts else {}
        self._slots = Slots(pool, 1, **{**options, "campaign": campaign, "obs_mode": "cells"})
        self._slots.seed(0, 0)
        self._clicks = self._slots.action_count > FIRST_CLICK
        self._begin()

    def _begin(self) -> None:
        self.outcomes: list[Outcome] = []
        self._played, self._reward, self._turns_left = list[int](), 0.0, self._turns

    def reset(self, seed: int | None = None, levels: list[str] | None = None) -> str:
        """Start a campaign. The same seed gives the same campaign, and `levels` chooses all of its worlds."""
        slots = self._slots
        chosen = [slots.lookup_levels(levels)] if levels else None
        if seed is not None:
            slots.seed(0, seed)
        slots.start(slots.all, [slots.lookup(self._first)] if self._first else None, chosen)
        self._begin()
        return f"{self.instructions}\n\n{self.view}"

    @property
    def done(self) -> bool:
        return len(self.outcomes) == self._length

    @property
    def scores(self) -> list[float | None]:
        """Each finished level's RHAE. It is None for a level from a file whose fewest actions are not known."""
        return [
            level.reference_actions
            and level_rhae(level.reference_actions, len(level.actions) if level.completed else None)
            for level in self.outcomes
        ]

    @property
    def most_turns_left(self) -> int:
        return (self._length - len(self.outcomes) - 1) * self._turns + self._turns_left

    @property
    def _format(self) -> str:
        click, example = (", and C(row,column) clicks a cell", "C(7,8) RRD") if self._clicks else ("", "RRD")
        return (
            f"U, D, L and R press up, down, left and right, X restarts the level{click}. "
            f"End your reply with a line of one or more moves, such as:\nMoves: {example}"
        )

    @property
    def instructions(self) -> str:
        level = self._slots.world(0).level
        rules = "You are not told the rules or the goal, so find them out by playing."
        if self._told_rules:
            rules = f"These are the rules.\n{rules_text(self._game, level, self._symbols())}"
        return (
            f"This is a puzzle game of {self._length} level{'s' * (self._length > 1)} on a grid. Each letter on the "
            f"board stands for a colour. The rules and the colours are the same in every level. {rules}\n"
            f"Win each level in as few moves as you can. Every move counts, also a restart. A level allows "
            f"{self._turns} turns and {self._slots.time_limit} moves. Each move is answered with the cells that it "
            "changed, as (row,column) old>new. A turn stops at a move that changes nothing, and when the level ends.\n"
            + self._format
        )

    @property
    def view(self) -> str:
        """The present board, under a line that says how far the campaign is."""
        if self.done:
            return f"The game is over. You won {sum(own.completed for own in self.outcomes)} of {self._length} levels."
        return (
            f"Level {len(self.outcomes) + 1} of {self._length}. Moves used: {len(self._played)}. "
            f"Turns left: {self._turns_left}.\n{board_text(self._cells())}"
        )

    def _cells(self) -> Array:
        self._slots.world(0)
        cells: Array = self._slots.observe()[0]
        return cells

    def _symbols(self) -> list[str]:
        """What each plain colour is shown as, found by recolouring a picture of all the colours."""
        slots, plain = self._slots, np.arange(len(SYMBOLS), dtype=np.uint8)
        cells, scratch = np.resize(plain, (1, CELLS)), np.empty(CELLS, np.uint8)
        look = (CENTRED, "twists" in slots.options, False, False, plain, 0, plain)
        paint.twist(slots.levels, slots.states, slots.all, *look, scratch, cells)
        return [SYMBOLS[colour] for colour in cells[0, : len(plain)]]

    def move(self, reply: str) -> str:
        """Play one turn, and give what each move changed and the new board. An invalid reply only costs the turn."""
        if not isinstance(reply, str):
            raise F3Error(f"A reply is a string such as 'UURD', not {reply!r:.80}.")
        if self.done:
            raise F3Error("The campaign has ended. Call reset() before move().")
        slots, before, actions = self._slots, self._cells(), _actions(reply, self._clicks)
        state, lines = slots.states[0], [] if actions else [f"{INVALID} {self._format}"]
        for count, action in enumerate(actions, 1):
            self._reward += slots.step(slots.all, np.array([action])).item()
            self._played.append(action)
            changes, before = changes_text(before, after := self._cells()), after
            lines.append(f"{_name(action)}: {changes or 'nothing changed'}")
            if not changes or state[STATUS] != RUNNING:
                lines += ["The rest of your moves were not played."] * (count < len(actions))
                break
        self._turns_left -= 1
        if state[STATUS] != RUNNING or not self._turns_left:
            lines.append(self._end_level())
        return "\n".join([*lines, "", self.view])

    def _end_level(self) -> str:
        slots, state, world = self._slots, self._slots.states[0], self._slots.world(0)
        lacking = "turns" if state[STATUS] == RUNNING else "moves"
        status = state[STATUS] = int(OUT_OF_TIME if state[STATUS] == RUNNING else state[STATUS])
        progress = float(state[PROGRESS] / state[PROGRESS_FULL])
        played, reference = tuple(self._played), slots.reference(world)
        self.outcomes.append(Outcome(world, status == WON, progress, played, self._reward, reference))
        self._played, self._reward, self._turns_left = [], 0.0, self._turns
        slots.level_up(slots.all)
        return _ENDINGS[status].format(len(self.outcomes), lacking)
