import itertools

import numpy as np
import pytest

from f3_envs.errors import F3Error
from f3_envs.runtime.episode import LOST, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, WON
from skyline import fields as f
from skyline import layout
from skyline.game import GAME
from skyline.physics import IDLE, JUMP, tick

FLAT = """
    ....@.....................G
    ###########################
"""


def peak(run):
    return run.level.data[f.HEIGHT] - 1 - min(y for _, y in run.path)


def test_a_runner_gathers_speed_and_slides_to_a_stop(run):
    runner = run(FLAT)
    speeds = [runner.press(key).state[f.SPEED_X] for key in ">>>..."]
    assert speeds == [20, 36, 36, 12, 0, 0]


def test_holding_the_button_jumps_higher(run):
    heights = [peak(run(FLAT).press("^" * held + "." * 10)) for held in range(1, 6)]
    assert heights == sorted(set(heights))
    assert 1 < heights[0] < 2
    assert 3 < heights[-1] < 4


def test_one_press_is_one_jump_and_an_early_press_waits_for_the_landing(run):
    assert run(FLAT).press("^" * 14).state[f.ON_GROUND]
    early = run(FLAT).press("^..^^^^^")
    assert early.state[f.SPEED_Y] < 0


def test_a_jump_still_works_just_after_a_ledge(run):
    board = """
        @..........G
        ###....#####
        ###....#####
    """
    late = run(board).press(">" * 6)
    assert not late.state[f.ON_GROUND]
    assert late.press("/" * 10).deaths == 0
    assert late.cell[0] >= 7
    assert run(board).press(">" * 8 + "/" * 10).deaths == 1


def test_walls_and_ceilings_stop_a_runner(run):
    board = """
        #####..
        ....#..
        .@..#.G
        #######
    """
    assert run(board).press(">" * 20).cell == (3, 2)
    assert run(board).press("<" * 20).cell == (0, 2)
    assert peak(run(board).press("^" * 10)) <= 2 - 14 / 16


def test_a_ledge_holds_only_from_above(run):
    runner = run("""
        ---..
        .....
        .@..G
        #####
    """).press("^" * 12)
    assert runner.cell == (1, -1)
    assert runner.sees(0, 1) == "ledge"


def test_spikes_kill_unless_jumped(run):
    board = """
        @...^....G
        ##########
    """
    assert run(board).press(">" * 8).deaths == 1
    jumped = run(board).press(">>>>//" + ">" * 12)
    assert (jumped.deaths, jumped.state[STATUS]) == (0, WON)


def test_hanging_spikes_punish_even_the_smallest_jump(run):
    board = """
        vvvvvv
        ......
        @....G
        ######
    """
    assert run(board).press(">" * 12).state[STATUS] == WON
    assert run(board).press("^...").deaths == 1


def test_a_jump_released_on_its_first_tick_is_as_high_as_a_tap(run):
    # Otherwise a press that ends just as the runner lands would make a hop that slips under hanging spikes.
    def height(held):
        runner = run(FLAT)
        ys = []
        for now in range(20):
            tick(runner.levels[0], runner.state, JUMP if now < held else IDLE)
            ys.append(runner.state[f.Y])
        return min(ys)

    assert height(1) == height(4) > height(8)


def test_a_spring_throws_a_runner_over_a_tall_wall(run):
    runner = run("""
        ........G
        ....#####
        ....#####
        ....#####
        ....#####
        ....#####
        @...#####
        ##**#####
    """).press(">" * 24)
    assert runner.state[STATUS] == WON


def test_a_slab_cracks_falls_and_is_back_after_a_death(run):
    runner = run("""
        @.....G
        #%%%###
        #...###
    """)
    assert runner.sees(1, 1) == "slab"
    assert runner.press(">>>.").sees(0, 1) == "slab_cracking"
    assert runner.press("." * 6).sees(0, 1) == "slab_gone"
    assert runner.press("." * 8).deaths == 1
    assert runner.sees(1, 1) == "slab"


def test_a_fallen_slab_comes_back(run):
    runner = run("""
        @.....G
        #%%%###
        #...###
        #######
    """).press(">>>" + "." * 20)
    assert runner.sees(0, -1) == "slab_gone"
    assert runner.press("." * 20).sees(0, -1) == "slab"


def test_a_ferry_carries_its_rider_and_shows_its_heading(run):
    runner = run("""
        @..........G
        #MMM~~~~~###
    """).press(">>>>..")
    seen = [runner.press(".").sees(0, 1) for _ in range(50)]
    assert [name for name, _ in itertools.groupby(seen)][:3] == ["mover_right", "mover_resting", "mover_left"]
    assert max(x for x, _ in runner.path) > 6
    assert runner.deaths == 0


def test_a_lift_carries_its_rider_up_and_down(run):
    runner = run("""
        .|....G
        .|..###
        .|..###
        @|..###
        #|..###
        #LLL###
    """).press(">>>>..")
    seen, grounded = zip(
        *((runner.press(".").sees(0, 1), runner.scalar("on_ground")) for _ in range(50)), strict=True
    )
    assert set(seen) == {"mover_up", "mover_resting", "mover_down"}
    assert all(grounded)
    assert min(y for _, y in runner.path) == 0


