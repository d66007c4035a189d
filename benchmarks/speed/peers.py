"""Time one peer, in the peers' own Python environment, and print its steps a second."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

TIMINGS, SECONDS = 20, 0.25
NUM_ENVS = 256


def calls_per_second(call: Callable[[int], object]) -> float:
    """The best of several timings, since other work only ever slows one. Our own envs are timed with this too."""
    rates = []
    for _ in range(TIMINGS):
        count, start = 0, time.perf_counter()
        while time.perf_counter() - start < SECONDS:
            for _ in range(20):
                call(count)
                count += 1
        rates.append(count / (time.perf_counter() - start))
    return max(rates)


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


def envpool_rate() -> float:
    import envpool

    return vector_rate(envpool.make_gymnasium("MiniGrid-DoorKey-8x8-v0", num_envs=NUM_ENVS, num_threads=1))


def minigrid_rate() -> float:
    import gymnasium

    return single_rate(gymnasium.make("minigrid:MiniGrid-DoorKey-8x8-v0"))


def jumanji_rate(steps: int = 20) -> float:
    """Sokoban, with all steps inside one compiled call that gives their observations."""
    import jax
    from jumanji.environments import Sokoban
    from jumanji.environments.routing.sokoban.generator import ToyGenerator
    from jumanji.wrappers import VmapAutoResetWrapper

    envs = VmapAutoResetWrapper(Sokoban(ToyGenerator()))
    state, _ = envs.reset(jax.random.split(jax.random.PRNGKey(0), NUM_ENVS))
    actions = jax.random.randint(jax.random.PRNGKey(1), (steps, NUM_ENVS), 0, 4)
    scan = jax.jit(lambda state: jax.lax.scan(envs.step, state, actions))

    def play(_: int) -> None:
        nonlocal state
        state, _ = jax.block_until_ready(scan(state))

    play(0)
    return steps * NUM_ENVS * calls_per_second(play)


def rejax_rate(hidden: list[int], num_envs: int, rollout_steps: int, batch_size: int, epochs: int) -> float:
    """PPO on MinAtar Breakout, without its compiling and with no evaluation."""
    import jax
    from rejax import PPO

    steps = 100 * num_envs * rollout_steps
    ppo = PPO.create(
        env="Breakout-MinAtar",
        agent_kwargs={"hidden_layer_sizes": hidden, "activation": "relu"},
        num_envs=num_envs,
        num_steps=rollout_steps,
        num_minibatches=num_envs * rollout_steps // batch_size,
        num_epochs=epochs,
        total_timesteps=steps,
        eval_freq=steps,
    ).replace(eval_callback=lambda *_: 0)
    key = jax.random.PRNGKey(0)
    train = jax.jit(lambda key: ppo.train(key)[0].actor_ts.params).lower(key).compile()
    start = time.perf_counter()
    jax.block_until_ready(train(key))
    return steps / (time.perf_counter() - start)


if __name__ == "__main__":
    print(globals()[f"{sys.argv[1]}_rate"](**json.loads(sys.argv[2])))
