"""Atari's wrappers end an episode at each lost life, and clip rewards. That helps training, and spoils a score."""

from typing import Any, SupportsFloat, TypeAlias

import gymnasium

from f3_envs.outside.making import Env, layers

Step: TypeAlias = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

# By name, since Stable-Baselines3, CleanRL and others each have a copy.
LIVES = "EpisodicLifeEnv"
_FOR_TRAINING = (LIVES, "ClipRewardEnv", "ClipReward")


def named_layers(env: Env, *names: str) -> list[Any]:
    return [layer for layer in layers(env) if any(kind.__name__ in names for kind in type(layer).__mro__)]


class _Scorekeeper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It sits inside those wrappers, and sees the game's own rewards and its true end."""

    points, terminated, truncated = 0.0, False, False

    def step(self, action: Any) -> Step:
        step = self.env.step(action)
        if not (self.terminated or self.truncated):  # a wrapper may begin the next game by itself
            self.points, self.terminated, self.truncated = self.points + float(step[1]), *step[2:4]
        return step


class WholeGame(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An episode is all of a game's lives. `points` is its raw score so far.

    The wrappers stay, and are reset after each life. So a policy gets what it got in training, such as a press of FIRE.
    """

    def __init__(self, env: Env, innermost: gymnasium.Wrapper[Any, Any, Any, Any]) -> None:
        super().__init__(env)
        self._keeper = innermost.env = _Scorekeeper(innermost.env)
        self._lives = named_layers(env, LIVES)

    @property
    def points(self) -> float:
        return self._keeper.points

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._keeper.points, self._keeper.terminated, self._keeper.truncated = 0.0, False, False
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Step:
        lives = self._lives[0].lives if self._lives else 0
        obs, reward, terminated, truncated, info = self.env.step(action)
        lost_a_life = terminated and self._lives and 0 < self._lives[0].lives < lives
        if lost_a_life and not self._lives[0].was_real_done:
            obs, _ = self.env.reset()
            terminated, truncated = self._keeper.terminated, truncated or self._keeper.truncated
        return obs, reward, terminated, truncated, info


def for_scoring(env: Env) -> Env:
    for layer in named_layers(env, "AtariPreprocessing"):
        layer.terminal_on_life_loss = False
    found = named_layers(env, *_FOR_TRAINING)
    return WholeGame(env, found[-1]) if found else env
