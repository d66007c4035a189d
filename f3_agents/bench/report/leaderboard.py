"""The answer: scores on unseen worlds, and how far they fall short of scores on training worlds."""

import functools
from collections.abc import Sequence

from f3_agents.bench.entries import Entry, tiers_of
from f3_agents.bench.report.document import Section, Shaded, Table, percent, score_cell
from f3_agents.contract.agents.tracks import TRACKS
from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.contract.storage.records import PASSES, Totals
from f3_agents.stats.means import mean_over_runs
from f3_agents.stats.seeds import surely_better
from f3_envs.game import heading
from f3_envs.registry import short_name


def by_env(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    return {
        env: [entry for entry in entries if entry.env == env] for env in dict.fromkeys(e.env for e in entries)
    }


@functools.lru_cache(maxsize=4096)
def unseen_score(entry: Entry) -> float | None:
    """Its headline score on all the unseen test worlds."""
    return mean_over_runs(entry.by_world("unseen", entry.game.headline))


def ranked(entries: Sequence[Entry]) -> list[Entry]:
    scored = (entry for entry in entries if unseen_score(entry) is not None)
    return sorted(scored, key=lambda entry: -(unseen_score(entry) or 0))


@functools.lru_cache(maxsize=16)
def _blind_scores(baseline: Entry) -> list[dict[str, float]]:
    return baseline.by_world("unseen", baseline.game.headline)


def beats_blind_play(entry: Entry, rivals: Sequence[Entry]) -> bool | None:
    """Whether its headline score is clearly above every baseline's. None if there is none to compare."""
    ours = entry.by_world("unseen", entry.game.headline)
    baselines = [rival for rival in rivals if rival.is_baseline and rival.course == entry.course]
    others = [theirs for rival in baselines if (theirs := _blind_scores(rival))]
    return (
        all(surely_better(ours, theirs) for theirs in others)
        if ours and others and not entry.is_baseline
        else None
    )


def completed(totals: Totals) -> str:
    return percent(totals.completion, f"\n{totals.completed}/{totals.played}")


def deathless(episodes: Sequence[Episode]) -> Shaded:
    count = sum(episode.completed and not episode.deaths for episode in episodes)
    return percent(count / len(episodes), f"\n{count}/{len(episodes)}")


def conditions(entry: Entry) -> str:
    departures = dict.fromkeys(text for run in entry.runs for text in run.result.conditions.departures)
    if not entry.runs[0].tested:
        departures["not scored on test worlds"] = None
    return str(entry.conditions.replace(departures=list(departures)))


def _board(title: str, entries: list[Entry]) -> Table:
    tiers, rows = tiers_of(entries, "unseen"), []
    has_deaths, detail = entries[0].episodes("unseen")[0].deaths is not None, entries[0].game.detail
    for entry in sorted(entries, key=lambda entry: (entry.is_baseline, TRACKS.index(entry.track))):
        clean = entry.totals("unseen")
        last = deathless(entry.episodes("unseen")) if has_deaths else score_cell(detail, clean.of(detail))
        warning = "\nno better than blind play" if beats_blind_play(entry, entries) is False else ""
        seeds = f"\n{len(entry.runs)} seed{'s' * (len(entry.runs) > 1)}"
        cells = [completed(entry.totals("unseen", kind, tier)) for kind in PASSES for tier in tiers]
        track = "every" if entry.is_baseline else entry.track
        rows.append(
            [
                entry.label + warning,
                track,
                entry.plan + seeds,
                last,
                completed(clean),
                *cells,
                conditions(entry),
            ]
        )
    by_tier = [f"{tier}\n{kind}" for kind in PASSES for tier in tiers]
    last_name = "Deathless\nclean" if has_deaths else f"{heading(detail)}\nclean"
    return Table(
        title, ["Agent", "Track", "Plan", last_name, "Completed\nclean", *by_tier, "Conditions"], rows
    )


def leaderboard(entries: Sequence[Entry]) -> Section:
    return Section(
        "leaderboard",
        "Unseen worlds",
        "Episodes completed on worlds that the policy never trained or was selected on, as a share and a count over "
        "all seeds. Agents are ranked by headline score, within their track. In the sticky pass the last action "
        "repeats a quarter of the time. An agent is no better than blind play unless its gain in that score over "
        "each baseline passes a one-sided test at 5%, across worlds and seeds.",
        [_board(title, listed) for title, listed in rankings(entries).items()],
    )


def rankings(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Best first, under a title for each game, or for each set of worlds that a game's agents were scored on."""
    found = {}
    for env, listed in by_env(entries).items():
        courses = list(dict.fromkeys(entry.course for entry in listed if unseen_score(entry) is not None))
        for number, course in enumerate(courses, 1):
            title = short_name(env) + (
                f", set {number} ({len(course[0])} worlds)" if len(courses) > 1 else ""
            )
            found[title] = ranked([entry for entry in listed if entry.course == course])
    return found


def ranked_by_env(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for listed in by_env(entries).values() for entry in ranked(listed)]


def gaps(entry: Entry) -> dict[str, tuple[float | None, float | None, float | None]]:
    """For each tier that it trained on: completion on training, validation and unseen worlds."""
    found = {}
    for tier in tiers_of([entry], "train"):
        train, validation, unseen = (
            entry.totals(group, tier=tier).completion for group in ("train", "validation", "unseen")
        )
        found[tier] = train, validation, unseen
    return found


def _points(train: float | None, unseen: float | None) -> str:
    return "-" if train is None or unseen is None else f"{round(100 * (train - unseen)):+d}"


def _returns(entry: Entry, tier: str) -> str:
    totals = (entry.totals(group, tier=tier) for group in ("train", "unseen"))
    return ", ".join(score_cell("return", each.mean_return) for each in totals)


def gap_tables(entries: Sequence[Entry]) -> list[Table]:
    tables = []
    for env, listed in by_env(entries).items():
        with_return = listed[0].game.detail == "return"
        rows = [
            [
                entry.label,
                entry.plan,
                tier,
                *map(percent, shares),
                _points(shares[0], shares[2]),
                *([_returns(entry, tier)] if with_return else []),
                "" if number else conditions(entry),
            ]
            for entry in listed
            for number, (tier, shares) in enumerate(gaps(entry).items())
        ]
        header = ["Agent", "Plan", "Tier", "Training", "Validation", "Unseen", "Gap\npoints"]
        header += ["Return\ntraining, unseen", "Conditions"] if with_return else ["Conditions"]
        tables += [Table(short_name(env), header, rows, folded=len(rows) > 20)] if rows else []
    return tables


def rhae_section(entries: Sequence[Entry]) -> Section:
    tables = []
    for title, listed in rankings(entries).items():
        tiers = tiers_of(listed, "unseen")
        groups = [("unseen", kind, tier) for kind in PASSES for tier in tiers]
        scores = [[entry.totals(*group).rhae for group in [*groups, ("authored",)]] for entry in listed]
        if any(score is not None for row in scores for score in row):
            header = [
                "Agent",
                "Plan",
                *(f"{tier}\n{kind}" for _, kind, tier in groups),
                "Classic levels\nclean",
                "Conditions",
            ]
            rows = [
                [e.label, e.plan, *map(percent, row), conditions(e)]
                for e, row in zip(listed, scores, strict=True)
            ]
            tables.append(Table(title, header, rows))
    return Section(
        "rhae",
        "Action efficiency",
        "RHAE on unseen worlds: min(1, fewest actions / actions used) squared, and 0 for a world not completed. "
        "The references are proven optima, so this is no official ARC score. The plans single and generalization "
        "train on some of the classic levels.",
        tables,
    )
