"""Checks on the numbers that users pass in."""

import numbers

from f3_envs.errors import F3Error

MAX_SLOTS = 65_536  # envs in one vector env


def whole_number(name: str, value: object, low: int, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        span = f"of {low:,} or more" if high == 2**63 - 1 else f"from {low:,} to {high:,}"
        raise F3Error(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def amount(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < float("inf"):
        raise F3Error(f"{name} must be a number of 0 or more, not {value!r}.")
    return float(value)


def probability(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise F3Error(f"{name} must be a probability from 0 to 1, not {value!r}.")
    return float(value)
