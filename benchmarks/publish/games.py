"""The README's picture of the seven games."""

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from f3_agents.results.report.plots import saved

GRIDS = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter", "Rulebook")
RUN_UP = 40  # actions of Skyline Run's solution, so that the runner is on its way


def _frame(name: str, world: str, actions: int = 0) -> np.ndarray:
    env = gym.make(f"F3/{name}-v0", worlds=world, render_mode="rgb_array")
    env.reset(seed=0)
    for action in env.unwrapped.solution()[:actions]:
        env.step(action)
    return np.asarray(env.render())


def figure() -> bytes:
    picture = Figure((9, 3.2), layout="constrained")
    mosaic = [["Skyline Run", *GRIDS[:3]], ["Skyline Run", *GRIDS[3:]]]
    frames = {name: _frame(name, "hard/train/1") for name in GRIDS}
    frames["Skyline Run"] = _frame("SkylineRun", "medium/train/1", RUN_UP)
    for name, axes in picture.subplot_mosaic(mosaic, width_ratios=[3.4, 1, 1, 1]).items():
        axes.imshow(frames[name])
        axes.set_title(name, fontsize=10)
        axes.set_axis_off()
    return saved(picture, dpi=120)
