"""A report's tables and figures of scores: by test, and by tier."""

import functools
from collections.abc import Mapping, Sequence

from f3_agents.agents.tracks import PATHS, SYMMETRIES, TRACKS
from f3_agents.results.groups import SeedGroup, by_env, tiers_of
from f3_agents.results.profiles import Profile, ProfileTest, counted
from f3_agents.results.report.document import Section, Shaded, Table, percent, score_cell, with_interval
from f3_agents.results.report.plots import CURVES, Style, curve_figure, picture, profile_figure
from f3_agents.results.runs import HELD_OUT
from f3_agents.results.stats.samples import Difference, Sample
from f3_agents.results.stats.units import column_name, shown
from f3_agents.results.summary import failure_rule, worst_cases
from f3_agents.storage.folder import env_folder
from f3_envs.registry import short_name

MOST_DRAWN = 6  # figures of profiles
_SHIFTS = {
    "sticky": "the last action repeats a quarter of the time",
    "noise": "each observed number gets noise, a tenth as wide as it varies in random play",
    "delay": "each action is played one step late",
    "novel": "the worlds are of a kind that no training has",
    "distractors": "the screen has things that flicker and count, and mean nothing",
    "palette": "the colours are shuffled",
    "adapt": "it plays five worlds in a row, and may learn from the first ones",
    "physics": "gravity, speed and grip are changed",
}


def by_game(profiles: Sequence[Profile]) -> list[list[Profile]]:
    """For each game and plan, by track and then the best first. Baselines come last."""

    def place(profile: Profile) -> tuple[bool, int, float]:
        score = profile.tests[profile.main].sample.mean if profile.main else 0
        return profile.is_baseline, TRACKS.index(profile.given.track), -score

    groups: dict[tuple[str, str], list[Profile]] = {}
    for profile in profiles:
        groups.setdefault((profile.env, profile.plan), []).append(profile)
    return [sorted(group, key=place) for group in groups.values()]


def _who(profile: Profile) -> str:
    more = f", {len(profile.lacks)} left out" if profile.lacks else ""
    track = "baseline" if profile.is_baseline else f"{profile.given.track} track"
    aided = "".join(f" with {aid}" for aid in profile.given.aids if aid in (PATHS, SYMMETRIES))
    return f"{profile.label}\n{track}{aided}, {counted(profile.seeds, 'seed')}{more}"


def _profile_table(group: Sequence[Profile], folded: bool) -> Table:
    """All agents of a table are shown on the same tiers: those that any of them trained on."""
    first, tiers = group[0], set.union(*(profile.trained_tiers for profile in group))
    rows = [profile.rows(tiers) for profile in group]
    tests = list(dict.fromkeys(name for own in rows for name in own))

    def cell(test: ProfileTest | None) -> Shaded:
        return (
            with_interval(test.sample.estimate, " *" * test.trained_on, first.metric)
            if test
            else percent(None)
        )

    cells = [[_who(p), *(cell(own.get(name)) for name in tests)] for p, own in zip(group, rows, strict=True)]
    title = f"{short_name(first.env)}, plan {first.plan}: {column_name(first.metric)}"
    return Table(title, ["Agent", *tests], cells, folded)


def _failure_table(group: SeedGroup, profile: Profile, folded: bool) -> Table:
    cases = {name: worst_cases(group.runs, profile, name) for name in profile.rows()}
    rows = [
        [
            name,
            shown(profile.metric, profile.means[name]),
            shown("return", own["low_quantile"]),
            percent(own["failure_rate"]),
        ]
        for name, own in cases.items()
    ]
    title = f"{group.label} on {short_name(group.env)}: bad episodes. {failure_rule(group.runs, profile.metric) or ''}"
    header = ["Test", column_name(profile.metric), "10th percentile", "Episodes that failed"]
    return Table(title.strip(), header, rows, folded)


