"""Skyline Run's results in the shape of the published table."""

from collections.abc import Iterator, Sequence

from f3_agents.results.groups import SeedGroup
from f3_agents.results.report.document import Section, Shaded, Table, percent
from f3_agents.results.runs import HELD_OUT
from f3_agents.storage.episodes import Episodes, totals_of
from f3_agents.storage.records import BUDGET, PASSES, Totals
from f3_agents.storage.tests import STICKY, UNSEEN

DISTRICTS = [f"district-{number:02}" for number in range(1, 11)]
GENERATED = [f"medium/test/{number}" for number in range(5)]
LEARNERS = ("ga", "dqn", "ppo", "neat", "neat-baldwin", "neat-lamarck", "erl")
PLANS = ("single", "generalization")
TEXT = (
    "Ten districts and medium/test/0..4, over all seeds. Some districts are training or validation worlds. "
    "The article (AI Maker Lab, 2026) reports 0 of 630 clean and 0 of 630 sticky episodes completed on its "
    "generated worlds. This game is our rebuild, so that figure is context, not a result on the same levels."
)


def _part(worlds: Sequence[str]) -> str:
    return "authored" if worlds[0] in DISTRICTS else HELD_OUT


def totals_on(groups: Sequence[SeedGroup], worlds: Sequence[str], kind: str = "clean") -> Totals:
    """A deterministic test was played once on each world, and counts as often as it was asked for."""
    part, tables = _part(worlds), []
    for run in (run for group in groups for run in group.runs):
        name = (UNSEEN if kind == "clean" else STICKY) if part == HELD_OUT else f"{part}/{kind}"
        test = run.tests.get(name)
        repeats = test.episodes if test and test.deterministic else 1
        tables.append(Episodes.joined([run.counted(part, kind).where("world", worlds)] * repeats))
    return totals_of(*tables)


def _total_cells(group: SeedGroup) -> Iterator[str]:
    for own in (totals_on([group], worlds, kind) for worlds in (DISTRICTS, GENERATED) for kind in PASSES):
        yield percent(own.completion, f"\n{own.completed}/{own.played}")


def _world_cell(group: SeedGroup, world: str) -> str:
    clean, sticky = (totals_on([group], [world], kind) for kind in PASSES)
    if not clean.played:
        return "-"
    marks = (mark for run in group.scores(_part([world])) for mark in run.where("world", [world])["exposure"])
    text = f"{clean.completed}, {sticky.completed} of {clean.played}\n{'/'.join(dict.fromkeys(marks))}"
    return Shaded(text, clean.completed / clean.played)


def _is_the_articles(group: SeedGroup) -> bool:
    result = group.runs[0].result
    protocol = result.built_in in LEARNERS and result.budget == BUDGET and group.plan in PLANS
    return protocol and totals_on([group], DISTRICTS).played > 0


def article_table(groups: Sequence[SeedGroup]) -> Section:
    listed, worlds = list(filter(_is_the_articles, groups)), DISTRICTS + GENERATED
    parts = (f"{name}\n{kind}" for name in ("Districts", "Generated") for kind in PASSES)
    totals = [[g.label, g.plan, *_total_cells(g), str(g.conditions)] for g in listed]
    each = [[g.label, g.plan, *(_world_cell(g, world) for world in worlds)] for g in listed]
    title = "Each world: the wins without and with sticky actions, and whether the policy had met the world"
    tables = [
        Table("Totals", ["Agent", "Plan", *parts, "Conditions"], totals),
        Table(title, ["Agent", "Plan", *worlds], each, folded=True),
    ]
    return Section("article", "The Skyline article's table", TEXT, tables if listed else [])
