"""Checking an import by playing it: it must act as the original does, and score as it did in training."""

import copy
import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.agents.policies import UniformPolicy
from f3_agents.evaluation.player import Player
from f3_agents.evaluation.samples import fixed_test
from f3_envs import randomness
from f3_envs.arrays import Array
from f3_envs.errors import F3Error
from f3_envs.worlds.sets import WorldSet

LEAST_RETURNS = 20  # in a record of training that can decide
FEW, MANY = 12, 100  # episodes. Many are played only where few leave a doubt
CLEAR = 3  # standard errors
_HOOKS = ("reset", "feedback", "take_masks", "take_info", "take_action_space")
_FIXES = (
    "If it was trained through VecNormalize, give the statistics as --normalize. If it was trained through other "
    "wrappers, put them in a GymGame."
)


def _returns(player: Player, policy: Any, worlds: WorldSet, count: int) -> Array:
    return replace(player, policy=policy, aids=set()).play(fixed_test(worlds, count))["return"]


class _Both:
    """Shows two policies the same observations, and refuses as soon as they act differently."""

    def __init__(self, saved: Policy, original: Policy) -> None:
        self._saved, self._original = saved, original

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _HOOKS or not any(hasattr(each, name) for each in (self._saved, self._original)):
            raise AttributeError(name)
        return lambda *arguments: self._each(name, *arguments)

    def _each(self, name: str, *arguments: Any) -> list[Any]:
        """Both draw the same numbers from the global generators."""
        before, results = randomness.capture(), []
        for policy in (self._saved, self._original):
            randomness.restore(before)
            if hasattr(policy, name):
                results.append(
                    getattr(policy, name)(*copy.deepcopy(arguments) if name == "act" else arguments)
                )
        return results

    def act(self, obs: Array) -> Array:
        ours, theirs = map(np.asarray, self._each("act", obs))
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-4, 1e-5, equal_nan=True):
            raise F3Error(
                "The saved copy of this policy would choose other actions than the original. For an SB3 model, "
                "give --agent its own class, and put any change to predict() in its policy. For any other policy, put "
                "all that it needs in arrays(), and seed any sampling in reset(). See docs/import.md."
            )
        return ours


def check_actions(player: Player, original: Policy, worlds: WorldSet) -> None:
    _returns(player, _Both(player.policy, original), worlds, FEW)


def _exceeds(higher: Array, lower: Array) -> bool:
    """Whether one sample's mean is clearly above the other's."""
    error = math.sqrt(sum(each.var(ddof=1) / len(each) for each in (higher, lower)))
    return bool(higher.mean() - lower.mean() > CLEAR * error)


def check_score(player: Player, record: Sequence[float], sampling: Policy | None, worlds: WorldSet) -> None:
    """`record` has its last returns in training, and `worlds` are those that it probably trained on.

    A greedy policy can get stuck where training did not, so `sampling`, the same model as it explored, may pass for it.
    """
    recorded, doubt = np.array(record), f"it records {len(record)} returns, and {LEAST_RETURNS} are needed"
    for count in (FEW, MANY) if len(record) >= LEAST_RETURNS else ():
        random = _returns(player, UniformPolicy(masked=True), worlds, count)
        if not _exceeds(recorded, random):
            doubt = f"it recorded a mean return of {recorded.mean():.4g}, and random play gets {random.mean():.4g}"
            continue
        halfway = (recorded.mean() + random.mean()) / 2
        for policy in filter(None, (player.policy, sampling if count == MANY else None)):
            now = _returns(player, policy, worlds, count)
            if now.mean() >= halfway if count == MANY else _exceeds(now, (recorded + random.mean()) / 2):
                return
        doubt = "its returns vary too much"
        if count == MANY and _exceeds(recorded, now):
            raise F3Error(
                f"This model's mean return was {recorded.mean():.4g} at the end of its training, and is "
                f"{now.mean():.4g} here, where random play gets {random.mean():.4g}. Its normalisation or a wrapper is "
                f"missing, or the env differs. {_FIXES} If it was trained on a few worlds only, name them with "
                "--trained-on. If you changed the env on purpose, pass --no-check-score (in Python, check_score=False)."
            )
    logging.getLogger(__name__).warning(
        "This model's score could not be checked against its score in training: %s. %s", doubt, _FIXES
    )
