"""A score is a share from 0 to 1, or a return in its env's own units."""

import math

from f3_envs.game import Metric


def bounds(metric: Metric) -> tuple[float, float]:
    return (-math.inf, math.inf) if metric == "return" else (0.0, 1.0)


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign}.2g}" if 0 < abs(value) < 0.1 else f"{value:{sign},.2f}"


def shown(metric: Metric, value: float | None) -> str:
    return "-" if value is None else _number(value) if metric == "return" else f"{value:.1%}"


def signed(metric: Metric, difference: float) -> str:
    """Of shares, in points. A small one keeps its sign, on which a verdict may rest."""
    if metric != "return" and 1e-6 <= abs(difference) < 5e-4:
        return f"{100 * difference:+.1g}"
    return _number(difference, "+") if metric == "return" else f"{round(100 * difference, 1) + 0.0:+.1f}"


def amount(metric: Metric, size: float) -> str:
    """Of a difference, without its sign."""
    return _number(size) if metric == "return" else f"{100 * size:.1f} points"


def in_words(metric: Metric, difference: float) -> str:
    return f"{signed(metric, difference)} {'in return' if metric == 'return' else 'points'}"


def column_name(metric: Metric) -> str:
    return {"return": "Mean return", "rhae": "Efficiency (RHAE)"}.get(metric, "Completed")
