"""Campaigns in the envs and under the contract, and the test `adapt`."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from examples.harvest import GAME as HARVEST
from f3_agents import (
    Policy,
    TorchPolicy,
    check_agent,
    compare,
    evaluate,
    import_policy,
    load_policy,
    score,
    train,
)
from f3_agents.evaluation.player import make_player
from f3_agents.results.report.build import write_report
from f3_agents.storage.folder import read_result
from f3_agents.storage.scores import load_scores, read_archive, write_archive
from f3_agents.viewer.watch import Episode
from f3_envs import F3Error, WorldPlan, register
from f3_envs.grid.screen import LEFT, RIGHT
from f3_envs.outside.arc_export import arc_files
from f3_envs.registry import load_game
from f3_envs.worlds.sets import WorldSet

EASY = {"worlds": "easy/train/0..9", "obs_mode": "cells"}
SHORT = {"campaign": 3, "time_limit": 4}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("env_id", ["F3/Teleporter-v0", "F3/Rulebook-v0", register(HARVEST)])
def test_a_campaign_is_different_worlds_in_one_episode(env_id):
    env, worlds, endings = gym.make(env_id, campaign=3, **EASY), [], []
    obs, info = env.reset(seed=0)
    for level in range(3):
        worlds.append(env.unwrapped.world)
        alone = gym.make(env_id, worlds=worlds[-1].name, obs_mode="cells")
        assert info["level"] == level and np.array_equal(obs, alone.reset()[0])
        for action in (solution := env.unwrapped.solution()):
            (obs, reward, terminated, _, info), (last, earned, *_) = env.step(action), alone.step(action)
            assert reward == earned
        assert info["completed"] and info["reference_actions"] == len(solution)
        assert np.array_equal(info.get("last_frame", obs), last)
        endings.append((info["level_up"], terminated, info["levels_completed"]))
    assert endings == [(True, False, 1), (True, False, 2), (False, True, 3)]
    game = env.unwrapped.worlds.game
    assert len({w.digest for w in worlds}) == 3 and len({game.conventions(w.level) for w in worlds}) == 1


def test_a_level_out_of_time_gives_way_and_a_palette_lasts_the_campaign():
    env = gym.make("F3/IceSlide-v0", twists={"palette": "random"}, **SHORT, **EASY)
    backgrounds = []
    for seed in range(4):
        env.reset(seed=seed)
        steps = [env.step(4) for _ in range(12)]
        assert [k for k, step in enumerate(steps) if step[4]["level_up"] or step[3]] == [3, 7, 11]
        backgrounds.append({step[0][0, 0] for step in steps})
    assert {len(own) for own in backgrounds} == {1} and len(set.union(*backgrounds)) > 1


@pytest.mark.parametrize("env_id", ["F3/Sokoban-v0", "F3/Rulebook-v0"])
def test_the_vector_env_plays_as_single_ones_do_and_a_state_restores(env_id):
    ours, theirs = (gym.make_vec(env_id, 3, vectorization_mode=m, **SHORT, **EASY) for m in (None, "sync"))
    assert np.array_equal(ours.reset(seed=5)[0], theirs.reset(seed=5)[0])
    for actions in np.random.default_rng(0).integers(4, size=(40, 3)):
        (*a, info), (*b, expected) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(
            (a, info["level"], info["level_up"]), (b, expected["level"], expected["level_up"])
        )
    env = gym.make(env_id, **SHORT, **EASY).unwrapped
    env.reset(seed=1), [env.step(4) for _ in range(5)]
    state, first = env.get_state(), [env.step(4)[0] for _ in range(6)]
    env.reset(seed=2), env.set_state(state)
    assert np.array_equal(first, [env.step(4)[0] for _ in range(6)])


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("F3/SkylineRun-v0", {"campaign": 2}, "for the grid games"),
        ("F3/Sokoban-v0", {"campaign": 0}, "from 1 to 100"),
        ("F3/Sokoban-v0", {"campaign": 2, "worlds": "classic-1"}, "needs 2 different worlds"),
    ],
)
def test_what_makes_no_campaign_is_refused(env_id, options, message):
    with pytest.raises(F3Error, match=message):
        gym.make(env_id, **options)


class Walker(Policy):
    """In a corridor it tries the left first. What it learns is the way that won."""

    def reset(self, slots, seeds):
        self.way, self.time = np.full(len(slots), LEFT), np.zeros(len(slots), int)

    def act(self, obs):
        self.time += 1
        self.last = np.where(self.time > 8, RIGHT, self.way)
        return self.last

    def feedback(self, slots, rewards, info):
        won = slots[info["completed"]]
        self.way[won] = self.last[won]
        self.time[slots[info["level_up"]]] = 0


class Forgetful(Policy):
    reset, act = Walker.reset, Walker.act


class Halls:
    """Its first checkpoint wins each hall slowly. The next is slower in a first hall, and perfect after it."""

    def train(self, run):
        self.trained, envs = False, run.make_envs(1)
        envs.reset(seed=0)
        envs.step([LEFT])
        self.trained = True

    def freeze(self):
        return self.load({"trained": self.trained})

    def load(self, arrays):
        class Frozen(Walker):
            def act(self, obs):
                self.time += (self.time == 0) * (1 if arrays["trained"] else 4)
                self.way = self.way if arrays["trained"] else np.full(len(obs), LEFT)
                return super().act(obs)

            def arrays(self):
                return {"trained": np.array(arrays["trained"])}

        return Frozen()


def test_a_policy_that_remembers_is_selected_on_campaigns():
    rows = [f"#{'.' * left}@..*#" for left in range(5)]
    boards = (f"Rules: exit\n{'#' * len(row)}\n{row}\n{'#' * len(row)}\n" for row in rows)
    Path("halls.txt").write_text("\n".join(boards))
    arguments = {"boundaries": 1, "env_args": {"time_limit": 30}}
    trained = train(Halls, "Rulebook", plan=WorldPlan("classic-1", "halls.txt"), **arguments)
    first, chosen = trained.outcome.initial_validation, trained.outcome.validation
    assert (chosen.label, chosen.clean.played, trained.outcome.selected_boundary) == (
        "validation in campaigns",
        15,
        1,
    )
    # Five halls make a campaign of three levels and one of two.
    assert chosen.clean.rhae == pytest.approx((3 + (3 / 10) ** 2 + (3 / 13) ** 2) / 5)
    assert first.clean.rhae == pytest.approx(np.mean([(3 / (7 + left)) ** 2 for left in range(5)]))
    assert evaluate(trained.policy).rhae < first.clean.rhae  # single episodes would have chosen the first
    assert not any("selected" in text for text in trained.outcome.conditions.departures)

    policy = train(Halls, "Rulebook", plan=WorldPlan("classic-1", "easy/validation/0"), **arguments).policy
    played = evaluate(policy, env_args={"campaign": 4}, episodes=1).episodes
    assert [episode.exposure for episode in played] == ["validation"] * 3 + ["unseen"]


def test_a_policy_that_learns_one_fact_has_a_rising_curve_and_a_flat_one_when_wiped(f3):
    rows = [f"#{'.' * left}@..*#" for left in range(10)]
    boards = (f"Rules: exit\n{'#' * len(row)}\n{row}\n{'#' * len(row)}\n" for row in rows)
    Path("halls.txt").write_text("\n".join(boards))
    plan = WorldPlan("classic-1", "classic-2", "halls.txt")
    for kind in (Walker, Forgetful):
        for seed in (1, 2):
            out = f"{kind.__name__}/{seed}"
            import_policy(
                kind,
                "Rulebook",
                out=out,
                plan=plan,
                seed=seed,
                trained_on="classic-1",
                env_args={"time_limit": 30},
            )
    (learns, _), (forgets, _) = (score(kind.__name__, agent=kind) for kind in (Walker, Forgetful))
    first = learns["by_level"][0]
    assert first < 0.3 and learns["by_level"][1:] == [1] * 4 and learns["profile"]["adapt"] == 1
    assert learns["worlds"]["adapt"] == 2 and max(learns["by_level_wiped"]) < 0.3
    assert forgets["by_level"] == forgets["by_level_wiped"] == learns["by_level_wiped"]
    assert forgets["profile"]["adapt"] == pytest.approx(np.mean(forgets["by_level"][1:]))
    assert score("Walker", agent=Walker, check=True)[0]["differences"] == []
    assert "if its memory is wiped between levels" in f3("score", "Walker").stdout
    assert compare("Walker", "Forgetful", tests=["adapt"], out="paper").better_policy == "a"
    write_report([Path("Walker")], Path("report"))
    assert Path("paper/curves.pdf").exists() and list(Path("report/figures").glob("shift-*.png"))
    scores = load_scores(Path("Walker/1"))
    write_archive(Path("a.xz"), {"run": (read_result(Path("Walker/1")), scores)})
    archived = next(read_archive(Path("a.xz")))[2]
    assert [e[:-1] for e in archived.table("adapt")] == [e[:-1] for e in scores.table("adapt")]


def test_adapt_plays_five_unseen_worlds_a_campaign_and_does_not_depend_on_batching():
    plan = WorldPlan("easy/train/0..9", "easy/validation/0", "easy/test/0..11")
    train("random", "Sokoban", plan=plan, budget=1, boundaries=1, env_args={"time_limit": 9}, out="run")
    assert score("run")[0]["worlds"]["adapt"] == 2
    played = load_scores(Path("run")).table("adapt")
    assert len({e.digest for e in played}) == 10 and {e.exposure for e in played} == {"unseen"}
    few, many = (
        evaluate("run", worlds=f"easy/test/0..{n}", env_args={"campaign": 3}, episodes=1) for n in (2, 8)
    )
    assert few.episodes == many.episodes[:3] and len(many.to_dict()["by_level"]) == 3


class Counter(torch.nn.Module):
    """Its state is the number of steps that it has taken. It records what it is told."""

    told = []  # noqa: RUF012

    def forward(self, obs, state, action, reward, level_up):
        state = torch.zeros(len(obs), 1) if state is None else state
        self.told.append([value.flatten()[0].item() for value in (state, action, reward < 0, level_up)])
        return torch.eye(5)[[4] * len(obs)], state + 1


def test_a_recurrent_torch_policy_keeps_its_state_through_a_campaign():
    policy = TorchPolicy(Counter(), recurrent=True, temperature=0)
    evaluate(
        policy, "IceSlide", worlds="easy/train/0..1", episodes=1, env_args={"campaign": 2, "time_limit": 2}
    )
    assert Counter.told == [[0, 0, False, 0], [1, 4, True, 0], [2, 4, True, 1], [3, 4, True, 0]]
    with pytest.raises(F3Error, match="new state last"):
        evaluate(
            TorchPolicy(torch.nn.Identity(), scores=lambda net, obs, state: obs, recurrent=True), "IceSlide"
        )


def test_recurrent_ppo_and_f3_train_on_campaigns_and_remember():
    arguments = {"plan": WorldPlan("easy/train/0..9", "easy/validation/0"), "budget": 64, "boundaries": 1}
    settings = {"obs_mode": "cells", "n_steps": 8, "batch_size": 64, "n_epochs": 1}
    for agent, own in (("sb3_contrib:RecurrentPPO", settings), ("f3", {})):
        result = train(agent, "IceSlide", settings=own, env_args=SHORT, out=agent[:2], **arguments).result
        assert (
            result["conditions"]["trained_under"] == {"campaign": 3} and result["validation"]["played"] == 6
        )
        assert hasattr(load_policy(agent[:2]), "feedback")


class Wanderer:
    """Its weights are a sum of all that it saw."""

    def train(self, run):
        envs = run.make_envs(3, obs_mode="cells", **SHORT)
        self.total = (run.resume() or {"total": 0})["total"]
        envs.observe() if run.steps_used else envs.reset()
        while run.steps_left:
            self.total = (3 * self.total + int(envs.step(np.arange(3))[0].sum())) % 1009
            run.safe_point()

    def freeze(self):
        return self.load({"total": np.array(self.total)})

    def checkpoint(self):
        return {"total": self.total}

    def load(self, arrays):
        return type(
            "Still", (Policy,), {"act": lambda _, obs: np.zeros(len(obs), int), "arrays": lambda _: arrays}
        )()


@pytest.mark.parametrize("game", ["IceSlide", "Rulebook"])
def test_a_metered_campaign_resumes_exactly(game):
    check_agent(Wanderer, game, budget=203)


def test_export_writes_a_game_for_each_campaign(f3):
    command = ["worlds", "export", "easy/train/0..9", "--env", "Sokoban", "--format", "arc", "--out", "games"]
    assert "Saved 2 games" in f3(*command).stdout and "--force" in f3(*command).stderr
    assert len(json.loads(Path("games/so01/v1/metadata.json").read_text())["baseline_actions"]) == 5


def test_watching_a_campaign_gives_each_level_its_own_figures():
    player = make_player(lambda obs: 0, "Rulebook", {"campaign": 2, "time_limit": 2})
    levels = WorldSet(player.game, ["easy/validation/102", "easy/validation/102+1"])
    list(episode := Episode(player, WorldSet(player.game, levels[0].name), 0, 0.0, False))
    assert episode.outcomes == [
        f"{w.name}: not completed, 2 actions, fewest possible {len(w.level.solution)}" for w in levels
    ]


def test_an_export_of_too_many_campaigns_is_refused_before_any_world_is_generated(monkeypatch):
    monkeypatch.setattr("f3_envs.worlds.sets.generated_level", None)
    with pytest.raises(F3Error, match="2,000 games"):
        arc_files(WorldSet(load_game("Rulebook"), "hard/test/0..1999"), {})