def test_an_enemy_patrols_kills_from_the_side_and_can_be_stomped(run):
    board = """
        @......e.......G
        ################
    """
    watcher = run(board)
    seen = {watcher.press("." * 4).sees(column, 0) for _ in range(20) for column in (5, 7, 9)}
    assert seen == {"empty", "enemy_left", "enemy_right"}
    assert run(board).press(">" * 22).deaths == 1
    stomper = run(board).press(">" * 11 + "/" + ">" * 6)
    assert (stomper.state[f.STOMPED], stomper.deaths) == (1, 0)
    assert not any(stomper.sees(c, r).startswith("enemy") for c in range(-5, 5) for r in range(4))


def test_a_beam_warns_before_it_fires_and_kills_only_then(run):
    board = """
        ..!....
        @.!...G
        #######
    """
    watcher = run(board)
    seen = [watcher.press(".").sees(2, 0) for _ in range(41)]
    phases = [name for name, _ in itertools.groupby(seen)]
    assert phases == ["beam_off", "beam_charging", "beam_on", "beam_fading", "beam_off"]
    waiter = run(board).press(">>>>" + "." * (seen.index("beam_on") - 4))
    assert (waiter.cell, waiter.deaths) == ((2, 1), 0)
    assert waiter.press(".").deaths == 1


def test_a_checkpoint_cannot_be_jumped_over_and_becomes_the_respawn(run):
    runner = run("""
        @..C......^.G
        #############
    """).press(">>" + "/" * 10)
    while not runner.deaths:
        runner.press(">")
    assert runner.cell == (3, 0)


def test_reaching_the_goal_between_two_decisions_wins(run):
    ticks = set()
    for distance in range(1, 8):
        runner = run(f"@{'.' * distance}G^\n" + "#" * 12).press(">" * 20)
        assert (runner.state[STATUS], runner.deaths) == (WON, 0)
        assert runner.state[PROGRESS] == runner.state[PROGRESS_FULL]
        ticks.add(runner.state[f.TICK] % 4)
    assert ticks - {0}


def test_the_reward_pays_for_new_ground_checkpoints_and_the_goal(run):
    runner = run("""
        @..C...G
        ########
    """).press(".>>>>>>>><<<<<<" + ">" * 20)
    assert runner.rewards[0] == -0.01
    assert runner.rewards[1] == pytest.approx((5 + 10 + 15 + 20) / f.TILE - 0.01)
    assert runner.rewards[12:18] == [-0.01] * 6
    assert sum(runner.rewards) == pytest.approx(6.5 + 2 + 20 - 0.01 * len(runner.rewards))


def test_each_death_costs_two_and_the_eighth_ends_the_episode(run):
    runner = run("""
        ^@.G
        ####
    """)
    while runner.deaths < 7:
        runner.press("<")
    assert runner.state[STATUS] == RUNNING
    runner.press("<" * 10)
    assert (runner.deaths, runner.state[STATUS]) == (8, LOST)
    assert sum(runner.rewards) == pytest.approx(-16 - 0.01 * len(runner.rewards))


def test_the_observation_holds_no_position_and_no_clock(run):
    board = "." * 20 + "@" + "." * 60 + "G\n" + "#" * 82
    first, later = run(board), run(board).press("." * 37)
    later.state[f.X] += 9 * f.TILE
    assert np.array_equal(first.observe(), later.observe())
    assert [first.sees(0, down) for down in (-9, 0, 1, 2, 8)] == ["empty", "empty", "solid", "void", "void"]
    assert first.observe().shape == (1, 443) == (1, layout.SIZE)


def test_a_checkpoint_start_earns_nothing_for_the_ground_behind_it(run):
    runner = run("@..C..C...G\n###########", checkpoint_starts=1.0)
    returns = {}
    for seed in range(20):
        runner.reset(seed)
        column, runner.rewards = runner.cell[0], []
        returns[column] = sum(runner.press(">" * 30).rewards) + 0.01 * len(runner.rewards)
    assert returns == {3: pytest.approx(6.5 + 2 + 20), 6: pytest.approx(3.5 + 20)}


def test_start_shift_stays_on_safe_ground_and_moves_the_clock(run, runs):
    level = run(".^.@....G\n#####..##").level
    many = runs([level] * 300, start_shift=40)
    pixels = many.states[:, f.X] // f.PIXEL
    assert (pixels.min(), pixels.max()) == (2 * 16 + 5, 5 * 16 - 5)
    assert len(set(many.states[:, f.TICK] % 160)) > 100


def test_a_casual_player_acts_late_and_slips_one_time_in_twenty(run, runs):
    many = runs([run(FLAT).level] * 4000, skill="casual")
    moving = []
    for _ in range(3):
        many.step(2)
        moving.append(np.mean(many.states[:, f.SPEED_X] > 0))
    assert moving[0] == pytest.approx(0.05 / 3, abs=0.007)  # a third of slips go right
    assert moving[1] < 0.05 < 0.9 < moving[2]


@pytest.mark.parametrize(
    "options",
    [
        {"skill": "novice"},
        {"skil": "casual"},
        {"checkpoint_starts": 1.5},
        {"checkpoint_starts": float("nan")},
        {"checkpoint_starts": "often"},
        {"start_shift": -1},
        {"start_shift": 2.5},
        {"start_shift": 10**400},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(F3Error, match=next(iter(options))):
        GAME.engine(**options)
