"""The one way to run work in other processes.

A worker is a new interpreter, started by loky, so it never runs the caller's script again. It has the caller's
folder, environment, import path and registered envs, and one thread for numerical work. What it prints goes to
stderr. It ignores Ctrl-C, and it ends when its parent does.
"""

import contextlib
import dataclasses
import functools
import gc
import io
import marshal
import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import types
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from multiprocessing import util
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import gymnasium
from gymnasium.envs.registration import load_env_creator
from loky.backend.process import LokyProcess

from f3_envs import progress, sources
from f3_envs.errors import F3Error, blame

T = TypeVar("T")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_PROGRESS_SECONDS = 0.2  # between two reports of a task's progress
_LONGEST_WAIT = 3600.0  # seconds; the system call overflows on a very long one
_RESULT, _ERROR, _PROGRESS, _MESSAGE = range(4)  # what a worker sends

_IDLE: list["Worker"] = []


class WorkerDied(F3Error):
    """A worker's process ended before its task did."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.how = f"signal {-code}" if code < 0 else f"exit code {code}"

    def __str__(self) -> str:
        return f"A worker process died ({self.how})."


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle drops the file name from the code that it sends, and an error must name the user's file."""

    def reducer_override(self, item: object) -> Any:
        if isinstance(item, types.CodeType):
            return marshal.loads, (marshal.dumps(item),)
        return super().reducer_override(item)


def _pickled_with_code(item: object) -> bytes:
    _Pickler(data := io.BytesIO()).dump(item)
    return data.getvalue()


def _importable_only_here(module: str) -> bool:
    return module == "__main__" or module.startswith(sources.FILE_MODULE)


def _registered_envs() -> list[bytes]:
    """Each spec is pickled apart, so that one which cannot be sent does not stop work on the others."""
    packed = []
    for spec in list(gymnasium.registry.values()):
        with contextlib.suppress(Exception):
            if isinstance(name := spec.entry_point, str) and _importable_only_here(name.partition(":")[0]):
                creator: Any = load_env_creator(name)
                spec = dataclasses.replace(spec, entry_point=creator)
            packed.append(_pickled_with_code(spec))
    return packed


def _surroundings() -> tuple[object, ...]:
    """What a process takes from its parent as it starts."""
    return os.getpid(), Path.cwd(), dict(os.environ), list(sys.path)


def _last_edit() -> float:
    """The time of the latest change to a file that this process has imported."""
    latest = 0.0
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")  # a lazy module would load on an attribute
        if isinstance(file, str) and "site-packages" not in file:
            with contextlib.suppress(OSError):
                latest = max(latest, Path(file).stat().st_mtime)
    return latest


def _end_with_parent(lifeline: Any) -> None:
    """The parent holds the other end of this pipe and never writes to it, so it closes as the parent ends."""

    def wait() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
    if sys.platform == "linux":  # the kernel's signal also ends compiled code that lets no thread run
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


