"""The controller on small games that exist only here, and that it meets through frames alone."""

import numpy as np
import pytest

from f3_agents.zoo.f3.controller import Action, Controller, Decision
from f3_agents.zoo.f3.grid.actions import CLICK, DOWN, INTERACT, MOVES, RESET, RIGHT
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.goals import Goal
from f3_agents.zoo.f3.grid.induction.language import ANY, Rule
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.memory import Memory
from f3_agents.zoo.f3.grid.perception.lattice import Lattice, fit
from f3_agents.zoo.f3.grid.perception.overlays import Overlays
from f3_agents.zoo.f3.grid.perception.sight import Perception
from f3_agents.zoo.f3.grid.tracker import FIRST_AGE, DeadSignatureTracker, Signature
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.errors import F3Error

COLOURS = {".": 4, "#": 10, "@": 12, "*": 6, "$": 1, "1": 8, "s": 15, "D": 9, "x": 13, "v": 11, "G": 7}
HEADINGS = {1: (-1, 0), 2: (1, 0), 3: (0, -1), 4: (0, 1)}


class Toy:
    """`$` is pushed, `1` carries to its twin, a click on `s` removes `D`, interacting at `v` removes `G`,
    `x` kills and `*` wins. It has no interface but `frame` and `step`."""

    def __init__(self, text, size=5, headings=HEADINGS, sprite=False, bar=False):
        self.text, self.size, self.headings, self.sprite, self.bar = text, size, headings, sprite, bar
        self.ticks = 0
        self.restart()

    def restart(self):
        self.grid = np.array([list(row) for row in self.text.split()])
        self.at = tuple(np.argwhere(self.grid == "@")[0])
        self.grid[self.at] = "."

    def frame(self):
        cells = np.vectorize(COLOURS.get)(self.grid)
        cells[self.at] = COLOURS["@"]
        board = np.kron(cells, np.ones((self.size, self.size), int))
        if self.sprite:
            y, x = (self.size * n for n in self.at)
            board[y : y + 2, x : x + self.size] = 14
        frame = np.zeros((64, 64), int)
        frame[9 : 9 + len(board), 3 : 3 + board.shape[1]] = board
        frame[62:, : self.ticks * self.bar % 64] = 2
        return frame

    def step(self, action):
        """Whether it is now won, and whether it is lost."""
        grid, self.ticks = self.grid, self.ticks + 1
        if action.kind == RESET:
            self.restart()
        elif action.kind == CLICK:
            cell = ((action.y - 9) // self.size, (action.x - 3) // self.size)
            if cell in map(tuple, np.argwhere(grid == "s")):
                grid[grid == "D"] = "."
        elif action.kind == INTERACT:
            if grid[self.at] == "v":
                grid[grid == "G"] = "."
        else:
            ahead, beyond = (
                tuple(np.add(self.at, np.multiply(self.headings[action.kind], n))) for n in (1, 2)
            )
            if grid[ahead] == "$" and grid[beyond] == ".":
                grid[ahead], grid[beyond] = ".", "$"
            if grid[ahead] == "1":
                self.at = next(cell for cell in map(tuple, np.argwhere(grid == "1")) if cell != ahead)
            elif grid[ahead] in ".*xv":
                self.at = ahead
        return grid[self.at] == "*", grid[self.at] == "x"


def play(controller, game, kinds=MOVES, limit=150, show_win=True):
    """The decisions of a won level."""
    controller.begin_level(game.frame(), kinds)
    decisions = []
    for _ in range(limit):
        won, lost = game.step(controller.act())
        controller.observe(None if won and not show_win else game.frame(), completed=won, game_over=lost)
        decisions.append(controller.last)
        if won:
            return decisions
    pytest.fail(f"Not won in {limit} actions. It believes: {controller.rules()}")


def fresh(seed=0, **settings):
    return Controller(F3Settings(**settings), seed=seed)


ROOM = "####### #@....# #.###.# #....*# #######"
CRATE_AND_PORTAL = "######### #@$..#..# ##.###.*# ##1###1.# #########"
MIRRORED = "######### #..#..$@# #*.###.## #.1###1## #########"


@pytest.mark.parametrize("show_win", [True, False])
def test_frames_alone_teach_it_to_walk_straight_to_the_goal(show_win):
    controller = fresh()
    play(controller, Toy(ROOM), show_win=show_win)
    second = play(controller, Toy("###### #*#.@# #.#.## #...## ######", size=7))
    assert [decision.reason for decision in second] == ["goal"] * 7
    assert "It is won when something stands on magenta" in controller.rules()


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_a_game_that_mixes_pushing_and_portals(seed):
    controller = fresh(seed)
    for text in (CRATE_AND_PORTAL, MIRRORED):
        play(controller, Toy(text))
    assert "When anything enters red, it goes to another red" in controller.rules()
    assert len(play(controller, Toy(MIRRORED, size=6))) == 5


def test_without_transfer_the_second_level_is_explored_again():
    controller = fresh(transfer=False)
    play(controller, Toy(CRATE_AND_PORTAL))
    assert all(decision.reason != "goal" for decision in play(controller, Toy(MIRRORED)))


def test_it_learns_clicks_and_the_interact_key():
    controller, kinds = fresh(), (*MOVES, INTERACT, CLICK)
    for text in ("###s#### #@vGD.*# ########", "######## #*D.Gv@# ####s###"):
        play(controller, Toy(text), kinds)
    assert len(play(controller, Toy("####s#### #@.vG.D*# #########"), kinds)) == 8


def test_it_learns_turned_controls():
    controller, turned = fresh(), {1: (0, 1), 2: (0, -1), 3: (-1, 0), 4: (1, 0)}
    play(controller, Toy(ROOM, headings=turned))
    assert len(play(controller, Toy(ROOM, headings=turned))) == 6


def test_a_sprite_of_two_colours_and_a_step_counter_do_not_confuse_it():
    controller = fresh()
    play(controller, Toy(ROOM, sprite=True, bar=True))
    assert len(play(controller, Toy(ROOM, sprite=True, bar=True))) == 6


def watched(kinds, *boards):
    """A controller that has seen these moves take the game through these boards."""
    controller = fresh()
    controller.begin_level(Toy(boards[0]).frame(), MOVES)
    for kind, board in zip(kinds, boards[1:], strict=True):
        controller.last = Decision(Action(kind), "random")
        controller.observe(Toy(board).frame())
    controller.belief()
    return controller


def believes(controller, sentence):
    return any(sentence in rule for rule in controller.rules())


def test_it_learns_that_a_pushed_thing_rolls_on():
    start = ["########## #@.$....## #.#.#.#.## ##########", "########## #.@$....## #.#.#.#.## ##########"]
    rolled = "########## #..@...$## #.#.#.#.## ##########"
    nudged = "########## #..@$...## #.#.#.#.## ##########"
    assert believes(watched([RIGHT] * 2, *start, nudged), "silver there steps onward")
    assert not believes(watched([RIGHT] * 2, *start, rolled), "silver there steps onward")


class Faulty(Toy):
    """Its controls misbehave: `late` clicks take effect so many actions later, and a push works at every `nth` try."""

    def __init__(self, text, late=0, nth=1):
        self.late, self.nth = late, nth
        super().__init__(text)

    def restart(self):
        super().restart()
        self.queue, self.pushes = [None] * self.late, 0

    def step(self, action):
        if action.kind in MOVES and self.grid[tuple(np.add(self.at, HEADINGS[action.kind]))] == "$":
            self.pushes += 1
            if self.pushes % self.nth:
                return False, False
        outcome = (False, False) if action.kind == CLICK else super().step(action)
        self.queue.append(action if action.kind == CLICK else None)
        if due := self.queue.pop(0):
            super().step(due)
        return outcome


def test_it_learns_how_many_tries_an_action_needs():
    controller = fresh()
    play(controller, Faulty(CRATE_AND_PORTAL, nth=3), limit=400)
    assert "An action can need 3 tries" in controller.rules()
    assert len(play(controller, Faulty(MIRRORED, nth=3))) == 5 + 2  # one push


def test_it_learns_how_late_a_click_works_and_clicks_early():
    controller, kinds = fresh(), (*MOVES, CLICK)
    for text in 2 * ["###s#### #@..D.*# ########", "######## #*.D..@# ####s###"]:
        play(controller, Faulty(text, late=2), kinds)
    assert "A click takes effect 2 actions later" in controller.rules()
    assert len(play(controller, Faulty("####s### #*.D..@# ########", late=2), kinds)) == 6


def test_a_death_is_followed_by_a_reset_and_not_repeated():
    controller = fresh()
    game = Toy("####### #@.x..# #.###.# #....*# #######")
    reasons = [[decision.reason for decision in play(controller, Toy(game.text))] for _ in range(2)]
    assert (
        reasons[0].count("restart") == 1
        and "When anything enters maroon, the game is lost" in controller.rules()
    )
    assert reasons[1] == ["goal"] * 6


def test_it_restarts_from_a_dead_end():
    controller = fresh()
    play(controller, Toy(CRATE_AND_PORTAL))
    game = Toy("##### #@..# #.$.# ##.## #*.## #####")
    controller.begin_level(game.frame(), MOVES)
    for kind in (RIGHT, DOWN):
        controller.last = Decision(Action(kind), "random")
        game.step(controller.last.action)
        controller.observe(game.frame())
    assert (controller.act().kind, controller.last.reason) == (RESET, "restart")


def test_the_tracker_reopens_with_context_or_time_unless_told_not_to():
    tracker, door = DeadSignatureTracker(), Signature("enter", 3)
    tracker.note(door, context=0, had_effect=False)

    def blocked(context):
        return [tracker.blocks(door, context, mode) for mode in ("on", "never_reopen", "off")]

    assert blocked(0) == [True, True, False]
    assert blocked(1 << 5) == [False, True, False]
    tracker.clock += FIRST_AGE
    assert blocked(0) == [False, True, False]


@pytest.mark.parametrize("size", range(2, 22))
def test_it_finds_any_cell_size_behind_a_letterbox_and_a_badge(size):
    count = min(64 // size, 20)
    origin = (64 - count * size) // 2
    cells = np.random.default_rng(size).permutation(count * count).reshape(count, count) % 3
    frame = np.full((64, 64), 9, np.uint8)
    frame[origin : origin + count * size, origin : origin + count * size] = np.kron(
        cells, np.ones((size, size))
    )
    frame[61:, 60:] = 12
    assert fit(frame) == Lattice(size, origin % size, origin % size)


def test_a_memory_survives_saving():
    controller = fresh()
    play(controller, Toy(CRATE_AND_PORTAL))
    arrays = controller.memory.to_arrays()
    loaded = Controller(controller.settings, Memory.from_arrays(arrays))
    assert loaded.rules() == controller.rules()
    assert len(play(loaded, Toy(MIRRORED))) == 5
    for broken in (b'{"format": 1}', arrays["memory"].tobytes().replace(b'"delay": 0', b'"delay": 99')):
        with pytest.raises(F3Error, match="cannot be read"):
            Memory.from_arrays(arrays | {"memory": np.frombuffer(broken, np.uint8)})


@pytest.mark.parametrize("kinds", [MOVES, (CLICK,), range(8)])
@pytest.mark.parametrize("block", [1, 4, 64])
def test_frames_that_follow_no_rule_get_accepted_actions(kinds, block):
    rng, controller = np.random.default_rng(block), fresh()
    cells = rng.integers(16, size=(64 // block, 64 // block)) * (rng.random((64 // block, 64 // block)) < 0.1)

    def frame():
        cells.flat[rng.integers(cells.size, size=2)] = rng.integers(16, size=2)
        return np.kron(cells, np.ones((block, block), int))

    for _ in range(2):
        controller.begin_level(frame(), kinds)
        for step in range(25):
            action = controller.act()
            assert action.kind in (RESET, *kinds) and 0 <= action.x < 64 and 0 <= action.y < 64
            controller.observe(frame(), completed=step == 24, game_over=step == 11)


def test_a_click_beside_the_lattice_counts_as_on_its_nearest_cell():
    lattice = Lattice(5, 2, 3)
    assert (lattice.cell(0, 0), lattice.cell(63, 63)) == (lattice.cell(3, 2), lattice.cell(62, 61))


def test_bad_input_is_named():
    with pytest.raises(F3Error, match="begin_level"):
        fresh().act()
    with pytest.raises(F3Error, match="obs_mode='frame'"):
        fresh().begin_level(np.zeros((64, 64, 3), np.uint8), MOVES)
    with pytest.raises(F3Error, match="must accept"):
        fresh().begin_level(np.zeros((64, 64), np.uint8), [9])


@pytest.mark.parametrize("colours", [2, 3])
def test_it_solves_a_board_of_lights_too_large_to_search(colours):
    def press(board, row, column):
        rows, columns = np.indices(board.shape)
        return (board + (abs(rows - row) + abs(columns - column) <= 1)) % colours

    def solve(presses):
        board = np.zeros((7, 7), int)
        for cell in presses:
            board = press(board, *divmod(cell, 7))
        start = board
        controller.begin_level(np.pad(np.kron(board + 1, np.ones((8, 8), int)), 4), [CLICK])
        for count in range(1, 400):
            action = controller.act()
            row, column = (action.y - 4) // 8, (action.x - 4) // 8
            board = start if action.kind == RESET else press(board, row, column)
            won = len(np.unique(board)) == 1
            controller.observe(np.pad(np.kron(board + 1, np.ones((8, 8), int)), 4), completed=won)
            if won:
                return count
        pytest.fail(f"Not won. It believes: {controller.rules()}")

    # It induces a cycle of two colours by itself. A longer one is given to it.
    cycle = [Rule(lang.CLICK, ANY, ANY, lang.TURN, lang.CROSS, kind, kind % 3 + 1) for kind in (1, 2, 3)]
    told = Theory(tuple(cycle), (Goal(1 << 2 | 1 << 3, 0),)) if colours == 3 else Theory()
    controller = Controller(F3Settings(), Memory(told))
    solve([8, 9, 30])
    assert solve(range(0, 49, 4)) <= 13 * (colours - 1)


def test_a_change_that_the_cells_miss_makes_them_finer():
    frame = np.zeros((64, 64), np.uint8)
    frame[8:56, 8:56] = 5
    perception = Perception(frame, {}, Overlays())
    assert perception.lattice.size > 4
    painted = frame.copy()
    painted[20:24, 28:32] = 9
    assert perception.take(Action(CLICK, 29, 21), [painted], False)
    assert perception.lattice.size == 4 and 9 in perception.sights[-1].view


class Sticky(Toy):
    """Every third action repeats the one before it."""

    last = None

    def step(self, action):
        self.last = self.last if self.ticks % 3 == 2 else action
        return super().step(self.last)


@pytest.mark.parametrize("game", [Toy, Sticky])
def test_it_believes_in_sticky_controls_only_where_repeats_explain_its_surprises(game):
    controller = fresh()
    for text in (ROOM, CRATE_AND_PORTAL, MIRRORED):
        play(controller, Toy(text))
    for _ in range(3):
        play(controller, game("####### #@....# ###.### ###.### #...*.# #######"))
    assert ("The last action is sometimes repeated" in controller.rules()) == (game is Sticky)
