"""The base of every grid game. A game supplies its tiles, rules, classic levels and generator."""

import dataclasses
import functools
import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from f3_envs.arrays import Bools, Bytes
from f3_envs.errors import F3Error, unknown
from f3_envs.game import (
    ADAPT,
    ADAPT_LEVELS,
    CUSTOM_TIER,
    EACH_EPISODE,
    NOVEL,
    NOVEL_TIER,
    STICKY,
    TIERS,
    Game,
    Level,
    Shift,
    Unsolved,
)
from f3_envs.grid import sketch, solver
from f3_envs.grid.board import LEVEL_SIZE, NOWHERE, START_CELL, picture_of, settle, start_position, walk
from f3_envs.grid.engine import GridEngine
from f3_envs.grid.rules import GridRules
from f3_envs.grid.screen import SIDE
from f3_envs.grid.text import KEYS, BoardText, crop, read_picture, split_boards, write_picture
from f3_envs.grid.tiles import BENEATH, CLICKABLE, CODES, WALL
from f3_envs.runtime.jit import specialise
from f3_envs.textfiles import Malformed, read_each

_LOOKS: dict[str, dict[str, Any]] = {  # the twists of the shifts that change no rule
    "distractors": {"flicker": True, "counter": True},
    "palette": {"palette": EACH_EPISODE},
}


