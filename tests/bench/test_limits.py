"""`f3 limits`, on an env whose failure rate is known at every load."""

import gc
import json
import os
from pathlib import Path

import numpy as np
import pytest

from f3_agents import audit, import_policy, limits, score
from f3_agents.evaluation.limits.search import Search, steps_to
from f3_agents.results.report.build import write_report
from f3_agents.results.stats.rates import is_shown_below
from f3_envs import F3Error, GymGame
from tests.bench import crane
from tests.bench.crane import BY_RETURN, Crane, Driver, Risk

OWN = ("--env", "tests.bench.crane:BY_RETURN", "--agent", "tests.bench.crane:Driver")


class Drawn(Crane):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def render(self):
        return np.full((8, 8, 3), 100 * self.load, np.uint8)


class Crashing(Drawn):
    def render(self):
        os._exit(3)


DRAWN, CRASHING = GymGame(Drawn, "Drawn", headline="return"), GymGame(Crashing, "Crashing", headline="return")


class Paid(Crane):
    def step(self, action):
        obs, pay, *ends, _ = super().step(action)
        return obs, 0.0, *ends, {"profit": pay}


PAID = GymGame(Paid, "Paid", headline="info.profit")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def search(vary, game=BY_RETURN, share=0.0, **more):
    return limits(crane.imported("run", game, share), vary, env=game, agent=Driver, fail_below=1, **more)


@pytest.mark.parametrize("kind", ["cliff", "slope", "floor", "pocket"])
def test_simulated_searches_are_safe_and_cover_most_of_the_range(kind):
    """benchmarks/limits.py does the same through the whole command."""
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        risk = crane.drawn_risk(rng, kind)
        own = Search(lambda load, count, risk=risk: rng.binomial(count, risk(load)), 0.1)
        ends = [own.edge(1.0, end) for end in crane.SEARCHED] if own.holds(1.0) else [None, None]
        found.append(crane.judged(risk, *ends))
    safe, covered = np.mean(found, axis=0)
    assert safe >= 0.95 and covered >= 0.8


def test_a_rate_on_the_line_is_seldom_shown_to_be_below_it_however_often_we_look():
    counts = (np.random.default_rng(0).random((300, 400)) < 0.1).cumsum(1).tolist()
    claims = [any(is_shown_below(own[n - 1], n, 0.1, 0.05) for n in range(5, 401, 5)) for own in counts]
    assert np.mean(claims) <= 0.05
    assert is_shown_below(0, 51, 0.1, 0.025) and not is_shown_below(0, 50, 0.1, 0.025)


def test_steps_are_round_and_a_narrow_range_gets_finer_ones():
    assert steps_to(1.0, 0.75, 3, False) == [1.0, 0.9, 0.8, 0.75]
    assert steps_to(0, 3, 25, True) == [0, 1, 2, 3]
    assert Search(lambda load, count: count * (load > 1.35), 0.1).edge(1.0, 12.0) == 1.35


def test_the_command_prints_the_range_and_commands_that_replay_failures(f3):
    done = f3("limits", crane.imported("run"), *OWN, "--vary", "load=0..2", "--fail-below", 1, "--json")
    found = json.loads(done.stdout)
    (limit,) = found["limits"]
    assert limit["nominal"] == 1 and 0.5 < limit["low"] <= 0.6 and 1.4 <= limit["high"] < 1.5
    assert found["episodes"] < 29 * len(crane.GRID) / 3
    assert len(found["replays"]) == 2 and "rgb_array" in found["not_drawn"]
    for replay in found["replays"]:
        assert json.loads(f3(*replay["command"], "--json").stdout)["return"] == replay["total_reward"] == 0


def test_a_metric_from_info_is_called_by_its_name(f3):
    run, env = crane.imported("run", PAID), f"{__name__}:PAID"
    (scored,) = score(run, env=PAID, agent=Driver, tests="unseen", fail_below=1)
    printed = " ".join(f3("limits", run, "--env", env, *OWN[2:], "--vary", "load=1..2").stdout.split())
    assert "its profit is below 1" in scored["failure"] and "its profit is below 1" in printed
    assert "mean profit" in printed and "its profit was 0" in printed and "return" not in printed
    assert "mean profit" in audit(Driver(), PAID, train_worlds="train/0..19", episodes=20).reason


