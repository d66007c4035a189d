"""F3 Suite's environments. Importing this package registers their Gymnasium ids."""

import gymnasium

from f3_envs.errors import F3Error
from f3_envs.plans import WorldPlan
from f3_envs.registry import GAMES
from f3_envs.scores import rhae

__all__ = ["F3Error", "WorldPlan", "rhae"]

for _env_id in GAMES:
    gymnasium.register(
        _env_id,
        entry_point="f3_envs.env:F3Env",
        vector_entry_point="f3_envs.vector:F3VectorEnv",
        kwargs={"game": _env_id},
    )
