"""The controller on the suite's grid games: campaigns, twists and the contract."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import f3_agents
from f3_agents.analysis.campaign import CLASSIC, campaign_rhae, generated, play_campaign
from f3_agents.zoo.f3.agent import F3Agent
from f3_agents.zoo.f3.controller import Controller
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.worlds.plans import WorldPlan

GAMES = ["IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter"]


def campaign(game, worlds=CLASSIC, twists=None, on_step=None, **settings):
    controller = Controller(F3Settings(**settings))
    return play_campaign(controller, game, worlds, twists=twists, on_step=on_step), controller


@pytest.mark.parametrize("game", GAMES)
def test_informed_play_is_optimal(game):
    assert campaign_rhae(campaign(game, access="informed")[0]) == 1


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("worlds", [CLASSIC, generated(0)])
def test_a_blank_memory_wins_whatever_the_palette_and_layout(game, worlds):
    levels, _ = campaign(game, worlds, {"palette": 3, "layout": 3})
    assert all(level.completed for level in levels)
    assert campaign_rhae(levels) > 0.3


@pytest.mark.parametrize(
    ("game", "twists", "rule"),
    [
        ("ColorToggle", {"delay": 2}, "A click takes effect 2 actions later"),
        ("Sokoban", {"repeat": 2}, "An action can need 2 tries"),
        ("SwitchDoor", {"flicker": True, "counter": True}, "At a click on red, each maroon becomes white"),
        ("SwitchDoor", [{}, {}, {"swap": True}], "At a click on purple, each maroon becomes white"),
        ("Teleporter", {"slip": 0.2}, "When anything enters magenta, it goes to another magenta"),
    ],
)
def test_it_finds_the_rule_behind_a_twist(game, twists, rule):
    levels, controller = campaign(game, twists=twists)
    assert all(level.completed for level in levels)
    assert any(known.startswith(rule) for known in controller.rules())


def test_a_signature_that_is_never_reopened_keeps_a_repeated_mechanism_shut():
    levels, _ = campaign("SwitchDoor", CLASSIC[:1], {"repeat": 2}, blocking="never_reopen")
    assert not levels[0].completed


def test_the_hook_sees_every_action_and_deaths_cost_a_reset():
    steps = []
    levels, _ = campaign("IceSlide", generated(0), on_step=steps.append, choice="greedy")
    assert len(steps) == sum(level.actions for level in levels)
    after_deaths = [b.decision.reason for a, b in pairwise(steps) if a.game_over and b.number]
    assert after_deaths and set(after_deaths) == {"restart"}


@pytest.mark.parametrize("access", ["observations", "informed"])
def test_it_keeps_the_contract(access):
    f3_agents.check_agent(F3Agent, "F3/IceSlide-v0", budget=150, settings={"access": access})


def test_training_stops_by_itself_and_its_rules_carry_to_the_classic_levels(tmp_path):
    plan = WorldPlan("easy/train/0..29", "easy/validation/0..2", name="small")
    trained = f3_agents.train("f3", "F3/Teleporter-v0", plan=plan, out=tmp_path)
    assert trained.result["steps_used"] < 5_000
    assert any(
        "meets orange, it stops, " in rule for rule in f3_agents.load_policy(tmp_path).policy.describe()
    )
    assert f3_agents.evaluate(tmp_path, worlds=list(CLASSIC[:2]), episodes=1).rhae == 1
    recoloured = {"campaign": 3, "twists": {"palette": "random"}}
    scores = f3_agents.evaluate(tmp_path, worlds="easy/train/0..8", episodes=1, env_args=recoloured)
    assert all(
        level["rhae"] > least
        for level, least in zip(scores.to_dict()["by_level"], (0.4, 0.8, 0.8), strict=True)
    )


@pytest.mark.parametrize("game", GAMES)
def test_the_facts_of_an_earlier_release_become_rules_that_play_well(game):
    """The sample is the memory of each policy that version 0.3 shipped, without its induced rules."""
    saved = json.loads((Path(__file__).parents[1] / "samples" / "f3-memories-format-1.json").read_text())[
        game
    ]
    memory = np.frombuffer(json.dumps(saved).encode(), np.uint8)
    actions = np.array([261 if game in ("SwitchDoor", "ColorToggle") else 5])
    policy = F3Agent(F3Settings()).load({"memory": memory, "actions": actions})
    worlds, options = "medium/validation/0..4", {"obs_mode": "frame"}
    assert f3_agents.evaluate(policy, game, worlds=worlds, episodes=1, env_args=options).rhae > 0.95
