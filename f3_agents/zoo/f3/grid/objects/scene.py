"""What mechanics and goals know of the level in front of them."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, NAMES
from f3_agents.zoo.f3.grid.colours import colour_name
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import COLOURS, Pixels, Planes
from f3_agents.zoo.f3.grid.objects.perception.things import State, Thing, Things, get, present

NOTHING = -1  # in place of a thing's number
EDGE = 1 << COLOURS  # in a set of colours: beyond the frame

Selection: TypeAlias = tuple[tuple[int, int], ...]  # the things that are highlighted, each with its colour


class Move(NamedTuple):
    """An action in the model. A click is on a thing, wherever that is."""

    kind: int
    thing: int = NOTHING


class Transition(NamedTuple):
    before: State
    move: Move
    after: State
    lost: bool

    @property
    def changes(self) -> dict[int, tuple[Thing | None, Thing | None]]:
        """By number, each thing that is not as it was."""
        old, new = self.before.things, self.after.things
        pairs = ((n, get(old, n), get(new, n)) for n in range(max(len(old), len(new))))
        return {number: (was, now) for number, was, now in pairs if was is not now}

    @property
    def shifts(self) -> dict[int, tuple[int, int]]:
        """The rows and columns by which things moved, keeping their form."""
        return {
            number: (now.y - was.y, now.x - was.x)
            for number, (was, now) in self.changes.items()
            if was and now and was.look.form == now.look.form and was.pixels != now.pixels
        }

    @property
    def recoloured(self) -> dict[int, tuple[Thing, Thing]]:
        """The things that changed only their colour, unless others came or went, as fragments do."""
        pairs = {number: (was, now) for number, (was, now) in self.changes.items() if was and now}
        whole = {number: pair for number, pair in pairs.items() if pair[0].pixels == pair[1].pixels}
        return whole if len(whole) > 2 * (len(self.changes) - len(pairs)) else {}

    @property
    def turned(self) -> set[int]:
        forms = {n: (was.look, now.look.form) for n, (was, now) in self.changes.items() if was and now}
        return {number for number, (look, form) in forms.items() if form != look.form and form in look.turns}


class Scene:
    def __init__(self, first: State, planes: Planes, kinds: Iterable[int]) -> None:
        self.first, self.kinds = first, tuple(kinds)
        self.steerable = any(kind in MOVES for kind in self.kinds)
        self.changing: dict[int, Thing] = {}  # the things that have changed in any way, as first seen
        self.paths: dict[int, list[tuple[int, int, int]]] = {}  # of those that moved: the time and each shift
        self.fixed = present(first.things)  # the first frame's things that have never moved
        self.steered: dict[int, Thing] = {}  # those that an arrow has moved
        self.highlights: dict[int, int] = {}  # the first colour of those that a key or a click has recoloured
        self._lit: set[tuple[int, int]] = set()  # those things, each with a colour that it was given
        self._ground, self._time = planes, 0
        self._under: dict[Pixels, int] = {}

    def note(self, step: Transition) -> None:
        self._time += 1
        for number, (was, now) in step.changes.items():
            if number not in self.changing and (thing := was or now):
                self.changing[number] = thing
                self._set_ground(tuple(plane & ~thing.pixels for plane in self._ground))
        if self.steerable and step.move.kind not in MOVES:
            for number, (was, now) in step.recoloured.items():
                self.highlights.setdefault(number, was.colour)
                self._lit.add((number, now.colour))
        turning = bool(step.turned)  # the parts of one object then go different ways
        for number, shift in step.shifts.items():
            self.paths.setdefault(number, []).append((self._time, 0, 0) if turning else (self._time, *shift))
            self.fixed.pop(number, None)
            if step.move.kind in MOVES:
                self.steered[number] = self.changing[number]

    def look(self, state: State, planes: Planes) -> None:
        """Remember the ground wherever nothing that changes is over it."""
        covered = px.union(thing.pixels for thing in present(state.things, self.changing).values())
        self._set_ground(tuple(n & ~covered | o & covered for n, o in zip(planes, self._ground, strict=True)))

    def _set_ground(self, ground: Planes) -> None:
        if ground != self._ground:
            self._ground, self._under = ground, {}

    def selection(self, things: Things) -> Selection:
        shown = ((number, thing.colour) for number, thing in present(things, self.highlights).items())
        return tuple(lit for lit in shown if lit in self._lit and lit[1] != self.highlights[lit[0]])

    def colours_met(self, things: Things, moved: dict[int, Thing], leaving: Iterable[int] = ()) -> int:
        """The set of colours that these things would newly cover, apart from those of things that are leaving."""
        new = old = colours = 0
        for number, thing in moved.items():
            was = things[number]
            new, old = new | thing.pixels, old | (was.pixels if was else 0)
            if not thing.inside:
                colours = EDGE
        new &= ~old
        if (ground := self._under.get(new)) is None:
            ground = self._under[new] = sum(1 << c for c, plane in enumerate(self._ground) if plane & new)
        for number in self.changing:
            if (
                number < len(things)
                and (other := things[number])
                and other.pixels & new
                and number not in leaving
            ):
                colours |= 1 << other.colour
        return colours | ground

    def together(self, one: int, other: int) -> bool:
        """Whether the two have mostly moved as one."""
        first, second = (set(self.paths.get(number, ())) for number in (one, other))
        return 2 * len(first & second) > max(len(first), len(second))

    def name(self, number: int) -> str:
        thing = get(self.first.things, number) or self.changing.get(number)
        return f"{colour_name(thing.colour)} {number}" if thing else "the background"

    def deed(self, move: Move) -> str:
        if move.kind == CLICK:
            return "a click on " + ("the background" if move.thing == NOTHING else self.name(move.thing))
        return f"the {NAMES[move.kind]} key"
