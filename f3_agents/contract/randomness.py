"""The process-wide random generators and thread pools, which agents use without asking."""

import contextlib
import random
import sys
from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from f3_agents.contract.agents.interface import Tree


def capture() -> Tree:
    version, words, gauss = random.getstate()
    state: Tree = {
        "python": [version, np.array(words, np.int64), gauss],
        "numpy": list(np.random.get_state()),
    }
    if torch := sys.modules.get("torch"):
        state["torch"] = torch.get_rng_state().numpy()
        if torch.cuda.is_initialized():
            state["cuda"] = [device.numpy() for device in torch.cuda.get_rng_state_all()]
    return state


def restore(state: Tree) -> None:
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words.tolist()), gauss))
    np.random.set_state(tuple(state["numpy"]))
    if (torch := sys.modules.get("torch")) and "torch" in state:
        torch.set_rng_state(torch.tensor(state["torch"]))
        if "cuda" in state:
            torch.cuda.set_rng_state_all([torch.tensor(device) for device in state["cuda"]])


@contextlib.contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the generators, and afterwards leave them as they were."""
    before = capture()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    try:
        yield
    finally:
        restore(before)


@contextlib.contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Floating-point sums depend on the thread count, so a run fixes it."""
    with contextlib.ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        stack.enter_context(threadpool_limits(count))
        yield
