"""Work in other processes, and users' files, which each process executes once."""

import contextlib
import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path, PureWindowsPath

import gymnasium as gym
import psutil
import pytest

from f3_envs import F3Error, progress
from f3_envs.processes import Worker, WorkerDied, results_of, tell_parent
from f3_envs.sources import import_location, module_file


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def in_worker(task):
    worker = Worker.borrow()
    try:
        worker.submit(task)
        return worker.result()
    finally:
        worker.give_back()


def test_a_worker_has_the_callers_present_surroundings(tmp_path, monkeypatch):
    def look():
        return os.getpid(), Path.cwd(), os.environ.get("PAY"), sys.path[0], os.environ.get("PYTHONSAFEPATH")

    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    first = in_worker(look)
    assert in_worker(look) == first and first[0] != os.getpid()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "queue.py").write_text("raise RuntimeError('This is not the queue of Python.')")
    assert in_worker(look)[1] == tmp_path
    monkeypatch.setenv("PAY", "5")
    assert in_worker(look)[2] == "5"
    sys.path.insert(0, str(tmp_path / "more"))
    assert in_worker(look)[3:] == (str(tmp_path / "more"), None)


def test_a_worker_has_the_envs_that_are_registered_at_the_time(monkeypatch):
    unsendable = gym.envs.registration.EnvSpec("Odd-v0", "odd:Odd", kwargs={"steps": (n for n in "ab")})
    monkeypatch.setitem(gym.registry, "Odd-v0", unsendable)
    for limit in (3, 7):
        spec = gym.envs.registration.EnvSpec(
            "Mine-v0", lambda: gym.make("CartPole-v1"), max_episode_steps=limit
        )
        monkeypatch.setitem(gym.registry, "Mine-v0", spec)
        assert in_worker(lambda: gym.spec("Mine-v0").max_episode_steps) == limit


def test_a_worker_that_imported_an_edited_file_is_not_used_again(tmp_path):
    (tmp_path / "edited_main.py").write_text("import edited_part\ndef pay(): return edited_part.PAY")
    for pay in (1, 22):
        (tmp_path / "edited_part.py").write_text(f"PAY = {pay}")
        assert in_worker(import_location(str(tmp_path / "edited_main.py")).pay) == pay


def test_an_error_names_the_users_line_and_prints_go_to_stderr(tmp_path, capfd):
    (tmp_path / "faulty.py").write_text(
        "import json, os\ndef fail():\n    os.write(1, b'hello')\n    json.loads('')"
    )
    with pytest.raises(F3Error, match=r"JSONDecodeError.*\(faulty.py, line 4, in fail\)"):
        in_worker(import_location(str(tmp_path / "faulty.py")).fail)
    assert capfd.readouterr() == ("", "hello")


def test_a_task_that_overruns_or_dies_keeps_its_messages():
    heard = []
    with contextlib.closing(Worker()) as worker:
        worker.submit(lambda: (tell_parent("begun"), time.sleep(600)))
        while not heard:
            assert not worker.wait(0.05, heard.append)
    with contextlib.closing(Worker()) as worker, pytest.raises(WorkerDied, match="exit code 3"):
        worker.submit(lambda: (tell_parent("dying"), os._exit(3)))
        worker.wait(on_message=heard.append)
    assert heard == ["begun", "dying"]


def test_a_daemon_process_can_have_a_worker(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)  # as Dask's workers are
    with contextlib.closing(Worker()) as worker:
        worker.submit(os.getppid)
        assert worker.result() == os.getpid()


def test_results_come_in_order_with_each_workers_progress(tmp_path):
    def task(number):
        (tmp_path / str(number)).touch()
        progress.listener()(0.5)
        while not (tmp_path / "both").exists():
            time.sleep(0.01)
        return number, os.getpid()

    def hear(share):
        heard.append(share)
        if share == 0.5:
            (tmp_path / "both").touch()

    heard = []
    with progress.heard_by(hear):
        numbers, pids = zip(*results_of([functools.partial(task, n) for n in range(2)], 2), strict=True)
    assert (numbers, len(set(pids)), heard) == ((0, 1), 2, [0.25, 0.5, 0.75, 1])


def test_short_work_does_not_wait_for_workers_and_an_error_stops_the_rest():
    def fail():
        raise F3Error("No luck.")

    before, done = set(multiprocessing.active_children()), []
    assert results_of([os.getpid] * 3, 3) == [os.getpid()] * 3
    with pytest.raises(F3Error, match="No luck"):
        results_of([fail, lambda: done.append(1)], 2)
    assert not done and set(multiprocessing.active_children()) <= before


