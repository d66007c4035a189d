"""A trained Stable-Baselines3 model as the settings and arrays of its agent. This alone opens pickles."""

import base64
import contextlib
import copy
import io
import json
import logging
import os
import pickle
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecNormalize

from f3_agents.adapters.sb3_agent import SB3Agent
from f3_agents.adapters.sb3_policy import WHOLE, Normalise, SB3Policy, Stack, by_key
from f3_agents.adapters.sb3_settings import CLASSES, classes_for, parameters_of
from f3_agents.agents.interface import blame
from f3_agents.agents.loading import AgentSource, agent_class, make_agent
from f3_agents.agents.registry import STOCK_ALGORITHMS
from f3_agents.evaluation.player import require_wrappers
from f3_agents.training.imported import Saved, Task
from f3_envs import randomness
from f3_envs.errors import F3Error
from f3_envs.outside.hosted import Hosted

_SPACES = ("observation_space", "action_space")
_RECORD = ("ep_info_buffer", "_last_original_obs")  # of its training
_OPENED = (*_SPACES, *_RECORD, "policy_class", "policy_kwargs", "target_entropy")
_FOR_PLAYING = {"buffer_size": 1, "replay_buffer_kwargs": {}, "n_envs": 1, "verbose": 0}
_FOR_TRAINING = ("device", "use_sde", "optimizer_class", "optimizer_kwargs")  # of `policy_kwargs`
_STATISTICS = "*[nN]orm*.pkl"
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


def _read_normalisation(source: str | os.PathLike[str] | VecNormalize) -> Normalise:
    found: object = source
    if isinstance(source, str | os.PathLike):
        if not Path(source).is_file():
            raise F3Error(f"There is no file {source}. Give what VecNormalize.save() wrote as --normalize.")
        _notice("%s is a pickle, and opening it runs any code in it.", source)
        with blame(f"Opening {source} as a saved VecNormalize"), Path(source).open("rb") as file:
            found = _Unpickler(file).load()
    if not isinstance(found, VecNormalize):
        raise F3Error(f"--normalize takes what VecNormalize.save() wrote, not a {type(found).__name__}.")
    return Normalise.of(found)


def _alias(algorithm: Any, policy: type) -> str:
    aliases: dict[str, str] = {kind.__name__: name for name, kind in algorithm.policy_aliases.items()}
    if policy.__name__ not in aliases:
        raise F3Error(
            f"This model's policy is a {policy.__name__}, which {algorithm.__name__} lacks. Give --agent the algorithm "
            "that trained it, or for a policy of your own, a subclass with it in `policy_aliases`."
        )
    return aliases[policy.__name__]


def _load(path: Path, algorithm: Any) -> Any:
    """With the algorithm's own `load`. Pickles that only training needs stay shut: they may be of another Python."""
    _notice("%s holds pickles, and opening it runs any code in them.", path)
    with blame(f"Opening {path}"), warnings.catch_warnings(action="ignore"), randomness.isolated(0):
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
        defaults = {name: parameter.default for name, parameter in parameters_of(algorithm).items()}
        objects: dict[str, Any] = {
            key: _Unpickler(io.BytesIO(base64.b64decode(value[":serialized:"]))).load()
            if key in _OPENED
            else defaults.get(key)
            for key, value in data.items()
            if isinstance(value, dict) and ":serialized:" in value
        }
        for key in _SPACES:
            objects[key].seed(0)  # its generator was skipped
        _alias(algorithm, objects["policy_class"])
        return algorithm.load(path, device="cpu", custom_objects=objects | _FOR_PLAYING)


def _plain_kwargs(policy: SB3Policy, algorithm: type) -> dict[str, Any]:
    table = {key: value for key, value in policy.policy_kwargs.items() if key not in _FOR_TRAINING}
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


def _parts(space: Any) -> dict[str, Any]:
    return by_key(space.spaces if isinstance(space, spaces.Dict) else space)


