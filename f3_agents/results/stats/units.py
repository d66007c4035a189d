"""Figures and commands in words. A score is a share from 0 to 1, or a return in its env's own units."""

import math
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence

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


def interval(metric: Metric, estimate: Sequence[float]) -> str:
    """Of a difference, from its value and its two ends."""
    return f"{signed(metric, estimate[1])} to {signed(metric, estimate[2])}"


def amount(metric: Metric, size: float) -> str:
    """Of a difference, without its sign."""
    return _number(size) if metric == "return" else f"{100 * size:.1f} points"


def in_words(metric: Metric, difference: float) -> str:
    return f"{signed(metric, difference)} {'in return' if metric == 'return' else 'points'}"


def column_name(metric: Metric, return_name: str) -> str:
    return {"return": f"Mean {return_name}", "rhae": "Efficiency (RHAE)"}.get(metric, "Completed")


def command_line(*words: object) -> str:
    """An `f3` command, quoted for this system's shell."""
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["f3", *map(str, words)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last
