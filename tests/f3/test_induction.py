"""Induction, on games whose rules no file of F3 names, and on remembered rules in new colours."""

import json
import random
from collections import deque
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from f3_agents.zoo.f3.controller import Controller
from f3_agents.zoo.f3.grid.actions import MOVES, RESET
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction import replay, roles, wording
from f3_agents.zoo.f3.grid.induction.goals import induce
from f3_agents.zoo.f3.grid.induction.language import ANY, Rule
from f3_agents.zoo.f3.grid.induction.learner import Learner
from f3_agents.zoo.f3.grid.induction.machine import LOST, install, make_machine, run
from f3_agents.zoo.f3.grid.induction.prior import Prior, tallied
from f3_agents.zoo.f3.grid.induction.profiles import SHAPE, profile
from f3_agents.zoo.f3.grid.induction.replay import GOES_ON, START, WON, Step, history_of
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.kinds import KINDS, OUTSIDE
from f3_agents.zoo.f3.grid.memory import Memory
from f3_agents.zoo.f3.grid.perception import lattice
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.errors import F3Error

SYMBOLS = " #.@*ab"  # each has the colour of its index: white, silver, grey, slate, charcoal, black, magenta
SIDE = 8
STRIDES = dict(zip(MOVES, (-SIDE, SIDE, -1, 1), strict=True))
ALONE = F3Settings(objects=False)


# Each game takes the cells, the player's cell and a stride. It may change the cells, and returns the player's.


def walk(cells, at, stride, obstacles="#"):
    return at if cells[at + stride] in obstacles else at + stride


def eddy(cells, at, stride):
    """An `a` turns the player a quarter clockwise, and sends it one cell on."""
    end = walk(cells, at, stride)
    while end != at and cells[end] == "a":
        stride = {-SIDE: 1, 1: SIDE, SIDE: -1, -1: -SIDE}[stride]
        at, end = end, walk(cells, end, stride)
    return end


def quarry(cells, at, stride):
    """A step onto `a` clears the rocks `b` from its column."""
    end = walk(cells, at, stride, "#b")
    for cell in range(end % SIDE, len(cells), SIDE):
        if end != at and cells[end] == "a" and cells[cell] == "b":
            cells[cell] = "."
    return end


def ripening(cells, at, stride):
    """A knock turns `a` into `b`, and a second turns that into floor."""
    end = walk(cells, at, stride, "#ab")
    cells[at + stride] = {"a": "b", "b": "."}.get(cells[at + stride], cells[at + stride])
    return end


def recoil(cells, at, stride):
    """A knock on `a` throws the player two cells back, over anything, if there is room."""
    back = at - 2 * stride
    if cells[at + stride] == "a" and cells[at - stride] != " " and 0 <= back < len(cells):
        same_line = abs(stride) == SIDE or back // SIDE == at // SIDE
        return back if same_line and cells[back] in ".*" else at
    return walk(cells, at, stride, "#a")


def wake(cells, at, stride):
    """Whenever the player leaves a cell, the `a` beside it wither."""
    end = walk(cells, at, stride, "#a")
    for cell in (at + each for each in STRIDES.values()):
        if end != at and cells[cell] == "a":
            cells[cell] = "."
    return end


GAMES = {
    eddy: ("aaaa", "enters black, it steps a quarter clockwise"),
    quarry: ("aabbbbbb", "enters black, each magenta in that column becomes grey"),
    ripening: ("aaaaabbb", "meets black, the black there becomes magenta"),
    recoil: ("aaaaaa", "meets black, each slate leaps 2 cells backward"),
    wake: ("aaaaaaaa", "leaves anything, each black there or beside it becomes grey"),
}


def fewest(rules, cells, at):
    queue, seen = deque([(cells, at, 0)]), {(cells, at)}
    while queue:
        cells, at, actions = queue.popleft()
        if cells[at] == "*":
            return actions
        for stride in STRIDES.values():
            end = rules(after := list(cells), at, stride)
            if (state := ("".join(after), end)) not in seen:
                seen.add(state)
                queue.append((*state, actions + 1))
    return None


def levels(rules, things):
    """Each needs the game's rule: it has no way as short that avoids the things."""
    for seed in count():
        inside = list(f"@*{things}{'#' * 9}".ljust((SIDE - 2) ** 2, "."))
        random.Random(seed).shuffle(inside)
        board = np.pad(np.reshape(inside, (SIDE - 2, -1)), 1, constant_values="#")
        cells = "".join(board.ravel())
        start = cells.replace("@", "."), cells.index("@")
        best, around = fewest(rules, *start), fewest(lambda *move: walk(*move, "#ab"), *start)
        if best and best >= 6 and (around or np.inf) > best:
            yield start, best


