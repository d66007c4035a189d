"""What each release stored goes on loading, playing the same episodes and resuming."""

import csv
import json
from pathlib import Path

import pytest

from f3_agents import evaluate, load_policy, score, train
from tests.release.samples import (
    CONTENTS,
    ZOOS,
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
    assert [[e.steps, e.completed, pytest.approx(e.total_reward)] for e in played] == expected
    assert {episode.exposure for episode in played} == {"unseen"}


@each(ZOOS, "killed")
def test_a_killed_run_resumes(archive, name):
    unpack(archive, f"killed/{name}/")
    given, out, seen = CONTENTS[archive]["killed"][name], Path("killed", name), []
    before = [row["weights_sha256"] for row in csv.DictReader((out / "curve.csv").read_text().splitlines())][
        :3
    ]
    result = train(**given, out=out, callback=seen.append).result
    assert seen[0].index == 3
    assert [row["weights_sha256"] for row in result["curve"][:3]] == before
    assert result["steps_used"] == given["budget"] or given["agent"] == "f3"
    assert load_policy(out).weights_sha256 == result["weights_sha256"]


@every(ZOOS)
def test_a_bench_folder_is_finished_and_reports_the_same_totals(archive, f3):
    unpack(archive, "bench/")
    assert "4 finished before, 0 to do" in f3("bench", "suite.toml", "--out", "bench").stderr
    assert f3("report", "bench", "--out", "now").returncode == 0
    then, now = (json.loads(Path(path).read_text())["entries"] for path in ("report.json", "now/report.json"))
    for old, new in zip(then, now, strict=True):
        for tier, totals in old["validation"]["clean"].items():
            assert totals.items() <= new["validation"]["clean"][tier].items()
        assert old["unseen"]["clean"]["easy"].items() <= new["unseen"]["clean"]["easy"].items()


@every(ZOOS)
def test_a_scored_run_passes_the_check_and_gains_shifts_without_losing_an_episode(archive):
    unpack(archive, "bench/")
    folder = Path("bench/Sokoban-v0/small/ga/seed-1")
    before = recorded_episodes(folder)
    assert score(folder, check=True)[0]["differences"] == []
    assert {"unseen", "novel", "palette"} <= score(folder)[0]["profile"].keys()
    assert_still_recorded(before, folder)
