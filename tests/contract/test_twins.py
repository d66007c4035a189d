"""Worlds that are too like a known one do not count as unseen."""

import pytest

from f3_agents import evaluate, train
from f3_envs import F3Error, WorldPlan
from f3_envs.registry import load_game
from f3_envs.worlds.plans import load_plan
from f3_envs.worlds.sets import WorldSet
from f3_envs.worlds.twins import twins_among

ROWS = ["..@.....^......G.", "######..#########", "######..#########", "######..#########"]
COPIES = {
    "indented": ["  " + row for row in ROWS],
    "padded": [row + "." for row in ROWS],
    "longer floor": [row + row[-1] * 2 for row in ROWS],
    "deeper": [*ROWS, ROWS[-1]],
    "air below": [*ROWS, "."],
    "buried": [*ROWS[:2], "##.###..####^####", ROWS[3]],
}


def saved(folder, name, rows):
    (folder / name).write_text("\n".join(rows))
    return folder / name


@pytest.mark.parametrize("kind", COPIES)
def test_a_plan_that_tests_on_a_copy_of_a_skyline_level_is_refused(kind, tmp_path):
    plan = WorldPlan(saved(tmp_path, "a.txt", ROWS), (), saved(tmp_path, "b.txt", COPIES[kind]))
    with pytest.raises(F3Error, match=r"a\.txt#0 is a copy of .*b\.txt#0"):
        load_plan(load_game("SkylineRun"), plan)


def test_a_level_that_plays_differently_is_no_copy_and_a_copy_outside_the_plan_is_a_twin(tmp_path):
    other = saved(tmp_path, "other.txt", [ROWS[0].replace("^.", ".^"), *ROWS[1:]])
    policy = train(
        "random", "SkylineRun", plan=WorldPlan(saved(tmp_path, "a.txt", ROWS), (), other), budget=1
    ).policy
    scores = evaluate(policy, worlds=[other, saved(tmp_path, "b.txt", COPIES["padded"])], episodes=1)
    assert [episode.exposure for episode in scores.episodes] == ["unseen", "twin"]


def test_a_grid_level_that_differs_only_in_the_start_is_left_out_for_every_agent(tmp_path):
    boards = [
        "#######\n#@ $ .#\n#     #\n#######",
        "#######\n#  $ .#\n#  @  #\n#######",
        "######\n#@$ .#\n######",
    ]
    file = saved(tmp_path, "set.txt", [f"{board}\n" for board in boards])
    plan = WorldPlan([f"{file}#0", "easy/train/0..49"], "easy/validation/0", f"{file}#1..2")
    for agent in ("random", "ga"):  # with one step, neither need have played the first board
        scores = evaluate(train(agent, "Sokoban", plan=plan, budget=1).policy, split="test", episodes=1)
        assert [episode.exposure for episode in scores.episodes] == ["twin", "unseen"]
        assert (scores.to_dict()["worlds"], "1 of 2 test worlds are near-duplicates" in scores.notice) == (
            1,
            True,
        )


def test_the_twins_in_the_presets_test_sets():
    sokoban, toggle = load_game("Sokoban"), load_game("ColorToggle")
    assert (
        len(twins_among(list(WorldSet(sokoban, "easy/test/0..99")), WorldSet(sokoban, "easy/train/0..4999")))
        == 22
    )
    assert len(twins_among(list(WorldSet(toggle, "easy/test/0..99")), WorldSet(toggle, ()))) == 4


@pytest.mark.parametrize(
    "idle", ["belt up", "valve up"]
)  # one comes before the world's own rules, and one after
def test_a_copy_of_a_rulebook_world_is_known_although_it_names_an_idle_rule(idle, tmp_path):
    game = load_game("Rulebook")
    world = WorldSet(game, "easy/test/2")[0]
    (copy := tmp_path / "copy.txt").write_text(
        game.format(world.level).replace("\nColours:", f", {idle}\n; ")
    )
    with pytest.raises(F3Error, match="are the same world"):
        load_plan(game, WorldPlan(copy, (), world.name))
    assert twins_among([world], WorldSet(game, copy)) == {world.name}
    assert all(
        game.bare_digest(w.level) == w.digest for w in WorldSet(game, ["easy/test/0..29", "novel/test/0..9"])
    )


def test_a_level_that_fills_no_campaign_does_not_block_the_others(tmp_path):
    (mine := tmp_path / "mine.txt").write_text("Rules: exit\n####\n#@*#\n####")
    options = {"campaign": 2, "time_limit": 2}
    scores = evaluate(lambda obs: 0, "Rulebook", worlds=[mine, "easy/test/0"], episodes=1, env_args=options)
    assert [episode.world for episode in scores.episodes] == ["easy/test/0", "easy/test/0+1"]
