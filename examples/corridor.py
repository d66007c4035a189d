"""A Gymnasium env of your own as a game: at each junction, take the door that its sign points to.

f3 train ppo --env examples/corridor.py:GAME --plan generalization --budget 50000
"""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from f3_envs import GymGame, check_game

LENGTH, DOORS = 8, 3


class Corridor(gym.Env):
    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 2}

    def __init__(self) -> None:
        self.action_space = gym.spaces.Discrete(DOORS)
        self.observation_space = gym.spaces.Dict(
            {"sign": gym.spaces.Discrete(DOORS), "wallpaper": gym.spaces.Box(0, 1, (16,))}
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)  # all chance must come from self.np_random
        self.signs = self.np_random.integers(DOORS, size=LENGTH + 1)
        self.wallpaper = self.np_random.random((LENGTH + 1, 16), np.float32)  # something to memorise
        self.at = 0
        return self.look(), {}

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        right = bool(action == self.signs[self.at])
        self.at += right
        through = self.at == LENGTH
        return self.look(), right / LENGTH, through or not right, False, {"is_success": through}

    def look(self) -> dict:
        return {"sign": self.signs[self.at], "wallpaper": self.wallpaper[self.at].copy()}

    def render(self) -> np.ndarray:
        picture = np.full((DOORS, LENGTH, 3), 40, np.uint8)
        picture[self.signs[:LENGTH], range(LENGTH)] = 230
        picture[self.signs[: self.at], range(self.at)] = (80, 200, 50)
        return picture


GAME = GymGame(Corridor, name="Corridor")

if __name__ == "__main__":
    check_game(GAME)
