"""Relative human action efficiency (RHAE)."""

from collections.abc import Sequence

from f3_envs.errors import F3Error


def level_rhae(reference: int, used: int | None) -> float:
    return 0.0 if used is None else min(1.0, reference / used) ** 2


def rhae(
    references: Sequence[int], actions: Sequence[int | None], weights: Sequence[float] | None = None
) -> float:
    """The weighted mean of `min(1, reference / actions) ** 2` over levels, from 0 to 1.

    `None` in `actions` is a level not completed, which scores 0. Levels weigh the same by default.
    """
    weights = [1.0] * len(references) if weights is None else weights
    if not len(references) == len(actions) == len(weights) or len(references) == 0:
        raise F3Error(
            "RHAE needs one reference, action count and weight for each of one or more levels, "
            f"not {len(references)}, {len(actions)} and {len(weights)}."
        )
    if not all(count is not None and count >= 1 for count in references):
        raise F3Error("Every reference must be 1 or more. Leave out levels whose reference is unknown.")
    if not all(count is None or count >= 1 for count in actions):
        raise F3Error("Every action count must be 1 or more, or None for a level not completed.")
    if not all(0 <= weight < float("inf") for weight in weights) or sum(weights) == 0:
        raise F3Error("Weights must be finite, not negative, and not all zero.")
    scores = map(level_rhae, references, actions)
    return float(sum(s * w for s, w in zip(scores, weights, strict=True)) / sum(weights))
