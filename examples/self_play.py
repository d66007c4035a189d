"""Self-play on the race: all runners share one linear Q-function, and gaining a place earns a bonus."""

import numpy as np

from f3_envs.arrays import Array
from skyline.race import parallel_env


def mean_progress(weights: Array) -> float:
    """Of greedy runners, in races on worlds that training never uses."""
    env, results = parallel_env(runners=2, worlds="easy/validation/0..9", time_limit=200), []
    for world in range(10):
        obs, _ = env.reset(seed=0, options={"world": world})
        while env.agents:
            obs = env.step({agent: int((obs[agent] @ weights).argmax()) for agent in env.agents})[0]
        results += [info["progress"] for info in env.standings().values()]
    return float(np.mean(results))


def train(races: int = 200, seed: int = 0) -> Array:
    env = parallel_env(runners=4, worlds="easy/train/0..99", time_limit=150)
    rng, weights = np.random.default_rng(seed), np.zeros((443, 6))
    for race in range(races):
        obs, infos = env.reset(seed=seed + 4 * race)
        while env.agents:
            greedy = {agent: int((obs[agent] @ weights).argmax()) for agent in env.agents}
            actions = {
                agent: int(rng.integers(6)) if rng.random() < 0.3 else best for agent, best in greedy.items()
            }
            after, rewards, terminated, _, new_infos = env.step(actions)
            for agent, action in actions.items():
                reward = rewards[agent] + 0.1 * (infos[agent]["place"] - new_infos[agent]["place"])
                future = 0 if terminated[agent] else 0.9 * (after[agent] @ weights).max()
                weights[:, action] += 2e-4 * (reward + future - obs[agent] @ weights[:, action]) * obs[agent]
            obs, infos = after, new_infos
    return weights


if __name__ == "__main__":
    print(
        f"Mean progress: {mean_progress(np.zeros((443, 6))):.0%} before, {mean_progress(train()):.0%} after"
    )
