"""The tables of details: by tier, plan and district, with costs and provenance."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from benchmarks.publish.keep import RESULTS, STOCK, STUDY, chosen_runs, load
from benchmarks.publish.rows import SKYLINE, aid_mark, blind_mark, envs_of, games_of, methods, share, track
from f3_agents.results.groups import SeedGroup, ranked, tiers_of
from f3_agents.results.report.article import DISTRICTS, GENERATED, totals_on
from f3_agents.results.report.document import Table, percent
from f3_agents.results.report.learning import gain_of
from f3_agents.results.runs import HELD_OUT, SavedRun
from f3_agents.storage.episodes import Episodes, mean_of
from f3_agents.storage.records import PASSES, Totals
from f3_envs.game import ADAPT, Metric
from f3_envs.registry import short_name

PLANS = ("single", "generalization", "procedural")  # of its suite


def _completed(*runs: Episodes) -> str:
    return percent(mean_of(runs, "completion"))


def _deathless(group: SeedGroup) -> str:
    played = Episodes.joined(group.scores(HELD_OUT))
    return percent(float((played["completed"] & (played["deaths"] == 0)).mean()))


def _count(totals: Totals) -> str:
    return f"{totals.completed}/{totals.played}"


def _skyline(groups: Sequence[SeedGroup], plan: str = "procedural") -> list[SeedGroup]:
    return ranked([group for group in groups if group.env == SKYLINE and group.plan == plan])


def _three_seeds(groups: Sequence[SeedGroup]) -> list[SeedGroup]:
    """For the tables that count episodes, as the article does."""
    return [replace(group, runs=group.runs[:3]) for group in groups]


def stock(groups: list[SeedGroup]) -> Table:
    """The agents of the stock suite, each beside the same seed of those that it is measured against."""
    cells = {(group.env, group.plan) for group in groups}
    others = (g for g in load(RESULTS) if (g.env, g.plan) in cells and g.label in ("ppo-raw", "random"))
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
            group.label + blind_mark(group, groups),
            *(share(group, HELD_OUT, tier=tier) for tier in tiers),
            share(group, HELD_OUT, "sticky"),
            _deathless(group),
            ", ".join(_completed(run.counted(HELD_OUT)) for run in group.runs),
        ]
        for group in listed
    ]
    return Table("", ["Agent", *tiers, "All, sticky", "All, deathless", "All, each seed"], rows)


def plans(groups: list[SeedGroup]) -> Table:
    found = {(g.label, g.plan): g for g in groups if g.env == SKYLINE}

    def of_trained_tiers(run: SavedRun) -> Episodes:
        return run.counted(HELD_OUT).where("tier", set(run.counted("train")["tier"]))

    def cell(group: SeedGroup) -> str:
        return f"{share(group, 'train')} to {_completed(*map(of_trained_tiers, group.runs))}"

    rows = []
    for label in (group.label for group in _skyline(groups) if any(group.scores("train"))):
        own = [found[label, plan] for plan in PLANS]
        gain = "-" if own[0].is_baseline else f"{sum(gain_of(g).is_clear for g in own)} of {len(own)}"
        rows.append([label, *map(cell, own), gain])
    return Table("", ["Agent", *PLANS, "Gain rule met"], rows)


def article(groups: list[SeedGroup]) -> Table:
    def row(name: str, listed: list[SeedGroup]) -> list[str]:
        return [name, *(_count(totals_on(listed, GENERATED, kind)) for kind in PASSES)]

    learners = {
        plan: _three_seeds([g for g in _skyline(groups, plan) if track(g) == "features"]) for plan in PLANS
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


def _in_percent(shares: Iterable[float | None]) -> str:
    return " / ".join(percent(share).removesuffix("%") for share in shares)


def _tiers(group: SeedGroup, metric: Metric) -> str:
    return _in_percent(group.totals(HELD_OUT, tier=tier).of(metric) for tier in tiers_of([group], HELD_OUT))


def grids(groups: list[SeedGroup], metric: Metric) -> Table:
    envs = envs_of(agents := methods(groups, "grids"))
    rows = [
        [
            label + aid_mark(own),
            *(_tiers(group, metric) + blind_mark(group, groups) for group in own),
            _in_percent([fmean(group.totals("authored").of(metric) or 0 for group in own)]),
        ]
        for label, own in agents.items()
    ]
    return Table("", ["Agent", *map(short_name, envs), "Classic levels"], rows)


def rulebook(groups: list[SeedGroup]) -> Table:
    def adapted(group: SeedGroup) -> str:
        tests = [run.rows[ADAPT].episodes for run in group.runs]
        return _in_percent(
            mean_of([own.where("tier", {tier}) for own in tests], "rhae")
            for tier in tiers_of([group], HELD_OUT, novel=False)
        )

    rows = [
        [
            label,
            _tiers(group, "completion"),
            _tiers(group, "rhae") + blind_mark(group, groups),
            adapted(group),
        ]
        for label, (group,) in methods(groups, "rulebook").items()
    ]
    return Table("", ["Agent", "Completed", "RHAE", ADAPT], rows)


def blind(groups: list[SeedGroup]) -> Table:
    cells: dict[tuple[str, str], list[str]] = {}
    for group in (group for group in groups if group.plan != "scarce"):  # which has no blind baseline
        cells.setdefault((group.env, group.plan), []).extend(
            [group.label] if blind_mark(group, groups) else []
        )
    rows = [[short_name(env), plan, ", ".join(labels) or "none"] for (env, plan), labels in cells.items()]
    return Table("", ["Game", "Plan", "No better than the random baseline"], rows)


def costs(groups: list[SeedGroup]) -> Table:
    def seconds(own: list[SeedGroup], env: str) -> str:
        runs = [run for group in own if group.env == env for run in group.runs]
        return f"{fmean(run.result.cpu_seconds for run in runs):.0f}" if runs else "-"

    envs = envs_of(agents := methods(groups))
    rows = [
        [
            label,
            *(seconds(own, env) for env in envs),
            f"{max(run.result.peak_memory_mb for group in own for run in group.runs):,.0f}",
        ]
        for label, own in agents.items()
        if not own[0].is_baseline
    ]
    return Table("", ["Agent", *map(short_name, envs), "Peak memory, MB"], rows)


def provenance(groups: list[SeedGroup]) -> Table:
    """Of the other published suites too."""
    commits: dict[str | None, list[tuple[str, SavedRun]]] = {}
    suites = {"scarce": "quick", "study": "the study", "stock": "the stock suite"}
    names = {"skyline": "Skyline Run", "grids": "the five grids", "rulebook": "Rulebook"}
    for home, own in (("", groups), ("study", load(STUDY)), ("stock", load(STOCK))):
        for group in own:
            where = suites.get(home or group.plan) or names[games_of(group)]
            for run in group.runs:
                commits.setdefault(run.scores and run.scores.commit, []).append((where, run))
    rows = []
    for commit, runs in commits.items():
        places: dict[str, list[str]] = {}
        for where, label in dict.fromkeys((where, run.label) for where, run in runs):
            places.setdefault(where, []).append(label)
        versions = (f"{name} {version}" for _, run in runs for name, version in run.result.versions.items())
        rows.append(
            [
                str(commit),
                str(len(runs)),
                "; ".join(f"{where}: {', '.join(labels)}" for where, labels in places.items()),
                "; ".join(dict.fromkeys(run.result.hardware for _, run in runs)),
                ", ".join(dict.fromkeys(versions)),
            ]
        )
    return Table("", ["Commit", "Runs", "Agents", "Hardware", "Software"], rows)


def shipped(groups: list[SeedGroup]) -> Table:
    rows = [
        [name, str(run.seed), _completed(run.counted("validation")), _completed(run.counted(HELD_OUT))]
        for name, run in sorted(chosen_runs(groups).items())
    ]
    return Table("", ["Name", "Seed", "Validation worlds completed", "Test worlds completed"], rows)
