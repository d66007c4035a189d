"""Learning within a lifetime, by backpropagation through a population's networks, which change in place."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.common.network import output_gradient
from f3_agents.zoo.common.views import View
from f3_agents.zoo.evolution.generations import Transitions
from f3_agents.zoo.evolution.neat.networks import LARGEST_WEIGHT, Networks, gradients, scores
from f3_agents.zoo.evolution.neat.settings import LifetimeSettings
from f3_envs.arrays import Array, Bools, Bytes, Doubles, Floats, Ints

HORIZON = 64  # steps whose observations are held at once, and so the furthest that a return looks ahead
OFTEN = 3  # visits that give a frame a value of its own
DAMPING = 2.0  # holds back a weight whose gradients are small beside the others of its network
ROUNDING = 1e-12  # squared gradients below this are rounding errors


class _Lesson(NamedTuple):
    """Steps that were played, with each frame replaced by a number."""

    slots: Ints
    packed: Bytes
    actions: Ints
    rewards: Doubles
    terminated: Bools
    state: Ints
    next_state: Ints


class PolicyGradient:
    """A policy gradient, which reads the scores as evolution does: as the log-odds of actions.

    A network learns only from its own actions. The others' play is the baseline that they are judged against.
    """

    def __init__(self, settings: LifetimeSettings, nets: Networks, view: View, episodes: int) -> None:
        self._settings, self._nets, self._view, self._episodes = settings, nets, view, episodes
        self._members = len(nets.first_node) - 1
        self._steps: list[_Lesson] = []
        self._states: dict[tuple[int, int], int] = {}
        self._gradients = np.zeros((episodes, len(nets.weight) + len(nets.bias)))

    def _number(self, slots: Ints, obs: Array) -> Ints:
        keys = zip((slots % self._episodes).tolist(), (hash(frame.tobytes()) for frame in obs), strict=True)
        return np.array([self._states.setdefault(key, len(self._states)) for key in keys], np.int64)

    def add(self, step: Transitions) -> None:
        states = self._number(step.slots, step.obs), self._number(step.slots, step.next_obs)
        lesson = _Lesson(step.slots, step.packed, step.actions, step.rewards, step.terminated, *states)
        self._steps.append(lesson)
        if len(self._steps) == HORIZON:
            self._digest()

    def _return_advantages(self) -> Doubles:
        """Each step's discounted return, less the mean of those who were as far into the same episode."""
        returns, advantages = np.zeros(self._members * self._episodes), []
        for step in reversed(self._steps):
            returns[step.slots] = ahead = step.rewards + self._settings.gamma * returns[step.slots]
            episode = step.slots % self._episodes
            advantages.append(ahead - np.bincount(episode, ahead)[episode] / np.bincount(episode)[episode])
        return np.concatenate(advantages[::-1])

    def _advantages(self, steps: _Lesson) -> Doubles:
        """From a frame that was met often, the temporal-difference error on a table of the frames' values."""
        visits = np.bincount(steps.state, minlength=len(self._states))
        values = np.zeros(len(visits))
        for _ in self._steps:
            targets = steps.rewards + self._settings.gamma * values[steps.next_state] * ~steps.terminated
            values = np.bincount(steps.state, targets, len(visits)) / visits.clip(1)
        errors = targets - values[steps.state]
        return np.where(visits[steps.state] >= OFTEN, errors, self._return_advantages())

    def _digest(self) -> None:
        steps = _Lesson(*map(np.concatenate, zip(*self._steps, strict=True)))
        s, nets, view, advantages = self._settings, self._nets, self._view, self._advantages(steps)
        for episode, total in enumerate(self._gradients):
            own = np.flatnonzero(steps.slots % self._episodes == episode)
            members, tokens = steps.slots[own] // self._episodes, view.tokens(steps.packed[own])
            each = scores(nets, members, view, tokens)
            amounts = log_probability_gradient(each, s.temperature, steps.actions[own], advantages[own])
            total += np.concatenate(gradients(nets, members, tokens, output_gradient(view, tokens, amounts)))
        self._steps, self._states = [], {}

    def finish(self) -> None:
        """Move each weight as far as the episodes agree on its gradient, whatever the scale of the rewards."""
        if self._steps:
            self._digest()
        s, nets, squares = self._settings, self._nets, (self._gradients**2).sum(0)
        node_owner = np.repeat(np.arange(self._members), np.diff(nets.first_node))
        owner = np.concatenate([np.repeat(node_owner, np.diff(nets.first_link)), node_owner])
        usual = np.bincount(owner, squares) / np.bincount(owner, squares > 0).clip(1)
        agreement = self._gradients.sum(0) / np.sqrt(squares + DAMPING * usual[owner] + ROUNDING)
        changes = np.split(s.learning_rate * s.temperature * agreement, [len(nets.weight)])
        for values, change in zip((nets.weight, nets.bias), changes, strict=True):
            np.clip(values + change, -LARGEST_WEIGHT, LARGEST_WEIGHT, out=values)


def log_probability_gradient(scores: Floats, temperature: float, actions: Ints, weights: Doubles) -> Doubles:
    """Of each action's log-probability times its weight, for the scores over `temperature`."""
    odds = np.exp((scores - scores.max(1, keepdims=True)).astype(np.float64) / temperature)
    gradient: Doubles = odds * (-weights / odds.sum(1))[:, None]
    gradient[np.arange(len(actions)), actions] += weights
    return gradient
