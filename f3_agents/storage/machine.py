"""Facts about the software and hardware that a result came from."""

import contextlib
import importlib.metadata
import os
import platform
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from f3_envs.errors import F3Error

_LIBRARIES = ("f3-suite", "gymnasium", "numpy", "numba", "torch", "stable-baselines3", "neat-python")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(name)
    return found


def extra(package: str, name: str) -> Any:
    """A package that only the extra `name` of f3-suite installs."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        listed = (own.partition(";") for own in importlib.metadata.requires("f3-suite") or ())
        needed = [need.strip() for need, _, marker in listed if re.search(f"extra == .{name}.", marker)]
        fix = shlex.join([sys.executable, "-m", "pip", "install", *needed])
        raise F3Error(f"This needs the extra `{name}` ({error}). Run: {fix}") from None


def _system_fact(file: str, key: str) -> str | None:
    """A line's value in one of Linux's `key: value` files."""
    with contextlib.suppress(OSError):
        for line in Path(file).read_text().splitlines():
            if line.startswith(key):
                return line.partition(":")[2].strip()
    return None


def hardware() -> str:
    processor = _system_fact("/proc/cpuinfo", "model name") or platform.processor()
    return f"{processor}, {platform.system()} {platform.machine()}"


def peak_memory_mb() -> float | None:
    """This process's highest resident memory so far."""
    if peak := _system_fact("/proc/self/status", "VmHWM"):  # unlike getrusage, not inherited from a parent
        return round(int(peak.split()[0]) / 1024, 1)
    if sys.platform == "darwin":
        import resource

        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 1)
    return None


def check_device(device: str) -> str:
    if device != "cpu":
        import torch

        try:
            torch.zeros(1, device=device).cpu()
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).splitlines()[0][:120].rstrip(". ")
            raise F3Error(
                f"torch cannot use the device {device!r} here ({reason}). Use --device cpu."
            ) from None
    return device


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
