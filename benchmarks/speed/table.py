"""Printing measurements as Markdown rows, as they come."""


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells: object) -> None:
    print(f"| {' | '.join(f'{c:,.0f}' if isinstance(c, float) else str(c) for c in cells)} |", flush=True)


def ratio(ours: float, peer: float, target: float) -> str:
    return f"{ours / peer:.1f}x (target {target:g}x{'' if ours >= target * peer else ', short'})"
