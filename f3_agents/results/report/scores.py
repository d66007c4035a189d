"""A report's tables and figures of scores: by test, and by tier."""

from collections.abc import Mapping, Sequence

from f3_agents.agents.tracks import PATHS, SYMMETRIES, TRACKS
from f3_agents.results.groups import SeedGroup, grouped, profiles_of, ranked, tiers_of
from f3_agents.results.profiles import Profile, ProfileTest, on_same_tiers
from f3_agents.results.report.document import Section, Table, percent, score_cell, with_interval
from f3_agents.results.report.plots import CURVES, Style, curve_figure, picture, profile_figure
from f3_agents.results.runs import HELD_OUT
from f3_agents.results.stats.units import counted, shown
from f3_agents.results.summary import failure_rule, worst_cases
from f3_agents.storage.folder import env_folder
from f3_envs.registry import short_name

MOST_DRAWN = 6  # figures of profiles
_SHIFTS = {
    "sticky": "the last action repeats a quarter of the time",
    "noise": "each observed number gets noise, a tenth as large as its variation in random play",
    "delay": "each action is played one step late",
    "novel": "the worlds are unlike any training world",
    "distractors": "a flickering band and a step counter appear beside the board",
    "palette": "the colours are shuffled",
    "adapt": "the agent plays five worlds in a row, and may learn from the first ones",
    "physics": "gravity, speed and grip are changed",
}


def by_game(profiles: Sequence[Profile]) -> list[list[Profile]]:
    """For each game and plan, by track and then the best first. Baselines come last."""

    def place(profile: Profile) -> tuple[bool, int, float]:
        score = profile.tests[profile.main].sample.mean if profile.main else 0
        return profile.is_baseline, TRACKS.index(profile.given.track), -score

    return [sorted(own, key=place) for own in grouped(profiles, lambda p: (p.env, p.plan)).values()]


def _who(profile: Profile) -> str:
    more = f", {len(profile.lacks)} left out" if profile.lacks else ""
    track = "baseline" if profile.is_baseline else f"{profile.given.track} track"
    aided = "".join(f" with {aid}" for aid in profile.given.aids if aid in (PATHS, SYMMETRIES))
    return f"{profile.label}\n{track}{aided}, {counted(profile.seeds, 'seed')}{more}"


def _profile_table(profiles: Sequence[Profile], folded: bool) -> Table:
    first, agents = profiles[0], on_same_tiers(profiles)
    tests = list(dict.fromkeys(name for _, own in agents for name in own))

    def cell(test: ProfileTest | None) -> str:
        return with_interval(test.sample.estimate, " *" * test.trained_on, first.metric) if test else "-"

    rows = [[_who(profile), *map(cell, map(own.get, tests))] for profile, own in agents]
    title = f"{short_name(first.env)}, plan {first.plan}: {first.heading}"
    return Table(title, ["Agent", *tests], rows, folded)


def _failure_table(group: SeedGroup, folded: bool) -> Table:
    """Of returns."""
    rows, rule = [], failure_rule(group.runs, "return")
    for name, mean in group.profile.means.items():
        rate, quantile = worst_cases(group.runs, group.profile, name).values()
        rows.append([name, shown("return", mean), shown("return", quantile), percent(rate)])
    words = rule.in_words(group.profile.return_name) if rule else ""
    title = f"{group.label} on {short_name(group.env)}: the worst episodes. {words}".strip()
    header = ["Test", group.profile.heading, "10th percentile", "Episodes that failed"]
    return Table(title, header, rows, folded)


def _tier_table(groups: Sequence[SeedGroup]) -> Table:
    first, tiers, rows = groups[0].profile, tiers_of(groups, HELD_OUT, novel=False), []
    for group in ranked(groups):
        mark = "\nno better than the random baseline" * (group.beats_random_baseline(groups) is False)
        cells = (
            score_cell(first.metric, own.of(first.metric), f"\n{own.completed}/{own.played} completed")
            for own in (group.totals(HELD_OUT, "clean", tier) for tier in tiers)
        )
        rows.append([group.label + mark, group.plan, *cells])
    title = f"{short_name(first.env)}, held-out worlds by tier: {first.heading}"
    return Table(title, ["Agent", "Plan", *tiers], rows, folded=True)


def scores(groups: Sequence[SeedGroup], drawn: Sequence[Profile], styles: Mapping[str, Style]) -> Section:
    """The figures show only the profiles that are `drawn`."""
    profiles, pictures = profiles_of(groups), []
    games, ours = by_game(profiles), [g for g in groups if g.env.startswith("F3/") and g.held_out]
    tables = [_profile_table(own, len(games) > 3) for own in games]
    tables += [_failure_table(group, len(groups) > 2) for group in groups if group.profile.metric == "return"]
    tables += map(_tier_table, grouped(ours, lambda group: group.runs[0].task).values())
    played = {name for profile in profiles for name, test in profile.tests.items() if not test.curve}
    for number, own in enumerate(by_game(drawn)[:MOST_DRAWN], 1):
        name, where = f"{env_folder(own[0].env)}-{number}", f"{short_name(own[0].env)}, plan {own[0].plan}."
        counts = {key: test.left_out for p in own for key, test in p.tests.items() if test.left_out}
        for key, count in counts.items():
            where += f" The shift {key} leaves out {count} worlds that may not be solvable."
        pictures.append(picture(profile_figure([own], styles), f"profile-{name}", where))
        if figure := curve_figure([own], styles):
            pictures.append(picture(figure, f"shift-{name}", CURVES))
    text = (
        "Each agent's score on the worlds that it trained on, on unseen worlds of the same tiers, and under each "
        "shift. A shift changes the worlds or the env's options at test time only. The ranges are 95% intervals over "
        "worlds and seeds. A star or a hollow mark is a shift that the agent trained on."
    )
    text += "".join(f" Under {name}, {words}." for name, words in _SHIFTS.items() if name in played)
    if any(profile.metric == "rhae" for profile in profiles):
        text += " RHAE is (fewest actions / actions used) squared for a win, and otherwise 0."
    return Section("scores", "Scores on every test", text, tables, pictures, folded=False)
