"""Rule sets: drawing one, its identity, its text and words, and its bytes in a level."""

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from f3_envs.arrays import Bytes
from f3_envs.errors import F3Error, unknown
from f3_envs.grid.games.rulebook import state
from f3_envs.grid.games.rulebook.registry import GOALS, HELD_OUT, MECHANICS, RULES
from f3_envs.grid.games.rulebook.rule import Rule, Thing
from f3_envs.grid.games.rulebook.state import BLOCKS, FORMS, GONE, LAMP, LIT, MAX_RULES, PIECE, RUBBLE, UNLIT
from f3_envs.grid.screen import COLOUR_NAMES
from f3_envs.seeds import derive_seed
from f3_envs.worlds.generation import split_of

BASICS = ("background", "wall", "floor", "player", "block", "mark")  # the last two are decoys
MAX_COLOURS = len(COLOUR_NAMES) - 1  # one is left for the twists' decorations
MAX_MOVING = 2  # rules with pieces in a generated rule set, as each multiplies the positions to search

_BY_NAME = {rule.name: rule for rule in RULES}
_WITH_PIECES = {rule.name for rule in RULES if any(thing.traits & PIECE for thing in rule.things)}
_BASIC_FIELDS = (*range(state.SCENERY, state.SCENERY + 3), *range(state.PLAYER_COLOUR, state.RULE_COUNT))

# What becomes of a setting when the board is transposed, turned upside down, or mirrored.
_TRANSPOSED, _UPSIDE_DOWN, _MIRRORED = (
    {a: b for pair in (*pairs, ("clockwise", "anticlockwise")) for a, b in (pair, pair[::-1])}
    for pairs in ([("up", "left"), ("down", "right")], [("up", "down")], [("left", "right")])
)
VIEWS = tuple(itertools.product((False, True), repeat=3))  # whether each of those is done, in that order


class Choice(NamedTuple):
    """A rule, by name, with one of its settings."""

    name: str
    setting: str

    def __str__(self) -> str:
        return f"{self.name} {self.setting}".rstrip()

    @property
    def rule(self) -> Rule:
        return _BY_NAME[self.name]

    @property
    def things(self) -> dict[int, Thing]:
        """Those that this setting has, by number."""
        return _things(self)


@functools.cache
def _things(choice: Choice) -> dict[int, Thing]:
    return {k: thing for k, thing in enumerate(choice.rule.things, 1) if thing.only in ("", choice.setting)}


Choices = tuple[Choice, ...]  # the goal, and then the mechanics by name


def roles(choices: Choices) -> list[str]:
    """All that has a colour."""
    return [*BASICS, *(thing.name for choice in choices for thing in choice.things.values())]


def is_drawn(choices: Choices, needs_piece: bool) -> bool:
    """Whether the generator tries these rules."""
    names = {choice.name for choice in choices}
    moving = len(names & _WITH_PIECES)
    partnered = all(names & set(choice.rule.partners or names) for choice in choices)
    return partnered and needs_piece <= moving <= MAX_MOVING and len(roles(choices)) <= MAX_COLOURS


def draw_choices(pools: Sequence[tuple[Sequence[Rule], int]], seed: int) -> Choices:
    """A goal, and so many mechanics from each pool. Each rule is as likely as another, and then each setting."""
    chosen = []
    for pool, count in [(GOALS, 1), *pools]:
        left = list(pool)
        for _ in range(count):
            seed, place = divmod(seed, len(left))
            rule = left.pop(place)
            seed, setting = divmod(seed, len(rule.settings))
            chosen.append(Choice(rule.name, list(rule.settings)[setting]))
    return (chosen[0], *sorted(chosen[1:]))


@functools.cache
def _seen(choice: Choice, view: tuple[bool, ...]) -> str:
    setting = choice.setting
    for table in itertools.compress((_TRANSPOSED, _UPSIDE_DOWN, _MIRRORED), view):
        setting = table.get(setting, setting)
    return f"{choice.name} {setting}"


def in_each_view(choices: Choices) -> dict[tuple[bool, ...], str]:
    """The rules' text as they would be on the board in each of VIEWS."""
    return {view: ",".join([_seen(choice, view) for choice in choices]) for view in VIEWS}


def combination_digest(choices: Choices) -> str:
    """Eight hex digits that decide the split. They depend on which rules there are, and not on settings or colours."""
    return _digest_of_names(tuple(choice.name for choice in choices))


@functools.lru_cache(maxsize=16_384)
def _digest_of_names(names: tuple[str, ...]) -> str:
    digests = (f"{derive_seed(' '.join(names), turn) >> 31:08x}" for turn in itertools.count())
    is_novel = any(_BY_NAME[name] in HELD_OUT for name in names)
    return next(digest for digest in digests if not is_novel or split_of(digest) == "test")


def read_choices(text: str) -> Choices:
    """From the value of a `Rules:` line."""
    choices: list[Choice] = []
    for words in filter(None, (part.split() for part in text.lower().split(","))):
        name, setting = words[0], " ".join(words[1:])
        if name not in _BY_NAME:
            raise unknown("rule", name, [rule.name for rule in (*GOALS, *MECHANICS)])
        settings = list(_BY_NAME[name].settings)
        if setting not in settings:
            wanted = f"one of the settings {', '.join(settings)}" if any(settings) else "no setting"
            raise F3Error(f"The rule {name} takes {wanted}, not {setting!r}. Put commas between rules.")
        if any(name == other.name for other in choices):
            raise F3Error(f"The rule {name} is there twice. Keep one.")
        choices.append(Choice(name, setting))
    goals = [choice for choice in choices if choice.rule in GOALS]
    if len(goals) != 1:
        raise F3Error(
            f"The rules need one of the goals {', '.join(g.name for g in GOALS)}, and have {len(goals)}."
        )
    if len(choices) > MAX_RULES:
        raise F3Error(f"That is {len(choices) - 1} mechanics, and the limit is {MAX_RULES - 1}.")
    ordered = (*goals, *sorted(set(choices) - set(goals)))
    if (needed := len(roles(ordered))) > MAX_COLOURS:
        raise F3Error(f"These rules need {needed} colours, and the limit is {MAX_COLOURS}. Leave one out.")
    return ordered


