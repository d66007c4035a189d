"""Scoring runs side by side. This process starts at once, and others join in when they are ready."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from multiprocessing import connection
from typing import Any, TypeVar

from f3_envs import progress
from f3_envs.errors import F3Error

T = TypeVar("T")


def _work(tasks: Sequence[Callable[[], T]], taken: Any, note: Callable[[int, float], None]) -> dict[int, T]:
    """Take the next task until none is left."""
    results: dict[int, T] = {}
    while True:
        with taken.get_lock():
            number, taken.value = taken.value, taken.value + 1
        if number >= len(tasks):
            return results
        with progress.heard_by(lambda share, number=number: note(number, share)):  # type: ignore[misc]
            results[number] = tasks[number]()


def _help(tasks: Sequence[Callable[[], Any]], taken: Any, shares: Any, pipe: Any) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        pipe.send(_work(tasks, taken, shares.__setitem__))
    except F3Error as error:
        taken.value = len(tasks)
        pipe.send(error)


def results_of(tasks: Sequence[Callable[[], T]], workers: int) -> list[T]:
    """With more than one worker, the tasks must pickle."""
    if min(workers, len(tasks)) < 2:
        return [task() for task in progress.in_turn(tasks)]
    context, report = multiprocessing.get_context("spawn"), progress.listener()
    taken, shares, pipes = context.Value("i"), context.RawArray("d", len(tasks)), list[Any]()

    def note(number: int, share: float) -> None:
        shares[number] = share
        report(sum(shares) / len(tasks))

    with contextlib.ExitStack() as stack:
        for _ in range(min(workers, len(tasks)) - 1):
            ours, theirs = context.Pipe(duplex=False)
            with theirs:
                (helper := context.Process(target=_help, args=(tasks, taken, shares, theirs))).start()
            stack.callback(helper.join)
            stack.callback(helper.kill)
            pipes.append(stack.enter_context(ours))
        results = _work(tasks, taken, note)
        while len(results) < len(tasks):
            note(0, shares[0])
            ready: list[Any] = connection.wait(pipes, 0.5)
            for pipe in ready:
                try:
                    answer = pipe.recv()
                except EOFError:
                    raise F3Error("A process that scored a run died. Try with --workers 1.") from None
                if isinstance(answer, F3Error):
                    raise answer
                results |= answer
                pipes.remove(pipe)
    return [results[number] for number in range(len(tasks))]
