"""Ctrl-C ends a command at once, with exit code 130.

A KeyboardInterrupt that is raised while compiled code builds its result can crash the process. Nothing needs
unwinding, since every file is replaced whole, so the handler leaves without raising.
"""

import atexit
import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator

from f3_agents.results.stats.units import command_line

_SHOW_CURSOR = "\x1b[?25h"  # a progress bar hides it


@contextlib.contextmanager
def exit_on_interrupt(farewell: str = "") -> Iterator[None]:
    def leave(*_: object) -> None:
        for child in multiprocessing.active_children():
            child.kill()
        with contextlib.suppress(OSError, RuntimeError):  # the interrupted code may be printing
            sys.stdout.flush()
        with contextlib.suppress(OSError):
            os.write(2, f"{_SHOW_CURSOR if os.isatty(2) else ''}\nStopped.{farewell}\n".encode())
        os._exit(130)

    before = signal.getsignal(signal.SIGINT)
    if before is signal.SIG_IGN or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def exit_quickly() -> None:
    """Skip Python's last search for garbage. It closes files that a user's code left open, so none may have run."""
    atexit.register(gc.freeze)


def resumable() -> contextlib.AbstractContextManager[None]:
    """On Ctrl-C, say how to go on."""
    return exit_on_interrupt(f" To resume, run the same command again:\n  {command_line(*sys.argv[1:])}")
