"""A seeded sample of what benchmarks/tiers.py checks on 1,000 worlds of each tier."""

import numpy as np
import pytest

from benchmarks import tiers
from f3_envs.game import TIERS, Unsolved
from f3_envs.grid.board import SWITCHED_OFF, start_position
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.grid.tiles import CLICKABLE, DECOY
from f3_envs.registry import load_game
from f3_envs.runtime.episode import WON

SAMPLE = 100


@pytest.fixture(params=tiers.GAMES)
def game(request):
    return load_game(request.param)


def board_of(game, level):
    return [row for row in game.format(level).splitlines() if not row.startswith(("Title:", "Tier:"))]


def digest_of(game, rows):
    (level,) = game.parse("\n".join(rows), "board")
    return level.digest


def wins_with_mechanic_off(game, level):
    actions = [*range(RESTART), *(FIRST_CLICK + np.flatnonzero(level.data[:256] & CLICKABLE)).tolist()]
    positions, seen = [start_position(level.data)], set()
    for position in positions:
        for action in actions:
            after = position.copy()
            outcome = game.advance(level.data, after, action, 0, SWITCHED_OFF)
            if outcome == WON:
                return True
            if outcome < WON and after.tobytes() not in seen:
                seen.add(after.tobytes())
                positions.append(after)
    return False


@pytest.mark.parametrize("tier", TIERS)
def test_worlds_are_won_distinct_and_too_hard_for_chance(game, tier):
    levels = tiers.generate(game, tier, "train", SAMPLE)
    assert tiers.replayed(game, levels) == 1
    assert len({level.digest for level in levels}) >= 0.9 * SAMPLE
    assert all(DECOY in level.data[:256] for level in levels)
    if tier != "easy":
        assert tiers.strongest_random(game, levels) <= {"medium": 0.2, "hard": 0.05}[tier]


def test_each_tier_takes_longer_than_the_last(game):
    lengths = [[len(level.solution) for level in tiers.generate(game, t, "train", SAMPLE)] for t in TIERS]
    assert max(lengths[0]) < min(lengths[1])
    assert max(lengths[1]) < min(lengths[2])


def test_no_level_can_be_won_without_its_mechanic(game):
    levels = [game.authored(name) for name in game.authored_names]
    levels += [level for tier in TIERS for level in tiers.generate(game, tier, "train", 30)]
    assert not any(wins_with_mechanic_off(game, level) for level in levels)


@pytest.mark.parametrize(("name", "board"), [("IceSlide", "#@o*#"), ("SwitchDoor", "aA@*#")])
def test_a_level_that_needs_no_mechanic_is_noticed(name, board):
    (level,) = load_game(name).parse(f"#####\n{board}\n#####", "board")
    assert wins_with_mechanic_off(load_game(name), level)


@pytest.mark.parametrize("name", ["IceSlide", "SwitchDoor", "Sokoban", "Teleporter"])
def test_no_direction_is_favoured(name):
    moves = [
        a for level in tiers.generate(load_game(name), "medium", "train", SAMPLE) for a in level.solution
    ]
    counts = np.bincount(moves)[:RESTART]
    assert counts.min() > 0.7 * counts.max()


@pytest.mark.parametrize("tier", TIERS)
def test_digest_ignores_turning_moving_and_decoys(game, tier):
    for level in tiers.generate(game, tier, "train", 5):
        rows = board_of(game, level)
        turned = ["".join(column) for column in zip(*rows[::-1], strict=True)]
        moved = ["#" * (len(rows[0]) + 2), *("##" + row for row in rows)]
        plain = [row.replace("?", "#").replace("!", "#") for row in rows]
        for other in (turned, rows[::-1], [row[::-1] for row in turned], moved, plain):
            assert digest_of(game, other) == level.digest


@pytest.mark.parametrize(
    ("name", "one", "other", "same"),
    [
        ("Sokoban", "#@$.####", "#@$.#  #", True),
        ("Sokoban", "#@$ .###", "#@ $.###", False),
        ("IceSlide", "#@o*####", "#@o*.x.#", True),
        ("IceSlide", "#@o.*###", "#@.o*###", False),
        ("SwitchDoor", "a@AB*b##", "b@BA*a##", True),
        ("SwitchDoor", "a@AB*b##", "a@BA*b##", False),
        ("Teleporter", "#@1#12#2*#", "#@2#21#1*#", True),
        ("Teleporter", "#@12#12*##", "#@12#21*##", False),
        ("Teleporter", "#@aA1#1*##", "#@bB1#1*##", True),
        ("Teleporter", "#@1#1.*###", "#@1#1..*##", False),
        ("ColorToggle", "Xooxoo##", "Oxxoxx.#", True),
        ("ColorToggle", "Xooxoo##", "Oooxoo##", False),
    ],
)
def test_digest_keeps_roles_and_pairings_only(name, one, other, same):
    digests = {digest_of(load_game(name), ["#" * len(row), row, "#" * len(row)]) for row in (one, other)}
    assert (len(digests) == 1) == same


@pytest.mark.parametrize(("name", "barriers"), [("SwitchDoor", "AB=:"), ("Teleporter", "AB")])
def test_no_door_gate_or_lock_can_be_walked_around(name, barriers):
    game = load_game(name)
    levels = [game.authored(world) for world in game.authored_names]
    levels += [level for tier in TIERS for level in tiers.generate(game, tier, "train", 30)]
    boards = ["\n".join(board_of(game, level)) for level in levels]
    walled = [b[:k] + "#" + b[k + 1 :] for b in boards for k, symbol in enumerate(b) if symbol in barriers]
    assert len(walled) > len(levels)
    for board in walled:
        (level,) = game.parse(board, "board")
        with pytest.raises(Unsolved, match="cannot be won"):
            game.solution(level)
