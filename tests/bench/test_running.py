import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from distributed import LocalCluster

from f3_agents.storage.scores import load_scores

TOYS = Path(__file__).parents[1] / "toy_agents.py"
AGENTS = """
import os, pathlib, signal, time
from toys import TableAgent

class Table(TableAgent):
    def checkpoint(self):
        self.calls = getattr(self, "calls", 0) + 1
        trap = pathlib.Path(TRAP)
        if self.calls == 3 and trap.exists():
            order = trap.read_text()
            trap.unlink()
            os.kill(os.getpid(), signal.SIGKILL) if order == "die" else time.sleep(60)
        return super().checkpoint()

class Broken(TableAgent):
    def train(self, run):
        raise RuntimeError("no luck")

class Quitter(TableAgent):
    def train(self, run):
        raise SystemExit(0) if run.seed == 1 else os._exit(0)

class Hung(TableAgent):
    def train(self, run):
        time.sleep(600)
"""
SUITE = """
agents = [{agents}]
envs = "IceSlide"
plans = [{{ name = "small", train = "easy/train/0..9", validation = "easy/validation/0..1", test = "easy/test/0..2" }}]
seeds = [1, 2]
budget = 3000
{more}
"""


def make_suite(folder, agents='"mine.py:Table"', more=""):
    shutil.copy(TOYS, folder / "toys.py")
    (folder / "mine.py").write_text(AGENTS.replace("TRAP", repr(str(folder / "trap"))))
    (folder / "suite.toml").write_text(SUITE.format(agents=agents, more=more))
    return folder / "suite.toml"


def outcomes(out):
    found = {}
    for path in out.rglob("result.json"):
        result, scores = json.loads(path.read_text()), load_scores(path.parent)
        found[result["agent"], result["seed"]] = (
            result["weights_sha256"],
            result["curve"],
            scores.to_dict()["episodes"],
        )
    return found


def local_cluster():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def bench(suite, out, *options):
    return [sys.executable, "-m", "f3_agents.cli", "bench", suite, "--out", out, *options]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-worker")
    subprocess.run(bench(make_suite(folder), folder / "out", "--workers", "1"), check=True)
    return folder


@pytest.fixture(scope="module")
def reference(finished):
    assert len(outcomes(finished / "out")) == 2
    return outcomes(finished / "out")


def test_failed_runs_are_listed_and_the_others_go_on(f3, tmp_path, reference):
    suite, out = make_suite(tmp_path, '"mine.py:Broken", "mine.py:Table"'), tmp_path / "out"
    (tmp_path / "trap").write_text("die")
    first = f3("bench", suite, "--out", out, "--workers", 1)
    assert (first.returncode, first.stdout.count("RuntimeError: no luck")) == (1, 2)
    assert "Table on IceSlide, small, seed 1. Its worker died (signal 9)" in first.stdout
    assert "1 of 4 runs are finished" in first.stdout
    second = f3("bench", make_suite(tmp_path), "--out", out, "--workers", 2)
    assert (second.returncode, "1 finished before, 1 to do" in second.stderr) == (0, True)
    assert outcomes(out) == reference

    assert "budget was 3000 and is now 50" in f3("bench", suite, "--out", out, "--budget", 50).stderr
    assert "tested another way" in f3("bench", make_suite(tmp_path, more="episodes = 1"), "--out", out).stderr
    make_suite(tmp_path)
    with (tmp_path / "toys.py").open("a") as file:
        file.write("# edited\n")
    assert "source has changed" in f3("bench", suite, "--out", out).stderr


def test_two_workers_and_a_killed_bench_give_the_same_results(f3, tmp_path, reference):
    suite, out = make_suite(tmp_path), tmp_path / "out"
    (tmp_path / "trap").write_text("wait")
    with subprocess.Popen(bench(suite, out, "--workers", "2")) as process:
        while (tmp_path / "trap").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert f3("bench", suite, "--out", out, "--workers", 2).returncode == 0
    assert outcomes(out) == reference


def test_dask_gives_the_same_results_without_shared_files(f3, tmp_path, reference, monkeypatch):
    from f3_agents.runner import executors

    sent, honest = [], executors.run_in_process
    monkeypatch.setattr(
        executors,
        "run_in_process",
        lambda job, folder, *rest: sent.append((job.agent, str(folder))) or honest(job, folder, *rest),
    )
    with local_cluster() as cluster:
        done = f3(
            "bench", make_suite(tmp_path), "--out", tmp_path / "out", "--scheduler", cluster.scheduler_address
        )
    assert done.returncode == 0, done.stdout
    assert outcomes(tmp_path / "out") == reference
    assert len(sent) == 2 and str(tmp_path) not in str(sent)


def test_a_tuning_suite_plays_no_test_world(f3, tmp_path):
    suite = make_suite(tmp_path, '"random"', 'test = false\nworlds = "easy/validation/100..101"')
    assert f3("bench", suite, "--out", tmp_path / "out", "--shard", "1/2").returncode == 0
    ((_, _, episodes),) = outcomes(tmp_path / "out").values()
    assert set(episodes) == {"trained", "validation/clean", "tuning", "sticky", "palette", "distractors"}
    assert not any(
        "test" in world or "classic" in world for own in episodes.values() for world in own["world"]
    )


def test_an_agent_that_exits_or_hangs_is_not_finished(f3, tmp_path):
    quit_ = f3("bench", make_suite(tmp_path, '"mine.py:Quitter"'), "--out", tmp_path / "out")
    assert (quit_.returncode, "0 of 2 runs" in quit_.stdout) == (1, True)
    assert "raised SystemExit" in quit_.stdout and "died (exit code 0)" in quit_.stdout
    hung = f3("bench", make_suite(tmp_path, '"mine.py:Hung"'), "--out", tmp_path / "out", "--max-seconds", 1)
    assert (hung.returncode, hung.stdout.count("stopped after 1 seconds")) == (1, 2)


@pytest.mark.parametrize("name", ["policy.safetensors", "result.json", "scores.json.gz"])
def test_a_damaged_run_is_listed_and_the_others_go_on(f3, tmp_path, finished, name):
    out = shutil.copytree(finished / "out", tmp_path / "out")
    (file,) = out.rglob(f"seed-1/{name}")
    file.write_bytes(file.read_bytes()[:-40])
    done = f3("bench", finished / "suite.toml", "--out", out)
    assert (done.returncode, "1 of 2 runs" in done.stdout, name in done.stdout) == (1, True, True)
    if name != "policy.safetensors":  # which a report never reads
        report = f3("report", out)
        assert (report.returncode, f"Left out: {file.parent} (damaged)" in report.stderr) == (0, True)
