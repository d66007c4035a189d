"""The study as Markdown, padded so that it also reads well in a terminal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from f3_agents.analysis.ablation.measures import Row
from f3_agents.analysis.ablation.playing import CLASSES

Column = tuple[str, Callable[[Row], str]]


class Layout(NamedTuple):
    title: str
    columns: Sequence[Column]
    note: str


def _plain(heading: str, key: str, spec: str = "") -> Column:
    return heading, lambda row: "-" if row[key] is None else format(row[key], spec)


def _span(heading: str, key: str, scale: float, spec: str) -> Column:
    def cell(row: Row) -> str:
        if row[key] is None:
            return "-"
        mean, low, high = (format(scale * row[key][part], spec) for part in ("mean", "low", "high"))
        return f"{mean} ({low} to {high})"

    return heading, cell


def _share(name: str) -> Column:
    return name.replace("_", " ").capitalize(), lambda row: f"{row[name] / row['actions']:.1%}"


_SUITE, _TWIST, _ACCESS = _plain("Campaigns", "suite"), _plain("Twist", "twist"), _plain("Access", "access")
_BLOCKING = _plain("Blocking", "blocking")
_TRANSFER: Column = "Transfer", lambda row: "on" if row["transfer"] else "off"
_LEVELS: Column = "Levels", lambda row: f"{round(row['completed'], 1):g}/{row['levels']:g}"
_WEIGHTED, _UNWEIGHTED = _plain("Weighted", "weighted", ".1%"), _plain("Unweighted", "unweighted", ".1%")
_ACTIONS = _plain("Actions", "actions", ",")
_WHO = (_SUITE, _TWIST, _ACCESS, _plain("Choice", "choice"), _BLOCKING)

LAYOUTS = {
    "campaigns": Layout(
        "Campaigns from a blank memory",
        (
            *(_SUITE, _TWIST, _ACCESS, _LEVELS, _plain("Most failures", "most_failures")),
            *(_WEIGHTED, _UNWEIGHTED, _ACTIONS, _plain("Fewest possible", "reference_actions", ",")),
        ),
        "Weighted and Unweighted are RHAE. Only the levels that a twist affects count. Most failures is the number "
        "of levels that the worst seed lost, over all games.",
    ),
    "variants": Layout(
        "The published variants",
        (
            *(_plain("Variant", "variant"), _plain("Source", "source"), _LEVELS),
            *(_plain("Weighted", "weighted", ".2%"), _plain("Unweighted", "unweighted", ".2%")),
            *(_plain("No-effect actions", "no_effect", ".0f"), _plain("Virtual ATP", "atp", ".2f")),
        ),
        "The published rows are F3-AGI v4.0's (Oliveira, 2026). Its levels are not ours and its references are not "
        "proven shortest, so they give context and no ranking. Our rows are means over seeds of the classic campaigns.",
    ),
    "factorial": Layout(
        "Blocking x transfer",
        (
            *(_SUITE, _BLOCKING, _TRANSFER, _LEVELS, _span("Weighted RHAE, %", "rhae", 100, ".1f")),
            *(_ACTIONS, _plain("No effect", "no_effect", ",")),
        ),
        "The palettes and layouts are random. Brackets hold 95% bootstrap intervals over campaigns.",
    ),
    "effects": Layout(
        "The effects of blocking and transfer",
        (
            *(_SUITE, _plain("Effect", "effect"), _span("Weighted RHAE, points", "rhae_change", 100, "+.1f")),
            _span("No-effect actions per campaign", "no_effect_change", 1, "+.1f"),
        ),
        "An effect is the score with a part on, minus the score with it off. The interaction is the effect of "
        "blocking with transfer, minus its effect without transfer.",
    ),
    "novelty": Layout(
        "Novelty",
        (
            *(_SUITE, _TWIST, _plain("Novelty", "novelty"), _LEVELS, _WEIGHTED),
            *(
                _span("Points over none", "rhae_change", 100, "+.1f"),
                _plain("High-novelty steps", "high_novelty"),
            ),
            *(_plain("Opened actions", "opened_actions"), _plain("Only visual", "only_visual")),
        ),
        "The other high-novelty steps changed the position without opening any action.",
    ),
    "twists": Layout(
        "Twists",
        (
            *(
                _TWIST,
                _BLOCKING,
                _TRANSFER,
                _LEVELS,
                _WEIGHTED,
                _plain("Wrongly blocked", "wrongly_blocked", ","),
            ),
            *(_plain("Wrong rules", "wrong_rules"), _plain("Actions to recover", "recovery_actions", ".1f")),
            _plain("Never recovered", "unrecovered"),
        ),
        "These are classic campaigns, in the games that take the twist. `swap` counts only level 3, where it starts.",
    ),
    "actions": Layout(
        "What the actions were",
        (*_WHO, _ACTIONS, *map(_share, CLASSES)),
        "An action is unproved if the solver reached its limit.",
    ),
    "cost": Layout(
        "The cost of a decision",
        (
            *(*_WHO, _plain("Real actions", "actions", ","), _plain("Median ms", "median_ms", ".2f")),
            *(
                _plain("95th percentile ms", "p95_ms", ".2f"),
                _plain("Mean simulated steps", "simulated_steps", ",.0f"),
            ),
        ),
        "The CPU time covers choosing an action and learning from it. Simulated steps are the controller's own count.",
    ),
}


def _table(layout: Layout, rows: Sequence[Row]) -> str:
    cells = [
        [heading for heading, _ in layout.columns],
        *([cell(row) for _, cell in layout.columns] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells)
    return f"### {layout.title}\n\n" + "\n".join(lines) + f"\n\n{layout.note}"


def to_markdown(study: Mapping[str, Any]) -> str:
    settings = study["settings"]
    opening = (
        f"Games: {', '.join(settings['games'])}. Each game has {settings['seeds']} classic and "
        f"{settings['campaigns']} generated campaigns, from seed {settings['seed']}. "
        f"A level has up to {settings['action_limit']} actions.\n"
        f"The ablation took {study['cpu_seconds']:,.0f} s of CPU time on {study['hardware']}."
    )
    return "\n\n".join(
        [opening, *(_table(LAYOUTS[name], rows) for name, rows in study["tables"].items() if rows)]
    )
