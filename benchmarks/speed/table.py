"""Printing measurements as Markdown rows, as they come."""


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells: object) -> None:
    print(f"| {' | '.join(f'{c:,.0f}' if isinstance(c, float) else str(c) for c in cells)} |", flush=True)


def ratio(ours: float, peer: float) -> str:
    """A rate, and its ratio to the peer's."""
    return f"{ours:,.0f} ({ours / peer:.{1 + (ours < 2 * peer)}f}x)"
