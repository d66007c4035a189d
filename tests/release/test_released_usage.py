"""A user's folder from each release still opens whole, and gives the same figures under the same keys.

Wording and intervals may change, so no test here holds them.
"""

import csv
import json
from pathlib import Path

import pytest

from f3_agents import compare, evaluate, load_policy, score, train
from tests.release.samples import (
    CONTENTS,
    USAGES,
    assert_still_recorded,
    each,
    every,
    recorded_episodes,
    unpack,
)

# A warning may be dropped or a verdict withheld, so these may be empty or null where they were not.
MAY_BE_EMPTY = ("better", "notice", "notices", "warnings", "departures")
ROUNDING = 1e-4  # a release kept each world's score to four places


def shape(value, path=""):
    """Each key's path with the types found there. The items of a list share one path."""
    if value is not None:
        yield path, type(value).__name__
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}", "key"
            if inner or key not in MAY_BE_EMPTY:
                yield from shape(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from shape(inner, f"{path}[]")


def assert_same_keys_and_types(then, now):
    old, new = set(shape(then)), set(shape(now))
    filled = {path for path, kind in new if kind != "key"}

    def excused(path, kind):
        if kind == "int":  # where a float is whole
            return (path, "float") in old
        return kind != "key" and path.removesuffix("[]").endswith(MAY_BE_EMPTY) and path not in filled

    assert sorted(lost for lost in old - new if not excused(*lost)) == []


def printed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def assert_same_profiles(then, now):
    assert_same_keys_and_types(then, now)
    by_run = {Path(run["run"]): run for run in now}
    assert by_run.keys() == {Path(run["run"]) for run in then}
    for old in then:
        new = by_run[Path(old["run"])]
        kept = {test: new["profile"][test] for test in old["profile"]}
        # Corrected: 0.2 scored a pole that fell as completed.
        if (old["env"], old["metric"]) == ("gym:CartPole-v1", "completion"):
            assert new["metric"] == "return" and all(8 <= steps <= 500 for steps in kept.values())
        else:
            assert (new["metric"], kept) == (old["metric"], pytest.approx(old["profile"], abs=ROUNDING))
        assert old["worlds"].items() <= new["worlds"].items()
        for key in ("env", "plan", "seed", "track", "left_out"):
            assert new[key] == old[key], key
        assert set(new["trained_on"]) == set(old["trained_on"])


def assert_same_rows(then, now):
    def figures(rows):
        return {
            (r["env"], r["test"], r["metric"], key): float(r[key])
            for r in rows
            for key in ("a", "b", "difference")
        }

    old, new = figures(then), figures(now)
    assert {key: new.get(key) for key in old} == pytest.approx(old, abs=2 * ROUNDING)


@each(USAGES, "policies")
def test_a_policy_plays_the_same_episodes(archive, name):
    unpack(archive, f"policies/{name}.", "examples/")
    stored = CONTENTS[archive]["policies"][name]
    played = evaluate(f"policies/{name}.safetensors", **stored["played"]).episodes
    assert [[e.steps, e.completed, pytest.approx(e.total_reward)] for e in played] == stored["episodes"]


@each(USAGES, "killed")
def test_a_killed_run_resumes(archive, name):
    unpack(archive, f"killed/{name}/", "examples/")
    given, out, seen = CONTENTS[archive]["killed"][name], Path("killed", name), []
    before = [row["weights_sha256"] for row in csv.DictReader((out / "curve.csv").read_text().splitlines())]
    result = train(**given, out=out, callback=seen.append).result
    assert seen[0].index == 3
    assert [row["weights_sha256"] for row in result["curve"][:3]] == before[:3]
    assert result["steps_used"] == given["budget"]
    assert load_policy(out, given["agent"]).weights_sha256 == result["weights_sha256"]


@each(USAGES, "trained")
def test_the_same_call_finds_its_run_finished(archive, name):
    unpack(archive, f"{name}/", "runs/ppo/1/", "examples/")
    stored, seen = json.loads(Path(name, "result.json").read_text()), []
    result = train(**CONTENTS[archive]["trained"][name], out=name, callback=seen.append).result
    assert seen == []
    assert (result["weights_sha256"], result["curve"]) == (stored["weights_sha256"], stored["curve"])
    assert_same_keys_and_types(stored, result)


@every(USAGES)
@pytest.mark.parametrize(("suite", "runs"), [("shifts", 4), ("tuning", 1)])
def test_the_same_suite_finds_its_runs_finished(archive, suite, runs, f3):
    unpack(archive, f"{suite}/")
    done = f3("bench", f"{suite}.toml", "--out", suite)
    assert done.returncode == 0 and f"{runs} finished before, 0 to do" in done.stderr


@each(USAGES, "scored", lambda folder: folder != "tuning")
def test_scored_runs_have_the_same_profiles(archive, name, f3):
    unpack(archive, f"{name}/", "examples/")
    stored = CONTENTS[archive]["scored"][name]
    assert_same_profiles(stored["printed"], printed(f3("score", name, *stored["flags"], "--json")))


@every(USAGES)
def test_a_tuning_run_keeps_its_figures_and_episodes(archive):
    """Its figures are of validation worlds, so their names are free to say so."""
    unpack(archive, "tuning/")
    before, [old], [new] = (
        recorded_episodes("tuning"),
        CONTENTS[archive]["scored"]["tuning"]["printed"],
        score("tuning"),
    )
    for figure in old["profile"].values():
        assert pytest.approx(figure, abs=ROUNDING) in new["profile"].values()
    assert_still_recorded(before, "tuning")


@each(USAGES, "scored", lambda folder: folder != "archived" and not folder.endswith("/2"))
def test_scored_runs_pass_the_check(archive, name, f3):
    unpack(archive, f"{name}/", "examples/")
    Path("rooms.sok").unlink()  # a run holds the text of the levels that it was scored on
    stored = CONTENTS[archive]["scored"][name]
    checked = printed(f3("score", name, *stored["flags"], "--check", "--json"))
    assert [run["differences"] for run in checked] == [[]] * len(stored["printed"])


@every(USAGES)
def test_a_scored_run_gains_a_shift_and_keeps_its_own(archive):
    unpack(archive, "runs/ppo/1/")
    before, stored = recorded_episodes("runs"), CONTENTS[archive]["scored"]["runs/ppo/1"]["printed"]
    Path("hall.sok").write_text("#######\n#@ $ .#\n#######\n")
    found = score("runs/ppo/1", shifts=["rooms.sok", "hall.sok"])
    assert found[0]["profile"].keys() - stored[0]["profile"].keys() == {"hall"}
    assert_same_profiles(stored, found)
    assert_still_recorded(before, "runs")


@each(USAGES, "printed", lambda line: not line.startswith("compare"))
def test_a_command_prints_the_same_keys(archive, name, f3):
    unpack(archive, "runs/")
    assert_same_keys_and_types(CONTENTS[archive]["printed"][name], printed(f3(*name.split())))


@each(USAGES, "printed", lambda line: line.startswith("compare"))
def test_a_comparison_has_the_same_keys_attributes_and_rows(archive, name, f3):
    unpack(archive, "runs/", "shifts/", "archived/")
    then, now = CONTENTS[archive]["printed"][name], printed(f3(*name.split()))
    assert_same_keys_and_types(then, now)
    assert_same_rows(then["rows"], now["rows"])
    assert now["seeds"] == then["seeds"]

    found = compare(*name.split()[1:3])
    assert json.loads(json.dumps(found.to_dict())) == now
    for key in ("a", "b", "verdict", "better", "seeds", "warnings"):
        assert getattr(found, key) == now[key], key
    for row, listed in zip(found.rows, now["rows"], strict=True):
        assert all(getattr(row, key) == listed[key] for key in then["rows"][0].keys() - {"counted"})
    overall = tuple(now["overall"][key] for key in ("difference", "low", "high"))
    assert tuple(found.estimate) == tuple(found.overall.estimate()) == overall


def table(text):
    """A CSV file's rows, with numbers as floats and empty cells as None."""

    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    return [{key: cell(value) for key, value in row.items()} for row in csv.DictReader(text.splitlines())]


@each(USAGES, "written")
def test_a_command_writes_the_same_keys_and_columns(archive, name, f3):
    unpack(archive, "shifts/")
    assert f3(*name.split()).returncode == 0
    for file, text in CONTENTS[archive]["written"][name].items():
        read = json.loads if file.endswith(".json") else table
        then, now = read(text), read(Path("out", file).read_text("utf-8"))
        assert_same_keys_and_types(then, now)
        if file == "comparison.csv":
            assert_same_rows(then, now)