def test_a_pocket_of_failures_ends_the_range(monkeypatch):
    monkeypatch.setattr(Crane, "risk", Risk(high=1.9, pocket=1.29))
    assert 1.1 <= search({"attr.load": (1.0, 2.0)}).limits[0].high < 1.24


def test_a_search_keeps_no_env_for_each_value():
    def held():
        gc.collect()
        return sum(type(each) is Crane for each in gc.get_objects())

    before, found = held(), search({"load": (0.01, 1.99)})
    assert len(found.limits[0].points) > 15 and held() - before <= 10


def test_a_policy_that_fails_at_the_nominal_value_gets_no_range(f3):
    done = f3("limits", crane.imported("run", share=0.5), *OWN, "--vary", "load=0..2", "--fail-below", 1)
    assert "already fails" in done.stdout and "at most 10% of episodes fail" not in done.stdout
    assert write_report([Path("run")], Path("out")).sections[0].findings[0].count("already fails") == 1


def test_ranges_that_hold_alone_may_fail_together_and_the_report_opens_with_that():
    found = search({"load": (0.0, 2.0), "wind": (-1.0, 1.0)}, DRAWN)
    assert abs(sum(found.worst.values.values()) - 1) > 0.5 and found.worst.rate == 1
    (first, *_), notices, _ = write_report([Path("run")], Path("out"))
    assert not notices
    assert first.key == "limits-1" and any("do not hold together" in text for text in first.findings)
    assert [Path(picture.file).suffix for picture in first.pictures] == [".png"] * 2 + [".gif"] * 3
    assert found.replays[0].values == found.worst.values and found.replays[0].command[0] == "watch"


def test_an_env_that_crashes_as_it_draws_only_loses_its_gifs():
    found = search({"load": (1.0, 2.0)}, CRASHING)
    assert found.limits[0].high > 1.3 and "exit code 3" in found.not_drawn and found.replays[0].gif is None


@pytest.mark.parametrize(
    ("vary", "fault"),
    [
        ({"colour": (0, 1)}, "ignoring it"),
        ({"load": (2, 3)}, "must include its nominal value, 1"),
        ({"load": (2, 0)}, "lower end first"),
        ({"load": (0, float("inf"))}, "lower end first"),
        ({"attr.lod": (0, 2)}, "Did you mean 'load'"),
        ({"mass": (0.5, 2)}, "only for MuJoCo envs"),
        ({}, "1 to 8"),
    ],
)
def test_bad_ranges_are_refused(vary, fault):
    with pytest.raises(F3Error, match=fault):
        search(vary)


def test_a_default_that_the_envs_function_overrides_is_not_taken_for_the_nominal_value():
    game = GymGame(lambda load=0.6: Crane(2 * load), "Doubled", headline="return")
    with pytest.raises(F3Error, match=r"LOW\.\.NOMINAL\.\.HIGH"):
        search({"load": (0.0, 2.0)}, game)
    assert 0.7 <= search({"load": (0.6, 0.6, 1.0)}, game).limits[0].high < 0.75


def test_a_users_file_is_not_replaced():
    Path(crane.imported("run"), "limits").mkdir()
    Path("run/limits/limits.json").write_text("mine")
    with pytest.raises(F3Error, match="did not write"):
        search({"load": (0.0, 2.0)})


def test_listed_levels_are_drawn_again_with_new_seeds():
    game = GymGame(Crane, "Listed", headline="return", levels={"train": [{}], "test": [{"a": 1}, {"a": 2}]})
    import_policy(Driver(0.5), game, out="run", plan="single")
    usual = limits("run", {"load": (0.0, 2.0)}, env=game, agent=Driver, fail_below=1).nominal
    assert 0 < usual.failures < usual.episodes
