"""The zoo's settings against those that each release recorded. This needs private names, unlike tests/release."""

import json
from pathlib import Path

import numpy as np
import pytest

from f3_agents import RawPPOAgent, train
from f3_agents.agents.loading import agent_class, make_agent
from f3_agents.agents.settings import Settings
from f3_agents.results.methods import load_groups
from f3_agents.storage.migrations.settings import current_settings
from f3_agents.storage.migrations.weights import current_arrays
from f3_agents.storage.policyfile import read_recipe
from f3_agents.zoo.gradient.dqn import DQNAgent
from f3_agents.zoo.gradient.ppo import PPOSettings
from f3_envs import F3Error
from tests.release.samples import CONTENTS, ZOOS, each, unpack


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@each(ZOOS, "killed", lambda name: name == "ppo-SwitchDoor")
def test_a_run_keeps_its_recorded_settings_when_a_default_changes(archive, name, monkeypatch, caplog):
    unpack(archive, f"killed/{name}/")
    monkeypatch.setitem(
        PPOSettings.tuned, "SwitchDoor", PPOSettings.tuned.get("SwitchDoor", {}) | {"clip": 0.5}
    )
    given, out = CONTENTS[archive]["killed"][name], f"killed/{name}"
    with pytest.raises(F3Error, match=r"settings\.clip was 0\.2 and is now 0\.5"):
        train(**given | {"settings": given["settings"] | {"clip": 0.5}}, out=out)
    assert train(**given, out=out).result["settings"]["clip"] == 0.2
    assert "keeps the settings that it recorded" in caplog.text and "clip=0.2" in caplog.text


@each(ZOOS, "policies")
def test_a_stored_policy_gets_exactly_the_settings_that_its_agent_has_today(archive, name):
    unpack(archive, f"policies/{name}.")
    recipe = read_recipe(f"policies/{name}.safetensors")
    cls = agent_class(recipe.agent)
    settings = current_settings(cls, recipe.settings)
    assert make_agent(cls, None, settings).settings == settings == current_settings(cls, settings)
    assert all(settings[key] == recipe.settings[key] for key in settings.keys() & recipe.settings.keys())


def test_a_subclass_loses_a_removed_setting_unless_it_has_its_own_of_that_name():
    class Anchored(RawPPOAgent):
        class Settings(RawPPOAgent.Settings):
            anchor: float = 0.1

    class Packing(RawPPOAgent):
        class Settings(RawPPOAgent.Settings):
            packed: int = 0

    assert current_settings(Anchored, {"packed": True, "anchor": 0.5}) == {"anchor": 0.5, "bound_cost": 0}
    assert current_settings(Packing, {"packed": 3}) == {"packed": 3, "bound_cost": 0}


def test_a_subclass_gains_what_its_stored_network_implies():
    class Mine(DQNAgent):
        pass

    assert current_settings(Mine, {"death_ends": False}) == {"paths": False}
    assert current_settings(Mine, {"paths": True}) == {"paths": True}


def test_an_unrelated_agent_keeps_its_settings_whatever_its_classes_are_called():
    class QSettings(Settings):
        pass

    for agent in (type("Mine", (), {"Settings": QSettings}), type("Mine", (), {})):
        assert current_settings(agent, {"death_ends": True}) == {"death_ends": True}


def test_a_greedy_run_of_lifetime_q_learning_can_go_on_training():
    recorded = {"learning": "q", "temperature": 0.0, "population": 4, "episodes": 1}
    settings = current_settings(agent_class("neat-lamarck"), recorded)
    result = train(
        "neat-lamarck", "IceSlide", plan="single", budget=1000, boundaries=1, settings=settings
    ).result
    assert result["steps_used"] == 1000 and 0 < result["settings"]["temperature"] < 1e-6


def test_only_sb3s_statistics_gain_a_missing_count():
    old, sb3 = {"normalise.mean": np.ones(2)}, agent_class("stable_baselines3:PPO")
    assert current_arrays(sb3, old)["normalise.count"] == 100_000
    assert current_arrays(sb3, old | {"normalise.count": np.array(7.0)})["normalise.count"] == 7
    assert current_arrays(RawPPOAgent, old).keys() == old.keys() == {"normalise.mean"}


@pytest.mark.parametrize(("change", "methods"), [({}, 1), ({"clip": 0.3}, 2)])
def test_a_removed_or_added_setting_sets_no_runs_apart(change, methods):
    for seed in (1, 2, 3):
        small = {"plan": "single", "budget": 8, "boundaries": 1, "env_args": {"time_limit": 2}}
        train("ppo-raw", "IceSlide", seed=seed, out=f"runs/{seed}", settings={"num_envs": 4}, **small)
    for seed, old in ((1, {"packed": False} | change), (2, {"packed": True})):
        saved = json.loads((file := Path(f"runs/{seed}/result.json")).read_text())
        del saved["settings"]["bound_cost"]
        saved["settings"] |= old
        saved["chosen_settings"] += ["packed"] * old["packed"]
        file.write_text(json.dumps(saved))
    groups, _ = load_groups([Path("runs")])
    assert len(groups) == methods and sum(len(group.runs) for group in groups) == 3
