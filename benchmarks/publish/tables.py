"""The docs' tables of the two suites."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from benchmarks.publish.keep import RESULTS, chosen_runs, load
from f3_agents.bench.comparing.groups import SeedGroup, by_env, tiers_of
from f3_agents.bench.comparing.profiles import profiles_of
from f3_agents.bench.report.article import DISTRICTS, GENERATED, totals_on
from f3_agents.bench.report.document import Table, percent
from f3_agents.bench.report.leaderboard import beats_blind_play, deathless, ranked
from f3_agents.bench.report.learning import gained_clearly
from f3_agents.bench.scoring.runs import ScoredRun
from f3_agents.bench.scoring.table import HELD_OUT
from f3_agents.contract.agents.tracks import PATHS, TRACKS
from f3_agents.contract.evaluation.worldscores import WorldScores, mean_of
from f3_agents.contract.storage.records import PASSES, Totals
from f3_envs.game import Metric
from f3_envs.registry import short_name

SKYLINE = "F3/SkylineRun-v0"
PLANS = ("single", "generalization", "procedural")  # of its suite


def share(group: SeedGroup, part: str, kind: str = "clean", tier: str | None = None) -> str:
    return percent(group.totals(part, kind, tier).completion)


def _completed(*runs: WorldScores) -> str:
    return percent(mean_of(runs, "completion"))


def _count(totals: Totals) -> str:
    return f"{totals.completed}/{totals.played}"


def _mark(group: SeedGroup, groups: Sequence[SeedGroup]) -> str:
    return " †" if beats_blind_play(group, by_env(groups)[group.env]) is False else ""


def _aided(own: Sequence[SeedGroup]) -> str:
    return " ‡" * any(PATHS in group.conditions.aids for group in own)


def _procedural(groups: Sequence[SeedGroup]) -> tuple[list[str], dict[str, list[SeedGroup]]]:
    """The games, and each agent's groups, the best agent on average first."""
    agents: dict[str, list[SeedGroup]] = {}
    for group in groups:
        if group.plan == "procedural":
            agents.setdefault(group.label, []).append(group)
    order = sorted(agents, key=lambda label: -fmean(g.held_out_score or 0 for g in agents[label]))
    return list(by_env(groups)), {label: agents[label] for label in order}


def _skyline(groups: Sequence[SeedGroup], plan: str = "procedural") -> list[SeedGroup]:
    return ranked([group for group in groups if group.env == SKYLINE and group.plan == plan])


def _three_seeds(groups: Sequence[SeedGroup]) -> list[SeedGroup]:
    """For the tables that count episodes, as the article does."""
    return [replace(group, runs=group.runs[:3]) for group in groups]


def _track(group: SeedGroup) -> str:
    return "every" if group.is_baseline else group.track


def _by_track(rows: list[list[str]]) -> list[list[str]]:
    return sorted(rows, key=lambda row: [*TRACKS, "every"].index(row[0]))


def leaderboard(groups: list[SeedGroup]) -> Table:
    envs, agents = _procedural(groups)
    rows = []
    for label, own in agents.items():
        cells = {g.env: percent(g.held_out_score) + _aided([g]) + _mark(g, groups) for g in own}
        rows.append([_track(own[0]), label, *(cells.get(env, "-") for env in envs)])
    return Table("", ["Track", "Agent", *map(short_name, envs)], _by_track(rows))


def profiles(groups: list[SeedGroup], family: str) -> Table:
    """Each agent's profile, averaged over a family's games."""
    rows, tests = [], []
    for label, own in _procedural([group for group in groups if group.game.family == family])[1].items():
        found = profiles_of(own)
        tests = tests or list(found[0].means)
        cells = [
            percent(fmean(p.means[test] for p in found)) + (" *" if found[0].tests[test].trained_on else "")
            if test in found[0].means
            else "-"
            for test in tests
        ]
        rows.append([_track(own[0]), label + _aided(own), *cells])
    return Table("", ["Track", "Agent", *tests], _by_track(rows))


def stock(groups: list[SeedGroup]) -> Table:
    """The agents of the stock suite, each beside the same seed of those that it is measured against."""
    envs = by_env(groups)
    others = (g for g in load(RESULTS) if g.env in envs and g.label in ("ppo-raw", "random"))
    rows = [
        [
            short_name(group.env),
            group.label,
            *(_tiers(group, metric) for metric in ("completion", "rhae")),
            f"{group.runs[0].result.cpu_seconds / 60:.0f}",
        ]
        for group in (replace(g, runs=g.runs[:1]) for g in [*groups, *others])
    ]
    return Table(
        "", ["Game", "Agent", "Completed", "RHAE", "CPU minutes"], sorted(rows, key=lambda row: row[0])
    )


