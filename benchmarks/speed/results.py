"""`f3 report` and `f3 compare`: how they grow with the job, and beside a checkout of the commit 9fca2e2.

python -m benchmarks.speed.results [../other-checkout] [--large]
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.publish.keep import RESULTS
from benchmarks.speed.checkouts import HERE, run_in
from benchmarks.speed.table import heading, row
from f3_agents.results.groups import grouped
from f3_agents.results.runs import read_runs, run_files
from f3_agents.storage.files import json_bytes
from f3_agents.storage.folder import RESULT_FILE, SCORES_FILE
from f3_agents.storage.scores import save_scores

F3 = "from f3_agents.cli import main; main()"
RUNS, COMPARED = 225, ("ppo", "dqn")
GROWTH = ("CPU seconds", "Peak MB", "CPU seconds at 10x", "Peak MB at 10x", "Growth in time", "In memory")
# It imports nothing of the project's, so that it works in any checkout.
_SAY_PEAK = """import atexit
atexit.register(lambda: print("", open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""
# A checkout reports on runs in the format that it writes itself.
_OUR_UNPACKING = "from benchmarks.speed.results import unpack; unpack(Path(sys.argv[1]))"
_THEIR_UNPACKING = "from benchmarks.speed.memory import _copy_as_new_seeds as f; f(Path(sys.argv[1]), 0)"


class Usage(NamedTuple):
    cpu_seconds: float  # with start-up and any workers
    peak_mb: float  # of the main process

    @property
    def cells(self) -> tuple[str, float]:
        return f"{self.cpu_seconds:.2f}", self.peak_mb


def usage(code: str, *arguments: object, checkout: Path = HERE, python: str = sys.executable) -> Usage:
    """Of some Python in a new process, on Linux."""
    done = run_in(checkout, _SAY_PEAK + code, *arguments, python=python, PYTHONDONTWRITEBYTECODE="")
    return Usage(done.cpu_seconds, int(done.printed[-1]) / 1024)


def growth_row(work: str, small: Usage, large: Usage) -> None:
    row(work, *small.cells, *large.cells, *(f"{b / a:.1f}x" for a, b in zip(small, large, strict=True)))


def unpack(folder: Path) -> None:
    """The published runs, each in a numbered folder."""
    for number, run in enumerate(run for file in run_files(RESULTS)[0] for run in read_runs(file)):
        assert run.scores
        save_scores(folder / str(number), run.scores)
        (folder / str(number) / RESULT_FILE).write_bytes(json_bytes(run.result.to_dict()))


def _copies(folder: Path, checkout: Path) -> None:
    """`report/N` has 225 published runs, and `AGENT/N` has all of an agent's, with other seeds for each N to 9.

    The 225 are every second group of seeds, and then the first runs of the other groups.
    """
    code = _OUR_UNPACKING if checkout == HERE else _THEIR_UNPACKING
    usage(f"import sys; from pathlib import Path; {code}", folder / "all", checkout=checkout)
    places = sorted((folder / "all").iterdir(), key=lambda place: int(place.name))
    results = {place: json.loads((place / RESULT_FILE).read_bytes()) for place in places}
    methods = {place: (own["agent"], own["chosen_settings"]) for place, own in results.items()}
    groups = [*grouped(places, lambda p: str([results[p]["env"], results[p]["plan"], methods[p]])).values()]
    chosen = {name: [place for place in places if methods[place] == (name, [])] for name in COMPARED}
    chosen["report"] = [place for group in groups[::2] + groups[1::2] for place in group][:RUNS]
    for name, own in chosen.items():
        for number, place in ((number, place) for number in range(10) for place in own):
            (copy := folder / name / str(number) / place.name).mkdir(parents=True)
            seed = results[place]["seed"] + 100 * number
            (copy / RESULT_FILE).write_bytes(json_bytes(results[place] | {"seed": seed}))
            shutil.copy(place / SCORES_FILE, copy)


def _report(folder: Path, checkout: Path, copies: str = "") -> Usage:
    """One copy is timed twice, since the first report may compile the games that it replays."""
    with tempfile.TemporaryDirectory() as out:
        words = "report", folder / "report" / copies, "--out", out
        return min(usage(F3, *words, checkout=checkout) for _ in range(2 if copies else 1))


def _published_comparison(checkout: Path) -> Usage:
    """The median of five."""
    return sorted(usage(F3, "compare", "ppo-raw-symmetry", "ppo-raw", checkout=checkout) for _ in range(5))[2]


def growth(_: str) -> None:
    heading("Copies of the published runs, and ten times as many seeds", "Work", *GROWTH)
    with tempfile.TemporaryDirectory() as name:
        _copies(folder := Path(name), HERE)
        count = len([place for agent in COMPARED for place in (folder / agent / "0").iterdir()])
        costs = (usage(F3, "compare", *(folder / agent / own for agent in COMPARED)) for own in ("0", ""))
        growth_row(f"`f3 compare` of {count} runs", *costs)
        growth_row(f"`f3 report` on {RUNS} runs", _report(folder, HERE, "0"), _report(folder, HERE))


def beside(other: Path, large: bool = False) -> None:
    """With `large`, also on 2,250 runs, which takes the other checkout about nine CPU minutes."""

    def ratio_row(work: str, ours: Usage, theirs: Usage) -> None:
        row(work, *ours.cells, *theirs.cells, f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}x")

    if not (other / "f3_agents").is_dir():  # the installed project would be timed in its place
        sys.exit(f"{other} is no checkout of the project, since it has no folder f3_agents.")
    columns = "CPU seconds", "Peak MB", "The other's seconds", "The other's MB", "Speed-up"
    heading("Reports and comparisons, beside another checkout", "Work", *columns)
    ratio_row("`f3 compare` of two published agents", *map(_published_comparison, (HERE, other)))
    with tempfile.TemporaryDirectory() as name:
        sides = [(Path(name, "ours"), HERE), (Path(name, "theirs"), other)]
        for side in sides:
            _copies(*side)
        for count, copies in [(RUNS, "0"), (10 * RUNS, "")][: 1 + large]:
            ratio_row(f"`f3 report` on {count:,} runs", *(_report(*side, copies) for side in sides))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, nargs="?", help="the other checkout; without it, the growth")
    parser.add_argument("--large", action="store_true", help="also time both checkouts on 2,250 runs")
    given = parser.parse_args()
    beside(given.other, given.large) if given.other else growth("")
