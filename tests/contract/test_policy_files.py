import json
import shutil
from pathlib import Path

import pytest

from f3_agents import evaluate, load_policy, train
from f3_agents.storage.files import load_tree, save_tree
from f3_envs import F3Error
from tests.toy_agents import ICE, SMALL, TableAgent

SAMPLES = Path(__file__).parents[1] / "samples"
WORLDS = ["easy/train/0", "easy/validation/0", "classic-1"]


@pytest.fixture(scope="module")
def trained():
    return train(TableAgent, ICE, plan=SMALL, budget=2000)


@pytest.fixture
def file(trained, tmp_path):
    trained.policy.save(tmp_path / "policy.safetensors")
    return tmp_path / "policy.safetensors"


def exposures(policy):
    return [episode.exposure for episode in evaluate(policy, worlds=WORLDS, episodes=1).episodes]


def test_format_2_keeps_the_record(trained, file):
    policy = load_policy(file, TableAgent)
    assert policy.weights_sha256 == trained.result["weights_sha256"]
    assert (policy.plan, policy.record["steps"]) == (SMALL, 2000)
    assert policy.record["report"]["validation"] == trained.result["validation"]
    assert exposures(policy) == ["train", "validation", "unseen"]
    before = file.read_bytes()
    evaluate(file, split="test", agent=TableAgent)
    assert file.read_bytes() == before


def test_format_1_and_its_descendants_never_call_a_world_unseen(trained, file):
    trained.policy.save(file, bare=True)
    assert load_tree(file, "policy", 2)[0] == 1
    assert exposures(load_policy(file, TableAgent)) == ["unknown"] * 3
    child = train(TableAgent, ICE, plan=SMALL, budget=2000, start_from=file)
    assert child.result["curve"][0]["weights_sha256"] == trained.result["weights_sha256"]
    assert exposures(child.policy) == ["train", "validation", "unknown"]


def test_a_descendant_inherits_exposure(file):
    child = train(TableAgent, ICE, plan="single", budget=100, start_from=file).policy
    assert exposures(child) == ["train", "validation", "train"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: raw[:-9], "cut off"),
        (lambda raw: raw[:20], "cut off"),
        (lambda raw: b"", "cut off"),
        (lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]), "altered"),
        (lambda raw: raw.replace(b'\\"steps\\": 2000', b'\\"steps\\": 1000'), "altered"),
        (lambda raw: raw.replace(b'\\"format\\": 2', b'\\"format\\": 3'), "Upgrade f3-suite"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(file, damage, message):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(F3Error, match=message):
        load_policy(file, TableAgent)


def test_another_games_or_agents_policy_is_refused(file):
    with pytest.raises(F3Error, match="made for F3/IceSlide-v0"):
        evaluate(file, "SkylineRun", agent=TableAgent)
    with pytest.raises(F3Error, match="made for F3/IceSlide-v0"):
        train(TableAgent, "Sokoban", start_from=file)
    with pytest.raises(F3Error, match="agent TableAgent, not of ppo"):
        load_policy(file, "ppo")
    with pytest.raises(F3Error, match="made for obs_mode='cells'"):
        evaluate(file, agent=TableAgent, env_args={"obs_mode": "rgb"})


def test_a_policy_file_never_causes_an_import(file, tmp_path):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    _, tree = load_tree(file, "policy", 2)
    for built_in in (True, False):
        save_tree(file, "policy", 2, tree | {"agent": f"{tmp_path}/mine.py:Agent", "built_in": built_in})
        with pytest.raises(F3Error):
            load_policy(file)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("name", "exposure"), [("policy-format-1", "unknown"), ("policy-format-2", "train")])
def test_the_stored_sample_of_each_policy_format_plays(name, exposure):
    (episode,) = evaluate(SAMPLES / f"{name}.safetensors", worlds="classic-1", episodes=1).episodes
    assert (episode.completed, episode.steps, episode.exposure) == (True, 2, exposure)


def test_the_stored_samples_of_a_checkpoint_and_a_result_are_read(tmp_path):
    expected = json.loads((SAMPLES / "run-format-1" / "result.json").read_text())
    shutil.copytree(SAMPLES / "run-format-1", tmp_path / "finished")
    (tmp_path / "stopped").mkdir()
    shutil.copy(SAMPLES / "checkpoint-format-1.safetensors", tmp_path / "stopped" / "checkpoint.safetensors")
    arguments = {"plan": "single", "budget": 400, "boundaries": 4}
    agent, seen = f"{SAMPLES}/counting_agent.py:CountingAgent", []
    read = train(agent, ICE, out=tmp_path / "finished", **arguments).result
    assert read["conditions"].items() >= expected["conditions"].items()
    assert (read | {"conditions": expected["conditions"]}).items() >= expected.items()
    resumed = train(agent, ICE, out=tmp_path / "stopped", callback=seen.append, **arguments).result
    assert (resumed["curve"], seen[0].index) == (expected["curve"], 3)
