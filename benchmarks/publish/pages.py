"""Filling the marked blocks of the docs."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.publish import headlines, study, tables
from benchmarks.publish.keep import RESULTS, ROOT, STOCK, STUDY, load
from f3_agents.results.groups import SeedGroup
from f3_agents.results.report.document import Table
from f3_agents.results.report.formats import markdown_table

PAGES = ("README.md", "docs/results.md", "benchmarks/results.md")
LEADING = ("ppo-symbols", "ppo-raw", "ppo", "imitation", "f3", "random")  # the README's rows
BLOCKS: dict[str, tuple[Path, Callable[[list[SeedGroup]], Table]]] = {
    "leaderboard": (RESULTS, headlines.leaderboard),
    "short leaderboard": (RESULTS, functools.partial(headlines.leaderboard, labels=LEADING)),
    "skyline profiles": (RESULTS, functools.partial(headlines.profiles, games="skyline")),
    "grid profiles": (RESULTS, functools.partial(headlines.profiles, games="grids")),
    "rulebook profiles": (RESULTS, functools.partial(headlines.profiles, games="rulebook")),
    "quick profiles": (RESULTS, functools.partial(headlines.profiles, games="grids", plan="scarce")),
    "quick gains": (RESULTS, headlines.gains),
    "campaigns": (RESULTS, headlines.campaigns),
    "rulebook": (RESULTS, tables.rulebook),
    "stock": (STOCK, tables.stock),
    "skyline": (RESULTS, tables.skyline),
    "plans": (RESULTS, tables.plans),
    "article": (RESULTS, tables.article),
    "districts": (RESULTS, tables.districts),
    "grid completion": (RESULTS, functools.partial(tables.grids, metric="completion")),
    "grid rhae": (RESULTS, functools.partial(tables.grids, metric="rhae")),
    "blind": (RESULTS, tables.blind),
    "costs": (RESULTS, tables.costs),
    "provenance": (RESULTS, tables.provenance),
    "shipped": (RESULTS, tables.shipped),
    "study": (STUDY, study.table),
}
_BLOCK = re.compile(r"(<!-- publish: ([a-z ]+) -->\n).*?(<!-- end -->)", re.S)


def _filled(block: re.Match[str]) -> str:
    folder, make = BLOCKS[block[2]]
    return f"{block[1]}\n{markdown_table(make(load(folder)))}\n\n{block[3]}"


def rewritten() -> dict[Path, str]:
    """Each page as the committed results say that it should be."""
    return {ROOT / page: _BLOCK.sub(_filled, (ROOT / page).read_text("utf-8")) for page in PAGES}
