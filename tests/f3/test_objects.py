"""The object model, on small authored games whose pieces are several cells large."""

import numpy as np
import pytest

from f3_agents.zoo.f3.controller import Action, Controller, Decision
from f3_agents.zoo.f3.grid.actions import CLICK, DOWN, INTERACT, LEFT, MOVES, RESET, RIGHT, UP
from f3_agents.zoo.f3.grid.objects.goals import GOALS
from f3_agents.zoo.f3.grid.objects.goals.goal import Goal
from f3_agents.zoo.f3.grid.objects.mechanics import MECHANICS
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.errors import F3Error

COLOURS = dict(zip(".#abcdos*", (5, 3, 9, 8, 14, 12, 11, 15, 0), strict=True))
BAR = 6  # its colour
HEADINGS = {UP: (-1, 0), DOWN: (1, 0), LEFT: (0, -1), RIGHT: (0, 1)}
SIZE, CORNER = 3, 8  # pixels: of a cell, and from the frame's edge to the board


def board(text):
    return np.array([list(row) for row in text.split()])


def draw(cells):
    frame = np.full((64, 64), COLOURS["."], np.uint8)
    picture = np.kron(np.vectorize(COLOURS.get)(cells), np.ones((SIZE, SIZE), int))
    frame[CORNER : CORNER + picture.shape[0], CORNER : CORNER + picture.shape[1]] = picture
    return frame


def click(row, column):
    return Action(CLICK, CORNER + SIZE * column + 1, CORNER + SIZE * row + 1)


def alone(without=()):
    return Controller(F3Settings(induction=False, without=without))


def begun(frame, kinds, controller):
    controller.begin_level(frame, kinds)
    return controller


def take(controller, action, *frames, lost=False, won=False):
    """Show it a step that it did not choose. Returns the object model's reading of the level."""
    controller.last = Decision(action, "random")
    controller.observe(frames[-1] if frames else None, completed=won, game_over=lost, animation=frames[:-1])
    controller.belief()
    return controller._objects.level


def watch(*story, controller=None, without=()):
    """A level that has seen boards and actions in turn. A board of None is a game over."""
    story = [Action(each) if isinstance(each, int) else each for each in story]
    controller = begun(
        draw(board(story[0])), {action.kind for action in story[1::2]}, controller or alone(without)
    )
    for action, text in zip(story[1::2], story[2::2], strict=True):
        level = take(controller, action, draw(board(text or story[0])), lost=text is None)
    return level


def forecast(level, action):
    """From the mechanics alone, even if the move has been made here before."""
    move = level.move_of(Action(action) if isinstance(action, int) else action)
    return level.model.predict(level.state, level.scene.selection(level.state.things), move)


def painted(things):
    frame = np.full((64, 64), COLOURS["."], np.uint8)
    for thing in filter(None, things):
        frame[px.to_mask(thing.pixels)] = thing.colour
    return frame


