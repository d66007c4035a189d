"""A report's content, apart from any format."""

import re
from dataclasses import dataclass, field, replace

from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.units import bounds, shown
from f3_envs.game import Metric

LIMITS = "limits"  # the start of the key of each section on a run's limits


def minus_signs(text: str) -> str:
    """With a real minus sign in place of the hyphen before a negative number."""
    found = re.sub(r"(?<![^\s(])-(?=\d)", "\N{MINUS SIGN}", text)
    return Shaded(found, text.share) if isinstance(text, Shaded) else found


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]  # a line break in a cell starts a quieter second line
    folded: bool = False
    keys: int = 1  # the first columns, which name a row

    def with_minus_signs(self) -> "Table":
        rows = [[*row[: self.keys], *map(minus_signs, row[self.keys :])] for row in self.rows]
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Picture:
    file: str
    caption: str
    content: bytes = field(repr=False)
    svg: bytes | None = field(default=None, repr=False)  # the same, for a paper


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    text: str
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # a line break in one starts quieter remarks
    folded: bool = True
    texts: dict[str, str] = field(default_factory=dict)  # by title. The page shows each as it is


class Shaded(str):
    """A cell that shows a share."""

    share: float | None

    def __new__(cls, text: str, share: float | None) -> "Shaded":
        cell = super().__new__(cls, text)
        cell.share = share
        return cell


def percent(share: float | None, more: str = "") -> Shaded:
    """Never rounds to 0% or 100% what is neither."""
    if share is None:
        return Shaded("-", None)
    near_an_end = 0 < share < 0.01 or 0.99 < share < 1
    return Shaded((f"{min(max(share, 0.001), 0.999):.1%}" if near_an_end else f"{share:.0%}") + more, share)


def score_cell(metric: Metric, value: float | None, more: str = "") -> Shaded:
    return Shaded(shown(metric, value) + more, None) if metric == "return" else percent(value, more)


def with_interval(estimate: Estimate, mark: str = "", metric: Metric = "completion") -> Shaded:
    low, high = (score_cell(metric, end) for end in estimate[1:])
    interval = "no interval" if estimate[1:] == bounds(metric) else f"{low} to {high}"
    return score_cell(metric, estimate.value, f"{mark}\n{interval}")
