"""Edited levels in the metered env."""

from pathlib import Path

import numpy as np
import pytest

from f3_agents import evaluate, load_policy, train
from f3_agents.agents.interface import HoldOutError
from f3_agents.training import editing
from f3_envs import F3Error, WorldPlan
from f3_envs.registry import load_game
from f3_envs.worlds.sets import WorldSet
from tests.contract.test_expert import marks, on_any_game
from tests.toy_agents import ICE, SMALL, scripted

HALL, LONGER = "#####\n#@.*#\n#####", "######\n#@..*#\n######"
BEND = "#####\n#@..#\n###.#\n###*#\n#####"
SHUT = "#####\n#@#*#\n#####"
EXAMPLE = f"{Path(__file__).parents[2]}/examples/level_editing.py:EditingAgent"


def text_of(name):
    game = load_game(ICE)
    return game.format(WorldSet(game, name)[0].level)


def run_of(script, plan=SMALL, **arguments):
    return train(scripted(script), ICE, plan=plan, boundaries=1, budget=999, **arguments)


def test_added_worlds_are_played_and_count_as_trained_on(tmp_path):
    def script(run, envs):
        assert envs.add_worlds([HALL, f"Tier: easy\n{BEND}", HALL.replace("\n", "\r\n")]) == [20, 21, 20]
        assert envs.add_worlds(envs.world_text(21)) == [21]
        assert (len(envs.worlds), envs.worlds[21].tier) == (22, "custom")
        envs.reset_slots([0, 1], [20, envs.worlds[21].name], [0, 0])
        assert envs.step(np.full(4, 3))[2][:2].tolist() == [True, False]
        assert {20, 21} <= {k for _ in range(50) for k in envs.reset()[1]["world_index"].tolist()}

    result = run_of(script, out=tmp_path / "run").result
    assert (result["conditions"]["aids"], result["conditions"]["track"]) == (["level editing"], "raw")
    moved = BEND.replace("@.", ".@")
    (tmp_path / "levels.txt").write_text("\n\n".join([HALL[::-1], moved, LONGER]))
    policy = load_policy(tmp_path / "run", scripted(script))
    assert marks(policy, str(tmp_path / "levels.txt")) == ["train", "twin", "unseen"]
    sample = evaluate(policy, split="train", episodes=1).episodes  # the gap to unseen worlds is within a tier
    assert all(episode.world.startswith("easy/train/") for episode in sample if episode.tier == "easy")


@pytest.mark.parametrize("name", ["easy/validation/3", "easy/test/0", "novel/test/99"])
def test_a_held_out_world_is_refused_and_so_is_its_mirror_image(name):
    rows = text_of(name).splitlines()[1:]
    mirrored = "\n".join(reversed(rows))

    def script(run, envs):
        for text in (text_of(name), mirrored):
            with pytest.raises(HoldOutError, match=r"Text 1 .* held out"):
                envs.add_worlds([HALL, text])
        assert len(envs.worlds) == 20

    assert run_of(script).result["worlds_trained"] <= 4


def test_a_twin_of_a_held_out_world_is_refused(tmp_path):
    (tmp_path / "test.txt").write_text(BEND)
    plan = WorldPlan(SMALL.train, SMALL.validation, str(tmp_path / "test.txt"))
    with pytest.raises(HoldOutError, match="near-duplicate"):
        run_of(lambda run, envs: envs.add_worlds([BEND.replace("@.", ".@")]), plan)


@pytest.mark.parametrize(
    ("texts", "options", "said"),
    [
        ([SHUT], {}, "not proved solvable. This level cannot be won"),
        ([BEND], {"time_limit": 1}, "takes the solver 2 actions, and an episode has 1"),
        (["#####\n#@.*\n#####"], {}, "Text 0 of add_worlds.., line 2"),
        ([f"{HALL}\n\n{BEND}"], {}, "not the text of one IceSlide level"),
        ([""], {}, "not the text of one"),
        ([7], {}, "not the text of one"),
        ([HALL], {"campaign": 2}, "without `campaign`"),
        ([HALL, LONGER, BEND], {}, "up to 50 characters"),
    ],
)
def test_what_cannot_be_added_is_refused(texts, options, said, monkeypatch):
    monkeypatch.setattr(editing, "MAX_ADDED", 50)
    with pytest.raises(F3Error, match=said):
        run_of(lambda run, _: run.make_envs(1, obs_mode="cells", **options).add_worlds(texts))


@pytest.mark.parametrize(("game", "options"), [("SkylineRun", {}), ("Rulebook", {"symmetry": "random"})])
def test_other_games_take_their_own_level_text(game, options):
    def script(run, _):
        envs = run.make_envs(1, obs_mode="cells", time_limit=9999, **options)
        first = envs.reset_slots([0], [1], [0])[0]
        assert envs.add_worlds([envs.world_text(1)]) == [4]
        assert np.array_equal(envs.reset_slots([0], [4], [0])[0], first)

    on_any_game(script, game)


def test_the_example_edits_levels_and_resumes_exactly(tmp_path):
    def interrupt(boundary):
        if boundary.index == 3:
            raise KeyboardInterrupt

    settings = {"num_envs": 16, "rollout_steps": 8, "depth": 1, "time_limit": 12}
    arguments = {"plan": SMALL, "budget": 1024, "boundaries": 4, "settings": settings}
    arguments["env_args"] = {"time_limit": 12}
    whole = train(EXAMPLE, ICE, **arguments)
    with pytest.raises(KeyboardInterrupt):
        train(EXAMPLE, ICE, out=tmp_path, callback=interrupt, **arguments)
    resumed = train(EXAMPLE, ICE, out=tmp_path, **arguments)
    assert resumed.outcome.curve == whole.outcome.curve and whole.outcome.curve[2]["log_added_worlds"] > 5
    assert resumed.policy.plan.levels == whole.policy.plan.levels
    assert resumed.policy.exposure.trained.digests == whole.policy.exposure.trained.digests
    conditions = resumed.outcome.conditions
    assert conditions.aids == ["level editing"] and resumed.policy.exposure.complete
    small_run = ("budget ", "4 boundaries", "env arguments")
    assert [text for text in conditions.departures if not text.startswith(small_run)] == []