class _Process(LokyProcess):  # type: ignore[misc]
    """Made in the parent. `run` and `send` are called in the worker."""

    def __init__(self, requests: Any, replies: Any, lifeline: Any, log: Path | None) -> None:
        # Without a safe path, a user's queue.py in the present folder would replace Python's as loky starts.
        super().__init__(env=_ONE_THREAD | {"PYTHONSAFEPATH": "1"})
        self._requests, self._replies, self._lifeline, self._log = requests, replies, lifeline, log
        self._safe_path = os.environ.get("PYTHONSAFEPATH")
        self._path, self._added = list(sys.path), set(sources.ADDED_FOLDERS)
        self._collecting = gc.get_threshold()

    def kill(self) -> None:
        """loky has only `terminate`, and an env that draws with pygame ignores that."""
        if self.exitcode is None:
            with contextlib.suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def run(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
        _end_with_parent(self._lifeline)
        self._settle_in()
        self._sending, self._reported = threading.Lock(), -math.inf
        with contextlib.suppress(EOFError, OSError), progress.heard_by(self._report):
            while True:
                request = self._requests.recv_bytes()
                try:
                    with blame("Work in another process"):
                        self.send(_RESULT, self._answer(request))
                except F3Error as error:
                    if error.__cause__:  # a pickle keeps an error's notes, but not its cause
                        error.add_note("".join(traceback.format_exception(error.__cause__)))
                    self.send(_ERROR, error)
        os._exit(0)  # a task's stray threads must not keep the process alive

    def _settle_in(self) -> None:
        if self._log:
            os.dup2(os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
        os.dup2(2, 1)  # the parent's stdout is for results
        sys.stdout = sys.stderr
        gc.set_threshold(*self._collecting)
        sys.path[:] = self._path
        sources.ADDED_FOLDERS.update(self._added)
        del os.environ["PYTHONSAFEPATH"]
        if self._safe_path is not None:
            os.environ["PYTHONSAFEPATH"] = self._safe_path
        multiprocessing.set_start_method(None, force=True)  # a task's own processes start in the usual way
        # A task's forked child that kept this pipe open would hide the worker's death.
        util.register_after_fork(self._replies, type(self._replies).close)
        # A module registers its envs again when it is imported here.
        warnings.filterwarnings("ignore", ".*Overriding environment")

    def _answer(self, request: bytes) -> object:
        task, arguments, envs = pickle.loads(request)
        for packed in envs:
            with contextlib.suppress(Exception):  # a task that needs this env is told that it is unknown
                spec = pickle.loads(packed)
                gymnasium.registry[spec.id] = spec
        return task(*arguments)

    def _report(self, share: float) -> None:
        if (now := time.monotonic()) > self._reported + _PROGRESS_SECONDS:
            self._reported = now
            self.send(_PROGRESS, share)

    def send(self, kind: int, value: object) -> None:
        try:
            data = pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL)  # the quickest for arrays
        except (pickle.PicklingError, AttributeError):
            # It holds one of the user's classes, which has no module in this process.
            data = _pickled_with_code((kind, value))
        with self._sending:
            self._replies.send_bytes(data)


def tell_parent(message: object) -> None:
    """From a task in a worker: hand a message to the `on_message` of the parent's `Worker.wait`."""
    worker: Any = multiprocessing.current_process()
    worker.send(_MESSAGE, message)


# Starting a process collects the exit codes of all others, so another thread could miss its own.
_STARTING_OR_STOPPING = threading.RLock()


def _stop(process: _Process) -> None:
    with _STARTING_OR_STOPPING:
        process.kill()
        process.join()


class Worker:
    """Another process, which runs one task at a time. With `log`, all that it prints goes to that file."""

    def __init__(self, log: Path | None = None) -> None:
        self._started, self._surroundings = time.time(), _surroundings()
        requests, self._requests = multiprocessing.Pipe(duplex=False)  # quicker than one two-way pipe
        self._replies, replies = multiprocessing.Pipe(duplex=False)
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        util.register_after_fork(self._lifeline, type(self._lifeline).close)
        self._process, parent = _Process(requests, replies, lifeline, log), multiprocessing.current_process()
        with _STARTING_OR_STOPPING, requests, replies, lifeline:
            # A daemon, such as a Dask worker, may have no children, lest they outlive it. Ours do not.
            was_daemon, parent.daemon = parent.daemon, False
            try:
                self._process.start()
            finally:
                parent.daemon = was_daemon
        # With a priority, this also runs at exit, before multiprocessing waits for its children.
        util.Finalize(self, _stop, (self._process,), exitpriority=0)
        self.busy, self._has_envs = False, False
        self._reply: tuple[int, Any] | None = None

    @classmethod
    def borrow(cls) -> "Worker":
        """A worker that was given back, if it is still like a new one, or else a new one. Starting one is slow."""
        surroundings, edited = _surroundings(), _last_edit()
        while _IDLE:
            worker = _IDLE.pop()
            is_like_new = worker._surroundings == surroundings and worker._started > edited
            if is_like_new and worker._process.is_alive():
                worker._has_envs = False
                return worker
        return cls()

    def give_back(self) -> None:
        _IDLE.append(self)

    def submit(self, task: Callable[..., object], *arguments: object, plain: bool = False) -> None:
        """Begin a call. Code from the caller's script, or from a file that was run by its path, is sent along.

        A `plain` task holds no such code, and is quicker to send.
        """
        envs = []
        if not self._has_envs:
            for name in [name for name in list(sys.modules) if name.startswith(sources.FILE_MODULE)]:
                cloudpickle.register_pickle_by_value(sys.modules[name])
            envs = _registered_envs()
        request = (pickle.dumps if plain else _pickled_with_code)((task, arguments, envs))
        self.busy, self._has_envs, self._reply = True, True, None
        with contextlib.suppress(OSError):  # `wait` tells of a worker that has died
            self._requests.send_bytes(request)

    def wait(self, seconds: float = math.inf, on_message: Callable[[Any], object] = repr) -> bool:
        """Whether the task ends within this time. Meanwhile its progress goes to the caller's listener."""
        deadline = time.monotonic() + seconds
        while self._reply is None:
            if (left := deadline - time.monotonic()) <= 0:
                return False
            try:
                if left < math.inf and not self._replies.poll(min(left, _LONGEST_WAIT)):
                    continue
                data = self._replies.recv_bytes()
            except (EOFError, OSError):
                self.close()
                raise WorkerDied(self._process.exitcode) from None
            kind, value = pickle.loads(data)
            if kind == _PROGRESS:
                progress.listener()(value)
            elif kind == _MESSAGE:
                on_message(value)
            else:
                self.busy, self._reply = False, (kind, value)
        return True

    def result(self) -> Any:
        """Wait for the task, and give what it returned. Its error is raised here, as an `F3Error`."""
        self.wait()
        assert self._reply
        kind, value = self._reply
        if kind == _ERROR:
            raise value
        return value

    def close(self) -> None:
        """End the process, whatever it is doing."""
        _stop(self._process)


def results_of(tasks: Sequence[Callable[[], T]], workers: int) -> list[T]:
    """What each task returns, in order, with up to `workers` of them running at a time.

    This process is one of the workers. It begins at once, and the others join in when they are ready, so short work
    does not wait for them. With more than one worker, the tasks and their results must pickle.
    """
    count = min(workers, len(tasks))
    if count < 2:
        return [task() for task in progress.in_turn(tasks)]
    report, reporting, shares = progress.listener(), threading.Lock(), [0.0] * len(tasks)
    waiting, outcomes = iter(range(len(tasks))), [Future[T]() for _ in tasks]

    def note(number: int, share: float) -> None:
        with reporting:
            shares[number] = share
            report(sum(shares) / len(tasks))

    def take_tasks(run: Callable[[Callable[[], T]], T]) -> None:
        for number in waiting:  # which all threads share
            try:
                with progress.heard_by(functools.partial(note, number)):
                    result = run(tasks[number])
                note(number, 1)
                outcomes[number].set_result(result)
            except Exception as error:
                list(waiting)  # no further task begins
                outcomes[number].set_exception(error)

    def assist(worker: Worker) -> None:
        def run(task: Callable[[], T]) -> Any:
            worker.submit(task)
            try:
                return worker.result()
            except WorkerDied as death:
                raise F3Error(f"{death} Try with --workers 1.") from None

        worker.result()  # one that fails to start takes no task, and the others do its share
        take_tasks(run)

    with ThreadPoolExecutor(count - 1) as threads, contextlib.ExitStack() as stack:
        for worker in [stack.enter_context(contextlib.closing(Worker())) for _ in range(count - 1)]:
            worker.submit(callable, tasks[-1])  # loading a task imports what it needs
            threads.submit(assist, worker)
        take_tasks(lambda task: task())
        for outcome in as_completed(outcomes):
            outcome.result()  # raises the first error, without waiting for the other tasks
    return [outcome.result() for outcome in outcomes]
