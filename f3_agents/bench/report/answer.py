"""What a report opens with: the user's agents beside the baseline of their track."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from f3_agents.bench.comparison import Comparison
from f3_agents.bench.jobs import env_folder
from f3_agents.bench.profiles import Profile, published_profiles
from f3_agents.bench.report.document import Section, Shaded, Table, percent, with_interval
from f3_agents.bench.report.plots import Style, picture, profile_figure
from f3_agents.contract.agents.tracks import BASELINE_OF, TRACKS
from f3_agents.contract.evaluation.shifts import UNSEEN
from f3_agents.stats.seeds import mean_over_runs
from f3_envs.errors import unknown
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

LAST_RESORT = "random"  # where a track's baseline has no scores


def comparison_table(comparison: Comparison) -> Table:
    plans, rows = Counter(a.env for a, _ in comparison.pairs), []
    for row in comparison.rows:
        game = f"{short_name(row.env)}{f', {row.plan}' if plans[row.env] > 1 else ''} ({METRIC_NAMES[row.metric]})"
        a, b = (
            f"{score:.1%}{' *' if key in row.trained_on else ''}"
            for key, score in (("a", row.a), ("b", row.b))
        )
        points = [f"{100 * share:+.1f}" for share in (row.difference, row.low, row.high)]
        rows.append([game, row.test, a, b, points[0], f"{points[1]} to {points[2]}"])
    title = "Differences are in points."
    if comparison.seeds < 2:
        title += " With one seed, an interval leaves out the luck of training."
    if any(row.trained_on for row in comparison.rows):
        title += " * marks a shift that the agent trained on."
    return Table(title, ["Game", "Test", comparison.a, comparison.b, "Difference", "95% interval"], rows)


def _by_game(profiles: Sequence[Profile]) -> list[list[Profile]]:
    """For each game and plan, by track and then the best first. Baselines come last."""
    groups: dict[tuple[str, str], list[Profile]] = {}
    for profile in profiles:
        groups.setdefault((profile.env, profile.plan), []).append(profile)
    return [
        sorted(group, key=lambda p: (p.is_baseline, TRACKS.index(p.track), -p.means.get(UNSEEN, 0)))
        for group in groups.values()
    ]


def _who(profile: Profile) -> str:
    seeds = f"{len(profile.seeds)} seed{'s' if len(profile.seeds) > 1 else ''}"
    return f"{profile.label}\n{'baseline' if profile.is_baseline else profile.track}, {seeds}"


def _cell(profile: Profile, test: str) -> Shaded:
    if test not in profile.tests:
        return percent(None)
    return with_interval(mean_over_runs(profile.tests[test]), " *" if test in profile.trained_on else "")


def profile_tables(profiles: Sequence[Profile]) -> list[Table]:
    tables = []
    for group in (groups := _by_game(profiles)):
        tests = list(dict.fromkeys(name for profile in group for name in profile.tests))
        rows = [[_who(profile), *(_cell(profile, name) for name in tests)] for profile in group]
        title = f"{short_name(group[0].env)}, {group[0].plan}: {METRIC_NAMES[group[0].metric]}"
        header = ["Agent", *(name[0].upper() + name[1:] for name in tests)]
        tables.append(Table(title, header, rows, folded=len(groups) > 2))
    return tables


@dataclass(frozen=True)
class Answer:
    comparisons: list[Comparison]
    shown: list[Profile]  # the user's agents and their baselines, or else all
    unmatched: list[str]  # the user's agents that no baseline shares a game with

    @classmethod
    def of(cls, profiles: Sequence[Profile], agents: Sequence[str], baseline: str | None) -> "Answer":
        """The user's agents are those named, or else all but the zoo's under their own names."""
        here = {profile.label for profile in profiles}
        published = [
            p.replace(label=f"{p.label} (published)" if p.label in here else p.label)
            for p in published_profiles()
        ]
        if baseline is not None and baseline not in (known := here | {p.label for p in published}):
            raise unknown("baseline", baseline, sorted(known))
        own = agents or [
            p.label for p in profiles if (baseline and not p.is_baseline) or p.label != p.built_in
        ]
        comparisons, unmatched = [], []
        for label in dict.fromkeys(label for label in own if label != baseline):
            ours = [p for p in profiles if p.label == label and UNSEEN in p.tests]
            names = [baseline] if baseline else [*(BASELINE_OF[p.track] for p in ours[:1]), LAST_RESORT]
            envs = {profile.env for profile in ours}
            choices = (
                [
                    p
                    for p in pool
                    if p.label in (name, f"{name} (published)") and p.env in envs and UNSEEN in p.tests
                ]
                for name in names
                for pool in ([p for p in profiles if p.label != label], published)
            )
            if theirs := next(filter(None, choices), None):
                comparisons.append(Comparison.of(ours, theirs))
            elif ours:
                unmatched.append(label)
        shown = [p for p in profiles if p.label in own] + [b for found in comparisons for _, b in found.pairs]
        distinct = {(p.env, p.plan, p.label): p for p in shown or profiles}
        return cls(comparisons, list(distinct.values()), unmatched)

    @property
    def verdicts(self) -> list[str]:
        lines = [f"{found.verdict}\n{' '.join(found.warnings)}".strip() for found in self.comparisons]
        lines += [
            f"{label} has no baseline on its games. Add `random` to the suite." for label in self.unmatched
        ]
        return lines or self._leaders()

    def _leaders(self) -> list[str]:
        """Where the user has no agent of their own."""
        lines = []
        for track in TRACKS:
            ranked = (
                [p for p in group if p.track == track and not p.is_baseline and UNSEEN in p.tests]
                for group in _by_game(self.shown)
            )
            leaders = [group[0] for group in ranked if group]
            if leaders:
                counts = Counter(profile.label for profile in leaders).most_common()
                who = ", ".join(f"{label} in {count}" for label, count in counts)
                lines.append(
                    f"In the track {track}, the best on unseen worlds is {who} of {len(leaders)} games and plans."
                )
        return lines

    def section(self, styles: Mapping[str, Style]) -> Section:
        pictures = [
            picture(
                profile_figure([group], styles),
                f"profile-{env_folder(group[0].env)}-{number}",
                f"{short_name(group[0].env)}, {group[0].plan}." + _left_out(group),
            )
            for number, group in enumerate(_by_game(self.shown), 1)
        ]
        return Section(
            "profile",
            "Profile",
            "Each agent's headline score on worlds that it trained on, on unseen ones, and under each shift: a change "
            "of worlds or options at test time only. Lines are 95% intervals over worlds and seeds, and with one seed "
            "over worlds alone. A hollow mark, or *, is a shift that the agent trained on.",
            profile_tables(self.shown),
            pictures,
            folded=False,
        )


def _left_out(group: Sequence[Profile]) -> str:
    counts = {name: count for profile in group for name, count in profile.left_out.items()}
    return "".join(
        f" The shift {name} leaves out {count} worlds that it has no proof for."
        for name, count in counts.items()
    )
