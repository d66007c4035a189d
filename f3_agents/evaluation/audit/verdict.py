"""From the evidence to a verdict. docs/audit.md gives these rules in words."""

from typing import NamedTuple

from f3_agents.results.stats.intervals import Estimate

NOT_LEARNED = "has not learned"
REPLAYS = "replays a sequence"
OVERFITTED = "reacts but is overfitted"
GENERALISES = "generalises"
LEARNED = "has learned"  # all that can be said without its training worlds
UNCLEAR = "cannot be told from these episodes"

NOTHING = 0.15  # a difference that is surely below this counts as none
REAL_GAP, SMALL_GAP = 0.10, 0.20
MIN_EPISODES = 20  # a bootstrap of fewer gives intervals that cannot be trusted


class Evidence(NamedTuple):
    """Differences in score."""

    learned: Estimate
    gap: Estimate
    transfer: Estimate
    sight: Estimate
    recovery: Estimate


MEANINGS = {
    "learned": "Gain over blind play on training worlds",
    "gap": "Training worlds minus unseen worlds",
    "transfer": "Gain over blind play on unseen worlds",
    "sight": "Loss when the observation is frozen",
    "recovery": "Gain over its own blind replay when disturbed",
}


def verdict_without_record(evidence: Evidence, episodes: int, blind_score: float) -> tuple[str, str]:
    """Where nobody knows which worlds it trained on, and those called `training` are as new as the others."""
    if (early := _too_early(episodes, blind_score)) is not None:
        return UNCLEAR, early
    advice = "Its training worlds are unknown, so {}: name them with --worlds."
    if evidence.transfer.low > 0 and evidence.transfer.value >= NOTHING:
        return (
            LEARNED,
            f"It beats blind play on worlds that are presumed new. {advice.format('no gap is measured')}",
        )
    return (
        UNCLEAR,
        f"It does little better than blind play here, if at all. {advice.format('it may know those')}",
    )


def _too_early(episodes: int, blind_score: float) -> str | None:
    if episodes < MIN_EPISODES:
        return f"A verdict needs at least {MIN_EPISODES} episodes a condition."
    if blind_score > 1 - NOTHING:
        return "Blind play already completes these worlds, so completing them shows nothing."
    return None


def verdict(evidence: Evidence, episodes: int, blind_score: float = 0.0) -> tuple[str, str]:
    """The verdict, and its reason."""
    if (early := _too_early(episodes, blind_score)) is not None:
        return UNCLEAR, early
    if evidence.learned.high < NOTHING <= evidence.transfer.value:
        return (
            UNCLEAR,
            "It fails its training worlds, yet beats blind play elsewhere. They may just be hard ones.",
        )
    if evidence.learned.high < NOTHING:
        return NOT_LEARNED, "Even on its training worlds it does little or no better than blind play."
    if evidence.learned.low <= 0:
        return UNCLEAR, "It may or may not beat blind play on its training worlds. Play more episodes."
    is_blind = evidence.sight.high < NOTHING and evidence.recovery.high < NOTHING
    if is_blind and (evidence.gap.low > REAL_GAP or evidence.transfer.high < NOTHING < evidence.gap.value):
        return REPLAYS, "It does worse on unseen worlds, and as well with its eyes shut as open."
    if evidence.gap.low <= REAL_GAP:
        if evidence.gap.high < SMALL_GAP and evidence.transfer.low > 0:
            return (
                GENERALISES,
                "It beats blind play on unseen worlds, and does about as well there as in training.",
            )
        return (
            UNCLEAR,
            "Its gap may be small or large, or its training worlds easy ones. Play more episodes, or train on more.",
        )
    if evidence.sight.low > 0 or evidence.recovery.low > 0:
        return OVERFITTED, "It uses what it sees, but does clearly worse on unseen worlds than on its own."
    return UNCLEAR, "It does worse on unseen worlds, but may or may not use what it sees. Play more episodes."
