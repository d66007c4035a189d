"""Tables for stdout and progress bars for stderr."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Table

_RESERVED: list[TextIO] = []


def console(stderr: bool = False) -> Console:
    """Users' names stay text, and a pipe is not squeezed into 80 columns."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 160
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    print(title)
    console().print(table)


def reserve_stdout(context: typer.Context, asked: bool) -> bool:
    """For JSON alone. What an env or an agent prints, even from compiled code, goes to stderr."""
    if asked:
        _RESERVED.append(sys.stdout)
        if sys.stdout is sys.__stdout__:
            _RESERVED[-1] = os.fdopen(os.dup(1), "w")
            os.dup2(2, 1)
        context.call_on_close(_RESERVED.pop)
        context.with_resource(contextlib.redirect_stdout(sys.stderr))
    return asked


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=1, allow_nan=False), file=_RESERVED[-1], flush=True)


@contextlib.contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar with an ETA. It gives a function that takes the count so far and is cheap to call."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("ETA"),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=console(stderr=True), refresh_per_second=2, redirect_stdout=False
    ) as bar:
        task, due = bar.add_task(label, total=total, start=False), 0.0

        def update(count: int) -> None:
            nonlocal due
            if not due:
                bar.reset(task, completed=count)  # a resumed run's earlier steps say nothing about its speed
            if time.monotonic() > due or count == total:
                bar.update(task, completed=count)
                due = time.monotonic() + 0.25

        yield update