SCRIPT = """
import os, re, sys
from f3_envs.processes import Worker
print("started", file=open("log", "a"))
def stick():
    os.rename("log", f"{os.getpid()}.pid")
    re.match("(a+)+$", "a" * 99 + "b")  # compiled code, which lets no other thread run
worker = Worker()
worker.submit(stick)
worker.result()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a thread must be able to run")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_stuck_worker_ends_with_its_parent_and_never_runs_the_script(tmp_path, how):
    (tmp_path / "script.py").write_text(SCRIPT)
    restore = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, preexec_fn=restore) as parent:
        while not (files := list(tmp_path.glob("*.pid"))):
            assert parent.poll() is None
            time.sleep(0.02)
        worker = psutil.Process(int(files[0].stem))
        parent.send_signal(getattr(signal, how))
    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                worker.kill()
                pytest.fail("The worker outlived its parent.")
            time.sleep(0.02)
    assert files[0].read_text() == "started\n"


def write(folder, **texts):
    """Each file adds its name to `folder/log` when it is executed."""
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        note = f"with open({str(folder / 'log')!r}, 'a') as log: log.write('{name} ')\n"
        (folder / f"{name}.py").write_text(note + text)


def test_a_file_is_executed_again_only_when_it_or_an_import_has_changed(tmp_path):
    write(tmp_path, once_top="from once_part import PAY", once_part="PAY = 1")
    top = str(tmp_path / "once_top.py")
    assert import_location(top) is import_location(top)
    write(tmp_path, once_part="PAY = 1 / 0")
    with pytest.raises(ZeroDivisionError):
        import_location(top)
    write(tmp_path, once_part="PAY = 22")
    assert import_location(top).PAY == import_location(top).PAY == 22
    assert (tmp_path / "log").read_text() == "once_top once_part " * 3


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_file_that_is_both_named_and_imported_is_executed_once(tmp_path, order):
    write(tmp_path, **{f"{order}_a": f"from {order}_b import GAME", f"{order}_b": "GAME = object()"})
    first, second = (import_location(str(tmp_path / f"{order}_{name}.py")) for name in order)
    assert first.GAME is second.GAME


def test_files_in_two_folders_keep_their_own_helpers_of_one_name(tmp_path):
    for name in "ab":
        write(tmp_path / name, agent="from same_name import Agent", same_name="class Agent: pass")
    for name in "aba":
        found = import_location(str(tmp_path / name / "agent.py")).Agent
        assert module_file(found.__module__) == tmp_path / name / "same_name.py"
    assert (tmp_path / "a" / "log").read_text() == "agent same_name "

    def home_in_worker():
        return module_file(import_location(str(tmp_path / "b" / "agent.py")).Agent.__module__).parent.name

    assert in_worker(home_in_worker) == "b"


def test_files_on_two_drives_travel_to_a_cluster():
    from f3_agents.runner.cluster import _place

    folders = [PureWindowsPath(name) for name in ("C:/me/agents", "c:/me/lib", "D:/games")]
    files = [folder / "part" / "a.py" for folder in folders]
    assert [_place(file, folders) for file in files] == [
        "0/agents/part/a.py",
        "0/lib/part/a.py",
        "1/part/a.py",
    ]
    assert [_place(folder, folders) for folder in folders] == ["0/agents", "0/lib", "1"]


def test_a_clusters_worker_imports_the_copy_that_was_sent_and_not_its_own(tmp_path):
    from f3_agents.runner.executors import run_in_process

    class Job:
        def run(self, folder):
            raise F3Error(import_location("travelled").WHICH)

    for name in ("own", "sent"):
        write(tmp_path / name, travelled=f"WHICH = {name!r}")
    sys.path.insert(0, str(tmp_path / "own"))
    assert run_in_process(Job(), tmp_path, print, threading.Event(), None, [tmp_path / "sent"]) == "sent"


def test_the_thread_limit_reaches_a_library_that_is_imported_between_two_runs():
    code = """
import threadpoolctl
from f3_envs.randomness import limited_threads
with limited_threads(2):
    before = len(threadpoolctl.threadpool_info())
import scipy.linalg
with limited_threads(2):
    counts = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
assert len(counts) > before and set(counts) == {2}, counts
"""
    subprocess.run([sys.executable, "-c", code], check=True)