@dataclass(frozen=True)
class RuleSet:
    """A goal, a few mechanics with their settings, and the colours of everything."""

    choices: Choices
    colours: tuple[int, ...]  # of each of `roles(choices)`

    @classmethod
    def coloured(cls, choices: Choices, seed: int, given: Mapping[str, int] = {}) -> Self:
        """With colours drawn from a seed, for the roles that are not given one."""
        free = sorted(set(range(len(COLOUR_NAMES))) - set(given.values()))
        bits, colours = derive_seed(seed), []
        for role in roles(choices):
            bits, place = divmod(bits, len(free))
            colours.append(given[role] if role in given else free.pop(place))
        return cls(choices, tuple(colours))

    @classmethod
    def read(cls, choices: Choices, text: str) -> Self:
        """From the value of a `Colours:` line."""
        given: dict[str, int] = {}
        for entry in filter(None, (part.strip() for part in text.lower().split(","))):
            if not (match := re.fullmatch(r"(\S+?)[\s=]+(\S+)", entry)):
                raise F3Error(f"Cannot read {entry!r}. Write colours as in `wall slate, floor white`.")
            role, colour = match.groups()
            if role not in roles(choices):
                raise unknown("thing", role, roles(choices))
            if colour not in COLOUR_NAMES:
                raise unknown("colour", colour, COLOUR_NAMES)
            if role in given or COLOUR_NAMES.index(colour) in given.values():
                raise F3Error(
                    f"{role if role in given else colour} is there twice. Each thing has a colour of its own."
                )
            given[role] = COLOUR_NAMES.index(colour)
        return cls.coloured(choices, int(combination_digest(choices), 16), given)

    @classmethod
    def of(cls, level: Bytes) -> "RuleSet":
        return _unpacked(level[state.SCENERY : state.SPOT_COUNT].tobytes())

    @property
    def _named(self) -> dict[str, str]:
        return {role: COLOUR_NAMES[c] for role, c in zip(roles(self.choices), self.colours, strict=True)}

    def text(self) -> str:
        colours = ", ".join(map(" ".join, self._named.items()))
        return f"Rules: {', '.join(map(str, self.choices))}\nColours: {colours}"

    def words(self) -> list[str]:
        named = {role: f"{role} ({colour})" for role, colour in self._named.items()}
        lines = ["The {player} walks on the {floor}. A {block} is only {wall}, and a {mark} is only floor."]
        for choice in self.choices:
            lamp = f" A lamp in the top wall shows this, in the {choice.rule.things[0].name}'s colour."
            lines.append(choice.rule.settings[choice.setting] + lamp * choice.rule.lamp)
        return [line.format_map(named) for line in lines]

    def symbols(self) -> dict[str, int]:
        """The tile of each thing that a file may hold."""
        return {
            thing.symbol: state.tile_of(slot, number)
            for slot, choice in enumerate(self.choices)
            for number, thing in choice.things.items()
            if thing.symbol
        }

    def blank(self) -> Bytes:
        """A level with these rules and no picture."""
        level, colours = bytearray(state.RULEBOOK_SIZE), iter(self.colours[len(BASICS) :])
        for field, colour in zip(_BASIC_FIELDS, self.colours, strict=False):
            level[field] = colour
        _, wall, floor, *_ = self.colours
        # Of the unused colours, the next after the background's, so that it too says nothing of the rules.
        unused = set(range(len(COLOUR_NAMES))) - set(self.colours)
        spare = min(unused, key=lambda colour: (colour - self.colours[0]) % 16)
        level[state.SCENERY + 3 : state.PLAYER_COLOUR] = spare, wall
        level[state.RULE_COUNT] = len(self.choices)
        level[state.IS_BUSY] = any(c.rule.steer or c.rule.follow or c.rule.finish for c in self.choices)
        for slot, choice in enumerate(self.choices):
            level[state.RULE + slot] = list(_BY_NAME).index(choice.name)
            level[state.SETTING + slot] = list(choice.rule.settings).index(choice.setting)
            looks = memoryview(level)[state.LOOKS + FORMS * slot :]
            traits = memoryview(level)[state.TRAITS + FORMS * slot :]
            for number, thing in choice.things.items():
                looks[number], traits[number] = next(colours), thing.traits
            looks[GONE], looks[LIT], looks[UNLIT], looks[RUBBLE] = floor, looks[1], wall, wall
            traits[UNLIT], traits[RUBBLE] = LAMP * choice.rule.lamp, BLOCKS
        return np.frombuffer(level, np.uint8)


@functools.lru_cache(maxsize=1024)
def _unpacked(fields: bytes) -> RuleSet:
    level = bytes(state.SCENERY) + fields
    choices, colours = [], [level[field] for field in _BASIC_FIELDS]
    for slot in range(level[state.RULE_COUNT]):
        rule = RULES[level[state.RULE + slot]]
        choices.append(Choice(rule.name, list(rule.settings)[level[state.SETTING + slot]]))
        colours += [level[state.LOOKS + FORMS * slot + number] for number in choices[-1].things]
    return RuleSet(tuple(choices), tuple(colours))
