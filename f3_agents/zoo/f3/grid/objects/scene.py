"""What mechanics and goals know of the level in front of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.actions import CLICK, DOWN, LEFT, MOVES, NAMES, RIGHT, UP
from f3_agents.zoo.f3.grid.objects.perception.highlights import Highlights, Selection
from f3_agents.zoo.f3.grid.objects.perception.things import (
    State,
    Things,
    corner,
    get,
    present,
    touching_groups,
)
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import COLOURS, Pixels, Planes
from f3_agents.zoo.f3.grid.perception.shapes import Thing

NOTHING = -1  # in place of a thing's number
EDGE = 1 << COLOURS  # in a set of colours: beyond the frame

Shift: TypeAlias = tuple[int, int]  # rows and columns
HEADINGS: dict[int, Shift] = {UP: (-1, 0), DOWN: (1, 0), LEFT: (0, -1), RIGHT: (0, 1)}


def heading_of(shift: Shift) -> Shift:
    return (shift[0] > 0) - (shift[0] < 0), (shift[1] > 0) - (shift[1] < 0)


class Move(NamedTuple):
    """An action in the model. A click is on a thing, wherever that is."""

    kind: int
    thing: int = NOTHING


class Transition(NamedTuple):
    before: State
    move: Move
    after: State
    lost: bool
    refill: int = 0  # actions that it gave back to the budget

    @property
    def changes(self) -> dict[int, tuple[Thing | None, Thing | None]]:
        """By number, each thing that is not as it was."""
        old, new = self.before.things, self.after.things
        pairs = ((n, get(old, n), get(new, n)) for n in range(max(len(old), len(new))))
        return {number: (was, now) for number, was, now in pairs if was is not now}

    @property
    def shifts(self) -> dict[int, Shift]:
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
        self.first, self.planes, self.kinds = first, planes, tuple(kinds)
        self.changing: dict[int, Thing] = {}  # the things that have changed in any way, as first seen
        self.paths: dict[int, list[tuple[int, int, int]]] = {}  # of those that moved: the time and each shift
        self.fixed = present(first.things)  # the first frame's things that have never moved
        self.steered: dict[int, Thing] = {}  # those that an arrow has moved
        self.avatar: tuple[int, ...] = ()  # the object that has most often gone the way of an arrow
        self._obeyed: Counter[int] = Counter()
        self._strides: defaultdict[int, Counter[Shift]] = defaultdict(Counter)  # the avatar's, by arrow
        self.repaints: dict[int, int] = {}  # the colour that a click gives to a thing of each colour
        self.highlights = Highlights(first.things)
        covered = px.union(thing.pixels for thing in self.fixed.values())
        # The scenery's colours.
        self.backdrop = sum(1 << c for c, plane in enumerate(planes) if plane & ~covered)
        self._ground, self._time = planes, 0
        self._under: dict[Pixels, int] = {}

    def note(self, step: Transition) -> None:
        self._time += 1
        for number, (was, now) in step.changes.items():
            if number not in self.changing and (thing := was or now):
                self.changing[number] = thing
                self._set_ground(tuple(plane & ~thing.pixels for plane in self._ground))
        if repainted := step.recoloured.get(step.move.thing):
            self.repaints[repainted[0].colour] = repainted[1].colour
        if self.steered:
            self.highlights.note(step.recoloured, step.move.kind in MOVES)
        turning = bool(step.turned)  # the parts of one object then go different ways
        for number, shift in step.shifts.items():
            self.paths.setdefault(number, []).append((self._time, 0, 0) if turning else (self._time, *shift))
            self.fixed.pop(number, None)
            if step.move.kind in MOVES:
                self.steered[number] = self.changing[number]
                self._obeyed[number] += heading_of(shift) == HEADINGS[step.move.kind]
        if step.move.kind in MOVES and self.steered:
            self._follow_avatar(step)

    def _follow_avatar(self, step: Transition) -> None:
        lead = max(self._obeyed, key=lambda number: (self._obeyed[number], self.steered[number].look.size))
        parts = {n: t for n, t in self.steered.items() if 2 * len(self.paths[n]) > len(self.paths[lead])}
        avatar = next(group for group in touching_groups(parts) if lead in group)
        if avatar != self.avatar:
            self.avatar = avatar
            self._strides.clear()
        old, new = (present(state.things, avatar).values() for state in (step.before, step.after))
        if old and new and corner(old) != corner(new):
            (y, x), (later_y, later_x) = corner(old), corner(new)
            self._strides[step.move.kind][later_y - y, later_x - x] += 1

    def stride(self, kind: int) -> Shift | None:
        """How far this action usually takes the avatar."""
        return max(votes, key=votes.__getitem__) if (votes := self._strides.get(kind)) else None

    def look(self, state: State, planes: Planes) -> None:
        """Remember the ground wherever nothing that changes is over it."""
        covered = px.union(thing.pixels for thing in present(state.things, self.changing).values())
        self._set_ground(tuple(n & ~covered | o & covered for n, o in zip(planes, self._ground, strict=True)))

    def _set_ground(self, ground: Planes) -> None:
        if ground != self._ground:
            self._ground, self._under = ground, {}

    def selection(self, things: Things) -> Selection:
        return self.highlights.selection(things)

    def colours_met(
        self, things: Things, moved: dict[int, Thing], leaving: Iterable[int] = (), adjacent: bool = False
    ) -> int:
        """The set of colours that these things would newly cover, apart from those of things that are leaving.

        With `adjacent`, only those that they touch already.
        """
        new = old = colours = 0
        for number, thing in moved.items():
            was = things[number]
            new, old = new | thing.pixels, old | (was.pixels if was else 0)
            if not thing.inside:
                colours = EDGE
        new &= px.grown(old) & ~old if adjacent else ~old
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
        """Whether the two began as parts of one object, and have mostly moved as one."""
        groups = touching_groups(present(self.first.things, self.paths))
        if not any(one in group and other in group for group in groups):
            return False
        first, second = (set(self.paths.get(number, ())) for number in (one, other))
        return 2 * len(first & second) > max(len(first), len(second))

    def name(self, number: int) -> str:
        thing = get(self.first.things, number) or self.changing.get(number)
        return f"{kinds.name(thing.colour)} {number}" if thing else "the background"

    def deed(self, move: Move) -> str:
        if move.kind == CLICK:
            return "a click on " + ("the background" if move.thing == NOTHING else self.name(move.thing))
        return f"the {NAMES[move.kind]} key"
