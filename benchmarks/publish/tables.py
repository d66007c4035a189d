"""The docs' tables of the two suites."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from benchmarks.publish.keep import RESULTS, chosen_runs, load
from f3_agents.bench.entries import Entry, Finished, tiers_of
from f3_agents.bench.profiles import profiles_of
from f3_agents.bench.report.article import DISTRICTS, GENERATED
from f3_agents.bench.report.comparisons import gained_clearly
from f3_agents.bench.report.document import Table, percent
from f3_agents.bench.report.leaderboard import beats_blind_play, by_env, deathless, ranked, unseen_score
from f3_agents.contract.agents.tracks import TRACKS
from f3_agents.contract.evaluation.episodes import Episode, summarise
from f3_agents.contract.storage.records import PASSES
from f3_envs.game import Metric
from f3_envs.registry import short_name
from f3_envs.worlds.plans import PRESETS

SKYLINE = "F3/SkylineRun-v0"


def share(entry: Entry, group: str, kind: str = "clean", tier: str | None = None) -> str:
    return percent(entry.totals(group, kind, tier).completion)


def _completed(*runs: Sequence[Episode]) -> str:
    return percent(summarise(*runs).completion)


def _count(episodes: Iterable[Episode]) -> str:
    wins = [episode.completed for episode in episodes]
    return f"{sum(wins)}/{len(wins)}"


def _mark(entry: Entry, entries: Sequence[Entry]) -> str:
    return " †" if beats_blind_play(entry, by_env(entries)[entry.env]) is False else ""


def _procedural(entries: Sequence[Entry]) -> tuple[list[str], dict[str, list[Entry]]]:
    """The games, and each agent's entries, the best agent on average first."""
    agents: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.plan == "procedural":
            agents.setdefault(entry.label, []).append(entry)
    order = sorted(agents, key=lambda label: -fmean(unseen_score(e) or 0 for e in agents[label]))
    return list(by_env(entries)), {label: agents[label] for label in order}


def _skyline(entries: Sequence[Entry], plan: str = "procedural") -> list[Entry]:
    return ranked([entry for entry in entries if entry.env == SKYLINE and entry.plan == plan])


def _three_seeds(entries: Sequence[Entry]) -> list[Entry]:
    """For the tables that count episodes, as the article does."""
    return [Entry(entry.label, entry.env, entry.plan, entry.runs[:3]) for entry in entries]


def _track(entry: Entry) -> str:
    return "every" if entry.is_baseline else entry.track


def _by_track(rows: list[list[str]]) -> list[list[str]]:
    return sorted(rows, key=lambda row: [*TRACKS, "every"].index(row[0]))


def leaderboard(entries: list[Entry]) -> Table:
    envs, agents = _procedural(entries)
    rows = []
    for label, own in agents.items():
        cells = {e.env: percent(unseen_score(e)) + _mark(e, entries) for e in own}
        rows.append([_track(own[0]), label, *(cells.get(env, "-") for env in envs)])
    return Table("", ["Track", "Agent", *map(short_name, envs)], _by_track(rows))


def profiles(entries: list[Entry], family: str) -> Table:
    """Each agent's profile, averaged over a family's games."""
    rows, tests = [], []
    for label, own in _procedural([entry for entry in entries if entry.game.family == family])[1].items():
        found = profiles_of(own)
        tests = tests or list(found[0].means)
        cells = [
            percent(fmean(p.means[test] for p in found)) + (" *" if test in found[0].trained_on else "")
            if test in found[0].means
            else "-"
            for test in tests
        ]
        rows.append([_track(own[0]), label, *cells])
    return Table("", ["Track", "Agent", *tests], _by_track(rows))


def stock(entries: list[Entry]) -> Table:
    """The agents of the stock suite, each beside the same seed of those that it is measured against."""
    envs = by_env(entries)
    others = (e for e in load(RESULTS) if e.env in envs and e.label in ("ppo-raw", "random"))
    rows = [
        [
            short_name(entry.env),
            entry.label,
            *(_tiers(entry, metric) for metric in ("completion", "rhae")),
            f"{entry.runs[0].result.cpu_seconds / 60:.0f}",
        ]
        for entry in (Entry(e.label, e.env, e.plan, e.runs[:1]) for e in [*entries, *others])
    ]
    return Table(
        "", ["Game", "Agent", "Completed", "RHAE", "CPU minutes"], sorted(rows, key=lambda row: row[0])
    )


def skyline(entries: list[Entry]) -> Table:
    listed = _skyline(entries)
    tiers = tiers_of(listed, "unseen")
    rows = [
        [
            entry.label + _mark(entry, entries),
            *(share(entry, "unseen", tier=tier) for tier in tiers),
            share(entry, "unseen", "sticky"),
            percent(deathless(entry.episodes("unseen")).share),
            ", ".join(_completed(run.episodes("unseen")) for run in entry.runs),
        ]
        for entry in listed
    ]
    return Table("", ["Agent", *tiers, "All, sticky", "All, deathless", "All, each seed"], rows)