def _shapes(space: Any) -> dict[str, Any]:
    return {key: (type(part), part.shape, spaces.flatdim(part)) for key, part in _parts(space).items()}


def _frames(policy: SB3Policy, space: spaces.Space[Any]) -> int:
    """A saved model does not say whether it stacked frames, but the size of its input does."""
    known = next((step.frames for step in policy.steps if isinstance(step, Stack)), None)
    frames, extra = divmod(spaces.flatdim(policy.network.observation_space), spaces.flatdim(space))
    if known or extra or frames < 2 or not isinstance(space, spaces.Box | spaces.Dict):
        return known or 1
    _notice("This model's input is as large as %d observations, so it gets a VecFrameStack.", frames)
    return frames


def _normalisation(policy: SB3Policy, given: Any, source: object) -> Normalise | None:
    own = [step for step in policy.steps if isinstance(step, Normalise)]
    if len(own) > 1:
        raise F3Error(
            "This model normalises its observations twice, and only one set of statistics is saved."
        )
    if given is None and not own and policy.was_normalised:
        raise F3Error(
            "This model was trained through VecNormalize, whose statistics it does not hold. Give the file that "
            "VecNormalize.save() wrote as --normalize, or --normalize false if it left observations alone."
        )
    if given is None and isinstance(source, Path):  # a model without a Monitor has no record to check
        for file in (*source.parent.glob(_STATISTICS), *source.with_suffix("").glob(_STATISTICS)):
            raise F3Error(
                f"{file} lies beside this model. If the model was trained through it, give it as --normalize. "
                "Otherwise pass --normalize false."
            )
    found = _read_normalisation(given) if given else next(iter(own), None)
    return found if found and found.observations else None


def _normalize_setting(normalise: Normalise, frames: int, space: Any) -> dict[str, Any]:
    """The shapes of the statistics show where they stood among the wrappers."""
    statistics, parts = normalise.observations, _parts(space)
    table: dict[str, Any] = {"clip_obs": normalise.clip, "epsilon": normalise.epsilon}
    table |= {} if WHOLE in statistics else {"norm_obs_keys": list(statistics)}
    pairs = [(own.mean.shape, parts[key].shape) for key, own in statistics.items() if key in parts]
    if frames > 1 and all(np.prod(own) == np.prod(given) for own, given in pairs):
        table["before_stack"] = True
    if any(len(own) == 3 and own[:2] != given[:2] and own[1:] == given[:2] for own, given in pairs):
        table["after_transpose"] = True
    return table


def _check_env(policy: SB3Policy, task: Task) -> None:
    require_wrappers(policy, task.game, task.env_args)
    own, actions = policy.network.action_space, task.spaces.action_space
    ends = ("low", "high") if isinstance(own, spaces.Box) else ()
    same_ends = (np.allclose(getattr(own, end), getattr(actions, end)) for end in ends)
    if _shapes(own) != _shapes(actions) or not all(same_ends):
        raise F3Error(f"This model's actions are {own}, and the env's are {actions}. {_SAME_ENV}")
    if policy.takes_masks and not task.game.compiled:
        engine: Any = task.game.engine(**task.env_args)
        with contextlib.closing(Hosted(engine.maker)) as env:
            env.reset(engine.start_of(0, 0))
            if env.mask() is None:
                raise F3Error(
                    f"This model plays with action masks, and {task.game.name} gives none. Put the ActionMasker "
                    "that it was trained through in a GymGame, or give the env an action_masks() method."
                )


def _rebuilt(cls: Any, settings: dict[str, Any], task: Task) -> SB3Policy:
    shown = task.spaces
    with blame(f"Making {cls.algorithm.__name__}"):
        model = cls(**settings).untrained(shown.observation_space, shown.action_space)
        return SB3Policy(model, for_training=True)