# For each mechanic: boards and actions in turn. It must foresee the last board, which no other can.
STORIES = {
    "sliding": (  # twins that mirror each other
        "aa......bb a........b", RIGHT,
        ".aa....bb. .a......b.", RIGHT,
        "..aa..bb.. ..a....b..",
    ),
    "blocking": (
        "#.aa... #...... ....... ...###.", LEFT,
        "#aa.... #...... ....... ...###.", LEFT,
        "#aa.... #...... ....... ...###.", RIGHT,
        "#.aa... #...... ....... ...###.", DOWN,
        "#...... #.aa... ....... ...###.", DOWN,
        "#...... #...... ..aa... ...###.", DOWN,
        "#...... #...... ..aa... ...###.",
    ),
    "pushing": (
        "aa..bb... .....b...", RIGHT,
        ".aa.bb... .....b...", RIGHT,
        "..aabb... .....b...", RIGHT,
        "...aabb.. ......b..", RIGHT,
        "....aabb. .......b.",
    ),
    "turning": (  # with the mark at its end
        "a.. a.. aab", INTERACT,
        "aaa a.. b..", INTERACT,
        "baa ..a ..a",
    ),
    "selecting": (
        "**..aa..aa", RIGHT,
        ".**.aa..aa", click(0, 4),
        ".aa.**..aa", click(0, 8),
        ".aa.aa..**", click(0, 4),
        ".aa.**..aa",
    ),
    "painting": (
        "aa.aa.aa", click(0, 0),
        "bb.aa.aa", click(0, 6),
        "bb.aa.bb",
    ),
    "stretching": (
        "s.a.... ..bbbb.", click(0, 0),
        "s.aa... ..bbb..", click(0, 0),
        "s.aaa.. ..bb...",
    ),
    "touching": (  # each visit to the switch recolours a far panel
        "a.s... ...... ....bb", RIGHT,
        ".as... ...... ....bb", RIGHT,
        "..a... ...... ....cc", RIGHT,
        "..sa.. ...... ....cc", LEFT,
        "..a... ...... ....bb", DOWN,
        "..s... ..a... ....bb", UP,
        "..a... ...... ....cc",
    ),
    "facing": (  # it has never turned left from facing down
        "ac.... ac.... ...... ......", RIGHT,
        "..ac.. ..ac.. ...... ......", RIGHT,
        "....ac ....ac ...... ......", LEFT,
        "..ca.. ..ca.. ...... ......", DOWN,
        "...... ...... ..aa.. ..cc..", LEFT,
        "...... ...... ca.... ca....",
    ),
    "carrying": (
        "a...... .bb.... ....... ....bb.", RIGHT,
        ".a..... .bb.... ....... ....bb.", INTERACT,
        ".a..... .**.... ....... ....bb.", RIGHT,
        "..a.... ..**... ....... ....bb.", INTERACT,
        "..a.... ..bb... ....... ....bb.", RIGHT,
        "...a... ..bb... ....... ....bb.", RIGHT,
        "....a.. ..bb... ....... ....bb.", DOWN,
        "....... ..bba.. ....... ....bb.", DOWN,
        "....... ..bb... ....a.. ....bb.", INTERACT,
        "....... ..bb... ....a.. ....**.",
    ),
    "collecting": (
        "a.o..o..", RIGHT,
        ".ao..o..", RIGHT,
        "..a..o..", RIGHT,
        "...a.o..", RIGHT,
        "....ao..", RIGHT,
        ".....a..", RIGHT,
        "......a.",
    ),
}  # fmt: skip


# Refilling changes no board, and has its own test below.
@pytest.mark.parametrize("name", [name for name in MECHANICS if name != "refilling"])
def test_a_mechanic_foresees_what_the_others_cannot(name):
    *seen, action, last = STORIES[name]
    expected = draw(board(last))

    def foreseen(level):
        things = sorted(filter(None, forecast(level, action).after), key=lambda t: t.colour == COLOURS["a"])
        return np.array_equal(painted(things), expected)

    full, lacking = watch(*seen), watch(*seen, without=[name])
    assert (foreseen(full), foreseen(lacking)) == (True, False)
    assert set(full.model.describe()) - set(lacking.model.describe())


def with_bar(text, left):
    frame = draw(board(text))
    frame[62:, : 6 * left] = BAR
    return frame


def corridor(place, marks):
    return marks[:place] + "a" + marks[place + 1 :]


def test_refilling_foresees_the_actions_that_a_thing_gives_back():
    def refill(without):
        controller = begun(with_bar(corridor(0, "....o...o"), 10), [RIGHT], alone(without))
        for place, left in enumerate([9, 8, 7, 10, 9, 8, 7], 1):
            level = take(controller, Action(RIGHT), with_bar(corridor(place, "....o...o"), left))
        return level.record.budget.used, forecast(level, RIGHT).refill

    assert (refill([]), refill(["refilling"])) == ((3, 4), (3, 0))


def test_a_bar_that_has_ended_an_attempt_shows_the_budget_of_the_next_level():
    def walk(controller, lefts):
        controller.begin_level(with_bar(corridor(0, "." * 12), lefts[0]), [RIGHT])
        for place, left in enumerate(lefts[1:], 1):
            level = take(
                controller, Action(RIGHT), with_bar(corridor(place, "." * 12), left or 0), lost=left is None
            )
        return level.record.budget.limit

    taught = alone()
    assert walk(taught, [4, 3, 2, 1, 0, None]) == 5
    assert (walk(taught, [10, 9, 8, 7]), walk(alone(), [10, 9, 8, 7])) == (11, None)


