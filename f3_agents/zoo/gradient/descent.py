"""Gradient descent on the shared network, with Adam (Kingma and Ba, 2015) and a clipped gradient."""

import numpy as np
from pydantic import Field

from f3_agents.agents.interface import Arrays, Tree
from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Share, TrainingSettings
from f3_agents.zoo.common.network import Pass
from f3_envs.arrays import Floats
from f3_envs.runtime.jit import hot
from f3_envs.runtime.simd import LINE, aligned

DECAYS, EPSILON = (0.9, 0.999), 1e-5  # Adam's
NEGLIGIBLE = 1e-30  # a smaller moment becomes 0, since many CPUs are slow on subnormal numbers


class GradientSettings(TrainingSettings):
    paths: bool = False
    """Whether to add the path layer, which learns what it costs to pass each colour, and finds the cheapest way to
    each colour of object. It needs the view `shared`, `compact` or `detailed`."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's rate at the start. It falls evenly to `final_rate` times this."""
    final_rate: Share = 0.05
    """The share of the learning rate that is left at the budget's end."""

    def rate(self, run: Run) -> float:
        return self.learning_rate * (self.final_rate + (1 - self.final_rate) * run.steps_left / run.budget)


@hot
def _adam(
    weights: Floats, gradient: Floats, means: Floats, squares: Floats, clip: float, rate: float, steps: int
) -> None:
    f32 = np.float32
    size, unbias = f32(rate / (1 - DECAYS[0] ** steps)), f32((1 - DECAYS[1] ** steps) ** -0.5)
    for k in range(len(weights)):
        change, gradient[k] = gradient[k] * f32(clip), 0
        mean = f32(DECAYS[0]) * means[k] + f32(1 - DECAYS[0]) * change
        square = f32(DECAYS[1]) * squares[k] + f32(1 - DECAYS[1]) * change * change
        weights[k] -= size * mean / (np.sqrt(square) * unbias + f32(EPSILON))
        means[k] = mean if abs(mean) > f32(NEGLIGIBLE) else f32(0)
        squares[k] = square if square > f32(NEGLIGIBLE) else f32(0)


def _packed_like(weights: Arrays) -> tuple[Floats, Arrays]:
    """One row of zeros, and a part of it in each array's shape. Each part starts a cache line."""
    line = LINE // np.float32().itemsize
    starts = np.cumsum([0, *(-(-array.size // line) * line for array in weights.values())])
    row = aligned((starts[-1],), np.float32)
    row[:] = 0
    spans = zip(weights.items(), starts, strict=False)
    return row, {name: row[start : start + array.size].reshape(array.shape) for (name, array), start in spans}


def copy_into(arrays: Arrays, source: Arrays) -> None:
    for name, array in arrays.items():
        array[:] = source[name]


class Descent:
    weights: Arrays  # which it changes in place

    def __init__(self, start: Arrays, max_norm: float) -> None:
        self._rows, parts = zip(*(_packed_like(start) for _ in range(4)), strict=True)
        self.weights, self._gradient, self._means, self._squares = parts
        copy_into(self.weights, start)
        self._max_norm, self._steps = max_norm, 0

    def step(self, seen: Pass, by_score: Floats, by_value: Floats, rate: float) -> None:
        """Lower a loss, given its gradient by the scores and by the values of a pass with these weights."""
        seen.backward(by_score, by_value, self._gradient)
        weights, gradient, means, squares = self._rows
        clip = min(self._max_norm / (float(np.linalg.norm(gradient)) + 1e-6), 1.0)
        self._steps += 1
        _adam(weights, gradient, means, squares, clip, rate, self._steps)

    def to_tree(self) -> Tree:
        """Adam's state, laid out as torch's, for the weights in the order of their names."""
        step, means, squares = np.array(self._steps), self._means, self._squares
        return {
            str(k): {"step": step, "exp_avg": means[name], "exp_avg_sq": squares[name]}
            for k, name in enumerate(sorted(self.weights))
        }

    def restore(self, weights: Arrays, tree: Tree) -> None:
        copy_into(self.weights, weights)
        for k, moments in tree.items():
            name, self._steps = sorted(self.weights)[int(k)], int(moments["step"])
            self._means[name][:], self._squares[name][:] = moments["exp_avg"], moments["exp_avg_sq"]