def _settings(cls: Any, policy: SB3Policy, normalise: Normalise | None, task: Task) -> dict[str, Any]:
    """With which the agent `cls` makes the same network, behind the same wrappers."""
    space, own = task.spaces.observation_space, policy.network.observation_space
    settings: dict[str, Any] = {"policy": _alias(cls.algorithm, type(policy.network))}
    if policy.use_sde:
        settings["use_sde"] = True
    if (frames := _frames(policy, space)) > 1:
        settings["frame_stack"] = frames
    if normalise:
        settings["normalize"] = _normalize_setting(normalise, frames, space)
    if isinstance(own, spaces.Dict) and own.keys() == _parts(space).keys():
        settings["key_order"] = list(own.keys())
    # A subclass may set these itself, and then takes none.
    if (wanted := _plain_kwargs(policy, cls.algorithm)) and (
        cls.__name__ in STOCK_ALGORITHMS
        or _plain_kwargs(_rebuilt(cls, settings, task), cls.algorithm) != wanted
    ):
        settings["policy_kwargs"] = wanted
    return settings


def saved_model(
    source: Any, agent: AgentSource | None, task: Task, normalize: Any, deterministic: bool | None
) -> Saved:
    """`source` is a model, its file, or what `from_sb3` made of it."""
    if not isinstance(source, Path):
        agent = agent or (source.algorithm if isinstance(source, SB3Policy) else type(source))
    if agent is None or not issubclass(cls := agent_class(agent), SB3Agent):
        raise F3Error("Name the algorithm that trained this model, as in --agent stable_baselines3:PPO.")
    model = _load(source, cls.algorithm) if isinstance(source, Path) else source
    original = copy.deepcopy(model) if isinstance(model, SB3Policy) else SB3Policy(model)
    original.network.cpu()
    if deterministic is not None:
        original.deterministic = deterministic
    if not (original.deterministic or original.can_sample):
        raise F3Error(f"{cls.algorithm.__name__} has no distribution of actions. Leave out --sample.")

    observed = original.network.observation_space
    interface = {**({} if isinstance(observed, spaces.Box) else {"flatten": False}), **task.env_args}
    interface = {key: value for key, value in interface.items() if key in task.game.interface}
    task = replace(task, env_args={**interface, **task.env_args})
    _check_env(original, task)
    normalise = _normalisation(original, normalize, source)
    settings = _settings(cls, original, normalise, task)
    rebuilt = _rebuilt(cls, settings, task)
    if _shapes(observed) != _shapes(given := rebuilt.network.observation_space):
        raise F3Error(f"This model observes {observed}, and the env gives {given}. {_SAME_ENV}")
    if normalize or not original.steps:  # its file does not hold its wrappers
        original.steps = [normalise if normalise and isinstance(s, Normalise) else s for s in rebuilt.steps]

    arrays = original.arrays() | (normalise.arrays(for_training=True) if normalise else {})
    needed = rebuilt.arrays()
    for name, array in needed.items():
        found = arrays[name].shape if name in arrays else "absent"
        if found != array.shape and not name.startswith("normalise_returns"):
            raise F3Error(
                f"This model does not fit {cls.algorithm.__name__} on this env: its {name} is {found}, and "
                f"should be {array.shape}. Check --agent, --env and --normalize."
            )
    settings |= {key: interface[key] for key in ("obs_mode", "flatten") if key in interface}
    settings |= {"deterministic": original.deterministic} if original.can_sample else {}
    sampling = None
    if original.can_sample and original.deterministic:
        sampling = copy.deepcopy(original)
        sampling.deterministic = False
    if not isinstance(model, SB3Policy):  # its algorithm's own predict() may be a subclass's
        playing = copy.copy(model)
        playing.policy, original.predict = original.network, playing.predict
    ready, kept = make_agent(cls, None, settings), {name: arrays[name] for name in needed if name in arrays}
    steps, seed, returns = original.num_timesteps, original.seed, original.returns
    return Saved(ready, kept, original, interface, steps, seed, returns, sampling)
