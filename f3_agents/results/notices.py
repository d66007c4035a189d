"""Why a run's figure is missing, or is not what a reader would take it for."""

from f3_agents.results.runs import SavedRun
from f3_agents.storage.episodes import Episodes, wins_earn_less
from f3_agents.storage.tests import TUNING, UNSEEN

PRESUMED = "Its training worlds are unknown (see --trained-on), so the test worlds are only presumed unseen."
DISAGREE = "Return and completion disagree: the episodes that count as completed earn less than the others."
_REPEATS = {
    "train": "repeat a level that it trained on",
    "validation": "repeat a level that it was selected on",
    "twin": "are twins of the plan's other worlds",
}


def repeats_of(episodes: Episodes, key: str = "world") -> dict[str, int]:
    """How many of these worlds are not unseen, for each reason."""
    return {mark: len(episodes.where("exposure", [mark]).distinct(key)) for mark in _REPEATS}


def repeats_in_words(episodes: Episodes) -> str:
    """Why some of these test worlds are not `unseen`. Empty if all are."""
    if "unknown" in episodes["exposure"]:
        return "Not all that this policy has met is known, so no test world counts as unseen."
    repeats, count = repeats_of(episodes), len(episodes.distinct("world"))
    parts = [f"{n} of {count} test worlds {_REPEATS[mark]}." for mark, n in repeats.items() if n]
    left = count - sum(repeats.values())
    outcome = (
        f"Only the other {left} count as unseen." if left else "So none is unseen: there are too few levels."
    )
    return " ".join([*parts, outcome]) if parts else ""


def notices_of(run: SavedRun) -> list[str]:
    if run.scores is None:
        return []
    tests = [row.test for row in run.rows.values()]
    found = [PRESUMED if run.presumes_unseen else repeats_in_words(run.episodes(UNSEEN))]
    if game := run.scores.game:
        found += [game.doubt, *[DISAGREE] * wins_earn_less(run.episodes(run.main))]
    if run.main not in run.rows and (met := [test.name for test in tests if test.paired]):
        found.append(f"These shifts are scored on levels that it may have met: {', '.join(met)}.")
    moving = {test.family for test in tests if not test.inert}
    found += [
        f"The shift {test.name} changed no trajectory: its episodes go the same without it. The env may ignore it."
        for test in tests
        if test.family not in moving
    ]
    if run.main == TUNING:
        found.append("No test world was played (`test = false`). `tuning` is the suite's validation worlds.")
    found += [
        f"The shift {name} has no score: none of its worlds is both unseen and proved under it."
        for name in run.scores.scoring.shifts
        if name in run.scores.tests and name not in run.rows
    ]
    return list(filter(None, found))
