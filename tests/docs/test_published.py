import gzip
import json

import numpy as np
import pytest

from benchmarks.publish import keep, pages, remedies
from f3_agents.evaluation.reopening import policy_file
from f3_agents.results.advice import published_remedies
from f3_agents.results.groups import profiles_of
from f3_agents.results.profiles import PUBLISHED
from f3_agents.runner.matrix import list_jobs
from f3_agents.storage.shipped import FOLDER, shipped_policies

STOP_EARLY = ("f3", "imitation")


@pytest.mark.parametrize("home", keep.SUITES, ids=lambda home: home.name)
def test_each_published_method_has_a_tested_result_in_all_its_cells_at_their_budget(home):
    runs = {run.folder: run for group in keep.load(home) for run in group.runs}
    for suite in keep.SUITES[home]:
        for job in list_jobs([suite]):
            run = runs.pop(home / job.folder)
            assert run.tested and run.result.budget == job.budget
            assert run.result.is_baseline or job.label in STOP_EARLY or run.result.steps_used == job.budget
    assert not runs


def test_the_results_are_small_and_each_methods_seeds_are_of_one_clean_commit():
    assert sum(file.stat().st_size for home in keep.SUITES for file in home.iterdir()) < 10_000_000
    for group in (group for home in keep.SUITES for group in keep.load(home)):
        (commit,) = {run.scores.commit for run in group.runs}
        assert "dirty" not in commit


def test_the_docs_tables_are_those_of_the_committed_results():
    stale = [page.name for page, text in pages.rewritten().items() if text != page.read_text("utf-8")]
    assert stale == [], "run `make publish`"


def test_the_shipped_policies_are_the_ones_chosen_on_validation():
    chosen = keep.chosen_runs(keep.load(keep.RESULTS))
    # A run finds a shipped file only if that has its weights.
    assert {name: policy_file(run) for name, run in chosen.items()} == shipped_policies()
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) < 14_000_000  # for a wheel under 15 MB


def test_the_packages_profiles_are_those_of_the_committed_results():
    def coarse(text):  # the last digit of an interval depends on the versions of Python and SciPy
        return [json.loads(line, parse_float=np.float32) for line in text.splitlines()]

    made = keep.published_text(profiles_of(keep.load(keep.RESULTS)))
    assert coarse(gzip.decompress(PUBLISHED.read_bytes())) == coarse(made), "run `make publish`"
    assert published_remedies() == remedies.supported(keep.load(keep.RESULTS)), "run `make publish`"
