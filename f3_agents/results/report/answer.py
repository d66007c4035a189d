"""What a report opens with: the user's agents beside the baseline of their track."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from f3_agents.agents.tracks import BASELINE_OF, PATHS, SYMMETRIES, TRACKS
from f3_agents.results.comparison import Comparison, against_the_last
from f3_agents.results.profiles import Profile, in_seeds, lacking, published_profiles
from f3_agents.results.report.curves import CAPTION, curve_figure
from f3_agents.results.report.document import Section, Shaded, Table, percent, with_interval
from f3_agents.results.report.plots import Style, picture, profile_figure
from f3_agents.storage.folder import env_folder
from f3_agents.storage.tests import TUNING, UNSEEN
from f3_envs.errors import unknown
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

LAST_RESORT = "random"  # where a track's baseline has no scores


def _main(profile: Profile) -> str:
    """The test that plays its held-out worlds. Tuning worlds are never set beside test worlds."""
    return next((name for name in (UNSEEN, TUNING) if name in profile.tests), "")


def _by_game(profiles: Sequence[Profile]) -> list[list[Profile]]:
    """For each game and plan, by track and then the best first. Baselines come last."""
    groups: dict[tuple[str, str], list[Profile]] = {}
    for profile in profiles:
        groups.setdefault((profile.env, profile.plan), []).append(profile)
    return [
        sorted(group, key=lambda p: (p.is_baseline, TRACKS.index(p.given.track), -p.means.get(_main(p), 0)))
        for group in groups.values()
    ]


def _who(profile: Profile) -> str:
    more = f", {len(profile.lacks)} left out" if profile.lacks else ""
    track = "baseline" if profile.is_baseline else profile.given.track
    aided = "".join(f" with {aid}" for aid in profile.given.aids if aid in (PATHS, SYMMETRIES))
    return f"{profile.label}\n{track}{aided}, {in_seeds(profile.seeds)}{more}"


def _cell(profile: Profile, name: str) -> Shaded:
    test = profile.tests.get(name)
    return (
        with_interval(test.estimate(profile.metric), " *" * test.trained_on, profile.metric)
        if test
        else percent(None)
    )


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
        pairs, unmatched = [], []
        for label in dict.fromkeys(label for label in own if label != baseline):
            ours = [p for p in profiles if p.label == label and _main(p) and not p.sweep]
            names = [baseline] if baseline else [*(BASELINE_OF[p.given.track] for p in ours[:1]), LAST_RESORT]
            tasks = {(profile.env, _main(profile)) for profile in ours}
            choices = (
                [p for p in pool if p.label in (name, f"{name} (published)") and (p.env, _main(p)) in tasks]
                for name in names
                for pool in ([p for p in profiles if p.label != label], published)
            )
            if theirs := next(filter(None, choices), None):
                pairs.append((ours, theirs))
            elif ours:
                unmatched.append(label)
        comparisons = [found for pair in pairs for found in against_the_last(pair, among=len(pairs))]
        shown = [p for p in profiles if p.label in own]
        shown += [panel.profiles[-1] for found in comparisons for panel in found.panels]
        distinct = {(p.env, p.plan, p.label): p for p in shown or profiles}
        return cls(comparisons, list(distinct.values()), unmatched)

    @property
    def verdicts(self) -> list[str]:
        lines = []
        for found in self.comparisons:
            caveats = (text for text in (found.explanation, *found.warnings) if text not in found.verdict)
            lines.append(f"{found.verdict}\n{' '.join(caveats)}".strip())
        lines += [
            f"{label} has no baseline on its games. Add a scored run of `random`." for label in self.unmatched
        ]
        return lines or self._leaders()

    def _leaders(self) -> list[str]:
        """Where the user has no agent of their own."""
        lines = []
        for track in TRACKS:
            ranked = (
                [
                    p
                    for p in group
                    if p.given.track == track and not (p.is_baseline or p.sweep) and UNSEEN in p.tests
                ]
                for group in _by_game(self.shown)
            )
            leaders = [group[0] for group in ranked if group]
            if leaders:
                counts = Counter(profile.label for profile in leaders).most_common()
                who = ", ".join(f"{label} in {count}" for label, count in counts)
                best = f"the best on unseen worlds is {who} of {len(leaders)} games and plans"
                lines.append(f"In the track {track}, {best}. {lacking(self.shown)}".strip())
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
        pictures += [
            picture(
                figure,
                f"shift-{env_folder(group[0].env)}-{number}",
                CAPTION,
            )
            for number, group in enumerate(_by_game(self.shown), 1)
            if (figure := curve_figure([group], styles))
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
    counts = {
        name: test.left_out for profile in group for name, test in profile.tests.items() if test.left_out
    }
    return "".join(
        f" The shift {name} leaves out {n} worlds that it has no proof for." for name, n in counts.items()
    )
