"""Measurements that need a process of their own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import peers

_SAY_PEAK = """import atexit
from f3_agents.storage.machine import peak_memory_mb
atexit.register(lambda: print(peak_memory_mb()))
"""


class Cost(NamedTuple):
    seconds: float  # start-up included
    peak_mb: float
    printed: list[str]


def peer_rate(python: str, name: str, **arguments: object) -> float:
    command = [python, "-P", str(Path(peers.__file__)), name, json.dumps(arguments)]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])


def run_python(code: str, *arguments: object, **variables: str) -> Cost:
    command, start = [sys.executable, "-c", _SAY_PEAK + code, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
    *printed, peak = done.stdout.splitlines()
    return Cost(time.perf_counter() - start, float(peak), printed)


def run_f3(*arguments: object) -> Cost:
    return run_python("from f3_agents.cli import main; main()", *arguments)