class GridGame(GridRules, Game):
    family = "grid"
    view = "grid"
    headline = detail = "rhae"
    interface: Mapping[str, Any] = {"obs_mode": "rgb", "full_action_space": False}
    training_options = ("start_shift", "twists", "campaign", "symmetry")
    unjudged_options = ("campaign", "symmetry")
    additive_options = ("twists",)
    start_shift = 3  # actions
    mishaps = "where failed episodes ended"
    level_size = LEVEL_SIZE
    time_limit = 200
    draw_limit = 5000

    ornaments: ClassVar[Sequence[int]] = ()  # tiles that a file may put outside the walls, to be dropped
    interchangeable: ClassVar[Sequence[Mapping[int, int]]] = ()  # recolourings that give the same puzzle
    classics: ClassVar[str] = ""  # a level file
    keys: ClassVar[tuple[str, ...]] = KEYS  # of the `Key: value` lines that go with a board
    recipes: ClassVar[Mapping[str, Any]]  # by tier; `actions` is the span of its shortest solutions
    draft_node_limit: ClassVar[int] = 0  # where searching is cheap, `draw` already rejects by search

    def __init__(self, **rules: Callable[..., Any]) -> None:
        """`rules` are the game's kernels: `sketch`, and any of `move`, `click`, `furnish` and `paint`."""
        super().__init__(**rules)
        self._sketch: Callable[..., Any] = rules.get("sketch", sketch.sketch)
        self._furnish = rules.get("furnish", sketch.furnish)
        self._draft = specialise(sketch.draft, self.name, allocates=True, explore=self._explore, **rules)
        self._codes = {symbol: tile.code for tile in self.tiles for symbol in tile.symbols}
        self._symbols = {tile.code: tile.symbols[0] for tile in self.tiles if tile.symbols}
        self.tiers = tuple(tier for tier in self.recipes if tier in TIERS)
        self.shift_tiers = tuple(tier for tier in self.recipes if tier not in TIERS)
        self.shifts = shifts = {"novel": NOVEL} if NOVEL_TIER in self.recipes else {}
        shifts["sticky"] = STICKY
        for name, twists in _LOOKS.items():
            if not twists.keys() & self.refused_twists:
                shifts[name] = Shift({"twists": twists})
        if self.has_siblings:  # its worlds have their own colours
            shifts[ADAPT] = Shift({"campaign": ADAPT_LEVELS})
        elif "palette" in shifts:
            shifts[ADAPT] = Shift({"campaign": ADAPT_LEVELS, "twists": _LOOKS["palette"]})
        if not self.training_tiers:
            raise F3Error(f"{self.name} needs a recipe for one or more of the tiers {', '.join(TIERS)}.")
        boards = split_boards(self.classics, self._board_symbols(), self.keys)
        self._classic_texts = {f"classic-{number}": board for number, board in enumerate(boards, 1)}
        self.authored_names = tuple(self._classic_texts)

    @abstractmethod
    def check(self, level: Bytes) -> None:
        """Raise `Malformed` if a level from a file breaks the game's requirements."""

    def engine(self, **options: object) -> GridEngine:
        return GridEngine(self, options)

    def observation_groups(self) -> dict[str, Bools | None]:
        return {"frame": None}

    def other_looks(self, options: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        twists = options.get("twists") or {}
        names = [name for name in ("palette", "layout") if name not in self.refused_twists]
        seeds = {name: twists[name] + 1 if isinstance(twists.get(name), int) else 1 for name in names}
        return {f"{name} twist": {"twists": twists | {name: seed}} for name, seed in seeds.items()}

    # Identity

    def reachable(self, level: Bytes) -> Bools:
        return walk(level, int(level[START_CELL])) >= 0

    def essence(self, level: Bytes) -> Bytes:
        """The level's picture, with a wall in every cell that plays no part."""
        picture = picture_of(level)
        return np.where(self.reachable(level) | (picture & CLICKABLE > 0), picture, np.uint8(WALL))

    @functools.cached_property
    def _relabelings(self) -> list[Bytes]:
        tables = [np.arange(CODES, dtype=np.uint8)]
        for pairs in self.interchangeable:
            exchange = tables[0].copy()
            exchange[[*pairs, *pairs.values()]] = [*pairs.values(), *pairs]
            tables += [exchange[table] for table in tables]
        return tables

    def twin_key(self, level: Level) -> str:
        """The digest of the board without its player, so that a twin differs only in where the player starts."""
        picture, start = picture_of(level.data), int(level.data[START_CELL])
        if start == NOWHERE:
            return level.digest
        board = np.where(walk(level.data, start) >= 0, picture, self.essence(level.data))
        board[start] = self.layers[BENEATH, picture[start]]
        return self._digest(board)

    def _identity(self, level: Bytes) -> str:
        return self._digest(self.essence(level))

    def _digest(self, picture: Bytes) -> str:
        board = crop(picture.reshape(SIDE, SIDE), WALL)
        canonical = min(
            bytes(view.shape) + view.tobytes()
            for relabelled in (table[board] for table in self._relabelings)
            for turned in (relabelled, relabelled.T)
            for view in (turned, turned[::-1], turned[:, ::-1], turned[::-1, ::-1])
        )
        return hashlib.blake2b(self.name.encode() + canonical, digest_size=16).hexdigest()

    # Worlds

    @functools.cached_property
    def _classics(self) -> dict[str, Level]:
        return {name: self._read(board, name) for name, board in self._classic_texts.items()}

    def authored(self, name: str) -> Level:
        if name not in self._classics:
            raise unknown(f"{self.name} world", name, self.authored_names)
        return self._classics[name]

    def draw(self, tier: str, seed: int) -> Level | None:
        level, rng, recipe = np.zeros(LEVEL_SIZE, np.uint8), np.array([seed], np.int64), self.recipes[tier]
        try:
            if self.draft_node_limit:
                if not self._draft(level, self.layers, rng, recipe, solver.workspace(self.draft_node_limit)):
                    return None
            elif any(self._sketch(picture_of(level), rng, recipe) for _ in range(sketch.SKETCH_LIMIT)):
                settle(level, self.layers)
                self._furnish(level)
            else:
                return None
        except F3Error as error:  # a kernel's message is a constant
            raise F3Error(f"{self.name}'s {tier} recipe: {error}") from None
        return Level(level, self._identity(level), tier)

    def prove(self, level: Level) -> Level | None:
        try:
            actions = self.shortest(level.data, start_position(level.data))
        except Unsolved:
            return None
        least, most = self.recipes[level.tier].actions
        return dataclasses.replace(level, solution=actions) if least <= len(actions) <= most else None

    # Text

    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        return read_each(split_boards(text, self._board_symbols(), self.keys), self._read, source)

    def _board_symbols(self) -> Mapping[str, int]:
        """All that a board may hold, by which its rows are told from other text."""
        return self._codes

    def _blank(self, board: BoardText, source: str) -> tuple[Bytes, Mapping[str, int]]:
        """The level that a board is to be drawn in, and the tile of each symbol."""
        return np.zeros(self.level_size, np.uint8), self._codes

    def _read(self, board: BoardText, source: str) -> Level:
        if cause := board.fault_in_keys(self.keys):
            raise F3Error(f"{source}, {cause}")
        line, stated = board.stated("tier") or (0, CUSTOM_TIER)
        tier = stated.partition(";")[0].strip()
        if tier.lower() not in (tiers := (*self.recipes, CUSTOM_TIER)):
            raise F3Error(f"{source}, line {line}: {unknown('tier', tier, tiers)}")
        level, codes = self._blank(board, source)
        try:
            picture_of(level)[:] = read_picture([row for _, row in board.rows], codes, self.ornaments)
            settle(level, self.layers)
            self.check(level)
        except Malformed as fault:
            raise F3Error(f"{source}, line {board.rows[fault.row][0]}: {fault}.") from None
        self._furnish(level)
        return Level(level, self._identity(level), tier.lower(), title=board.title())

    def format(self, level: Level) -> str:
        title = f"Title: {level.title}\n" if level.title else ""
        return f"{title}Tier: {level.tier}\n{self._board_text(level.data)}\n"

    def _board_text(self, level: Bytes) -> str:
        return write_picture(picture_of(level), self._symbols)