def plans(entries: list[Entry]) -> Table:
    found = {(e.label, e.plan): e for e in entries if e.env == SKYLINE}

    def of_trained_tiers(run: Finished) -> list[Episode]:
        tiers = set(run.episodes("train").column("tier"))
        return [episode for episode in run.episodes("unseen") if episode.tier in tiers]

    def cell(entry: Entry) -> str:
        return f"{share(entry, 'train')} to {_completed(*map(of_trained_tiers, entry.runs))}"

    rows = []
    for label in (entry.label for entry in _skyline(entries) if entry.episodes("train")):
        own = [found[label, plan] for plan in PRESETS]
        gain = "-" if own[0].is_baseline else f"{sum(map(gained_clearly, own))} of {len(own)}"
        rows.append([label, *map(cell, own), gain])
    return Table("", ["Agent", *PRESETS, "Gain rule met"], rows)


def article(entries: list[Entry]) -> Table:
    def row(name: str, listed: list[Entry]) -> list[str]:
        played = ([e for entry in listed for e in entry.episodes("test", kind)] for kind in PASSES)
        return [name, *(_count(e for e in episodes if e.world in GENERATED) for episodes in played)]

    learners = {
        plan: _three_seeds([e for e in _skyline(entries, plan) if _track(e) == "features"])
        for plan in PRESETS
    }
    rows = [
        row(
            "single and generalization: the article's 42 runs",
            learners["single"] + learners["generalization"],
        ),
        *(row(plan, listed) for plan, listed in learners.items()),
    ]
    return Table("", ["The seven learners with", "Clean", "Sticky"], rows)


def districts(entries: list[Entry]) -> Table:
    rows = []
    for entry in _three_seeds(_skyline(entries)):
        played = entry.episodes("authored")
        wins = [sum(e.completed for e in played if e.world == world) for world in DISTRICTS]
        rows.append(
            [entry.label, *map(str, wins), _count(played), _count(entry.episodes("authored", "sticky"))]
        )
    return Table("", ["Agent", *(world[-2:] for world in DISTRICTS), "All", "All, sticky"], rows)


def _tiers(entry: Entry, metric: Metric) -> str:
    tiers = (percent(entry.totals("unseen", tier=tier).of(metric)) for tier in tiers_of([entry], "unseen"))
    return " / ".join(text.removesuffix("%") for text in tiers)


def grids(entries: list[Entry], metric: Metric) -> Table:
    envs, agents = _procedural([entry for entry in entries if entry.env != SKYLINE])
    rows = [
        [
            label,
            *(_tiers(entry, metric) + _mark(entry, entries) for entry in own),
            percent(fmean(entry.totals("authored").of(metric) or 0 for entry in own)).removesuffix("%"),
        ]
        for label, own in agents.items()
    ]
    return Table("", ["Agent", *map(short_name, envs), "Classic levels"], rows)


def blind(entries: list[Entry]) -> Table:
    groups: dict[tuple[str, str], list[str]] = {}
    for entry in entries:
        groups.setdefault((entry.env, entry.plan), []).extend([entry.label] if _mark(entry, entries) else [])
    rows = [[short_name(env), plan, ", ".join(labels) or "none"] for (env, plan), labels in groups.items()]
    return Table("", ["Game", "Plan", "No better than blind play"], rows)


def costs(entries: list[Entry]) -> Table:
    envs, agents = _procedural(entries)
    rows = [
        [
            label,
            *(f"{fmean(run.result.cpu_seconds for run in entry.runs):.0f}" for entry in own),
            f"{max(run.result.peak_memory_mb for entry in own for run in entry.runs):,.0f}",
        ]
        for label, own in agents.items()
        if not own[0].is_baseline
    ]
    return Table("", ["Agent", *map(short_name, envs), "Peak memory, MB"], rows)


def provenance(entries: list[Entry]) -> Table:
    runs = [run for entry in entries for run in entry.runs]
    facts = {
        "Commit": (run.scores.commit for run in runs if run.scores),
        "Hardware": (run.result.hardware for run in runs),
        "Software": (f"{name} {version}" for run in runs for name, version in run.result.versions.items()),
    }
    rows = [[name, ", ".join(dict.fromkeys(values))] for name, values in facts.items()]
    return Table("", ["Runs", str(len(runs))], rows)


def shipped(entries: list[Entry]) -> Table:
    rows = [
        [name, str(run.seed), _completed(run.episodes("validation")), _completed(run.episodes("unseen"))]
        for name, run in sorted(chosen_runs(entries).items())
    ]
    return Table("", ["Name", "Seed", "Validation worlds completed", "Test worlds completed"], rows)
