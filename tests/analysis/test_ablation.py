import contextlib
import json

import numpy as np
import pytest

from f3_agents.analysis.ablation import ablate, measures, to_markdown
from f3_agents.analysis.ablation.conditions import LOOKS, TWISTS, Condition
from f3_agents.analysis.ablation.playing import Referee, Step, Watcher
from f3_agents.analysis.ablation.sections import SECTIONS
from f3_agents.analysis.ablation.study import default_games
from f3_agents.analysis.campaign import play_campaign
from f3_agents.zoo.f3.grid.actions import CLICK, DOWN, LEFT, RESET, RIGHT, UP, Action
from f3_agents.zoo.f3.grid.decision import Decision
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.errors import F3Error
from f3_envs.grid import distances
from f3_envs.grid.layout import screen_cell
from f3_envs.grid.screen import CELL_PIXELS, SIDE
from f3_envs.registry import load_game

ROOM = """
#######
#     #
# @$ .#
#     #
#######
"""
CORRIDOR = """
#######
#@.A.*#
###a###
"""


class Script:
    """Stands in for the controller, and plays the given decisions."""

    settings = F3Settings()

    def __init__(self, decisions):
        self._decisions = iter(decisions)

    def begin_level(self, frame, kinds):
        pass

    def act(self):
        self.last = next(self._decisions)
        return self.last.action

    def observe(self, frame, completed, game_over):
        pass


def move(kind, reason="goal", **more):
    return Decision(Action(kind), reason, **more)


def watch(tmp_path, game, board, decisions, twists=None):
    (tmp_path / "level.txt").write_text(board)
    watcher, world = Watcher(load_game(game), [twists or {}], {}), f"file:{tmp_path / 'level.txt'}"
    play_campaign(Script(decisions), game, [world], twists=twists, limit=len(decisions), on_step=watcher)
    return watcher.steps


def switch(layout=None):
    """A click on the corridor's switch."""
    game = load_game("SwitchDoor")
    level = game.parse(CORRIDOR, "corridor")[0]
    cell = next(action for action in game.solution(level) if action > 4) - 5
    row, column = divmod(cell if layout is None else screen_cell(level.data, layout, cell), SIDE)
    return Action(CLICK, column * CELL_PIXELS, row * CELL_PIXELS)


def test_each_class_of_action(tmp_path):
    script = [
        (move(LEFT, "experiment"), "exploring"),
        (move(LEFT, "experiment"), "no_effect"),
        (move(RIGHT), "necessary"),
        (move(LEFT, "experiment"), "detour"),  # it has been there
        (move(RESET), "necessary"),
        (move(UP), "detour"),
        (move(RIGHT, gained=["a rule"]), "exploring"),
        (move(DOWN), "fatal"),  # the box is against the wall
        (move(LEFT), "detour"),
        (move(RESET), "necessary"),
        (move(RIGHT), "necessary"),
        (move(RIGHT), "necessary"),
    ]
    steps = watch(tmp_path, "Sokoban", ROOM, [decision for decision, _ in script])
    assert [step.verdict for step in steps] == [verdict for _, verdict in script]


def test_what_the_solver_cannot_prove_is_not_guessed(tmp_path, monkeypatch):
    monkeypatch.setattr(distances, "NODE_LIMIT", 2)
    assert watch(tmp_path, "Sokoban", ROOM, [move(UP)])[0].verdict == "unproved"


@pytest.mark.parametrize("layout", [None, 3])
def test_only_useful_blocked_actions_count_and_each_once(tmp_path, layout):
    blocked = (switch(layout), Action(UP), Action(CLICK, 0, 0))
    script = [move(LEFT, blocked=blocked), move(LEFT, blocked=blocked), move(RIGHT, blocked=(Action(RIGHT),))]
    script.append(Decision(switch(layout), "goal"))
    steps = watch(tmp_path, "SwitchDoor", CORRIDOR, script, layout and {"layout": layout})
    assert [step.wrongly_blocked for step in steps] == [1, 0, 0, 0]
    assert [step.opened for step in steps] == [False, False, False, True]


def test_waiting_for_a_delayed_click_is_necessary_but_no_wall_is_useful(tmp_path):
    script = [Decision(switch(), "goal"), move(RIGHT), move(UP, blocked=(Action(DOWN),))]
    steps = watch(tmp_path, "SwitchDoor", CORRIDOR, script, {"delay": 2})
    assert [(step.verdict, step.wrongly_blocked) for step in steps] == [("necessary", 0)] * 3


