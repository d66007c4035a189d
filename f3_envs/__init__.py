"""F3 Suite's environments. Importing this package registers their Gymnasium ids."""

import gymnasium

from f3_envs.errors import F3Error
from f3_envs.registry import GAMES
from f3_envs.scores import rhae
from f3_envs.worlds.plans import WorldPlan

__all__ = ["F3Error", "WorldPlan", "rhae"]

for _env_id in GAMES:
    gymnasium.register(
        _env_id,
        entry_point="f3_envs.runtime.env:F3Env",
        vector_entry_point="f3_envs.runtime.vector:F3VectorEnv",
        kwargs={"game": _env_id},
    )