def picture(cells, at):
    kinds = [SYMBOLS.index("@" if cell == at else symbol) for cell, symbol in enumerate(cells)]
    return np.pad(np.kron(np.reshape(kinds, (SIDE, SIDE)), np.ones((5, 5), int)), 12)


def play(controller, rules, start, palette=range(16), roofs=""):
    """The actions that a level took. The player is drawn beneath the `roofs`."""
    cells, at = list(start[0]), start[1]

    def frame():
        return np.array(palette)[picture(cells, None if cells[at] in roofs else at)]

    controller.begin_level(frame(), MOVES)
    for actions in range(1, 200):
        kind = controller.act().kind
        cells, at = (list(start[0]), start[1]) if kind == RESET else (cells, rules(cells, at, STRIDES[kind]))
        controller.observe(frame(), completed=cells[at] == "*")
        if cells[at] == "*":
            return actions
    pytest.fail(f"Not won. It believes: {controller.rules()}")


def taught(rules, theory=None, roofs=""):
    """A controller that has played five levels, and the levels that follow."""
    controller, upcoming = Controller(ALONE, theory and Memory(theory)), levels(rules, GAMES[rules][0])
    for _ in range(5):
        play(controller, rules, next(upcoming)[0], roofs=roofs)
    return controller, upcoming


@pytest.mark.parametrize("rules", GAMES)
def test_it_learns_a_rule_that_nobody_named_and_then_plays_in_the_fewest_actions(rules):
    controller, upcoming = taught(rules)
    assert any(GAMES[rules][1] in rule for rule in controller.rules()), controller.rules()
    for _ in range(4):
        start, best = next(upcoming)
        assert play(controller, rules, start) == best
    assert "It is won when no charcoal shows" in controller.rules()


def test_it_follows_a_body_that_is_drawn_beneath_things():
    controller, upcoming = taught(quarry, roofs="a*")
    assert "Slate is drawn beneath the things that it stands on" in controller.rules()
    start, best = next(upcoming)
    assert play(controller, quarry, start, roofs="a*") == best


def test_a_repeated_action_is_not_taken_for_a_new_rule():
    controller, upcoming = taught(quarry)
    known, chance, strides = controller.rules(), random.Random(0), []

    def sticky(cells, at, stride):
        strides.append(strides[-1] if strides and chance.random() < 0.25 else stride)
        return quarry(cells, at, strides[-1])

    for _ in range(4):
        strides.clear()
        start, best = next(upcoming)
        assert play(controller, sticky, start) <= 3 * best
    assert set(controller.rules()) - {"The last action is sometimes repeated"} == set(known)


def test_a_restart_does_not_make_what_was_tried_new_again():
    cells = list("#" * 9 + "..." + "#" * 52)
    controller, at, reasons = Controller(ALONE), 9, []
    controller.begin_level(picture(cells, at), MOVES)
    for _ in range(100):
        kind = controller.act().kind
        at = 9 if kind == RESET else walk(cells, at, STRIDES[kind])
        controller.observe(picture(cells, at))
        reasons.append(controller.last.reason)
    assert "experiment" not in reasons[50:]


@pytest.fixture(scope="module")
def theory():
    return Memory.from_arrays(
        Memory(replace(taught(quarry)[0].memory.theory, examples=())).to_arrays()
    ).theory


@pytest.mark.parametrize("seed", range(3))
def test_in_new_colours_it_keeps_its_rules_and_recasts_their_roles(theory, seed):
    palette, upcoming = np.random.default_rng(seed).permutation(16), levels(quarry, GAMES[quarry][0])
    remembering, blank = Controller(ALONE, Memory(theory)), Controller(ALONE)
    chosen = [next(upcoming) for _ in range(8)][5:]
    used, afresh = (
        sum(play(each, quarry, start, palette) for start, _ in chosen) for each in (remembering, blank)
    )
    assert set(remembering.memory.theory.rules) == set(theory.recoloured(palette).rules)
    assert used < afresh


def test_two_colours_that_exchange_roles_are_noticed_in_play(theory):
    start, best = next(levels(quarry, GAMES[quarry][0]))
    controller, palette = Controller(ALONE, Memory(theory)), np.array([0, 1, 2, 4, 3, *range(5, 16)])
    assert play(controller, quarry, start, palette) <= best + 3
    assert set(controller.memory.theory.rules) == set(theory.recoloured(palette).rules)


def viewed_as(frame):
    grid = lattice.fit(frame := frame.astype(np.uint8))
    return grid.read(frame, {}), grid.width


def test_a_new_colour_in_place_of_one_that_every_level_had_is_taken_for_new_colours(theory):
    start, best = next(levels(quarry, GAMES[quarry][0]))
    seasoned, palette = replace(theory, profiles=roles.USUAL * theory.profiles), np.arange(16)
    palette[[PLAYER, 12]] = 12, PLAYER

    def is_strange(known, colours):
        return roles.are_new(known, profile(*viewed_as(colours[picture(*start)])))

    assert is_strange(seasoned, palette)
    assert not is_strange(seasoned, np.arange(16)) and not is_strange(theory, palette)
    assert play(Controller(F3Settings(), Memory(seasoned)), quarry, start, palette) == best


