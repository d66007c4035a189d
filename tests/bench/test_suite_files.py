from pathlib import Path

import pytest

from f3_agents.runner.matrix import list_jobs
from f3_agents.runner.suite import read_suite

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
BASE = 'agents = ["ppo"]\nenvs = "IceSlide"\n'


def suite(tmp_path, text):
    (tmp_path / "suite.toml").write_text(text)
    return tmp_path / "suite.toml"


def test_the_shipped_suites_hold_the_whole_matrix():
    skyline, grid = (read_suite(BENCHMARKS / name) for name in ("skyline.toml", "grid.toml"))
    assert (len(skyline), len(grid)) == ((11 * 3 + 2) * 3, (16 * 3 + 2 * 2) * 5)
    assert {job.budget for job in skyline + grid} == {2_000_000}
    assert all(read_suite(path) for path in BENCHMARKS.glob("*.toml"))


def test_settings_reach_the_agents_that_they_name(tmp_path):
    text = """
        agents = ["ppo", { agent = "ppo", label = "Plain <b>", settings = { view = "plain" } }, "pattern"]
        envs = ["IceSlide", "SkylineRun"]
        seeds = 4
        [settings.ppo]
        gamma = 0.5
    """
    jobs = read_suite(suite(tmp_path, text), budget=77)
    assert [job.label for job in jobs] == ["ppo", "Plain <b>", "ppo", "Plain <b>", "pattern"]
    assert (jobs[0].settings, jobs[1].settings) == ({"gamma": 0.5}, {"gamma": 0.5, "view": "plain"})
    assert (jobs[1].budget, "<" in str(jobs[1].folder)) == (77, False)


def test_an_agent_may_have_seeds_of_its_own(tmp_path):
    path = suite(
        tmp_path, 'agents = ["ga", {agent = "ppo", seeds = [2, 5]}]\nenvs = "Sokoban"\nseeds = [1, 2]'
    )
    assert [(job.label, job.seed) for job in list_jobs([path])] == [
        ("ga", 1),
        ("ga", 2),
        ("ppo", 2),
        ("ppo", 5),
    ]


def test_a_sampled_plan_draws_other_worlds_for_each_seed(tmp_path):
    text = BASE + 'plans = [{ name = "ten", train = "easy/train/0..99999", sample = 10 }]'
    trains = [job.prepare().plan.train for job in read_suite(suite(tmp_path, text))]
    assert len(set(trains)) == 3
    assert all(int(b) - int(a) == 9 for (name,) in trains for a, b in [name.split("/")[2].split("..")])


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_every_run_once(tmp_path, first):
    path = suite(tmp_path, BASE + "seeds = [1, 2, 3, 4, 5, 6, 7]")
    shards = [list_jobs([path], shard=f"{index}/3") for index in range(first, first + 3)]
    assert sorted(job.seed for shard in shards for job in shard) == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "seed = [1]", "Did you mean 'seeds'"),
        ('envs = "IceSlide"', "`agents` is missing"),
        (BASE + 'budget = "2M"', "budget: Input should be a valid integer, not '2M'"),
        (BASE + 'test = "false"', "test: Input should be a valid boolean"),
        (BASE + "seeds = []", "seeds: "),
        (BASE + "seeds = [1, 1]", "seeds: one is listed twice"),
        (BASE + 'plans = "singel"', "plans: Unknown plan 'singel'. Did you mean 'single'"),
        (BASE + "[settings.ppo]\ngama = 1", "settings.ppo: Unknown setting 'gama'. Did you mean 'gamma'"),
        (BASE + "[settings.dqn]\ngamma = 1", "settings: Unknown agent 'dqn'"),
        (BASE + "[sweep.ppo]\ngama = [1]", "Unknown setting 'gama'"),
        (BASE + "[sweep.ppo]\ngamma = 0.9", "sweep.ppo.gamma: Input should be a valid list"),
        (BASE + "[sweep.ppo]\ngamma = [0.9, 0.9]", "List each value once"),
        (BASE + "[sweep.dqn]\ngamma = [1]", "sweep: Unknown agent 'dqn'"),
        (BASE + f"[sweep.ppo]\na = {[*range(999)]}\nb = {[*range(999)]}", "the limit is 10,000"),
        (BASE + "[env_args]\nskill = 'casual'", "skill"),
        (BASE + 'test = false\nworlds = "easy/test/0..3"', "worlds: easy/test/0..3 are test worlds"),
        ('agents = ["ppo", "ppo"]\nenvs = "IceSlide"', "two are called 'ppo'"),
        ('agents = ["random", "pop"]\nenvs = "IceSlide"', "agents: Unknown agent 'pop'"),
        ('agents = ["random", "pattern"]\nenvs = "IceSlide"', "pattern plays none"),
        ('agents = [{ agent = "ppo", lable = "x" }]\nenvs = "IceSlide"', "Did you mean 'label'"),
        ('agents = "ppo"\nenvs = ["IceSlide", "Sokobon"]', "envs: Unknown env"),
        ("agents = ppo", "not valid TOML"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_suite_is_refused_before_any_run(f3, tmp_path, text, message):
    done = f3("bench", suite(tmp_path, text), "--out", tmp_path / "out")
    assert (done.returncode, done.stderr.count("\n"), (tmp_path / "out").exists()) == (2, 1, False)
    assert message in done.stderr


def test_quick_runs_the_one_method_that_is_named(f3, tmp_path, monkeypatch):
    from f3_agents.runner import executors

    asked = []
    monkeypatch.setattr(
        executors, "run_locally", lambda jobs, *_: ((asked.append(j) or j, None) for j in jobs)
    )
    method = ("--agent", "ppo-plr", "--set", "depth=2", "--env-arg", "symmetry=random", "--label", "mine")
    assert f3("bench", "quick", *method, "--out", tmp_path).returncode == 0
    assert len({(job.env, job.seed) for job in asked}) == len(asked) == 15
    assert {(j.label, j.agent, j.plan.name, j.budget, str(j.settings | j.env_args)) for j in asked} == {
        ("mine", "ppo-plr", "scarce", 500_000, "{'depth': 2, 'symmetry': 'random'}")
    }
    assert "Pass --agent too" in f3("bench", "quick", "--set", "depth=2").stderr