@functools.lru_cache(maxsize=64)
def _held_out(group: SeedGroup) -> Sample | None:
    return group.sample(group.scores(HELD_OUT))


def beats_random_baseline(group: SeedGroup, rivals: Sequence[SeedGroup]) -> bool | None:
    """Whether its main score passes a one-sided test at 5% against every baseline. None if there is no baseline."""
    baselines = (rival for rival in rivals if rival.is_baseline and rival.runs[0].task == group.runs[0].task)
    ours, others = _held_out(group), list(filter(None, map(_held_out, baselines)))
    if not (ours and others) or group.is_baseline:
        return None
    return all(Difference.between(ours, theirs).estimate(0.9).low > 0 for theirs in others)


def ranked(groups: Sequence[SeedGroup]) -> list[SeedGroup]:
    scored = (group for group in groups if group.held_out_score is not None)
    return sorted(scored, key=lambda group: -(group.held_out_score or 0))


def _tier_table(groups: Sequence[SeedGroup]) -> Table:
    metric, tiers = groups[0].game.headline, tiers_of(groups, HELD_OUT, novel=False)

    def cell(group: SeedGroup, tier: str) -> str:
        totals = group.totals(HELD_OUT, tier=tier)
        return score_cell(metric, totals.of(metric), f"\n{totals.completed}/{totals.played} completed")

    rows = [
        [
            group.label
            + "\nno better than the random baseline" * (beats_random_baseline(group, groups) is False),
            group.plan,
            *(cell(group, tier) for tier in tiers),
        ]
        for group in ranked(groups)
    ]
    title = f"{short_name(groups[0].env)}, held-out worlds by tier: {column_name(metric)}"
    return Table(title, ["Agent", "Plan", *tiers], rows, folded=True)


def scores(
    groups: Sequence[SeedGroup],
    scored: Mapping[SeedGroup, Profile],
    drawn: Sequence[Profile],
    styles: Mapping[str, Style],
) -> Section:
    """The figures show only the profiles that are `drawn`."""
    profiles = list(scored.values())
    every, pictures = by_game(profiles), []
    failures = [
        _failure_table(group, p, len(scored) > 2) for group, p in scored.items() if p.metric == "return"
    ]
    played = {name for profile in profiles for name, test in profile.tests.items() if not test.curve}
    for number, own in enumerate(by_game(drawn)[:MOST_DRAWN], 1):
        name, where = f"{env_folder(own[0].env)}-{number}", f"{short_name(own[0].env)}, plan {own[0].plan}."
        counts = {
            name: test.left_out for profile in own for name, test in profile.tests.items() if test.left_out
        }
        unproved = "".join(
            f" The shift {name} leaves out {n} worlds that may not be solvable." for name, n in counts.items()
        )
        pictures.append(picture(profile_figure([own], styles), f"profile-{name}", where + unproved))
        pictures += [
            picture(figure, f"shift-{name}", CURVES) for figure in [curve_figure([own], styles)] if figure
        ]
    tasks: dict[str, list[SeedGroup]] = {}
    for group in (group for listed in by_env(groups).values() for group in listed):
        if group.env.startswith("F3/") and group.held_out_score is not None:
            tasks.setdefault(group.runs[0].task, []).append(group)
    return Section(
        "scores",
        "Scores on every test",
        "Each agent's score on the worlds that it trained on, on unseen worlds of the same tiers, and under each "
        "shift. A shift changes the worlds or the env's options at test time only. The ranges are 95% intervals over "
        "worlds and seeds. A star or a hollow mark is a shift that the agent trained on."
        + "".join(f" Under {name}, {text}." for name, text in _SHIFTS.items() if name in played)
        + " RHAE is (fewest actions / actions used) squared for a win, and otherwise 0."
        * any(p.metric == "rhae" for p in profiles),
        [
            *(_profile_table(own, len(every) > 3) for own in every),
            *failures,
            *map(_tier_table, tasks.values()),
        ],
        pictures,
        folded=False,
    )