def skyline(groups: list[SeedGroup]) -> Table:
    listed = _skyline(groups)
    tiers = tiers_of(listed, HELD_OUT)
    rows = [
        [
            group.label + _mark(group, groups),
            *(share(group, HELD_OUT, tier=tier) for tier in tiers),
            share(group, HELD_OUT, "sticky"),
            percent(deathless(group).share),
            ", ".join(_completed(run.scores(HELD_OUT)) for run in group.runs),
        ]
        for group in listed
    ]
    return Table("", ["Agent", *tiers, "All, sticky", "All, deathless", "All, each seed"], rows)


def plans(groups: list[SeedGroup]) -> Table:
    found = {(g.label, g.plan): g for g in groups if g.env == SKYLINE}

    def of_trained_tiers(run: ScoredRun) -> WorldScores:
        return run.scores(HELD_OUT).where("tier", set(run.scores("train")["tier"]))

    def cell(group: SeedGroup) -> str:
        return f"{share(group, 'train')} to {_completed(*map(of_trained_tiers, group.runs))}"

    rows = []
    for label in (group.label for group in _skyline(groups) if any(group.scores("train"))):
        own = [found[label, plan] for plan in PLANS]
        gain = "-" if own[0].is_baseline else f"{sum(map(gained_clearly, own))} of {len(own)}"
        rows.append([label, *map(cell, own), gain])
    return Table("", ["Agent", *PLANS, "Gain rule met"], rows)


def article(groups: list[SeedGroup]) -> Table:
    def row(name: str, listed: list[SeedGroup]) -> list[str]:
        return [name, *(_count(totals_on(listed, GENERATED, kind)) for kind in PASSES)]

    learners = {
        plan: _three_seeds([g for g in _skyline(groups, plan) if _track(g) == "features"]) for plan in PLANS
    }
    rows = [
        row(
            "single and generalization: the article's 42 runs",
            learners["single"] + learners["generalization"],
        ),
        *(row(plan, listed) for plan, listed in learners.items()),
    ]
    return Table("", ["The seven learners with", "Clean", "Sticky"], rows)


def districts(groups: list[SeedGroup]) -> Table:
    rows = []
    for group in _three_seeds(_skyline(groups)):
        wins = [str(totals_on([group], [world]).completed) for world in DISTRICTS]
        rows.append([group.label, *wins, *(_count(group.totals("authored", kind)) for kind in PASSES)])
    return Table("", ["Agent", *(world[-2:] for world in DISTRICTS), "All", "All, sticky"], rows)


def _tiers(group: SeedGroup, metric: Metric) -> str:
    tiers = (percent(group.totals(HELD_OUT, tier=tier).of(metric)) for tier in tiers_of([group], HELD_OUT))
    return " / ".join(text.removesuffix("%") for text in tiers)


def grids(groups: list[SeedGroup], metric: Metric) -> Table:
    envs, agents = _procedural([group for group in groups if group.env != SKYLINE])
    rows = [
        [
            label + _aided(own),
            *(_tiers(group, metric) + _mark(group, groups) for group in own),
            percent(fmean(group.totals("authored").of(metric) or 0 for group in own)).removesuffix("%"),
        ]
        for label, own in agents.items()
    ]
    return Table("", ["Agent", *map(short_name, envs), "Classic levels"], rows)


def blind(groups: list[SeedGroup]) -> Table:
    cells: dict[tuple[str, str], list[str]] = {}
    for group in groups:
        cells.setdefault((group.env, group.plan), []).extend([group.label] if _mark(group, groups) else [])
    rows = [[short_name(env), plan, ", ".join(labels) or "none"] for (env, plan), labels in cells.items()]
    return Table("", ["Game", "Plan", "No better than blind play"], rows)


def costs(groups: list[SeedGroup]) -> Table:
    envs, agents = _procedural(groups)
    rows = [
        [
            label,
            *(f"{fmean(run.result.cpu_seconds for run in group.runs):.0f}" for group in own),
            f"{max(run.result.peak_memory_mb for group in own for run in group.runs):,.0f}",
        ]
        for label, own in agents.items()
        if not own[0].is_baseline
    ]
    return Table("", ["Agent", *map(short_name, envs), "Peak memory, MB"], rows)


def provenance(groups: list[SeedGroup]) -> Table:
    runs = [run for group in groups for run in group.runs]
    facts = {
        "Commit": (run.table.record.commit for run in runs if run.table),
        "Hardware": (run.result.hardware for run in runs),
        "Software": (f"{name} {version}" for run in runs for name, version in run.result.versions.items()),
    }
    rows = [[name, ", ".join(dict.fromkeys(values))] for name, values in facts.items()]
    return Table("", ["Runs", str(len(runs))], rows)


def shipped(groups: list[SeedGroup]) -> Table:
    rows = [
        [name, str(run.seed), _completed(run.scores("validation")), _completed(run.scores(HELD_OUT))]
        for name, run in sorted(chosen_runs(groups).items())
    ]
    return Table("", ["Name", "Seed", "Validation worlds completed", "Test worlds completed"], rows)
