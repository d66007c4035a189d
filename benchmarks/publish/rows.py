"""What the tables share: which groups they take, in what order, and their marks."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from f3_agents.agents.tracks import PATHS, TRACKS
from f3_agents.results.groups import SeedGroup
from f3_agents.results.report.document import percent
from f3_envs.registry import GAMES

SKYLINE, RULEBOOK = "F3/SkylineRun-v0", "F3/Rulebook-v0"


def games_of(group: SeedGroup) -> str:
    """Rulebook asks another question than the five grids, so no average has both."""
    return {SKYLINE: "skyline", RULEBOOK: "rulebook"}.get(group.env, "grids")


def methods(
    groups: Iterable[SeedGroup], games: str | None = None, plan: str = "procedural"
) -> dict[str, list[SeedGroup]]:
    """Each method's groups, by track and then the best first: on the five grids, if it has played them."""
    found: dict[str, list[SeedGroup]] = {}
    for group in groups:
        if group.plan == plan and games in (None, games_of(group)):
            found.setdefault(group.label, []).append(group)

    def place(own: list[SeedGroup]) -> tuple[int, float]:
        ranking = [group for group in own if games_of(group) == "grids"] or own
        return [*TRACKS, "every"].index(track(own[0])), -fmean(group.held_out.mean for group in ranking)

    return dict(sorted(found.items(), key=lambda item: place(item[1])))


def envs_of(found: dict[str, list[SeedGroup]]) -> list[str]:
    return sorted({group.env for own in found.values() for group in own}, key=list(GAMES).index)


def track(group: SeedGroup) -> str:
    return "every" if group.is_baseline else group.track


def share(group: SeedGroup, part: str, kind: str = "clean", tier: str | None = None) -> str:
    return percent(group.totals(part, kind, tier).completion)


def blind_mark(group: SeedGroup, groups: Sequence[SeedGroup]) -> str:
    return " †" if group.beats_random_baseline(groups) is False else ""


def aid_mark(own: Sequence[SeedGroup]) -> str:
    return " ‡" * any(PATHS in group.conditions.aids for group in own)
