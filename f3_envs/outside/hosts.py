"""An env for each slot, in this process and in others. Where a slot is played changes nothing."""

import collections
import contextlib
import dataclasses
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

import cloudpickle
import gymnasium
from gymnasium.envs.registration import load_env_creator

from f3_envs.errors import F3Error, blame
from f3_envs.outside.hosted import Hosted
from f3_envs.outside.making import Maker
from f3_envs.sources import FILE_MODULE

Job: TypeAlias = tuple[int, tuple[Any, ...]]  # a slot, and the arguments for its env


class Host:
    """A slot's env is made when the slot first plays."""

    def __init__(self, maker: Maker) -> None:
        self._maker, self._envs = maker, dict[int, Hosted]()

    def run(self, method: str, jobs: Iterable[Job]) -> list[Any]:
        """What a method of `Hosted` gives for each job."""
        envs, results = self._envs, []
        with blame(f"The env {self._maker.name}"):
            for slot, arguments in jobs:
                if slot not in envs:
                    envs[slot] = Hosted(self._maker)
                results.append(getattr(envs[slot], method)(*arguments))
        return results

    def close(self) -> None:
        while self._envs:
            self._envs.popitem()[1].close()


class _Worker:
    """A `Host` in another process, which ends when this one does."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is this process's affair
        )
        self.owes = False  # an answer

    def send(self, method: str, payload: Any) -> None:
        assert self._process.stdin
        self.owes = True
        with contextlib.suppress(OSError):  # `receive` tells of it
            self._process.stdin.write(pickle.dumps((method, payload)))
            self._process.stdin.flush()

    def receive(self) -> Any:
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise F3Error(
                f"A process that steps the env ended with code {self._process.wait()}. Try without `threads`."
            ) from None
        self.owes = False
        if isinstance(answer, F3Error):
            raise answer
        return answer

    def __del__(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError, ValueError):
            self._process.communicate()


_IDLE: dict[int, list[_Worker]] = collections.defaultdict(list)  # by process, since starting one is slow


def _packed(maker: Maker) -> bytes:
    """With what another process cannot import: files that were run by their path, and the env's registration."""
    for name, module in list(sys.modules.items()):
        if name.startswith(FILE_MODULE):
            cloudpickle.register_pickle_by_value(module)
    with contextlib.closing(maker()) as env:
        spec: Any = gymnasium.registry.get(env.unwrapped.spec.id) if env.unwrapped.spec else None
    if spec and isinstance(spec.entry_point, str):
        spec = dataclasses.replace(spec, entry_point=load_env_creator(spec.entry_point))
    with blame(f"With `threads`, {maker.name} is sent to other processes, and pickling it"):
        return bytes(cloudpickle.dumps((maker, spec)))


class Hosts:
    """Slot k is played in process `k % count`, of which this one is the first."""

    def __init__(self, maker: Maker, count: int) -> None:
        self._maker, self._count, self._here = maker, count, Host(maker)
        self._workers: dict[int, _Worker] = {}

    def _worker(self, number: int) -> _Worker:
        if number not in self._workers:
            idle = _IDLE[os.getpid()]
            worker = idle.pop() if idle else _Worker()
            worker.send("open", (sys.path, _packed(self._maker)))
            worker.receive()
            self._workers[number] = worker
        elif self._workers[number].owes:  # for a step that failed elsewhere
            self._workers[number].receive()
        return self._workers[number]

    def run(self, method: str, jobs: list[Job]) -> list[Any]:
        if self._count == 1:
            return self._here.run(method, jobs)
        shares = collections.defaultdict(list)
        for job in jobs:
            shares[job[0] % self._count].append(job)
        own = shares.pop(0, [])
        for number, share in shares.items():
            self._worker(number).send(method, share)
        results = {0: iter(self._here.run(method, own))}
        results |= {number: iter(self._workers[number].receive()) for number in shares}
        return [next(results[slot % self._count]) for slot, _ in jobs]

    def close(self) -> None:
        self._here.close()
        while self._workers:
            if not (worker := self._workers.popitem()[1]).owes:
                worker.send("close", None)
                worker.receive()
                _IDLE[os.getpid()].append(worker)


def _serve() -> None:
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an env prints stays out of the channel
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            method, payload = pickle.load(sys.stdin.buffer)
            try:
                with blame("A process that steps the env"):
                    answer = None
                    if method == "open":
                        sys.path[:] = payload[0]
                        maker, spec = pickle.loads(payload[1])
                        gymnasium.registry.update({spec.id: spec} if spec else {})
                        host = Host(maker)
                    elif method == "close":
                        host.close()
                    else:
                        answer = host.run(method, payload)
                    reply = pickle.dumps(answer)
            except F3Error as error:
                reply = pickle.dumps(error)
            channel.write(reply)
            channel.flush()


if __name__ == "__main__":
    _serve()
