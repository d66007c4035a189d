"""The zoo's settings against those that each release recorded. This needs private names, unlike tests/release."""

import json
from pathlib import Path

import pytest

from f3_agents import train
from f3_agents.agents.loading import agent_class, make_agent
from f3_agents.storage.folder import recorded_identity
from f3_agents.storage.migrations.settings import current_settings
from f3_agents.storage.policyfile import read_recipe
from f3_agents.zoo.gradient.ppo import PPOSettings
from f3_envs import F3Error
from f3_envs.registry import load_game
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
def test_each_setting_added_since_says_what_it_was_formerly(archive, name):
    unpack(archive, f"policies/{name}.")
    recipe = read_recipe(f"policies/{name}.safetensors")
    cls = agent_class(recipe.agent)
    assert (
        current_settings(cls, recipe.settings).keys()
        == make_agent(cls, None, recipe.settings).settings.keys()
    )


@each([archive for archive in ZOOS if "0.1.0" in archive.stem], "killed")
def test_the_listed_defaults_are_those_that_a_run_of_0_1_recorded(archive, name):
    unpack(archive, f"killed/{name}/")
    given, recorded = CONTENTS[archive]["killed"][name], recorded_identity(Path("killed", name))
    listed = json.loads((Path(__file__).parents[2] / "benchmarks/defaults-0.1.json").read_text())
    ready = make_agent(
        given["agent"], load_game(given["env"]), listed[recorded.env][given["agent"]] | given["settings"]
    )
    assert ready.settings == current_settings(type(ready.agent), recorded.settings)
