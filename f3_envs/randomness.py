"""The process-wide random generators and thread pools, which agents and envs use without asking."""

import contextlib
import functools
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


def capture() -> dict[str, Any]:
    version, words, gauss = random.getstate()
    state: dict[str, Any] = {
        "python": [version, np.array(words, np.int64), gauss],
        "numpy": list(np.random.get_state()),
    }
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state().numpy()
        if torch.cuda.is_initialized():
            state["cuda"] = [device.numpy() for device in torch.cuda.get_rng_state_all()]
    return state


def restore(state: dict[str, Any]) -> None:
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words.tolist()), gauss))
    np.random.set_state(tuple(state["numpy"]))
    if (torch := sys.modules.get("torch")) and "torch" in state:
        torch.set_rng_state(torch.tensor(state["torch"]))
        if "cuda" in state:
            torch.cuda.set_rng_state_all([torch.tensor(device) for device in state["cuda"]])


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextlib.contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the generators, and afterwards leave them as they were."""
    before = capture()
    seed_all(seed)
    try:
        yield
    finally:
        restore(before)


@functools.lru_cache(1)
def _thread_pools(imported: int) -> Any:
    """Finding them is slow, and new ones come only with an import."""
    return ThreadpoolController()


@contextlib.contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Floating-point sums depend on the thread count, so a run fixes it."""
    with contextlib.ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        stack.enter_context(_thread_pools(len(sys.modules)).limit(limits=count))
        yield
