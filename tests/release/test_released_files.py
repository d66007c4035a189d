"""What each release stored goes on loading, playing the same episodes and resuming."""

import csv
import json
import zipfile
from pathlib import Path

import pytest
from f3_agents.bench.scores import load_scores

from f3_agents import evaluate, load_policy, score, train
from f3_agents.contract.agents.loading import agent_class, make_agent, recorded_settings
from f3_agents.contract.storage.folder import recorded_identity
from f3_agents.contract.storage.policyfile import read_recipe
from f3_agents.zoo.gradient.ppo import PPOSettings
from f3_envs import F3Error
from f3_envs.registry import load_game

ARCHIVES = sorted((Path(__file__).parents[1] / "samples").glob("release-*.zip"))
CONTENTS = {archive: json.loads(zipfile.Path(archive, "contents.json").read_text()) for archive in ARCHIVES}


def each(kind):
    return [pytest.param(a, name, id=f"{a.stem}-{name}") for a in ARCHIVES for name in CONTENTS[a][kind]]


@pytest.fixture(autouse=True)
def unpacked(archive, tmp_path, monkeypatch):
    with zipfile.ZipFile(archive) as files:
        files.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("archive", "name"), each("policies"))
def test_a_policy_plays_the_same_episodes(archive, name):
    played = evaluate(f"policies/{name}.safetensors", **CONTENTS[archive]["played"]).episodes
    expected = CONTENTS[archive]["policies"][name]
    assert [[e.steps, e.completed, pytest.approx(e.total_reward)] for e in played] == expected
    assert {episode.exposure for episode in played} == {"unseen"}


@pytest.mark.parametrize(("archive", "name"), each("killed"))
def test_a_killed_run_resumes(archive, name):
    given, out, seen = CONTENTS[archive]["killed"][name], Path("killed", name), []
    before = [row["weights_sha256"] for row in csv.DictReader((out / "curve.csv").read_text().splitlines())][
        :3
    ]
    result = train(**given, out=out, callback=seen.append).result
    assert seen[0].index == 3
    assert [row["weights_sha256"] for row in result["curve"][:3]] == before
    assert result["steps_used"] == given["budget"] or given["agent"] == "f3"
    assert load_policy(out).weights_sha256 == result["weights_sha256"]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_a_run_keeps_its_recorded_settings_when_a_default_changes(archive, monkeypatch, caplog):
    monkeypatch.setitem(
        PPOSettings.tuned, "SwitchDoor", PPOSettings.tuned.get("SwitchDoor", {}) | {"clip": 0.5}
    )
    given, out = CONTENTS[archive]["killed"]["ppo-SwitchDoor"], "killed/ppo-SwitchDoor"
    with pytest.raises(F3Error, match=r"settings\.clip was 0\.2 and is now 0\.5"):
        train(**given | {"settings": given["settings"] | {"clip": 0.5}}, out=out)
    assert train(**given, out=out).result["settings"]["clip"] == 0.2
    assert "keeps the settings that it recorded" in caplog.text and "clip=0.2" in caplog.text


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_a_bench_folder_is_finished_and_reports_the_same_totals(archive, f3):
    assert "4 finished before, 0 to do" in f3("bench", "suite.toml", "--out", "bench").stderr
    assert f3("report", "bench", "--out", "now").returncode == 0
    then, now = (json.loads(Path(path).read_text())["entries"] for path in ("report.json", "now/report.json"))
    for old, new in zip(then, now, strict=True):
        for tier, totals in old["validation"]["clean"].items():
            assert totals.items() <= new["validation"]["clean"][tier].items()
        assert old["unseen"]["clean"]["easy"].items() <= new["unseen"]["clean"]["easy"].items()


@pytest.mark.parametrize(("archive", "name"), each("policies"))
def test_each_setting_added_since_says_what_it_was_formerly(archive, name):
    recipe = read_recipe(f"policies/{name}.safetensors")
    cls = agent_class(recipe.agent)
    assert (
        recorded_settings(cls, recipe.settings).keys()
        == make_agent(cls, None, recipe.settings).settings.keys()
    )


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_a_scored_run_passes_the_check_and_gains_shifts_without_losing_an_episode(archive):
    folder = Path("bench/Sokoban-v0/small/ga/seed-1")
    before = load_scores(folder).episodes
    assert score(folder, check=True)[0]["differences"] == []
    assert {"unseen", "novel", "palette"} <= score(folder)[0]["profile"].keys()
    assert {part: load_scores(folder).episodes[part] for part in before} == before


@pytest.mark.parametrize(("archive", "name"), [case for case in each("killed") if "0.1.0" in case.id])
def test_the_listed_defaults_are_those_that_a_run_of_0_1_recorded(archive, name):
    given, recorded = CONTENTS[archive]["killed"][name], recorded_identity(Path("killed", name))
    listed = json.loads((Path(__file__).parents[2] / "benchmarks/defaults-0.1.json").read_text())
    ready = make_agent(
        given["agent"], load_game(given["env"]), listed[recorded.env][given["agent"]] | given["settings"]
    )
    assert ready.settings == recorded_settings(type(ready.agent), recorded.settings)