def test_a_kick_ends_at_what_has_stopped_one_and_is_known_in_the_next_level():
    controller = alone()
    watch(
        "a..bb......#", RIGHT, ".a.bb......#", RIGHT, "..abb......#", RIGHT, "..a....bb..#", RIGHT,
        "...a...bb..#", RIGHT, "....a..bb..#", RIGHT, ".....a.bb..#", RIGHT, "......abb..#", RIGHT, "......a..bb#",
        controller=controller,
    )  # fmt: skip
    take(controller, Action(RIGHT), won=True)
    second = watch("a.bb...#", RIGHT, ".abb...#", controller=controller)
    assert np.array_equal(painted(forecast(second, RIGHT).after), draw(board(".a...bb#")))


def test_a_thing_keeps_its_number_when_it_comes_out_from_under_another():
    level = watch("a.ss..", RIGHT, ".ass..", RIGHT, "..ss..", DOWN, "..ss.. ..a...")
    assert [(thing.colour, thing.y) for thing in level.state.things] == [(15, CORNER), (9, CORNER + SIZE)]


def test_a_move_fails_once_what_it_shortens_is_used_up():
    level = watch("s.a... ..bb..", click(0, 0), "s.aa.. ..b...", click(0, 0), "s.aaa. ......")
    assert forecast(level, click(0, 0)).after == level.state.things


def test_a_death_is_blamed_on_a_colour_unless_the_actions_ran_out():
    start, left, right = "b.a..b", "ba...b", "b..a.b"
    level = watch(
        start,
        RIGHT,
        right,
        LEFT,
        start,
        RIGHT,
        right,
        LEFT,
        None,
        RESET,
        start,
        controller=(controller := alone()),
    )
    assert (level.record.budget.limit, forecast(level, LEFT).fatal) == (4, False)
    for action, text in ((LEFT, left), (LEFT, None), (RESET, start), (RIGHT, right), (RIGHT, "b...ab")):
        take(controller, Action(action), draw(board(text or start)), lost=text is None)
    assert forecast(level, RIGHT).fatal


ERRATIC = "babacadacabadabacadab"  # the colours that clicks give to a tile


def test_a_mechanic_that_keeps_being_wrong_is_dropped():
    story = ["aa", *(each for mark in ERRATIC for each in (click(0, 0), mark * 2))]
    assert any("a click paints" in rule for rule in watch(*story[:7]).model.describe())
    story += [each for mark in "cdbdcbcdbcd" for each in (click(0, 0), mark * 2)]
    assert not any("a click paints" in rule for rule in watch(*story).model.describe())


def test_a_thing_is_followed_while_it_is_partly_hidden():
    level = watch(
        "aaa.#.. ....#..", RIGHT, ".aaa#.. ....#..", RIGHT, "..aa#.. ....#..", RIGHT, "...a#a. ....#.."
    )
    assert np.array_equal(painted(level.state.things), draw(board("...a#a. ....#..")))
    assert [thing.look.width for thing in level.state.things] == [3 * SIZE, SIZE]


def test_a_bar_and_the_mark_of_a_click_are_no_part_of_the_state():
    def frame(ticks, action=None):
        frame = draw(board("aa..bb"))
        frame[63, ticks:] = 6
        if action:
            frame[action.y, action.x - 2 : action.x + 3] = frame[action.y - 2 : action.y + 3, action.x] = 7
        return frame

    controller = begun(frame(0), [CLICK], alone())
    for ticks, action in enumerate([click(4, 1), click(7, 5), click(0, 0)], 1):
        level = take(controller, action, frame(ticks, action))
    assert list(level.record.edges) == [level.scene.first]


def test_a_new_animation_counts_as_an_effect():
    still, flash = draw(board("aa..b")), draw(board("cc..b"))
    controller = begun(still, [CLICK], alone())
    take(controller, click(0, 0), flash, still)
    level = take(controller, click(0, 4), still)
    lively, dead = (level.record.promise(level.state.things, (), level.move_of(click(0, n))) for n in (0, 4))
    assert lively > 0.5 > dead


