"""The answer: scores on unseen worlds, and how far they fall short of scores on training worlds."""

import functools
from collections.abc import Sequence

from f3_agents.agents.tracks import TRACKS
from f3_agents.results.groups import HELD_OUT, SeedGroup, by_env, tiers_of
from f3_agents.results.profiles import in_seeds
from f3_agents.results.report.document import Section, Shaded, Table, percent, score_cell
from f3_agents.results.stats.seeds import Runs, surely_better
from f3_agents.results.stats.units import signed
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.records import PASSES, Totals
from f3_envs.game import Metric, heading
from f3_envs.registry import short_name


def ranked(groups: Sequence[SeedGroup]) -> list[SeedGroup]:
    scored = (group for group in groups if group.held_out_score is not None)
    return sorted(scored, key=lambda group: -(group.held_out_score or 0))


@functools.lru_cache(maxsize=16)
def _held_out(group: SeedGroup) -> Runs:
    return list(group.by_seed(group.scores(HELD_OUT)).values())


def beats_blind_play(group: SeedGroup, rivals: Sequence[SeedGroup]) -> bool | None:
    """Whether its headline score is clearly above every baseline's. None if there is none to compare."""
    baselines = [
        rival for rival in rivals if rival.is_baseline and rival.held_out_content == group.held_out_content
    ]
    ours, others = _held_out(group), list(filter(None, map(_held_out, baselines)))
    return (
        all(surely_better(ours, theirs) for theirs in others)
        if ours and others and not group.is_baseline
        else None
    )


def completed(totals: Totals) -> str:
    return percent(totals.completion, f"\n{totals.completed}/{totals.played}")


def plain_metric(group: SeedGroup) -> Metric:
    """What these tables show first: completion, unless the task has no goal."""
    return "return" if group.game.headline == "return" else "completion"


def deathless(group: SeedGroup) -> Shaded | None:
    """None in a game that counts no deaths."""
    played = Episodes.joined(group.scores(HELD_OUT))
    count = int((played["completed"] & (played["deaths"] == 0)).sum())
    return (
        percent(count / len(played), f"\n{count}/{len(played)}")
        if played and played["deaths"][0] >= 0
        else None
    )


def conditions(group: SeedGroup) -> str:
    parts = [str(group.conditions), *([] if group.tested else ["not scored on test worlds"])]
    return "; ".join(parts + [f"lacks {run}" for run in group.lacks])


def _board(title: str, groups: list[SeedGroup]) -> Table:
    tiers, rows = tiers_of(groups, HELD_OUT), []
    has_deaths, detail = deathless(groups[0]) is not None, groups[0].game.detail
    by_return = plain_metric(groups[0]) == "return"
    for group in sorted(groups, key=lambda group: (group.is_baseline, TRACKS.index(group.track))):
        clean = group.totals(HELD_OUT)
        last = deathless(group) or score_cell(detail, clean.of(detail))
        warning = "\nno better than blind play" if beats_blind_play(group, groups) is False else ""
        seeds = f"\n{in_seeds(len(_held_out(group)))}"
        cells = [
            completed(clean),
            *(completed(group.totals(HELD_OUT, k, tier)) for k in PASSES for tier in tiers),
        ]
        if by_return:
            cells = [score_cell("return", group.totals(HELD_OUT, "sticky").mean_return)]
        track = "every" if group.is_baseline else group.track
        rows.append(
            [
                group.label + warning,
                track,
                group.plan + seeds,
                last,
                *cells,
                conditions(group),
            ]
        )
    by_tier = ["Completed\nclean", *(f"{tier}\n{kind}" for kind in PASSES for tier in tiers)]
    by_tier = ["Return\nsticky"] if by_return else by_tier
    last_name = "Deathless\nclean" if has_deaths else f"{heading(detail)}\nclean"
    return Table(title, ["Agent", "Track", "Plan", last_name, *by_tier, "Conditions"], rows)


