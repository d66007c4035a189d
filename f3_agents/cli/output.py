"""Tables for stdout and progress bars for stderr."""

import contextlib
import json
import math
import os
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any, TextIO

import typer
from rich import box, progress
from rich.console import Console
from rich.table import Table

from f3_envs.progress import heard_by

FIRST_LINE, NEXT_LINE = 10, 30  # seconds until a line of progress
_RESERVED: list[TextIO] = []


def console(stderr: bool = False) -> Console:
    """Users' names stay text, and a pipe is not squeezed into 80 columns."""
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 160
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_sentences(texts: Iterable[str]) -> None:
    """Each is a paragraph. A terminal breaks its lines between words, and a file or a pipe gets it whole."""
    width = min(shutil.get_terminal_size().columns, 120)
    for text in filter(None, texts):
        print(textwrap.fill(text, width) if sys.stdout.isatty() else text)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    print(title, end="\n" * bool(title))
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


def _in_lines(task: progress.Task, over: threading.Event) -> None:
    """For a file or a pipe, where a bar would show nothing until its end."""
    pause, start = FIRST_LINE, time.monotonic()
    while not over.wait(pause):
        spent = time.monotonic() - start
        speed = task.speed if task.percentage >= 1 else None  # an earlier estimate would be far off
        left = f", about {timedelta(seconds=round((task.remaining or 0) / speed))} left" if speed else ""
        done = f"{task.percentage:.0f}% after {timedelta(seconds=round(spent))}"
        print(f"{task.description}: {done}{left}", file=sys.stderr, flush=True)
        pause = NEXT_LINE


@contextlib.contextmanager
def progress_bar(label: str, total: float = 1) -> Iterator[Callable[[float], None]]:
    """A bar with the time left. It gives a function that takes the count so far and is cheap to call."""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn() if total == 1 else progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("ETA"),
        progress.TimeRemainingColumn(),
    )
    screen, over = console(stderr=True), threading.Event()
    with progress.Progress(
        *columns,
        console=screen,
        refresh_per_second=2,
        speed_estimate_period=math.inf,
        redirect_stdout=False,
        transient=total == 1,
        disable=not screen.is_terminal,
    ) as bar:
        task, due, last = bar.add_task(label, total=total), 0.0, -math.inf

        def update(count: float) -> None:
            nonlocal due, last
            # Work that was skipped tells no speed: that before a resume, or the rest of a training that ended early.
            if count - last > total / 4:
                began = bar.tasks[0].start_time
                bar.reset(task, completed=count)  # type: ignore[arg-type]
                bar.tasks[0].start_time = began
            last = count
            if time.monotonic() > due or count == total:
                bar.update(task, completed=count)
                due = time.monotonic() + 1

        if not screen.is_terminal:
            threading.Thread(target=_in_lines, args=(bar.tasks[0], over), daemon=True).start()
        try:
            yield update
        finally:
            over.set()


@contextlib.contextmanager
def showing(label: str) -> Iterator[None]:
    """A bar for work that reports its share."""
    with progress_bar(label) as update, heard_by(update):
        yield
