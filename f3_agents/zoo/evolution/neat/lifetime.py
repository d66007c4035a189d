"""Learning within a lifetime: Q-learning by backpropagation, as in NEAT+Q (Whiteson and Stone, 2006)."""

import numpy as np

from f3_agents.zoo.common.network import RESTART_SCORE, SCORE
from f3_agents.zoo.common.views import Tokens, View
from f3_agents.zoo.evolution.generations import Transitions
from f3_agents.zoo.evolution.neat.networks import Networks, gradients, scores
from f3_envs.arrays import Doubles, Ints
from f3_envs.grid.screen import RESTART

LARGEST_ERROR = 1.0  # a win's reward would otherwise undo what evolution found, in one step
LARGEST_WEIGHT = 30.0


def credit(view: View, tokens: Tokens, actions: Ints, amounts: Doubles) -> Doubles:
    """The gradient, for each row's outputs, of the sum of `amounts` times the scores of `actions`."""
    if not view.shared:
        upstream = np.zeros((len(actions), view.action_count))
        upstream[np.arange(len(actions)), actions] = amounts
        return upstream
    owner, upstream = tokens.owner, np.zeros((len(tokens.owner), 2))
    upstream[:, SCORE] = amounts[owner] * (tokens.action == actions[owner])
    upstream[:, RESTART_SCORE] = amounts[owner] * (actions[owner] == RESTART) / np.bincount(owner)[owner]
    return upstream


def learn(nets: Networks, view: View, step: Transitions, rate: float, gamma: float) -> None:
    """Move each member's score for the action it took towards the reward plus its best next score."""
    tokens = view.tokens(step.packed)
    taken = scores(nets, step.members, view, tokens)[np.arange(len(step.actions)), step.actions]
    ahead = scores(nets, step.members, view, view.tokens(step.next_packed)).max(1)
    errors = (step.rewards + gamma * ahead * ~step.terminated - taken).clip(-LARGEST_ERROR, LARGEST_ERROR)
    changes = gradients(nets, step.members, tokens, credit(view, tokens, step.actions, rate * errors))
    for values, change in zip((nets.weight, nets.bias), changes, strict=True):
        np.clip(values + change, -LARGEST_WEIGHT, LARGEST_WEIGHT, out=values)
