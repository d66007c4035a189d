from pathlib import Path

import pytest

from f3_agents.runner.matrix import list_jobs, seeds_in
from f3_envs import F3Error


def test_envs_and_seeds_replace_the_suites_and_its_agents_own(tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text('agents = ["random", { agent = "ga", seeds = [9] }]\nenvs = ["SkylineRun"]\n')
    jobs = list_jobs([suite], envs=["Sokoban"], seeds=seeds_in("0, 4..5"))
    assert [(job.label, job.env_id, job.seed) for job in jobs] == [
        (label, "F3/Sokoban-v0", seed) for seed in (0, 4, 5) for label in ("random", "ga")
    ]


@pytest.mark.parametrize("text", ["", "a", "-1", "3..1", "1,", "1,1", "0..99999999", "4294967296"])
def test_bad_seeds_are_refused(text):
    with pytest.raises(F3Error, match="seeds"):
        list_jobs([Path("quick")], seeds=seeds_in(text))