def leaderboard(groups: Sequence[SeedGroup]) -> Section:
    return Section(
        "leaderboard",
        "Unseen worlds",
        "Episodes completed on worlds that the policy never trained or was selected on, as a share and a count over "
        "all seeds, or their return where that is the headline. The tier novel is a shift, and no total has it. "
        "Agents are ranked by headline score, within their track. In the sticky pass the last action "
        "repeats a quarter of the time. An agent is no better than blind play unless its gain in that score over "
        "each baseline passes a one-sided test at 5%, across worlds and seeds.",
        [_board(title, listed) for title, listed in rankings(groups).items()],
    )


def rankings(groups: Sequence[SeedGroup]) -> dict[str, list[SeedGroup]]:
    """Best first, under a title for each game, or for each set of worlds that a game's agents were scored on."""
    found = {}
    for env, listed in by_env(ranked_by_env(groups)).items():
        contents = list(dict.fromkeys(group.held_out_content for group in listed))
        for number, content in enumerate(contents, 1):
            own = [group for group in listed if group.held_out_content == content]
            which = f", set {number} ({own[0].totals(HELD_OUT).worlds} worlds)" * (len(contents) > 1)
            found[short_name(env) + which + ", tuning worlds" * (not own[0].tested)] = own
    return found


def ranked_by_env(groups: Sequence[SeedGroup]) -> list[SeedGroup]:
    return [group for listed in by_env(groups).values() for group in ranked(listed)]


def gaps(group: SeedGroup) -> dict[str, tuple[float | None, float | None, float | None]]:
    """For each tier that it trained on: its `plain_metric` on training, validation and unseen worlds."""
    found = {}
    for tier in tiers_of([group], "train"):
        train, validation, unseen = (
            group.totals(part, tier=tier).of(plain_metric(group))
            for part in ("train", "validation", HELD_OUT)
        )
        found[tier] = train, validation, unseen
    return found


def _gap(metric: Metric, train: float | None, unseen: float | None) -> str:
    if train is None or unseen is None:
        return "-"
    return signed(metric, train - unseen) if metric == "return" else f"{round(100 * (train - unseen)):+d}"


def _returns(group: SeedGroup, tier: str) -> str:
    totals = (group.totals(part, tier=tier) for part in ("train", HELD_OUT))
    return ", ".join(score_cell("return", each.mean_return) for each in totals)


def held_out_name(groups: Sequence[SeedGroup]) -> str:
    return " or ".join(dict.fromkeys(run.main for group in groups for run in group.runs if run.scores))


def gap_tables(groups: Sequence[SeedGroup]) -> list[Table]:
    tables = []
    for env, listed in by_env(groups).items():
        metric = plain_metric(listed[0])
        with_return = listed[0].game.detail == "return" != metric
        rows = [
            [
                group.label,
                group.plan,
                tier,
                *(score_cell(metric, share) for share in shares),
                _gap(metric, shares[0], shares[2]),
                *([_returns(group, tier)] if with_return else []),
                "" if number else conditions(group),
            ]
            for group in listed
            for number, (tier, shares) in enumerate(gaps(group).items())
        ]
        header = [
            "Agent",
            "Plan",
            "Tier",
            "Training",
            "Validation",
            held_out_name(listed).title(),
            "Gap\nin return" if metric == "return" else "Gap\npoints",
        ]
        header += ["Return\ntraining, unseen", "Conditions"] if with_return else ["Conditions"]
        tables += [Table(short_name(env), header, rows, folded=len(rows) > 20)] if rows else []
    return tables


def rhae_section(groups: Sequence[SeedGroup]) -> Section:
    tables = []
    for title, listed in rankings(groups).items():
        parts = [(HELD_OUT, kind, tier) for kind in PASSES for tier in tiers_of(listed, HELD_OUT)]
        scores = [[group.totals(*part).rhae for part in [*parts, ("authored",)]] for group in listed]
        if any(score is not None for row in scores for score in row):
            header = [
                "Agent",
                "Plan",
                *(f"{tier}\n{kind}" for _, kind, tier in parts),
                "Classic levels\nclean",
                "Conditions",
            ]
            rows = [
                [g.label, g.plan, *map(percent, row), conditions(g)]
                for g, row in zip(listed, scores, strict=True)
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