class Game:
    """The arrows move all of `a`, and of `b` in mirror image, unless `#` is in the way. A click cycles a tile."""

    kinds = MOVES

    def __init__(self, text, wins):
        self.text, self.wins = text, wins
        self.restart()

    def restart(self):
        self.ground = board(self.text)
        self.pieces = {mark: np.argwhere(self.ground == mark) for mark in "ab" if self.kinds == MOVES}
        self.ground[np.isin(self.ground, list(self.pieces))] = "."

    def under(self, mark):
        return set(self.ground[tuple(self.pieces[mark].T)])

    def frame(self):
        cells = self.ground.copy()
        for mark, places in self.pieces.items():
            cells[tuple(places.T)] = mark
        return draw(cells)

    def step(self, action):
        if action.kind == RESET:
            self.restart()
        for mark, places in self.pieces.items() if action.kind in MOVES else ():
            moved = places + np.multiply(HEADINGS[action.kind], (1, 1 if mark == "a" else -1))
            if ((moved >= 0) & (moved < self.ground.shape)).all() and "#" not in self.ground[tuple(moved.T)]:
                self.pieces[mark] = moved
        return self.wins(self)


class Twins(Game):
    def frame(self):
        frame = super().frame()
        frame[frame == COLOURS["b"]] = COLOURS["a"]
        return frame


class Tiles(Game):
    kinds = (CLICK,)

    def step(self, action):
        row, column = (action.y - CORNER) // SIZE, (action.x - CORNER) // SIZE
        if action.kind == CLICK and 0 <= row < len(self.ground) and 0 <= column < 7:
            self.ground[row, column] = {"a": "b", "b": "a"}.get(mark := self.ground[row, column], mark)
        return super().step(action)


class Crates(Game):
    """`a` pushes each `c`."""

    def restart(self):
        super().restart()
        self.crates = {tuple(cell) for cell in np.argwhere(self.ground == "c")}
        self.ground[self.ground == "c"] = "."

    def frame(self):
        ground = self.ground.copy()
        self.ground[tuple(np.transpose(list(self.crates)))] = "c"
        frame, self.ground = super().frame(), ground
        return frame

    def step(self, action):
        heading = HEADINGS.get(action.kind, (0, 0))
        ahead, beyond = (tuple(self.pieces["a"][0] + np.multiply(heading, n)) for n in (1, 2))
        if ahead in self.crates:
            if beyond in self.crates or self.ground[beyond] == "#":
                return False
            self.crates ^= {ahead, beyond}
        return super().step(action)


class Keyed(Tiles):
    """A picture with a pixel for each tile shows, in other colours, which ones to click."""

    PICTURE = np.array([[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1]], bool)

    def frame(self):
        frame = super().frame()
        frame[40:43, 40:44] = np.where(self.PICTURE, COLOURS["o"], COLOURS["s"])
        return frame


class Dial(Game):
    """Each move of `a` onto `s` turns the large figure. It wins on the small one, once the two look alike."""

    def restart(self):
        super().restart()
        self.figure = np.rot90(self.ground[1:4, 10:12] == "o", 1)

    def frame(self):
        frame, figure = super().frame(), np.kron(self.figure, np.ones((2, 2), bool))
        frame[54 : 54 + len(figure), 8 : 8 + figure.shape[1]][figure] = COLOURS["o"]
        return frame

    def step(self, action):
        was_on = "s" in self.under("a")
        super().step(action)
        if "s" in self.under("a") and not was_on:
            self.figure = np.rot90(self.figure)
        return "o" in self.under("a") and np.array_equal(self.figure, self.ground[1:4, 10:12] == "o")


def field(*marks, side=15):
    cells = np.full((side, side), ".")
    for row, column, text in marks:
        part = board(text)
        cells[row : row + len(part), column : column + part.shape[1]] = part
    return " ".join("".join(row) for row in cells)


def slot(row, column):
    text = field((1, 1, "aa a."), (row, column, "oooo o..o o.oo ooo."), (6, 0, "#########"))
    return Game(
        text, lambda game: game.pieces["a"][0].tolist() == [row + 1, column + 1] and game.under("a") == {"."}
    )


GAMES = {
    "slots": lambda: slot(9, 2),
    "meeting": lambda: Twins(
        field((1, 1, "aa aa"), (9, 11, "bb bb"), (5, 0, "####"), (13, 9, "######")),
        lambda game: np.array_equal(game.pieces["a"], game.pieces["b"]),
    ),
    "cover": lambda: Game(
        field((1, 1, "aaaa aaaa aaaa"), (8, 7, "oooo o... o..."), (6, 0, "######")),
        lambda game: (game.ground[tuple(game.pieces["a"].T)] == "o").sum() == 6,
    ),
    "reference": lambda: Dial(field((6, 2, "a.s"), (1, 10, "o. o. oo"), side=14), lambda game: False),
    "gathering": lambda: Crates(
        "########### #a........# #.c.......# #.........# #...c.....# #......ooo# #......ooo# #.........# ###########",
        lambda game: all(game.ground[crate] == "o" for crate in game.crates),
    ),
    "legend": lambda: Keyed(
        "a.a.a.a ....... a.a.a.a ....... a.a.a.a",
        lambda game: np.array_equal(game.ground[::2, ::2] == "b", Keyed.PICTURE),
    ),
}