def test_a_flicker_is_no_effect(tmp_path):
    assert watch(tmp_path, "SwitchDoor", CORRIDOR, [move(UP)], {"flicker": True})[0].verdict == "no_effect"


def test_a_solution_is_all_necessary_in_every_game():
    for name in ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter"):
        game = load_game(name)
        level = game.authored("classic-3")
        judge = Referee(game, level)
        position = judge.start
        for action in game.solution(level):
            assert judge.useful(position, [action]) == [action]
            after, status = judge.after(position, action)
            assert judge.classify(position, 0, after, status) == "necessary"
            position = after


def test_recoveries_end_on_course_or_with_the_level():
    def steps(level, marks):
        return [Step(level, "", 0, mark == "x", mark == "+", 0.0, False, 0.0, 0) for mark in marks]

    assert measures.recoveries(steps(0, "+x.x+x+") + steps(1, ".x..") + steps(2, "+")) == [3, 1, None]


def test_effects_and_intervals():
    both, first, second, neither = (np.array([value]) for value in (10.0, 4.0, 3.0, 1.0))
    assert np.concatenate(measures.effects(both, first, second, neither)).tolist() == [5, 4, 4]
    coins = np.arange(100) % 2.0
    span = measures.interval(coins)
    assert span == measures.interval(coins)
    assert span == pytest.approx({"mean": 0.5, "low": 0.4, "high": 0.6}, abs=0.011)


def test_conditions_hold_out_test_worlds_and_swap_late():
    every = {condition for section in SECTIONS.values() for condition in section}
    assert len({condition.name for condition in every}) == len(every)
    assert Condition("generated").worlds(4) == tuple(
        f"{tier}/validation/4" for tier in ("easy", "medium", "hard")
    )
    assert Condition(twist="swap").twists(0) == [{}, {}, {"swap": True}]
    looks = Condition(twist=LOOKS)
    assert looks.twists(0) == looks.but(transfer=False).twists(0) != looks.twists(1)


def test_the_command_gives_every_table_and_trajectories_that_agree(f3, tmp_path):
    done = f3("ablate", "--games", "IceSlide", "--seeds", 1, "--campaigns", 1, "--out", tmp_path, "--json")
    study = json.loads(done.stdout)
    tables = study["tables"]
    assert set(tables) == {*SECTIONS, "effects"}
    assert {row["twist"] for row in tables["twists"]}.isdisjoint(
        {"delay", "repeat"}
    )  # IceSlide takes neither
    lines = [
        json.loads(line) for line in (tmp_path / "classic_none/IceSlide-0.jsonl").read_text().splitlines()
    ]
    full = tables["variants"][-1]
    assert (full["variant"], full["source"]) == ("full F3", "observations")
    assert full["atp"] == pytest.approx(0.02 * len(lines))
    assert full["no_effect"] == sum(line["class"] == "no_effect" for line in lines)
    used = [sum(line["level"] == level for line in lines) for level in (1, 2, 3)]
    assert full["completed"] == sum(line["completed"] for line in lines) == 3
    assert full["weighted"] == pytest.approx(np.average((np.array([2, 3, 4]) / used) ** 2, weights=[1, 2, 3]))
    assert any(line["rules_gained"] for line in lines)
    text = to_markdown(study)
    assert "89.44%" in text
    assert "Its levels are not ours" in text


def test_the_default_games_are_the_five_with_fixed_rules():
    assert default_games() == ["IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter"]


@pytest.mark.parametrize("name", ["IceSlide", "SwitchDoor", "Rulebook"])
def test_a_game_is_given_only_the_twists_that_it_takes(name):
    game = load_game(name)
    for condition in (Condition(twist=twist) for twist in TWISTS):
        with contextlib.nullcontext() if condition.suits(game) else pytest.raises(F3Error):
            game.engine(twists=condition.twists(0)[-1])


def test_workers_change_no_figure():
    options = {"games": ["IceSlide"], "sections": ["factorial"], "seeds": 2, "campaigns": 0}
    assert ablate(**options, workers=2)["tables"] == ablate(**options)["tables"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--games", "SkylineRun"), "for the grid games"),
        (("--games", "Sokobn"), "Sokoban"),
        (("--sections", "cost,twits"), "twists"),
        (("--seeds", 0), "from 1 to 200"),
        (("--workers", 0), "workers"),
        (("--out", __file__), "Cannot save trajectories"),
    ],
)
def test_bad_options_are_refused(f3, arguments, message):
    done = f3("ablate", *arguments)
    assert done.returncode == 2
    assert message in done.stderr
