"""Running jobs one at a time in another process, which is killed if a job overruns or replaced if it dies."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
Job = Callable[[Callable[[T], None]], None]  # picklable; it sends what it finds through its argument
_LONGEST_WAIT = 3600.0  # seconds; the system call overflows on a very long one


class JobStopped(Exception):
    """The job did not run to its end. The message completes a sentence about it."""


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _serve(pipe: multiprocessing.connection.Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, by killing this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.dup2(2, 1)  # the parent's stdout is for results
    while True:
        job = pipe.recv()
        job(pipe.send)
        pipe.send(None)


class TimeLimit:
    """Only a process can be stopped whatever it is doing. It is kept between jobs, since imports are slow."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._process: Any = None

    def run(self, job: Job[T]) -> Iterator[T]:
        """What the job sends. Its time starts at its first message, so that it can import what it needs."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            self._process = context.Process(target=_serve, args=(far_end,))
            self._process.start()
            far_end.close()
        try:
            self._pipe.send(job)
            yield self._pipe.recv()
            deadline = time.monotonic() + self._seconds
            while (left := deadline - time.monotonic()) > 0:
                if self._pipe.poll(min(left, _LONGEST_WAIT)):
                    if (message := self._pipe.recv()) is None:
                        return
                    yield message
            reason = f"was stopped after {self._seconds:g} seconds"
        except (EOFError, OSError):
            reason = "ended its process"
        self.close()
        raise JobStopped(reason)

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None
