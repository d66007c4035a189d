"""Rulebook as a grid game: its tiers, how a world gets its rule set, identity, and level text."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from f3_envs.arrays import Bytes
from f3_envs.errors import F3Error
from f3_envs.game import Level
from f3_envs.grid import solver
from f3_envs.grid.board import START_CELL, picture_of
from f3_envs.grid.game import GridGame
from f3_envs.grid.games.rulebook import generator, rule_sets, state
from f3_envs.grid.games.rulebook.generator import Recipe, parts_list
from f3_envs.grid.games.rulebook.motion import move
from f3_envs.grid.games.rulebook.picture import furnish, paint
from f3_envs.grid.games.rulebook.registry import HELD_OUT, MECHANICS, RULES
from f3_envs.grid.games.rulebook.rule_sets import Choice, Choices, RuleSet
from f3_envs.grid.screen import PALETTE, SIDE
from f3_envs.grid.text import KEYS, BoardText, crop, require_one, write_picture
from f3_envs.grid.tiles import BACKDROP, CODES, DECOY, FLOOR, PLAIN_FLOOR, PLAYER, VOID, WALL, Tile
from f3_envs.runtime.jit import specialise
from f3_envs.seeds import derive_seed
from f3_envs.textfiles import Malformed
from f3_envs.worlds.generation import split_of

SIBLING_DRAWS = 10_000  # for each further level

_PLAIN = np.arange(CODES, dtype=np.uint8)  # each tile as it plays
_PLAIN[[VOID, DECOY, state.MARK]] = WALL, WALL, FLOOR

# The rules of these levels are all in the training split.
CLASSICS = """
Title: Key and lock
Tier: easy
Rules: exit, key kept
Colours: background black, wall slate, floor white, player blue, exit green, key yellow, lock red
#########
#@..#...#
#...K.*.#
#.k.#...#
#########

Title: Over the ice
Tier: easy
Rules: collect, ice far
Colours: background white, wall maroon, floor charcoal, player orange, gem pink, ice green
#########
#@.#...%#
#..~....#
#..#.%..#
#########

