import errno
import json
import os
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest

from f3_agents import train
from f3_agents.storage import files
from f3_envs import F3Error
from tests.toy_agents import ICE, SMALL, TableAgent

TOYS = Path(__file__).parents[1] / "toy_agents.py"
KEYS = ("weights_sha256", "final_sha256", "curve", "steps_used", "evaluation_steps")


def start(out, budget):
    command = [
        "train",
        f"{TOYS}:TableAgent",
        "--env",
        ICE,
        "--plan",
        "single",
        "--budget",
        str(budget),
        "--out",
        out,
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "f3_agents.cli", *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    )
    while not (out / "curve.csv").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


def again(out, budget):
    return train(f"{TOYS}:TableAgent", ICE, plan="single", budget=budget, out=out).result


def test_a_live_run_holds_its_folder_and_a_killed_one_resumes(tmp_path):
    out, budget = tmp_path / "killed", 60_003
    with start(out, budget) as process:
        while (out / "curve.csv").read_text().count("\n") < 4:
            time.sleep(0.005)
        process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(F3Error, match="Another process"):
                again(out, budget)
        finally:
            process.kill()
    assert not (out / "result.json").exists()
    resumed, whole = again(out, budget), again(tmp_path / "whole", budget)
    assert [resumed[key] for key in KEYS] == [whole[key] for key in KEYS]
    for name in ("curve.csv", "policy.safetensors"):
        assert (out / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_ctrl_c_says_how_to_resume(tmp_path):
    with start(tmp_path, 10**9) as process:
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in message) == (130, False)
    assert f"run the same command again:\n  f3 train {TOYS}:TableAgent" in message


def test_two_writers_of_one_file_both_succeed_and_the_last_wins_whole(tmp_path):
    def interrupted():
        yield b"first, "
        files.write_atomically(tmp_path / "file", b"the other writer's longer text")
        yield b"and last"

    files.write_atomically(tmp_path / "file", interrupted())
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"file": b"first, and last"}


def test_a_run_clears_the_drafts_that_a_kill_left_and_no_file_of_the_users(tmp_path):
    for name in (".f3-0123456789abcdef.part", ".video.part"):
        (tmp_path / name).touch()
    train(TableAgent, ICE, plan=SMALL, budget=50, boundaries=1, out=tmp_path)
    assert [file.name for file in tmp_path.glob("*.part")] == [".video.part"]


def test_a_full_disk_at_any_write_loses_nothing(tmp_path, monkeypatch):
    arguments = {"plan": SMALL, "budget": 500, "boundaries": 3}
    whole = train(TableAgent, ICE, **arguments).result
    for writes in range(10):
        allowed = iter(range(writes))

        def fsync(descriptor, allowed=allowed):
            if next(allowed, None) is None:
                os.ftruncate(descriptor, 10)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        out = tmp_path / str(writes)
        with monkeypatch.context() as patch, pytest.raises(F3Error, match="No space left"):
            patch.setattr(files.os, "fsync", fsync)
            train(TableAgent, ICE, out=out, **arguments)
        assert not list(out.glob("*.part"))
        resumed = train(TableAgent, ICE, out=out, **arguments).result
        assert [resumed[key] for key in KEYS] == [whole[key] for key in KEYS]


def test_a_finished_run_is_not_trained_again(tmp_path):
    first, seen = train(TableAgent, ICE, plan=SMALL, budget=99, out=tmp_path).result, []
    assert train(TableAgent, ICE, plan=SMALL, budget=99, out=tmp_path, callback=seen.append).result == first
    assert (seen, json.loads((tmp_path / "result.json").read_text())) == ([], first)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"settings": {"rate": 0.1}}, "settings.rate was 0.5 and is now 0.1"),
        ({"env_args": {"twists": {"palette": 1}}}, "env_args.twists was None"),
        ({"plan": "single"}, "worlds.train was"),
    ],
)
def test_another_run_is_refused_with_the_difference(tmp_path, change, message):
    arguments = {"plan": SMALL, "budget": 99, "out": tmp_path}
    train(TableAgent, ICE, **arguments)
    with pytest.raises(F3Error, match=message):
        train(TableAgent, ICE, **arguments | change)


def test_a_change_to_a_file_that_the_agent_imports_is_refused(tmp_path):
    (tmp_path / "rates_of_mine.py").write_text("RATE = 0.5\n")
    (tmp_path / "mine.py").write_text(
        "import rates_of_mine\nfrom tests.toy_agents import *\nclass Mine(TableAgent): pass\n"
    )
    arguments = {"plan": SMALL, "budget": 99, "out": tmp_path / "run"}
    train(f"{tmp_path}/mine.py:Mine", ICE, **arguments)
    (tmp_path / "rates_of_mine.py").write_text("RATE = 0.6\n")
    with pytest.raises(F3Error, match="source has changed"):
        train(f"{tmp_path}/mine.py:Mine", ICE, **arguments)


def test_a_setting_that_was_given_and_is_now_left_out_is_refused(tmp_path):
    arguments = {"plan": SMALL, "budget": 99, "boundaries": 1, "out": tmp_path}
    train("ga", ICE, settings={"mutation": 0.123}, **arguments)
    with pytest.raises(F3Error, match=r"settings\.mutation was 0\.123"):
        train("ga", ICE, **arguments)


@pytest.mark.parametrize("edited", ["__init__.py", "parts/__init__.py", "parts/rates.py", "parts/deep.py"])
def test_a_change_anywhere_in_an_agents_package_is_refused(tmp_path, monkeypatch, edited):
    name = f"package_{zlib.crc32(edited.encode())}"
    files = {
        "__init__.py": "",
        "agent.py": "from .parts import rates\nfrom tests.toy_agents import *\nclass Mine(TableAgent): pass\n",
        "parts/__init__.py": "",
        "parts/rates.py": "from .deep import RATE",
        "parts/deep.py": "RATE = 0.5",
    }
    (tmp_path / name / "parts").mkdir(parents=True)
    for file, text in files.items():
        (tmp_path / name / file).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    arguments = {"plan": SMALL, "budget": 9, "boundaries": 1, "out": tmp_path / "run"}
    train(f"{name}.agent:Mine", ICE, **arguments)
    (tmp_path / name / edited).write_text(files[edited] + "\n# edited")
    with pytest.raises(F3Error, match="source has changed"):
        train(f"{name}.agent:Mine", ICE, **arguments)


def test_a_curve_that_a_spreadsheet_holds_open_does_not_end_the_run(tmp_path, monkeypatch, caplog):
    def replace(draft, target, honest=Path.replace):
        if target.suffix == ".csv":
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return honest(draft, target)

    monkeypatch.setattr(Path, "replace", replace)
    assert len(train(TableAgent, ICE, plan=SMALL, budget=99, boundaries=2, out=tmp_path).result["curve"]) == 3
    assert "close the program that has it open" in caplog.text


def test_a_file_system_without_locks_never_blocks_a_resume(tmp_path, monkeypatch, caplog):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    (tmp_path / ".lock").write_text("1\nanother-machine\n")
    assert train(TableAgent, ICE, plan=SMALL, budget=99, out=tmp_path).result["steps_used"] == 99
    assert "cannot be locked" in caplog.text
