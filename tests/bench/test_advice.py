import json

import pytest

from benchmarks.publish.remedies import gains
from f3_agents.results import advice
from f3_agents.results.advice import Remedy
from f3_agents.results.profiles import published_profiles
from tests.analysis.test_audit import ActionList, judged, winning_run

FOUND = [
    Remedy(test="palette", change={"agent": "ppo-symbols"}, family="grid", measured_on="grids", gain=0.4),
    Remedy(test="unseen", change={"symmetry": "random"}, family="grid", measured_on="grids", gain=0.1),
    Remedy(test="unseen", change={"plan": "procedural"}, family=None, measured_on="Skyline Run", gain=0.5),
]


@pytest.fixture
def published(monkeypatch):
    monkeypatch.setattr(advice, "published_remedies", lambda: FOUND)


def test_only_what_helped_with_that_trouble_on_such_games_is_named(published):
    assert advice.advice("unseen", "grid", {"plan": "procedural"}) == (
        "In our results, this helped with overfitting: --env-arg symmetry=random (+10.0 points for ppo-raw on grids)."
    )
    assert "symmetry" not in advice.advice("unseen", "other", {})
    assert (
        advice.advice("sticky", "grid", {})
        == advice.advice("palette", "grid", {"agent": "ppo-symbols"})
        == ""
    )
    assert advice.collapsed({"trained": 0, "unseen": 0.6, "sticky": 0.31, "palette": 0.29}) == ["palette"]
    assert advice.collapsed({"unseen": 0.05, "palette": 0.0}) == []


def test_the_audit_names_a_remedy_only_for_overfitting(published):
    replaying = judged(ActionList(winning_run("IceSlide")[1]), "IceSlide")
    assert (
        "--plan procedural (+50.0" in replaying.remedy and "symmetry=random" in replaying.to_dict()["remedy"]
    )
    assert judged(ActionList([4]), "IceSlide").remedy == ""


def test_a_profile_names_a_remedy_for_a_shift_that_takes_its_score(published, f3, tmp_path):
    (tmp_path / "plan.toml").write_text(
        'train = "easy/train/0"\nvalidation = "easy/validation/0"\ntest = "easy/test/0..9"'
    )
    small = ("--env", "IceSlide", "--plan", tmp_path / "plan.toml", "--env-arg", "time_limit=9")
    f3("train", "ppo", *small, "--from", "IceSlide-ppo", "--budget", 1, "--out", tmp_path / "run")
    assert "helped with palette: ppo-symbols (+40.0 points" in f3("score", tmp_path / "run").stdout
    assert list(json.loads(f3("score", tmp_path / "run", "--json").stdout)[0]["remedies"]) == ["palette"]


def test_a_method_is_a_remedy_only_where_it_falls_less():
    def side(label):
        return [p for p in published_profiles(label) if p.metric == "rhae" and p.plan == "procedural"]

    # `ppo` scores more than `ppo-raw` on every test, and falls as far under a palette.
    assert "palette" not in dict(gains(side("ppo"), side("ppo-raw"), 1))
    assert "unseen" in dict(gains(side("f3"), side("ppo-raw"), 1))
    assert dict(gains(side("ppo-raw"), side("f3"), 1)) == {}
