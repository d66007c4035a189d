"""Estimating an episode's physics: the factors under which the learned motion best predicts the steps so far."""

import numpy as np

from f3_agents.zoo.f3.platformer.memory import ACROSS, DOWN
from f3_agents.zoo.f3.platformer.model import free_motion
from f3_agents.zoo.f3.platformer.rules import GRAVITY, GRIP, PACE, Rules
from f3_agents.zoo.f3.platformer.scene import GROUNDED, SPEED_X, SPEED_Y, STANCE, TOP_SPEED, Body, X, Y
from f3_envs.arrays import Doubles
from f3_envs.runtime.jit import hot

# The guesses are numbered, and the first is the physics of training. Gravity is weighed apart from the other two.
_GRAVITIES = np.array([1, *np.linspace(0.5, 1.5, 51)])
_PACES = np.array([1, *np.linspace(0.5, 1.5, 41)])
_GRIPS = np.array([1, *np.geomspace(0.1, 2, 24)])
GUESSES = len(_PACES) * len(_GRIPS)
OUTLIER = 12.0  # the most that a step's error counts. A larger one comes of a contact or a sticky action
INERTIA = 8.0  # the error that other physics must save, to be believed
MOVE_WEIGHT = 0.4  # of an error of position, beside one of speed


@hot
def _assume(physics: Doubles, across: int, down: int) -> None:
    physics[PACE], physics[GRIP] = _PACES[across % len(_PACES)], _GRIPS[across // len(_PACES)]
    physics[GRAVITY] = _GRAVITIES[down]


@hot
def _likeliest(errors: Doubles, count: int) -> int:
    best, least = 0, errors[0] - INERTIA
    for guess in range(1, count):
        if errors[guess] < least:
            best, least = guess, errors[guess]
    return best


@hot
def adopt(rules: Rules, errors: Doubles) -> None:
    """Put the best guess in `rules.physics`. `errors` are an episode's, by axis and guess."""
    _assume(rules.physics, _likeliest(errors[ACROSS], GUESSES), _likeliest(errors[DOWN], len(_GRAVITIES)))


@hot
def weigh(rules: Rules, errors: Doubles, old: Body, action: int, new: Body) -> int:
    """Add a step to each guess's errors. Returns the sideways speed, which the observation cuts off at its top."""
    for guess in range(GUESSES):
        _assume(rules.physics, guess, min(guess, len(_GRAVITIES) - 1))
        free, _ = free_motion(rules, old, action)
        speed = min(max(free[SPEED_X], -TOP_SPEED), TOP_SPEED)
        if old[STANCE] & GROUNDED == new[STANCE] & GROUNDED:
            errors[ACROSS, guess] += min(
                abs(speed - new[SPEED_X]) + MOVE_WEIGHT * abs(free[X] - new[X]), OUTLIER
            )
        if guess < len(_GRAVITIES) and not new[STANCE] & GROUNDED:
            error = abs(free[SPEED_Y] - new[SPEED_Y]) + MOVE_WEIGHT * abs(free[Y] - new[Y])
            errors[DOWN, guess] += min(error, OUTLIER)
    adopt(rules, errors)
    speed = free_motion(rules, old, action)[0][SPEED_X]
    is_cut_off = abs(new[SPEED_X]) == TOP_SPEED and speed * new[SPEED_X] > TOP_SPEED * TOP_SPEED
    return speed if is_cut_off else new[SPEED_X]
