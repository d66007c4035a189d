"""What each release stored goes on loading, playing the same episodes and resuming."""

import json
from pathlib import Path

import pytest

from f3_agents import evaluate, score
from tests.release.samples import (
    CONTENTS,
    ZOOS,
    assert_resumes,
    assert_still_recorded,
    each,
    every,
    recorded_episodes,
    unpack,
)


@each(ZOOS, "policies")
def test_a_policy_plays_the_same_episodes(archive, name):
    unpack(archive, f"policies/{name}.")
    played = evaluate(f"policies/{name}.safetensors", **CONTENTS[archive]["played"]).episodes
    expected = CONTENTS[archive]["policies"][name]
    if name.startswith("f3-") and "SkylineRun" not in name:  # its memory is played by today's controller
        assert sum(e.completed for e in played) >= sum(completed for _, completed, _ in expected)
        assert name == "f3-Rulebook" or sum(e.steps for e in played) <= 1.1 * sum(
            steps for steps, *_ in expected
        )
    else:
        assert [[e.steps, e.completed, pytest.approx(e.total_reward)] for e in played] == expected
    assert {episode.exposure for episode in played} == {"unseen"}


@each(ZOOS, "killed")
def test_a_killed_run_resumes(archive, name):
    unpack(archive, f"killed/{name}/")
    assert_resumes(CONTENTS[archive]["killed"][name], Path("killed", name))


def assert_same_totals(old, new):
    assert {key: new[key] for key in old} == pytest.approx(old)


@every(ZOOS)
def test_a_bench_folder_is_finished_and_reports_the_same_totals(archive, f3):
    unpack(archive, "bench/")
    assert "4 finished before, 0 to do" in f3("bench", "suite.toml", "--out", "bench").stderr
    assert f3("report", "bench", "--out", "now").returncode == 0
    then, now = (json.loads(Path(path).read_text())["entries"] for path in ("report.json", "now/report.json"))
    for old, new in zip(then, now, strict=True):
        for tier, totals in old["validation"]["clean"].items():
            assert_same_totals(totals, new["validation"]["clean"][tier])
        assert_same_totals(old["unseen"]["clean"]["easy"], new["unseen"]["clean"]["easy"])


@every(ZOOS)
def test_a_scored_run_passes_the_check_and_gains_shifts_without_losing_an_episode(archive):
    unpack(archive, "bench/")
    folder = Path("bench/Sokoban-v0/small/ga/seed-1")
    before = recorded_episodes(folder)
    assert score(folder, check=True)[0]["differences"] == []
    assert {"unseen", "novel", "palette"} <= score(folder)[0]["profile"].keys()
    assert_still_recorded(before, folder)