def test_a_larger_board_after_one_small_one_is_not_taken_for_new_colours():
    small = profile(*viewed("####### #@.a.*# #######"))
    large = profile(*viewed(" ".join(["#" * 9, "#@..a..*#", *["#.......#"] * 6, "#" * 9])))
    assert not roles.are_new(Theory(profiles=small), large)


def test_forms_are_counted_by_episode_and_worded_with_letters():
    other = PUSHING.renamed({PLAYER: 9, A: 10})
    assert wording.forms(tallied(tallied({}, [WALKING[1], PUSHING]), [other, other.renamed({10: 11})])) == [
        "When A meets B, the B there steps onward (2 episodes)",
        "When anything meets A, it stops (1 episode)",
    ]


def test_where_each_episode_has_other_rules_it_keeps_only_their_forms(theory):
    restless = replace(theory, steadiness=0.5)
    controller = Controller(F3Settings(), Memory(restless))
    start, _ = next(levels(quarry, GAMES[quarry][0]))
    controller.begin_level(picture(*start), MOVES)
    assert (controller.belief().model, controller.rules()) == ("induction", [])
    assert controller.memory.theory.forms == theory.forms


def test_rules_that_no_colours_can_save_are_given_up(theory):
    controller, upcoming = taught(eddy, theory)
    start, best = next(upcoming)
    assert play(controller, eddy, start) == best


def test_a_form_of_rule_that_earlier_episodes_had_is_shorter(theory):
    rule = next(rule for rule in theory.rules if rule.place == lang.COLUMN)
    others = lang.rows([rule.renamed({5: 9, 6: 10}), rule._replace(place=lang.ROW)])
    familiar, strange = Prior((), theory.forms).lengths(others, 0)
    assert familiar < strange == Prior((), {}).lengths(others, 0)[0]


def machine_on(view, width, rules):
    history = history_of([[Step(START, view, width)]])
    machine = make_machine(history.views.shape[1])
    install(machine, rules)
    replay.start(machine, history, 0)
    return machine


WALL, FLOOR, PLAYER, GOAL, A, B = range(1, 7)
WALKING = [
    Rule(lang.PRESS, ANY, ANY, lang.MOVE, lang.EVERYWHERE, PLAYER, reach=1),
    Rule(lang.MEET, ANY, WALL),
]
SWAPPING = Rule(lang.MEET, ANY, A, lang.SWAP, lang.OTHERS, A, B)


@pytest.mark.parametrize(
    ("rules", "before", "after"),
    [
        ([], "@@.@#", ".@@@#"),
        ([Rule(lang.MEET, ANY, A, lang.MOVE, lang.HERE, A, reach=1)], "@aa.#", ".@aa#"),
        ([Rule(lang.MEET, PLAYER, A, lang.MOVE, lang.HERE, A, reach=1)], "@aa.#", "@aa.#"),
        ([Rule(lang.ENTER, ANY, A, lang.MOVE, reach=lang.GLIDE)], "@a..#", ".a.@#"),
        ([Rule(lang.ENTER, ANY, A, lang.SEND, new=B, reach=1)], "@a#b..", ".a#b@."),
        ([Rule(lang.LEAVE, PLAYER, ANY, lang.MOVE, lang.IN_SIGHT_BEHIND, A, reach=1)], "a#a.@.", "a#.a.@"),
        ([SWAPPING], "@b.ab", ".@.ba"),
        ([SWAPPING.given((-lang.SHOWS, GOAL))], "@a*ab", ".@*ab"),
        ([Rule(lang.AFTER, ANY, ANY, lang.TURN, lang.EVERYWHERE, FLOOR, A).given((lang.NEXT_TO, A))], "@#a..", "@#aa."),
        ([Rule(lang.DRAW, PLAYER, A, lang.LOOK, new=B)], "@a", ".b"),
        ([Rule(lang.PRESS, effect=lang.STEER, way=lang.BACK)], ".@.", "@.."),
    ],
)  # fmt: skip
def test_what_rules_make_of_the_right_arrow(rules, before, after):
    machine = machine_on(*viewed(before), WALKING + rules)
    run(machine, 3)
    row = machine.shown[len(before) + 3 :][: len(before)]
    assert "".join(SYMBOLS[FLOOR if kind == lang.UNSEEN else kind] for kind in row) == after
    assert not machine.registers[LOST]


PUSHING = Rule(lang.MEET, PLAYER, A, lang.MOVE, lang.HERE, A, reach=1)


