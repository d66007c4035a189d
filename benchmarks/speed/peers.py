"""Time one peer, in the peers' own Python environment, and print its steps a second."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SECONDS = 2.0
NUM_ENVS = 256


def calls_per_second(call: Callable[[int], object]) -> float:
    """The median of three timings, after a warm-up. Our own envs are timed with this too."""
    rates = []
    for seconds in (0.3, *[SECONDS / 3] * 3):
        count, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            for _ in range(20):
                call(count)
                count += 1
        rates.append(count / (time.perf_counter() - start))
    return float(np.median(rates[1:]))


def vector_rate(envs: Any) -> float:
    space = getattr(envs, "single_action_space", envs.action_space)
    actions = np.random.default_rng(0).integers(space.n, size=(997, NUM_ENVS))
    envs.reset()
    return NUM_ENVS * calls_per_second(lambda count: envs.step(actions[count % 997]))


def single_rate(env: Any) -> float:
    actions = np.random.default_rng(0).integers(env.action_space.n, size=9973).tolist()
    env.reset(seed=0)

    def step(count: int) -> None:
        _, _, terminated, truncated, _ = env.step(actions[count % 9973])
        if terminated or truncated:
            env.reset()

    return calls_per_second(step)


if __name__ == "__main__":
    if sys.argv[1] == "envpool":
        import envpool

        print(
            vector_rate(envpool.make_gymnasium("MiniGrid-DoorKey-8x8-v0", num_envs=NUM_ENVS, num_threads=1))
        )
    else:
        import gymnasium

        print(single_rate(gymnasium.make("minigrid:MiniGrid-DoorKey-8x8-v0")))
