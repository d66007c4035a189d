"""Telling one level of a user's env from another, and checking that against how they play."""

import contextlib
import copy
import functools
import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from f3_envs.arguments import MAX_SLOTS
from f3_envs.game import Doubt, Level
from f3_envs.outside.hosted import Hosted, Start
from f3_envs.outside.making import PICTURES, Env, Maker
from f3_envs.outside.observations import Observations
from f3_envs.outside.trials import content, play_alike

Fingerprint: TypeAlias = Callable[[Env, Any], Any]

SEEDS_TRIED = 8  # to tell whether an env follows its seed
PAIRS = 4  # that are played to check a fingerprint
NEAR = 0.25  # of an observation's size: two that differ by less may differ by noise alone
_FIX = "To say what identifies a level, wrap the env in a GymGame and give it fingerprint=."


def _hashed(found: Any) -> str:
    return hashlib.blake2b(content(found), digest_size=16).hexdigest()


class Seeded(Level):
    """A level of an outside env, whose digests are taken when they are first needed."""

    def __init__(self, seed: int, tier: str, take: Callable[[str], Any]) -> None:
        vars(self).update(data=np.array([seed], "<i8").view(np.uint8), tier=tier, _take=take)

    @functools.cached_property
    def digest(self) -> str:
        return str(vars(self)["_take"]("digest"))

    @functools.cached_property
    def glimpse(self) -> str:
        return str(vars(self)["_take"]("glimpse") or self.digest)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("data", "tier", "digest", "glimpse")}


class Fingerprints:
    """By default, a level is its reset options, or else its first observation with its first frame."""

    def __init__(self, maker: Maker, own: Fingerprint | None, starts: Sequence[Start]) -> None:
        self._maker, self._own, self._starts = maker, own, starts
        self._plain, self._lately = Hosted(maker), dict[int, str]()

    @functools.cached_property
    def _first_observations(self) -> list[Any]:
        return [copy.deepcopy(self._plain.reset(start).obs) for start in self._starts]

    @functools.cached_property
    def _env(self) -> Hosted:
        """One that draws, if it can. Continuous control may need a display, so draws only if observations repeat."""
        env, starts = self._plain.open(self._starts[0]), self._starts
        can_draw = PICTURES in env.metadata.get("render_modes", ())
        if can_draw and not isinstance(env.action_space, spaces.Discrete):
            can_draw = not self._own and len(set(map(content, self._first_observations))) < len(starts)
        with contextlib.suppress(Exception):
            if can_draw:
                (drawing := Hosted(self._maker, drawing=True)).reset(starts[0])
                drawing.picture()
                return drawing
        return self._plain

    def digest(self, start: Start, env: Hosted | None = None) -> str:
        if start.options is not None and not self._own:
            found: Any = start.options
        else:
            env = env or self._env
            obs, draws = env.reset(start).obs, env.env.render_mode == PICTURES
            found = self._own(env.env, obs) if self._own else (obs, env.frame() if draws else None)
        return _hashed(found)

    def saw(self, start: Start, obs: Any) -> None:
        """An episode has begun, so its level's glimpse needs no reset of its own."""
        if self._needs_no_frame:
            if len(self._lately) >= MAX_SLOTS:
                self._lately.clear()
            self._lately[start.seed] = _hashed((obs, None))

    def glimpse(self, start: Start) -> str | None:
        """The digest without its frame, where drawing that adds nothing."""
        if not self._needs_no_frame:
            return None
        return self._lately.pop(start.seed, None) or _hashed((self._plain.reset(start).obs, None))

    @functools.cached_property
    def _needs_no_frame(self) -> bool:
        """Whether it draws none, or a number of its first observation is continuous, and so tells levels apart."""
        if self._own or self._starts[0].options is not None:
            return False
        if self._env is self._plain and self._plain.env.render_mode != PICTURES:
            return True
        sights = self._first_observations
        if not all(isinstance(sight, np.ndarray) and sight.dtype.kind == "f" for sight in sights):
            return False
        ordered = np.sort([sight.ravel() for sight in sights], 0)
        return bool((ordered[1:] > ordered[:-1]).all(0).any())

    def close(self) -> None:
        for env in (self._plain, vars(self).get("_env", self._plain)):
            env.close()

    def follow_the_seed(self) -> bool:
        starts = self._starts[:SEEDS_TRIED]
        if starts[0].options is not None and not self._own:
            return True
        with contextlib.closing(Hosted(self._maker, self._env is not self._plain)) as other:
            again = [self.digest(start, other) for start in reversed(starts)]
        return [self.digest(start) for start in starts] == again[::-1]

    def doubt(self, observations: Observations) -> Doubt | None:
        """Plays pairs of starts with the same actions and the same chance. A user's own fingerprint is trusted.

        It misses noise from a generator other than `self.np_random` or the global ones, which the audit looks for.
        """
        if self._own:
            return None
        name, starts = self._maker.name, self._starts
        digests = list(map(self.digest, starts))
        sights = np.array([observations(sight).ravel() for sight in self._first_observations], float)
        sights = np.nan_to_num(sights, posinf=0, neginf=0)
        pairs = list(itertools.combinations(range(len(starts)), 2))
        apart = {(a, b): np.linalg.norm(sights[a] - sights[b]) for a, b in pairs if digests[a] != digests[b]}
        by_options = starts[0].options is not None
        # Equal observations with unequal frames are levels that differ out of view.
        near = [
            pair
            for pair in sorted(apart, key=apart.__getitem__)
            if (apart[pair] == 0 if by_options else 0 < apart[pair] < NEAR * np.linalg.norm(sights[pair[0]]))
        ]
        for a, b in near[:PAIRS]:
            if not play_alike(self._maker, starts[a], starts[b]):
                continue
            if by_options:
                return Doubt(
                    f"{name} played alike with the options {starts[a].options} and {starts[b].options}, so it "
                    "may ignore them, and no world counts as unseen. If these levels do differ, give the GymGame a "
                    "fingerprint= that tells them apart.",
                    too_many=True,
                )
            return Doubt(
                f"Seeds {starts[a].seed} and {starts[b].seed} of {name} have slightly different first observations, "
                f"and then play alike. Noise may make one level look like many, so no world counts as unseen. {_FIX}",
                too_many=True,
            )
        for a, b in [pair for pair in pairs if pair not in apart][:PAIRS]:
            if not play_alike(self._maker, starts[a], starts[b]):
                return Doubt(
                    f"Seeds {starts[a].seed} and {starts[b].seed} of {name} look the same at first, and then play "
                    f"differently. So it may have more levels than are counted. {_FIX} With "
                    "`lambda env, obs: env.np_random_seed`, each seed is a level.",
                    too_many=False,
                )
        return None
