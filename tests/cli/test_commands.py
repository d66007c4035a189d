import json
import re
import subprocess
import sys

import pytest
import typer
from PIL import Image

from f3_agents.agents.registry import AGENTS
from f3_agents.cli import app
from f3_envs.registry import GAMES


def test_help_loads_neither_torch_nor_numba():
    code = (
        "import sys, f3_envs, f3_agents.cli as cli\n"
        "cli.app(['--help'], standalone_mode=False)\n"
        "print('loaded:', sorted({'torch', 'numba'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.endswith("loaded: []\n")


def test_help_is_grouped_by_task_and_each_command_has_an_example_that_it_takes(f3):
    assert re.search(r"Score and compare runs\W+score ", f3("--help").stdout)
    commands = dict(typer.main.get_command(app).commands)
    assert all(command.rich_help_panel for command in commands.values())
    commands |= {f"worlds {name}": own for name, own in commands.pop("worlds").commands.items()}
    for name, command in commands.items():
        start, _, arguments = command.epilog.partition(f"f3 {name} ")
        assert start == "Example: " and command.make_context(name, arguments.split()).params
    assert "Example: f3 score runs/ppo" in f3("score", "--help").stdout


@pytest.mark.parametrize(
    ("command", "usage"),
    [
        ("", "COMMAND"),
        ("score", "RUN... "),
        ("compare", "A B [MORE...] "),
        ("eval", "POLICY "),
        ("worlds", "COMMAND"),
        ("worlds show", "WORLDS... "),
    ],
)
def test_help_shows_no_python_types(f3, command, usage):
    text = f3(*command.split(), "--help").stdout
    assert f"[OPTIONS] {usage}" in text
    assert not re.search(r"<(bool|str|int|float|path|list)|[{}]", text)


def test_list_names_every_env_agent_and_setting(f3):
    listing = f3("list").stdout
    assert all(name in listing for name in (*GAMES, *AGENTS))
    assert "the last action repeats" in f3("list", "ppo").stdout


def test_train_then_eval(f3, tmp_path):
    command = (
        "train",
        "ppo",
        "--env",
        "IceSlide",
        "--plan",
        "generalization",
        "--budget",
        700,
        "--out",
        tmp_path,
    )
    trained = f3(*command, "--set", "hidden=8,8", "--set", "num_envs=8", "--tensorboard")
    assert (trained.returncode, "Used 700 steps" in trained.stdout) == (0, True)
    assert json.loads((tmp_path / "result.json").read_text())["settings"]["hidden"] == [8, 8]
    assert len(list((tmp_path / "tensorboard").iterdir())) == 1
    report = json.loads(
        f3("eval", tmp_path, "--json", "--worlds", "classic-1", "classic-3", "--episodes", 2).stdout
    )
    assert [e["exposure"] for e in report["episodes"]] == ["train", "train", "unseen", "unseen"]
    assert {"world", "digest", "seed", "completed", "progress", "steps", "return"} < report["episodes"][
        0
    ].keys()
    assert "validation worlds of generalization" in f3("eval", tmp_path / "policy.safetensors").stdout
    assert "settings.hidden was [8, 8]" in f3(*command).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train pop --env IceSlide", "Did you mean 'ppo'"),
        ("train ppo --env F3/IceSlid-v0", "Did you mean 'F3/IceSlide-v0'"),
        ("train ppo --env IceSlide --set gama=0.9", "Did you mean 'gamma'"),
        ("train ppo --env IceSlide --set gamma=7", "Setting gamma = 7"),
        ("train ppo --env IceSlide --set gamma", "KEY=VALUE"),
        ("train ppo --env IceSlide --budget 0", "budget must be"),
        ("train ppo --env IceSlide --seed -1", "seed must be"),
        ("train ppo --env IceSlide --device quantum", "Use --device cpu"),
        ("train ppo --env IceSlide --env-arg split=test", "cannot be an env argument"),
        ("train pattern --env IceSlide", "does not play IceSlide"),
        ("train missing.py:Agent --env IceSlide", "no file missing.py"),
        ("eval missing.safetensors", "no policy file"),
        ("worlds show classic-9 --env IceSlide", "Unknown IceSlide world"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(f3, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    done = f3(*command.split())
    assert (done.returncode, done.stdout, done.stderr.lstrip().count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("env_id", GAMES)
def test_exported_and_shown_worlds_read_back_the_same(f3, tmp_path, env_id):
    def solved(*worlds):
        rows = json.loads(f3("worlds", "solve", *worlds, "--env", env_id, "--json").stdout)
        return [(row["digest"], row["tier"], row["reference_actions"]) for row in rows]

    export = ("worlds", "export", "easy/train/0..1", "--env", env_id, "--out", tmp_path / "out")
    assert f3(*export).returncode == 0
    (tmp_path / "shown.txt").write_text(f3("worlds", "show", "easy/train/0..1", "--env", env_id).stdout)
    assert solved(tmp_path / "out") == solved(tmp_path / "shown.txt") == solved("easy/train/0..1")
    assert [Image.open(path).format for path in (tmp_path / "out").glob("*.png")] == ["PNG", "PNG"]
    assert "--force" in f3(*export).stderr


def test_arc_without_the_extra_says_what_to_install(f3, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "arc_agi", None)
    done = f3("arc", tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Python 3.12" in done.stderr and "[arc]" in done.stderr


def test_shipped_policies_work_by_name_in_every_command(f3, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "SkylineRun-ppo" in f3("list").stdout
    assert json.loads(f3("eval", "IceSlide-f3", "--worlds", "classic-3", "--json").stdout)["completion"] == 1
    assert f3("watch", "IceSlide-f3", "--gif", "watch.gif").returncode == 0
    assert Image.open("watch.gif").n_frames > 1
    found = json.loads(f3("audit", "SkylineRun-ppo", "--episodes", 60, "--json").stdout)
    assert found["verdict"] == "generalises"
    race = f3(
        "race", "SkylineRun-ppo", "SkylineRun-f3", "--world", "easy/validation/100", "--ghosts", "--json"
    )
    assert [row["completed"] for row in json.loads(race.stdout)["standings"]] == [True, True]