Title: Hold the gate
Tier: easy
Rules: exit, crate push, plate
Colours: background blue, wall yellow, floor purple, player white, exit red, crate sky, plate black, gate green
#########
#@c.p#..#
#....P..#
#....#.*#
#########
"""


class Rulebook(GridGame):
    name = "Rulebook"
    tiles = (*BACKDROP, PLAIN_FLOOR, Tile(state.MARK, "mark", ","), Tile(PLAYER, "player", "@", on=FLOOR))
    classics = CLASSICS
    keys = (*KEYS, "rules", "colours", "colors")
    level_size = state.RULEBOOK_SIZE
    own_scenery = state.SCENERY
    has_siblings = True
    refused_twists = ("delay",)
    recipes: ClassVar = {
        "easy": Recipe(
            actions=(6, 14), mechanics=(1, 2), sides=(7, 10), rocks=(2, 10), positions=512, layouts=12
        ),
        "medium": Recipe((16, 30), mechanics=(2, 3), sides=(8, 11), rocks=(4, 14), positions=1000),
        "hard": Recipe((31, 60), (3, 4), sides=(10, 13), rocks=(6, 16), positions=4096, entwined=True),
        "novel": Recipe((16, 30), (2, 3), sides=(8, 11), rocks=(4, 14), positions=1000, held_out=1),
    }

    def __init__(self) -> None:
        super().__init__(move=move, furnish=furnish, paint=paint)
        fewest = specialise(generator.fewest, self.name, allocates=False, explore=self._explore)
        idle_slot = specialise(
            generator.idle_slot, self.name, allocates=False, advance=self.advance, fewest=fewest
        )
        self._compose = specialise(generator.compose, self.name, fewest=fewest, idle_slot=idle_slot)

    def conventions(self, level: Level) -> RuleSet:
        return RuleSet.of(level.data)

    def rules_in_words(self, level: Level) -> list[str]:
        return RuleSet.of(level.data).words()

    def rule_names(self, level: Level) -> dict[str, list[str]]:
        goal, *mechanics = (choice.name for choice in RuleSet.of(level.data).choices)
        return {"goal": [goal], "mechanic": mechanics}

    def legend(self, level: Level) -> dict[str, str]:
        rules = RuleSet.of(level.data)
        colours = (f"#{PALETTE[colour].tobytes().hex()}" for colour in rules.colours)
        return dict(zip(rule_sets.roles(rules.choices), colours, strict=True))

    # Identity

    def twin_key(self, level: Level) -> str:
        board = picture_of(level.data).copy()
        board[level.data[START_CELL]] = FLOOR
        return _digest(*_without_idle_rules(RuleSet.of(level.data).choices, board))

    def bare_digest(self, level: Level) -> str:
        return _digest(*_without_idle_rules(RuleSet.of(level.data).choices, picture_of(level.data)))

    def _identity(self, level: Bytes) -> str:
        return _digest(RuleSet.of(level).choices, picture_of(level))

    # Worlds

    def _drawn_choices(self, tier: str, seed: int) -> Iterator[Choices]:
        """Endless rules for a tier. Three in four have the larger number of mechanics."""
        recipe = self.recipes[tier]
        for turn in itertools.count():
            bits, quarter = divmod(derive_seed(seed, turn), 4)
            count = recipe.mechanics[quarter > 0]
            pools = [(MECHANICS, count - recipe.held_out), (HELD_OUT, recipe.held_out)]
            if rule_sets.is_drawn(choices := rule_sets.draw_choices(pools, bits), recipe.entwined):
                yield choices

    def _level(self, rules: RuleSet, tier: str, seed: int) -> Level | None:
        level, rng, recipe = rules.blank(), np.array([seed], np.int64), self.recipes[tier]
        search = solver.workspace(recipe.positions)
        if not self._compose(level, self.layers, rng, recipe, parts_list(rules.choices), search):
            return None
        return Level(level, self._identity(level), tier)

    def draw(self, tier: str, seed: int) -> Level | None:
        return self._level(RuleSet.coloured(next(self._drawn_choices(tier, seed)), seed), tier, seed)

    def candidates(self, tier: str, split: str, number: int) -> Iterator[Level | None]:
        """The rules decide the split, so no level is drawn for those of another."""
        seed = derive_seed(self.name, tier, split, number)
        fitting = (
            c for c in self._drawn_choices(tier, seed) if split_of(rule_sets.combination_digest(c)) == split
        )
        for attempt, choices in zip(range(self.draw_limit), fitting, strict=False):
            rules = RuleSet.coloured(choices, seed)
            yield self._level(rules, tier, derive_seed(seed, "level", attempt))

    def sibling(self, level: Level, number: int) -> Level:
        rules = RuleSet.of(level.data)
        for attempt in range(SIBLING_DRAWS if level.tier in self.recipes else 0):
            drawn = self._level(rules, level.tier, derive_seed(level.digest, number, attempt))
            if drawn and drawn.digest != level.digest and (proved := self.prove(drawn)):
                return proved
        raise F3Error(f"Rulebook found no further {level.tier} level for these rules. {rules.text()}")

    # Text

    def _board_symbols(self) -> Mapping[str, int]:
        return {
            t.symbol: state.tile_of(0, 1) for rule in RULES for t in rule.things if t.symbol
        } | self._codes

    def _blank(self, board: BoardText, source: str) -> tuple[Bytes, Mapping[str, int]]:
        line, stated = board.stated("rules") or (board.rows[0][0], "")
        try:
            if not stated:
                raise F3Error("This level needs its rules, on a line such as `Rules: exit, key kept`.")
            choices = rule_sets.read_choices(stated.partition(";")[0])
            line, stated = board.stated("colours") or (line, "")
            rules = RuleSet.read(choices, stated.partition(";")[0])
        except F3Error as error:
            raise F3Error(f"{source}, line {line}: {error}") from None
        return rules.blank(), self._codes | rules.symbols()

    def check(self, level: Bytes) -> None:
        picture, choices = picture_of(level), RuleSet.of(level).choices
        require_one(picture, "player (@)", PLAYER)
        tiles, wanted, pieces, spots = np.bincount(picture, minlength=CODES).tolist(), 0, 0, 0
        for slot, choice in enumerate(choices):
            things = choice.rule.things
            counts = [tiles[state.tile_of(slot, number + 1)] for number in range(len(things))]
            if choice.rule.check and (fault := choice.rule.check(counts)):
                raise Malformed(fault)
            wanted += sum(n for n, thing in zip(counts, things, strict=True) if thing.traits & state.WANTED)
            pieces += sum(n for n, thing in zip(counts, things, strict=True) if thing.traits & state.PIECE)
            spots += sum(counts) + choice.rule.lamp
        if not wanted:
            thing = next(thing for thing in choices[0].rule.things if thing.traits & state.WANTED)
            raise Malformed(
                f"there is nothing to do. The goal {choices[0].name} needs its {thing.name} ({thing.symbol})"
            )
        if pieces > state.MAX_PIECES or spots - pieces > state.MAX_SPOTS:
            raise Malformed(
                f"the board has {pieces} pieces and {spots - pieces} other things. "
                f"The limits are {state.MAX_PIECES} and {state.MAX_SPOTS}"
            )
        if tiles[WALL] < sum(choice.rule.lamp for choice in choices):
            raise Malformed("a held key or a turned dial is shown in a wall, so each needs a plain wall (#)")

    def _board_text(self, level: Bytes) -> str:
        rules = RuleSet.of(level)
        symbols = self._symbols | {tile: symbol for symbol, tile in rules.symbols().items()}
        return f"{rules.text()}\n{write_picture(picture_of(level), symbols)}"


def _without_idle_rules(choices: Choices, picture: Bytes) -> tuple[Choices, Bytes]:
    """A mechanic does nothing if none of its things is on the board. The others' tiles move up to its slot."""
    used, tiles, present = list[Choice](), np.arange(CODES, dtype=np.uint8), set(picture.tolist())
    for slot, choice in enumerate(choices):
        own = [state.tile_of(slot, number) for number in choice.things]
        if present.intersection(own):
            tiles[own] = [state.tile_of(len(used), number) for number in choice.things]
            used.append(choice)
    return tuple(used), tiles[picture]


def _digest(choices: Choices, picture: Bytes) -> str:
    """The same for a board that is moved, or turned or mirrored with its rules, whatever its colours and decoys."""
    board, views = crop(_PLAIN[picture].reshape(SIDE, SIDE), WALL), []
    for (transposed, upside_down, mirrored), rules in rule_sets.in_each_view(choices).items():
        view = (board.T if transposed else board)[:: 1 - 2 * upside_down, :: 1 - 2 * mirrored]
        views.append(rules.encode() + bytes(view.shape) + view.tobytes())
    return rule_sets.combination_digest(choices) + hashlib.blake2b(min(views), digest_size=12).hexdigest()


GAME = Rulebook()