def actions_to_win(player, game, limit):
    player.begin_level(game.frame(), game.kinds)
    for count in range(1, limit + 1):
        won = game.step(player.act())
        player.observe(game.frame(), completed=won)
        if won:
            return count
    return None


@pytest.mark.parametrize("name", GOALS)
def test_a_goal_wins_a_game_that_exploring_does_not(name):
    others = [other for other in GOALS if other != name]
    assert actions_to_win(alone(others), GAMES[name](), 70)
    assert not actions_to_win(alone(list(GOALS)), GAMES[name](), 70)


def test_the_stages_of_a_goal_are_met_in_turn(monkeypatch):
    corners, visits = [(9, 2), (1, 12)], []

    def wins(game):
        if (place := tuple(game.pieces["a"][0])) in corners:
            visits.append(place)
        return visits[-2:] == corners

    def stage(row, column):
        return lambda things: (
            abs(things[0].y - CORNER - SIZE * row) + abs(things[0].x - CORNER - SIZE * column)
        )

    goal = Goal("tour", "it tours two places", 0.9, tuple(stage(*corner) for corner in corners), (0,))
    monkeypatch.setitem(GOALS, "tour", lambda scene: [goal])
    assert actions_to_win(alone(), Game(field((1, 1, "a")), wins), 40)


def first_goal(player):
    game = Keyed("a.a.a.a ....... a.a.a.a ....... a.a.a.a", lambda game: False)
    player.begin_level(game.frame(), game.kinds)
    while (action := player.act()) and player.last.reason != "goal":
        game.step(action)
        player.observe(game.frame())
    return player.belief().goal


def test_the_goal_that_won_a_level_is_tried_first_in_the_next():
    taught = alone()
    assert actions_to_win(taught, Tiles("a.a.a.a", lambda game: "a" not in game.ground), 90)
    assert first_goal(taught) == "no blue is left bare"
    assert first_goal(alone()).startswith("the tiles follow their legend")


def test_the_controller_comes_to_trust_objects_where_the_rules_fail_and_starts_the_next_level_there():
    def play(controller, game, limit=300):
        controller.begin_level(game.frame(), game.kinds)
        models = []
        for _ in range(limit):
            models.append(controller.belief().model)
            won = game.step(controller.act())
            controller.observe(game.frame(), completed=won)
            if won:
                return [*models, "won"]
        return models

    controller = Controller(F3Settings())
    first = play(controller, slot(9, 2))
    assert (first[0], *first[-2:]) == ("induction", "objects", "won")
    assert set(play(controller, slot(10, 10))) == {"objects", "won"}
    assert controller.belief().goal.startswith("pieces lie in their")
    assert "The right key moves blue" in " ".join(controller.rules())


def test_a_level_that_the_other_model_won_still_confirms_a_goal():
    player, game = alone(), Tiles("a.a.a.a", lambda game: "a" not in game.ground)
    player.begin_level(game.frame(), game.kinds)
    for column in (0, 2, 4, 6):
        won = game.step(click(0, column))
        player.last = Decision(click(0, column), "random")
        player.observe(game.frame(), completed=won)
    assert first_goal(player) == "no blue is left bare"


def test_an_unknown_part_is_named():
    with pytest.raises(F3Error, match="Did you mean 'pushing'"):
        Controller(F3Settings(without="slots, pushin"))


def test_flicker_is_no_part_of_the_state():
    def frame(text, colour):
        frame = draw(board(text))
        frame[44:56, 8:44] = colour
        return frame

    controller = begun(frame("aa....", 1), MOVES, alone())
    for colour, kind, text in (
        (2, RIGHT, ".aa..."),
        (4, RIGHT, "..aa.."),
        (7, LEFT, ".aa..."),
        (1, LEFT, "aa...."),
    ):
        level = take(controller, Action(kind), frame(text, colour))
    assert (len(level.record.edges), len(level.state.things)) == (3, 1)
