"""A user's folder from each release still opens whole, and gives the same figures.

Wording and intervals may change, so no test here holds them.
"""

import json
from importlib.metadata import version
from pathlib import Path

import pytest

from f3_agents import compare, evaluate, score, train
from tests.release.samples import (
    CONTENTS,
    USAGES,
    assert_resumes,
    assert_still_recorded,
    each,
    every,
    having,
    recorded_episodes,
    unpack,
)

ROUNDING = 1e-4  # a release kept each world's score to four places
SB3 = "stable-baselines3"


def printed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def assert_same_profiles(then, now):
    by_run = {Path(run["run"]): run for run in now}
    assert by_run.keys() == {Path(run["run"]) for run in then}
    for old in then:
        new = by_run[Path(old["run"])]
        if old["env"].startswith("F3/") and "trained" in old["profile"]:
            # Corrected: `trained` took in medium worlds, where `unseen` has only easy ones.
            assert 0 < new["worlds"]["trained"] <= old["worlds"]["trained"]
            old = old | {
                key: {k: v for k, v in old[key].items() if k != "trained"} for key in ("profile", "worlds")
            }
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
            if r["test"] != "trained" or not r["env"].startswith("F3/")  # corrected, as in a profile
            for key in ("a", "b", "difference")
        }

    old, new = figures(then), figures(now)
    assert {key: new.get(key) for key in old} == pytest.approx(old, abs=2 * ROUNDING)


@each(USAGES, "policies")
def test_a_policy_plays_the_same_episodes(archive, name):
    unpack(archive, f"policies/{name}.", "examples/")
    stored = CONTENTS[archive]["policies"][name]
    played = evaluate(f"policies/{name}.safetensors", **stored["played"]).episodes
    if (
        name == "f3"
    ):  # today's controller explores in another way, and must have learned as much by the last level
        assert played[-1].completed and played[-1].steps <= 1.2 * stored["episodes"][-1][0]
    else:
        assert [[e.steps, e.completed, pytest.approx(e.total_reward)] for e in played] == stored["episodes"]


@each(USAGES, "killed")
def test_a_killed_run_resumes(archive, name):
    unpack(archive, f"killed/{name}/", "examples/")
    assert_resumes(CONTENTS[archive]["killed"][name], Path("killed", name))


@each(USAGES, "trained")
def test_the_same_call_finds_its_run_finished(archive, name):
    unpack(archive, f"{name}/", "runs/ppo/1/", "examples/")
    stored, seen = json.loads(Path(name, "result.json").read_text()), []
    if stored["agent"].startswith("stable_baselines3:") and stored["versions"][SB3] != version(SB3):
        pytest.skip("Another release of the library is another agent.")
    result = train(**CONTENTS[archive]["trained"][name], out=name, callback=seen.append).result
    assert seen == []
    assert (result["weights_sha256"], result["curve"]) == (stored["weights_sha256"], stored["curve"])
    assert stored.keys() <= result.keys()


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


@each(USAGES, "printed", lambda line: line.startswith("compare"))
def test_a_comparison_of_stored_runs_has_the_same_rows(archive, name, f3):
    unpack(archive, "runs/", "shifts/", "archived/")
    then, now = CONTENTS[archive]["printed"][name], printed(f3(*name.split()))
    assert_same_rows(then["rows"], now["rows"])
    assert json.loads(json.dumps(compare(*name.split()[1:3]).to_dict())) == now


@every(USAGES)
def test_stored_runs_give_a_report_with_the_same_totals(archive, f3):
    unpack(archive, "shifts/")
    ((line, files),) = (item for item in CONTENTS[archive]["written"].items() if item[0].startswith("report"))
    assert f3(*line.split()).returncode == 0
    then, now = json.loads(files["report.json"]), json.loads(Path("out/report.json").read_text())
    for old, new in zip(then["entries"], now["entries"], strict=True):
        assert new["unseen"]["clean"]["easy"] == pytest.approx(old["unseen"]["clean"]["easy"])


@every(having("text"))
def test_a_text_run_keeps_its_score_and_asks_for_no_turn_again(archive, f3):
    unpack(archive, "text/")
    turns = Path("text/turns.jsonl").read_bytes()
    (old,), (new,) = (
        CONTENTS[archive]["text"],
        printed(f3("score", "text", "--agent", "own_method.py:reply", "--worlds", 2, "--json")),
    )
    assert new["profile"] == pytest.approx(old["profile"]) and Path("text/turns.jsonl").read_bytes() == turns


@every(having("limits"))
def test_a_report_shows_stored_safe_ranges(archive, f3):
    unpack(archive, "limited/")
    assert f3("report", "limited", "--out", "out").returncode == 0
    (found,) = CONTENTS[archive]["limits"]["limits"]
    assert f"{found['low']:g} to {found['high']:g}" in Path("out/report.html").read_text("utf-8")