def viewed(text):
    """A board's view and width."""
    rows = [[SYMBOLS.index(symbol) for symbol in row] for row in text.split()]
    view = np.pad(rows, 1, constant_values=OUTSIDE).astype(np.uint8)
    return view.ravel(), view.shape[1]


def goals_of(*stories):
    """Each story is a level's boards under the right arrow. One that ends in `!` is won."""
    levels = [
        [
            Step(3 if k else START, *viewed(board.strip("!")), WON if "!" in board else GOES_ON)
            for k, board in enumerate(story.split())
        ]
        for story in stories
    ]
    fit = Learner(history := history_of(levels), Prior((), {})).fit([*WALKING, PUSHING])
    return wording.sentences(induce(history, fit.replay, ()), ())


def test_a_goal_names_a_body_once_another_has_failed_to_win():
    assert "it is won when no charcoal shows" in goals_of("@a* .@a!")
    assert set(goals_of("@a* .@a!", "@*a. .@a.")) == {
        "it is won when black stands on charcoal",
        "it is won when any charcoal is under black",
    }


def test_a_goal_leaves_out_a_kind_that_the_won_level_merely_lacked():
    goals = goals_of("@b* .@* ..@!", "@*b# .@b#")
    assert "it is won when no charcoal or magenta shows" in goals
    assert not any("silver" in goal for goal in goals)


def test_any_sound_program_has_words_and_leaves_the_ring_round_the_board_whole():
    """The ring is all that keeps compiled code within its arrays."""
    rng = np.random.default_rng(0)
    least = Rule(1, ANY, ANY, 0, 0, ANY, ANY, 0, 0, 1 - lang.TESTS, 0, 0, 0)
    beyond = Rule(lang.DRAW + 1, 2, 4, lang.BENEATH + 1, lang.PLACES, 4, 4, lang.WAYS, 5, lang.TESTS, 4, 1, 1)
    drawn = rng.integers(least, beyond, (60_000, len(least)))
    drawn[::2, lang.TEST] = lang.ALWAYS
    drawn[::3, lang.PLACE] %= 2
    sound = [Rule(*row) for row in drawn[lang.are_sound(drawn)].tolist()]
    assert len({(rule.event, rule.effect) for rule in sound}) > 30
    worded = [*wording.sentences((), sound[:2000]), *wording.forms(dict.fromkeys(sound[:2000], 1))]
    assert all("{" not in sentence for sentence in worded)
    for first in range(0, 3000, 20):
        view = np.pad(rng.integers(4, size=(4, 6)), 1, constant_values=OUTSIDE).astype(np.uint8).ravel()
        machine = machine_on(view, 8, sound[first : first + 20])
        for action in [*range(FIRST_CLICK), *FIRST_CLICK + (view != OUTSIDE).nonzero()[0][::5]]:
            run(machine, action)
        assert ((machine.shown == OUTSIDE) == (view == OUTSIDE)).all()


@pytest.mark.parametrize(
    "change",
    [
        {"format": 0},
        {"rules": [WALKING[0]._replace(old=OUTSIDE)]},
        {"rules": [SWAPPING._replace(new=KINDS)]},
        {"rules": [SWAPPING._replace(way=-1)]},
        {"rules": [SWAPPING] * (lang.MAX_RULES + 1)},
        {"goals": [[-1, 0]]},
        {"patterns": {"00": 200}},
        {"profiles": [1]},
        {"profiles": np.full(SHAPE, -1).tolist()},
        {"forms": [[SWAPPING, 0]]},
        {"forms": [[SWAPPING._replace(place=lang.PLACES), 1]]},
        {"goals": [[1, 0, KINDS]]},
        {"examples": [[[START, "00" * 9, 3, 0]]]},
        {"examples": [[[0, "10" * 9, 3, 0]]]},
        {"examples": [[]]},
    ],
)
def test_a_saved_theory_that_is_out_of_range_is_refused(change):
    record = json.loads(json.dumps(Theory().to_record()))
    with pytest.raises(F3Error, match="cannot be read"):
        Memory.from_arrays(
            Memory().to_arrays() | {"theory": np.frombuffer(json.dumps(record | change).encode(), np.uint8)}
        )


def test_settings_that_leave_no_model_to_play_are_refused():
    with pytest.raises(F3Error, match="induction or objects"):
        F3Settings.for_game("grid", "ARC", {"induction": False, "objects": False})


def test_two_things_that_exchange_colours_between_levels_keep_their_rules():
    controller, upcoming = taught(ripening)
    palette, known = np.array([0, 1, 2, 3, 4, 6, 5, *range(7, 16)]), controller.memory.theory
    for _ in range(2):
        start, best = next(upcoming)
        used = play(controller, ripening, start, palette)
    assert used == best
    assert len(controller.memory.theory.rules) <= len(known.rules) + 1
