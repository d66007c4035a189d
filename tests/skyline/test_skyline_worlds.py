"""What each tier promises. Set SKYLINE_WORLDS=1000 for a larger sample, and pass -s to see the figures."""

import itertools
import re

import gymnasium as gym
import numpy as np
import pytest

import f3_envs  # noqa: F401
from f3_envs.runtime.episode import RUNNING, STATUS, WON
from skyline import batch
from skyline import fields as f
from skyline.board import board_of, build_level, starts_of, things_of, tiles_of
from skyline.game import GAME
from skyline.physics import decide, enter

GROUPS = ["districts", *GAME.tiers]


@pytest.mark.parametrize("tier", GROUPS)
def test_the_solution_wins_without_a_death(sample, tier):
    split = "test" if tier == "novel" else "train"
    names = (
        GAME.authored_names
        if tier == "districts"
        else [f"{tier}/{split}/{n}" for n in range(len(sample(tier)))]
    )
    env = gym.make("F3/SkylineRun-v0", worlds=list(names))
    lengths = []
    for name in names:
        env.reset(seed=0, options={"world": name})
        *_, (_, _, terminated, _, info) = steps = [env.step(action) for action in env.unwrapped.solution()]
        assert (terminated, info["completed"], info["deaths"], info["progress"]) == (True, True, 0, 1), name
        lengths.append(len(steps))
    print(
        f"\n{tier}: {len(names)} won; least, median and most decisions", np.percentile(lengths, [0, 50, 100])
    )


def test_a_casual_solution_allows_for_the_delay():
    level = GAME.authored("district-08")
    state = np.zeros(f.STATE_SIZE, np.int64)
    enter(level.data, state, 0, 0)
    for action in [0] * batch.CASUAL_DELAY + list(GAME.engine(skill="casual").solve(level))[
        : -batch.CASUAL_DELAY
    ]:
        decide(level.data, state, action)
    assert (state[STATUS], state[f.DEATHS]) == (WON, 0)


@pytest.mark.parametrize("tier", GROUPS)
def test_standing_still_at_any_start_never_kills(sample, runs, tier):
    places = [(level, start) for level in sample(tier) for start in range(len(starts_of(level.data)))]
    many = runs([level for level, _ in places])
    for slot, (_, start) in enumerate(places):
        enter(many.levels[slot], many.states[slot], start, 0)
    before = many.states[:, [f.X, f.Y]]
    for _ in range(200):
        many.step(0)
    assert not many.states[:, f.DEATHS].any()
    assert np.array_equal(many.states[:, [f.X, f.Y]], before)


def test_districts_have_titles_and_rise_in_tier(sample):
    districts = sample("districts")
    assert [level.tier for level in districts] == ["easy"] * 3 + ["medium"] * 4 + ["hard"] * 3
    assert len({level.title for level in districts} - {""}) == 10


def rhythms():
    """Every pattern of up to four actions that jumps and leans right, and every hold-and-release cycle."""
    for length in range(1, 5):
        for keys in itertools.product(range(6), repeat=length):
            if max(keys) >= 3 and sum((key % 3 == 2) - (key % 3 == 1) for key in keys) > 0:
                yield keys
    for period in range(1, 25):
        for held in range(period):
            yield (5,) * held + (2,) * (period - held)


def completion(many, actions):
    many.reset()
    rewards = np.zeros(len(many.slots))
    for row in actions:
        running = np.flatnonzero(many.states[:, STATUS] == RUNNING)
        if not len(running):
            break
        many.engine.step(many.levels, many.states, running, row, rewards, 0, GAME.time_limit)
    return np.mean(many.states[:, STATUS] == WON)


@pytest.mark.parametrize(("tier", "most"), [("easy", 0.15), ("medium", 0.02), ("hard", 0)])
def test_the_game_needs_eyes(sample, runs, tier, most):
    many = runs(sample(tier))
    shape = (GAME.time_limit, len(many.slots))
    random = completion(many, np.random.default_rng(0).integers(6, size=shape))
    held = [np.full(shape[1], action) for action in range(6)]
    best, keys = max((completion(many, itertools.cycle(held[k] for k in keys)), keys) for keys in rhythms())
    print(f"\n{tier}: random {random:.1%}, best pattern {best:.1%} {keys}")
    assert max(random, best) <= most


def test_hard_worlds_need_a_ride_and_a_climb_and_some_lead_left(sample, runs):
    levels = sample("hard")[:20]
    for level in levels:
        assert level.data[f.GOAL_ROW] < starts_of(level.data)[0][1]
    for level in levels[:3]:
        without_ferry = [re.sub("[M~]", ".", row) for row in board_of(level.data)]
        assert GAME.prove(build_level(without_ferry, "hard")) is None
    retreats = []
    for level in levels:
        runner, xs = runs([level]), []
        for action in level.solution:
            runner.step(action)
            xs.append(runner.states[0, f.X])
        retreats.append((np.maximum.accumulate(xs) - xs).max() / f.TILE)
    assert 5 <= sum(retreat > 3 for retreat in retreats) < len(levels)


def novelties(level):
    """The novel patterns in a level, told from its board alone."""
    rows = board_of(level.data)
    across, down = "\n".join(rows), "\n".join(map("".join, zip(*rows, strict=True)))
    slabs = [thing for thing in things_of(level.data) if thing.kind == f.SLAB]
    roofs = tiles_of(level.data)[-1] == f.SOLID
    found = {
        "spring on a pillar": re.search(r"\.\*+\.", across),
        "slab stairs": any(
            a.top != b.top and not roofs[a.left : b.left].any() for a, b in itertools.pairwise(slabs)
        ),
        "beam in a gap": re.search(r"[!:]\.*$", down, re.MULTILINE),
        "enemy on a ledge": "e-" in down,
        "hurdle over a ferry": re.search("#[M~]", down),
        "slabs under spikes": re.search(r"v\.*%", down),
        "underpass": re.search(r"#{7}\.+#", down),
    }
    return {name for name, present in found.items() if present}


def test_novel_has_new_patterns_of_familiar_tiles(sample):
    familiar = [level for tier in GROUPS if tier != "novel" for level in sample(tier)]
    assert not any(novelties(level) for level in familiar)
    found = [novelties(level) for level in sample("novel")]
    assert min(map(len, found)) == 5
    assert len(set().union(*found)) == 7

    def symbols(*tiers):
        return {
            symbol for tier in tiers for level in sample(tier) for symbol in "".join(board_of(level.data))
        }

    assert symbols("novel") <= symbols("easy", "medium", "hard")
