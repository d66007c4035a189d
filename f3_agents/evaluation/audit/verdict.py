"""From the evidence to a verdict, and its sentences. docs/audit.md gives these rules in words."""

from collections.abc import Mapping

from f3_agents.evaluation.audit.trials import Evidence, Trial
from f3_agents.results.stats.units import shown

NOT_LEARNED = "has not learned"
REPLAYS = "replays a sequence"
OVERFITTED = "reacts but is overfitted"
GENERALISES = "generalises"
LEARNED = "has learned"  # all that can be said without its training worlds
UNCLEAR = "cannot be told from these episodes"

NOTHING = 0.15  # a difference that is below this with 95% confidence counts as none
REAL_GAP, SMALL_GAP = 0.10, 0.20
MIN_EPISODES, MIN_WORLDS = 20, 10  # a bootstrap of fewer gives intervals that cannot be trusted


def verdict(evidence: Evidence) -> tuple[str, str]:
    """The verdict, and the sentence that follows its figures."""
    learned, gap, transfer, sight, recovery = evidence
    if learned.high < NOTHING:
        if transfer.value >= NOTHING:
            return UNCLEAR, "The training worlds may just be hard ones. Train on more worlds."
        if learned.low > 0 or transfer.low > 0:
            return UNCLEAR, "The policy beats the random baseline, but by too little to measure a gap."
        return (
            NOT_LEARNED,
            "Even on its training worlds, the policy does not clearly beat the random baseline.",
        )
    if learned.low <= 0:
        return UNCLEAR, "The policy may be no better than the random baseline. Raise --episodes."
    is_blind = sight.high < NOTHING and recovery.high < NOTHING
    if is_blind and (gap.low > REAL_GAP or transfer.high < NOTHING < gap.value):
        return REPLAYS, "The policy does as well on its training worlds when its observation is frozen."
    if gap.low > REAL_GAP:
        if sight.low > 0 or recovery.low > 0:
            return OVERFITTED, "The policy uses its observations, but does clearly worse on unseen worlds."
        return (
            UNCLEAR,
            "The gap is real, but the policy may or may not use its observations. Raise --episodes.",
        )
    if gap.high < SMALL_GAP and transfer.low > 0 and transfer.value > gap.value:
        return GENERALISES, "The policy beats the random baseline on unseen worlds, and any gap is small."
    if gap.value >= SMALL_GAP:
        return UNCLEAR, (
            "The policy did worse on unseen worlds, but its training worlds may just be easy ones. If they are few, "
            "train on more. Otherwise raise --episodes."
        )
    return UNCLEAR, "The gap may be small or large. Raise --episodes, or train on more worlds."


def verdict_without_record(evidence: Evidence) -> tuple[str, str]:
    """Where nobody knows which worlds it trained on, and those called `training` are as new as the others."""
    advice = "To measure a gap, name the policy's training worlds with --worlds."
    if evidence.transfer.low > 0 and evidence.transfer.value >= NOTHING:
        return LEARNED, advice
    return UNCLEAR, f"The policy may still do well on its own training worlds. {advice}"


def figures(
    trials: Mapping[str, Trial],
    evidence: Evidence,
    unit: float | None,
    labels: Mapping[str, str],
    metric: str,
) -> str:
    """How the policy did on the worlds of each role in `labels`. With a `unit`, the figures are means of `metric`."""

    def number(score: float) -> str:
        return shown("return", score * unit) if unit else f"{score:z.2f}"

    def part(role: str, label: str) -> str:
        count = len(trials[role].episodes.distinct("world"))
        own, baseline = (
            shown("return", trial.mean_return) if unit else number(trial.score.value)
            for trial in (trials[role], trials[f"{role}, blind play"])
        )
        return f"{own} on {count} {label} world{'s' * (count > 1)} (random baseline {baseline})"

    parts = " and ".join(part(role, label) for role, label in labels.items())
    if len(labels) == 1:
        name = "The gain over the baseline"
        estimate = evidence.learned if "training" in labels else evidence.transfer
    else:
        name, estimate = "The gap between its gains over the baseline" if unit else "The gap", evidence.gap
    value, low, high = map(number, estimate)
    return (
        f"The policy {f'has a mean {metric} of' if unit else 'scores'} {parts}. "
        f"{name} is {value} (95% interval {low} to {high})."
    )
