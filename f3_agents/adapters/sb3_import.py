"""A trained Stable-Baselines3 model as the settings and arrays of its agent. This alone opens pickles."""

import base64
import io
import json
import logging
import os
import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize

from f3_agents.adapters.sb3_policy import SB3Policy
from f3_agents.adapters.sb3_settings import CLASSES, classes_for
from f3_agents.adapters.sb3_wrappers import WHOLE, Normalise, Stack, by_key
from f3_agents.agents.interface import Arrays, blame
from f3_agents.agents.registry import STOCK_ALGORITHMS
from f3_envs.errors import F3Error

_FOR_TRAINING = ("device", "use_sde", "optimizer_class", "optimizer_kwargs")  # of `policy_kwargs`
_SAME_ENV = "Name the env that it was trained on, with the same --env-arg, and any wrappers in a GymGame."
_notice = logging.getLogger(__name__).warning


class _Ignored:
    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


class _Unpickler(pickle.Unpickler):
    """Reads the old Gym's spaces as Gymnasium's, and skips their random generators, whose format has changed."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(("numpy.random", "gym.utils.seeding")):
            return _Ignored
        return getattr(spaces, name) if module.startswith("gym.spaces") else super().find_class(module, name)


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise F3Error(f"Cannot read {path}: {error.strerror}.") from None


def read_normalisation(source: str | os.PathLike[str] | VecNormalize) -> VecNormalize:
    found: object = source
    if isinstance(source, str | os.PathLike):
        contents = _contents(Path(source))
        _notice("%s is a pickle, and opening it runs any code in it.", source)
        with blame(f"Opening {source} as a saved VecNormalize"):
            found = _Unpickler(io.BytesIO(contents)).load()
    if not isinstance(found, VecNormalize):
        raise F3Error(f"--normalize takes what VecNormalize.save() wrote, not a {type(found).__name__}.")
    return found


@dataclass(frozen=True)
class Model:
    """All of a model that playing it takes."""

    policy_class: type
    policy_kwargs: Mapping[str, Any]
    use_sde: bool
    observation_space: Any  # as its network meets it
    action_space: Any
    weights: Arrays
    steps: int
    seed: int | None
    normalise: Normalise | None = None
    frames: int | None = None  # that it stacks, where that is known
    was_normalised: bool = False  # surely

    @classmethod
    def of(cls, policy: SB3Policy) -> Self:
        network, normalisers = policy.network, [step for step in policy.steps if isinstance(step, Normalise)]
        if len(normalisers) > 1:
            raise F3Error(
                "This model normalises its observations twice, and only one set of statistics is saved."
            )
        return cls(
            type(network),
            policy.policy_kwargs,
            policy.use_sde,
            network.observation_space,
            network.action_space,
            {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()},
            policy.num_timesteps,
            policy.seed,
            next(iter(normalisers), None),
            next((step.frames for step in policy.steps if isinstance(step, Stack)), None),
            policy.was_normalised,
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        """Its schedules stay shut: they are pickled functions, which another Python cannot load."""
        try:
            with zipfile.ZipFile(io.BytesIO(_contents(path))) as archive:
                data, weights = json.loads(archive.read("data")), archive.read("policy.pth")
        except (zipfile.BadZipFile, KeyError, json.JSONDecodeError):
            raise F3Error(
                f"{path} is damaged, or is not the .zip that an SB3 model's save() writes."
            ) from None

        def opened(key: str) -> Any:
            if isinstance(value := data[key], dict) and ":serialized:" in value:
                return _Unpickler(io.BytesIO(base64.b64decode(value[":serialized:"]))).load()
            return value

        _notice("%s holds pickles, and opening it runs any code in them.", path)
        with blame(f"Opening {path}"):
            tensors = torch.load(io.BytesIO(weights), "cpu", weights_only=True)
            return cls(
                opened("policy_class"),
                opened("policy_kwargs"),
                data.get("use_sde", False),
                opened("observation_space"),
                opened("action_space"),
                {name: tensor.numpy() for name, tensor in tensors.items()},
                data["num_timesteps"],
                data["seed"],
                # An algorithm with a replay buffer fills this in either way.
                was_normalised="buffer_size" not in data and data.get("_last_original_obs") is not None,
            )

    def _plain_kwargs(self, algorithm: type) -> dict[str, Any]:
        table = {key: value for key, value in self.policy_kwargs.items() if key not in _FOR_TRAINING}
        layers = table.get("net_arch")
        if isinstance(layers, list) and layers and isinstance(layers[0], dict):  # before version 1.8
            table["net_arch"] = layers[0]
        for key in CLASSES.keys() & table.keys():
            table[key] = name = getattr(table[key], "__name__", repr(table[key]))
            if name not in classes_for(algorithm, key):
                raise F3Error(
                    f"This model's {key} is {name}, and a policy file holds no code. In a file that has {name}, "
                    f"write `class Mine({algorithm.__name__}): pass`, and give --agent FILE.py:Mine."
                )
        return table

    def _frames(self, space: spaces.Space[Any]) -> int:
        frames, extra = divmod(spaces.flatdim(self.observation_space), spaces.flatdim(space))
        if self.frames or extra or frames < 2 or not isinstance(space, spaces.Box | spaces.Dict):
            return self.frames or 1
        _notice(
            "This model takes %d times the env's observation, so it gets a VecFrameStack of %d.",
            frames,
            frames,
        )
        return frames

    def saved_as(self, agent: Any, space: spaces.Space[Any], actions: Any) -> tuple[dict[str, Any], Arrays]:
        """The settings and arrays with which `agent`, the class of an `SB3Agent`, plays it in these spaces."""
        if not _same(self.action_space, actions):
            raise F3Error(
                f"This model's actions are {self.action_space}, and the env's are {actions}. {_SAME_ENV}"
            )
        algorithm, arrays = agent.algorithm, dict(self.weights)
        aliases = {kind.__name__: name for name, kind in algorithm.policy_aliases.items()}
        if (kind := self.policy_class.__name__) not in aliases:
            raise F3Error(
                f"This model's policy is a {kind}, which {algorithm.__name__} lacks. Give --agent the algorithm that "
                "trained it, or for a policy of your own, a subclass with it in `policy_aliases`."
            )
        settings: dict[str, Any] = {"policy": aliases[kind], **({"use_sde": True} if self.use_sde else {})}
        if (frames := self._frames(space)) > 1:
            settings["frame_stack"] = frames
        if (normalise := self.normalise) and normalise.observations:
            parts, table = normalise.observations, dict[str, Any]()
            table |= {"clip_obs": normalise.clip, "epsilon": normalise.epsilon}
            table |= {} if WHOLE in parts else {"norm_obs_keys": list(parts)}
            key, part = next(iter(parts.items()))
            if frames > 1 and part.mean.shape == getattr(_parts(space).get(key), "shape", None):
                table["before_stack"] = True
            settings["normalize"] = table
            arrays |= {name: np.array(getattr(owner, part)) for name, owner, part in normalise.named(True)}

        def made() -> Any:
            with blame(f"Making {algorithm.__name__}"):
                return agent(**settings).untrained(space, actions)

        # A subclass may set these itself, and then takes none.
        if (wanted := self._plain_kwargs(algorithm)) and not (
            agent.__name__ not in STOCK_ALGORITHMS
            and Model.of(SB3Policy(made()))._plain_kwargs(algorithm) == wanted
        ):
            settings["policy_kwargs"] = wanted
        return settings, self._fitted(arrays, SB3Policy(made(), for_training=True))

    def _fitted(self, arrays: Arrays, policy: SB3Policy) -> Arrays:
        ours, theirs = self.observation_space, policy.network.observation_space
        if _shapes(ours) != _shapes(theirs):
            raise F3Error(f"This model observes {ours}, and the env gives {theirs}. {_SAME_ENV}")
        if not _same(ours, theirs):
            _notice("This model observes %s, and the env's bounds differ: %s. %s", ours, theirs, _SAME_ENV)
        if self.policy_kwargs.get("share_features_extractor", True):  # saved only once before version 1.7
            shared = {name: array for name, array in arrays.items() if name.startswith("features_extractor.")}
            arrays = {f"{side}_{name}": shared[name] for name in shared for side in ("pi", "vf")} | arrays
        needed = policy.arrays()
        for name in needed.keys() | self.weights.keys():
            given, wanted = (np.shape(side[name]) if name in side else "absent" for side in (arrays, needed))
            if given != wanted and not name.startswith("normalise_returns"):
                raise F3Error(
                    f"This model does not fit {policy.algorithm.__name__} on this env: its {name} is {given}, and "
                    f"should be {wanted}. Check --agent, --env and --normalize."
                )
        return {name: arrays[name] for name in needed if name in arrays}


def _parts(space: Any) -> dict[str, Any]:
    return by_key(space.spaces if isinstance(space, spaces.Dict) else space)


def _shapes(space: Any) -> dict[str, Any]:
    return {key: (type(part), part.shape, spaces.flatdim(part)) for key, part in _parts(space).items()}


def _same(ours: Any, theirs: Any) -> bool:
    """Whatever their dtypes, and however they write that there is no bound."""

    def bounds(space: Any) -> Any:
        ends = [end for p in _parts(space).values() if isinstance(p, spaces.Box) for end in (p.low, p.high)]
        return np.concatenate([[], *ends], None).clip(-1e30, 1e30)

    return _shapes(ours) == _shapes(theirs) and np.allclose(bounds(ours), bounds(theirs))
