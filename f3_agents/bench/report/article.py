"""Skyline Run's results in the shape of the published table."""

from collections.abc import Sequence

from f3_agents.bench.entries import Entry
from f3_agents.bench.report.document import Section, Shaded, Table
from f3_agents.bench.report.leaderboard import completed, conditions
from f3_agents.contract.evaluation.episodes import Episode, summarise
from f3_agents.contract.storage.records import PASSES

DISTRICTS = [f"district-{number:02}" for number in range(1, 11)]
GENERATED = [f"medium/test/{number}" for number in range(5)]


def _on(entry: Entry, worlds: Sequence[str], kind: str) -> list[Episode]:
    group = "authored" if worlds[0] in DISTRICTS else "test"
    tables = [run.episodes(group, kind) for run in entry.runs]
    return [episode for table in tables for world in worlds for episode in table.where("world", world)]


def _world_cell(entry: Entry, world: str) -> str:
    clean, sticky = (_on(entry, [world], kind) for kind in PASSES)
    if not clean:
        return "-"
    wins = [sum(episode.completed for episode in played) for played in (clean, sticky)]
    exposure = "/".join(dict.fromkeys(episode.exposure for episode in clean))
    return Shaded(f"{wins[0]}, {wins[1]} of {len(clean)}\n{exposure}", wins[0] / len(clean))


def article_table(entries: Sequence[Entry]) -> Section:
    listed = [entry for entry in entries if _on(entry, DISTRICTS, "clean")]
    parts = {"Districts": DISTRICTS, "Generated": GENERATED}
    totals = Table(
        "Totals",
        ["Agent", "Plan", *(f"{name}\n{kind}" for name in parts for kind in PASSES), "Conditions"],
        [
            [
                e.label,
                e.plan,
                *(completed(summarise(_on(e, w, kind))) for w in parts.values() for kind in PASSES),
                conditions(e),
            ]
            for e in listed
        ],
    )
    each = Table(
        "Each world: clean and sticky completions, and the world's exposure",
        ["Agent", "Plan", *DISTRICTS, *GENERATED],
        [[e.label, e.plan, *(_world_cell(e, world) for world in DISTRICTS + GENERATED)] for e in listed],
        folded=True,
    )
    return Section(
        "article",
        "The Skyline article's table",
        "Ten districts and medium/test/0..4, over all seeds. Some districts are training or validation worlds. "
        "The article (AI Maker Lab, 2026) reports 0 of 630 clean and 0 of 630 sticky episodes completed on its "
        "generated worlds. This game is our rebuild, so that figure is context, not a result on the same levels.",
        [totals, each] if listed else [],
    )
