"""An env for each slot, in this process and in others. Where a slot is played changes nothing."""

import collections
from collections.abc import Iterable
from typing import Any, TypeAlias

from f3_envs.errors import F3Error, blame
from f3_envs.outside import trials
from f3_envs.outside.hosted import Hosted, Start
from f3_envs.outside.making import Maker
from f3_envs.processes import Worker, WorkerDied

REPEATS = 8  # of a sample of play, before a difference between two processes is taken not to be chance
EXCLUSIVE = 4  # processes that an exclusive env may take, if `threads` allows no more. Checks play so many

Job: TypeAlias = tuple[int, tuple[Any, ...]]  # a slot, and the arguments for its env


class Host:
    """A slot's env is made when the slot first plays."""

    def __init__(self, maker: Maker) -> None:
        self._name, self._envs = maker.name, collections.defaultdict[int, Hosted](lambda: Hosted(maker))

    def run(self, method: str, jobs: Iterable[Job]) -> list[Any]:
        """What a method of `Hosted` gives for each job."""
        with blame(f"The env {self._name}"):
            return [getattr(self._envs[slot], method)(*arguments) for slot, arguments in jobs]

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()


_host: Host  # in a worker


def _open(maker: Maker, start: Start) -> bytes:
    global _host
    _host = Host(maker)
    return trials.sample(maker, start, steps=trials.SAMPLE_STEPS)


def _run(method: str, jobs: list[Job]) -> list[Any]:
    return _host.run(method, jobs)


def _close() -> None:
    _host.close()


def _result(worker: Worker) -> Any:
    try:
        return worker.result()
    except WorkerDied as death:
        raise F3Error(f"A process that steps the env died ({death.how}). Try without `threads`.") from None


class Hosts:
    """Slot k is played in process `k % count`, of which this one is the first. `start` is that of any world.

    An env that a process can hold only once has another process for each slot. This one is left for trials.
    Such an env's `close()` must free its emulator.
    """

    def __init__(self, maker: Maker, start: Start, count: int) -> None:
        self._maker, self._start, self._count, self._here = maker, start, count, Host(maker)
        self._workers: dict[int, Worker] = {}

    def _samples(self, worker: Worker) -> tuple[bytes, bytes]:
        """The same few steps, played here and in a worker, which is then ready for this env."""
        Hosted.make_way()  # or a class that is sent along would say that its one env is running
        with blame(f"With `threads`, {self._maker.name} is sent to other processes, and pickling it"):
            worker.submit(_open, self._maker, self._start)
        return trials.sample(self._maker, self._start, steps=trials.SAMPLE_STEPS), _result(worker)

    def _checked_worker(self) -> Worker:
        """A worker imports the user's modules afresh, so it misses what a script has since changed in them."""
        worker = Worker.borrow()
        ours, theirs = self._samples(worker)
        if ours != theirs and all(self._samples(worker) == (ours, theirs) for _ in range(REPEATS)):
            raise F3Error(
                f"{self._maker.name} plays differently in another process, so `threads` would change the results. "
                "The usual cause is a module's variable, or its file, that was changed after the module was "
                "imported. Pass such a value as an argument of the env, or leave out `threads`."
            )
        return worker

    def _worker(self, number: int) -> Worker:
        if number not in self._workers:
            self._workers[number] = self._checked_worker()
        elif self._workers[number].busy:  # with a step that failed elsewhere
            _result(self._workers[number])
        return self._workers[number]

    def _process_of(self, slot: int) -> int:
        return slot + 1 if self._maker.exclusive else slot % self._count

    def run(self, method: str, jobs: list[Job]) -> list[Any]:
        if self._count == 1 and not self._maker.exclusive:
            return self._here.run(method, jobs)
        needed = 1 + max((slot for slot, _ in jobs), default=0)
        if self._maker.exclusive and needed > max(self._count, EXCLUSIVE):
            raise F3Error(
                f"A process can hold only one {self._maker.name}, and {needed} envs are needed at once. Give each "
                f"env a process with the env option threads={needed}, or lower the agent's number of envs."
            )
        shares = collections.defaultdict(list)
        for job in jobs:
            shares[self._process_of(job[0])].append(job)
        own = shares.pop(0, [])
        for number, share in shares.items():
            # Only a reset's options can hold the user's own objects.
            self._worker(number).submit(_run, method, share, plain=method != "reset")
        results = {0: iter(self._here.run(method, own))}
        results |= {number: iter(_result(self._workers[number])) for number in shares}
        return [next(results[self._process_of(slot)]) for slot, _ in jobs]

    def close(self) -> None:
        self._here.close()
        while self._workers:
            if (worker := self._workers.popitem()[1]).busy:
                worker.close()
            else:
                worker.submit(_close)
                _result(worker)
                worker.give_back()
