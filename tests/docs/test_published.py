import pytest

from benchmarks.publish import keep, pages
from f3_agents import load_policy
from f3_agents.bench.matrix import list_jobs
from f3_agents.bench.profiles import profiles_of, published_profiles
from f3_agents.contract.storage.shipped import shipped_policies


@pytest.mark.parametrize("home", keep.SUITES, ids=lambda home: home.name)
def test_every_cell_has_a_tested_result_at_the_full_budget(home):
    runs = {run.folder: run for entry in pages.entries(home) for run in entry.runs}
    assert runs.keys() == {home / job.folder for job in list_jobs(keep.SUITES[home])}
    for entry in pages.entries(home):
        assert [run.seed for run in entry.runs] == [1, 2, 3]
        for run in entry.runs:
            assert run.tested and run.result.budget == 2_000_000
            assert entry.is_baseline or entry.label == "f3" or run.result.steps_used == 2_000_000


def test_the_docs_tables_are_those_of_the_committed_results():
    stale = [page.name for page, text in pages.rewritten().items() if text != page.read_text("utf-8")]
    assert stale == [], "run `make publish`"


def test_the_shipped_policies_are_the_ones_chosen_on_validation():
    chosen = keep.chosen_runs(pages.entries(keep.RESULTS))
    assert len(chosen) == 12
    for name, run in chosen.items():
        assert load_policy(name).weights_sha256 == run.result.weights_sha256
    assert sum(file.stat().st_size for file in shipped_policies().values()) < 10_000_000


def test_the_packages_profiles_are_those_of_the_committed_results():
    assert published_profiles() == profiles_of(pages.entries(keep.RESULTS)), "run `make publish`"
