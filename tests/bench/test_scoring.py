"""Scores are never stale, no finished episode is lost, and none is played for nothing."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

from f3_agents import compare, import_policy, score, train
from f3_agents.evaluation.player import Playing
from f3_agents.storage.scores import load_scores
from f3_envs import F3Error, WorldPlan
from tests.toy_agents import ICE, SMALL, TableAgent

SHOP = """
from pathlib import Path
import gymnasium as gym, numpy as np
from f3_envs import GymGame

class Shop(gym.Env):
    '''Action 1 pays the price in a file, which is another one on test worlds.'''
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    def __init__(self, tax=0.0):
        self.tax = tax
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.is_test = seed >= 200_000_000
        return self.np_random.random(1).astype("f"), {}
    def step(self, action):
        if self.tax == 9 and self.is_test and Path("trap").exists():
            raise RuntimeError("sprung")
        price = float(Path("price").read_text()) if self.is_test else 1.0
        return np.zeros(1, "f"), action * price - self.tax, True, False, {}

GAME = GymGame(Shop, "Shop", headline="return", fingerprint=lambda env, obs: env.np_random_seed)

def sell(obs):
    return int(Path("weights").read_text())

def gamble(obs):
    return np.random.randint(2)
"""
PLAN = WorldPlan("train/0..3", "validation/0..3", "test/0..39")
NAMES = {"agent": "shop.py:sell", "env": "shop.py:GAME"}


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"shop.py": SHOP, "price": "2", "weights": "1"}.items():
        Path(name).write_text(text)
    import_policy(NAMES["agent"], NAMES["env"], plan=PLAN, out="run")


@pytest.fixture
def played(monkeypatch):
    """The name of the test of each episode that is played."""
    names, play = [], Playing.play

    def counting(self, places, number=0):
        episodes = play(self, places, number)
        names.extend([self._test.name] * len(episodes))
        return episodes

    monkeypatch.setattr(Playing, "play", counting)
    return names


def profile(run="run", **arguments):
    return score(run, **NAMES | arguments)[0]["profile"]


def test_a_file_that_the_env_or_the_function_reads_is_read_again_unless_reuse_is_asked_for(played):
    assert profile()["unseen"] == 2
    Path("price").write_text("5")
    played.clear()
    assert (profile(reuse=True)["unseen"], played) == (2, [])
    assert profile()["unseen"] == 5
    Path("weights").write_text("0")
    assert profile()["unseen"] == 0
    with pytest.raises(F3Error, match="played differently"):
        import_policy(NAMES["agent"], NAMES["env"], plan=PLAN, out="run")


def test_the_other_tests_stay_beside_a_chosen_one_only_while_they_hold():
    profile()
    assert profile(tests=["taxed"], shift_args={"taxed": {"tax": 1}})["unseen"] == 2
    Path("price").write_text("5")
    assert profile(tests=["taxed"]) == {"taxed": 4}
    assert (profile()["unseen"], profile()["taxed"]) == (5, 4)
    with pytest.raises(F3Error, match="Did you mean 'taxed'"):
        profile(tests=["taxd"])


def test_a_run_on_one_of_our_games_plays_only_what_it_lacks(played):
    train(TableAgent, ICE, plan=SMALL, budget=9, boundaries=1, env_args={"time_limit": 5}, out="ice")
    score("ice", agent=TableAgent)
    played.clear()
    score("ice", agent=TableAgent, shift_args={"lag": {"sticky": 0.5}})
    assert set(played) == {"lag"}


@pytest.mark.parametrize("price", [2, 7])
def test_scoring_resumes_after_an_error_unless_the_saved_episodes_are_stale(played, price):
    Path("trap").touch()
    asked = {"shift_args": {"taxed": {"tax": 9}}}
    with pytest.raises(F3Error, match="sprung"):
        profile(**asked)
    with Path("run/scores.unfinished.jsonl").open("a") as journal:
        journal.write('\n["cut off by a ki')
    Path("trap").unlink()
    Path("price").write_text(str(price))
    played.clear()
    found = profile(**asked)
    assert (found["unseen"], found["taxed"]) == pytest.approx((price, price - 9))
    assert played.count("unseen") == (32 if price == 2 else 32 + 40 + 8)
    assert not Path("run/scores.unfinished.jsonl").exists()
    assert score("run", **NAMES, check=True)[0]["differences"] == []


def test_a_deterministic_episode_is_played_once_and_a_sampled_one_is_repeated(played):
    profile(tests=["unseen"])
    assert len(load_scores(Path("run")).table("unseen")) == 40 and played.count("unseen") == 40 + 8
    import_policy("shop.py:gamble", NAMES["env"], plan=PLAN, out="luck")
    profile("luck", agent="shop.py:gamble")
    returns = load_scores(Path("luck")).table("unseen")["return"].reshape(40, 3)
    assert 20 < (returns.std(1) > 0).sum() < 40  # three fair coins agree one time in four
    assert score("luck", agent="shop.py:gamble", env=NAMES["env"], check=True)[0]["differences"] == []


def test_a_curve_keeps_its_points_until_its_name_means_something_else():
    profile(shift_args={"taxed": {"tax": [1, 4]}})
    curves = score("run", **NAMES, shift_args={"taxed": {"tax": [3, 2]}})[0]["curves"]
    assert curves == {"taxed": {"option": "tax", "values": [1, 2, 3, 4], "scores": [1, 0, -1, -2]}}
    assert [name for name in profile(shift_args={"taxed": {"tax": 5}}) if "taxed" in name] == ["taxed"]
    assert "taxed" not in profile(shift_args={"taxed": {"tax": [6, 7]}, "novel": {"tax": 1}})
    assert profile()["novel"] == 1


def test_sizes_stay_with_a_run_and_like_copies_them_with_the_seeds():
    assert set(score("run", **NAMES, worlds=150, shift_args={"taxed": {"tax": 1}})[0]["worlds"].values()) == {
        150
    }
    assert score("run", **NAMES)[0]["worlds"]["unseen"] == 150
    import_policy(NAMES["agent"], NAMES["env"], plan=PLAN, seed=5, out="new")
    assert profile("new", like="run") == profile()
    old, new = (load_scores(Path(name)).table("sticky") for name in ("run", "new"))
    assert np.array_equal(old["seed"], new["seed"])
    assert score("run", **NAMES, worlds=5, episodes=2)[0]["worlds"]["taxed"] == 5
    assert len(load_scores(Path("run")).table("taxed")) == 10


def test_a_dry_run_counts_what_is_then_played_and_plays_nothing(f3, played):
    import_policy("shop.py:gamble", NAMES["env"], plan=PLAN, out="luck")
    played.clear()
    (planned,) = score("luck", agent="shop.py:gamble", env=NAMES["env"], dry_run=True)
    assert played == [] and not Path("luck/scores.json.gz").exists()
    profile("luck", agent="shop.py:gamble")
    assert planned["episodes"] == planned["steps"] == len(played) - played.count("import")
    done = f3(
        "score",
        "luck",
        "--agent",
        "shop.py:gamble",
        "--env",
        NAMES["env"],
        "--dry-run",
        "--tests",
        "unseen",
        "--fail-below",
        0,
    )
    assert "would play 120 episodes" in done.stdout


def test_an_edit_that_changes_no_behaviour_needs_no_new_training():
    class Killed(Exception):
        pass

    def kill(boundary):
        if boundary.index == 2:
            raise Killed

    def run(seed, **more):
        arguments = {"plan": PLAN, "budget": 4000, "boundaries": 4, "settings": {"num_envs": 4}}
        return train("ppo", NAMES["env"], seed=seed, out=f"ppo/{seed}", **arguments, **more)

    first = run(1).result
    for seed in (2, 3):
        with contextlib.suppress(Killed):
            run(seed, callback=kill)
    Path("shop.py").write_text(edited := SHOP.replace('"Shop",', '"Shop", shifts={"taxed": {"tax": 1}},'))
    seen = []
    assert run(1).result == first and run(2, callback=seen.append) and seen[0].index == 2
    run(4)
    assert [found["profile"]["taxed"] for found in score("ppo", env=NAMES["env"])] == pytest.approx(
        [1, 1, 1], abs=0.3
    )
    assert compare("ppo", "ppo").seeds == 3
    # Random play on the first training worlds does not show this edit, and the validation episodes do.
    Path("shop.py").write_text(edited.replace("seed >= 200_000_000", "seed >= 100_000_000"))
    with pytest.raises(F3Error, match="now plays differently"):
        score("ppo/1", env=NAMES["env"])
    with pytest.raises(F3Error, match="now play differently"):
        run(3)


def test_linked_runs_are_read_once(caplog):
    Path("all").mkdir()
    for name, target in {"one": "../run", "same": "../run", "circle": ".", "gone": "../nowhere"}.items():
        Path("all", name).symlink_to(target, target_is_directory=True)
    assert [Path(found["run"]).name for found in score("all", **NAMES)] == ["one"]
    assert "gone (a broken link)" in caplog.text
