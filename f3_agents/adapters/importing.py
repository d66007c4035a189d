"""`import_policy`: a run's folder for a policy that was trained elsewhere."""

import contextlib
import hashlib
import json
import os
import sys
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from f3_agents.adapters.rl_zoo import ZooFolder, is_zoo_folder
from f3_agents.agents.loading import AgentSource, agent_class, make_agent, settings_of
from f3_agents.agents.named import SOURCE_ARRAY, NamedPolicy, is_policy
from f3_agents.evaluation.options import check_env_args
from f3_agents.evaluation.player import require_wrappers
from f3_agents.storage.policyfile import TrainedPolicy, exported_arrays, unwrapped
from f3_agents.storage.records import EXPORTED, checked_label
from f3_agents.training.imported import Saved, Task, record_import
from f3_agents.training.train import Trained
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.registry import GameSource, load_game
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import PlanSource, load_plan
from f3_envs.worlds.sets import WorldSet

_WEIGHTS_ONLY = """{path} holds weights, but not the code of their network. Write in mine.py, with your own Network:

    import torch
    from f3_agents import TorchPolicy

    network = Network()
    network.load_state_dict(torch.load({path!r}, "cpu"))
    policy = TorchPolicy(network, temperature=0)

Then run `f3 import mine.py:policy`. docs/import.md has more."""


def _is_a(item: object, module: str, name: str) -> bool:
    """Without importing the module, which may not be installed."""
    return isinstance(item, getattr(sys.modules.get(module), name, ()))


def _is_a_name(text: str) -> bool:
    location, _, name = text.rpartition(":")
    return bool(location) and name.isidentifier() and not Path(text).exists()


def _opened(path: Path, task: Task, deterministic: bool | None) -> Any:
    """An exported network as a policy, or the path of an SB3 model. Their contents tell them apart."""
    from f3_agents.adapters.exported import Onnx, TorchScript

    path = next((each for each in (path, Path(f"{path}.zip")) if each.is_file()), path)  # as SB3 does
    if not path.is_file():
        raise F3Error(f"There is no file {path}.")
    names = set[str]()
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist()}
    if {"data", "policy.pth"} <= names:
        return path
    if "constants.pkl" in names or path.suffix.lower() == ".onnx":
        kind = TorchScript if names else Onnx
        return kind.read(path, task.spaces.action_space, deterministic is not False)
    if "data.pkl" in names:
        raise F3Error(_WEIGHTS_ONLY.format(path=str(path)))
    raise F3Error(
        f"{path} is damaged, or is not the .zip that an SB3 model's save() writes, an .onnx file or TorchScript. "
        "Load any other model in a Python file, and import FILE.py:NAME. See docs/import.md."
    )


def _from_source(source: Any, agent: AgentSource | None, task: Task) -> Saved:
    """What `agent` loads, or else what the user's source holds. An object is made again by its class."""
    is_object = hasattr(source, "act") and not isinstance(source, type)
    if agent is not None and not (is_object or is_policy(source)):
        raise F3Error("--agent is for an SB3 model, or from Python for a policy with arrays(). Leave it out.")
    if not (isinstance(source, str) or is_policy(source)):
        raise F3Error(
            f"A {type(source).__name__} is not a policy. Pass an SB3 model, an object with reset() and act(), a "
            "function of one observation, or for a torch module, TorchPolicy(module)."
        )
    cls: Any = agent_class(agent or source)
    if not issubclass(cls, NamedPolicy):
        if agent is None or not is_object:
            raise F3Error(f"{cls.__name__} is an agent. Give the policy that it trained, or use `f3 train`.")
        return Saved(make_agent(agent, None, {}), exported_arrays(source), source)
    held = source if is_object else cls.source
    require_wrappers(held, task.game, task.env_args)
    arrays = exported_arrays(held) if hasattr(held, "arrays") and not isinstance(held, type) else {}
    settings = settings_of(source) if is_object and isinstance(cls.source, type) else {}
    ready = make_agent(cls, None, {key: value for key, value in settings.items() if key not in arrays})
    if cls.__module__ == EXPORTED:  # the code is ours
        ready = replace(ready, built_in=True, source_sha256=None)
    digest = hashlib.sha256(json.dumps([ready.name, ready.source_sha256, ready.settings]).encode()).digest()
    arrays[SOURCE_ARRAY] = np.frombuffer(digest, np.uint8)
    return Saved(ready, arrays, source if is_object else None)


def import_policy(
    policy: Any,
    env: GameSource | None = None,
    *,
    out: str | os.PathLike[str],
    trained_on: WorldNames | None = None,
    agent: AgentSource | None = None,
    normalize: Any = None,
    deterministic: bool | None = None,
    check_score: bool = True,
    env_args: Mapping[str, Any] | None = None,
    plan: PlanSource = "procedural",
    seed: int | None = None,
    label: str | None = None,
) -> Trained:
    """Make a run's folder of a policy that is already trained, for `score`, `compare`, `audit` and `evaluate`.

    `policy` is an SB3 model or its `.zip`, an RL Zoo folder, an ONNX or TorchScript file, a policy, a function of one
    observation, or `FILE.py:NAME`. **Opening a model's file, or one given as `normalize`, runs any code in it.** Only
    an RL Zoo folder needs no `env`. `agent` is a `.zip`'s algorithm, or a class whose `load(arrays)` makes the policy
    again. `trained_on` names all the worlds that it has met; without it, no world is known to be unseen. With
    `check_score`, an SB3 model that scores far less than in training is refused. docs/import.md has the rest.

    A policy's class is made again from the arguments that have the names of its `arrays()`, or from one called
    `arrays`. A model in memory is refused on an env that lacks the class of one of its Gymnasium wrappers.
    """
    env_args, label = check_env_args(env_args), checked_label(label)
    seed = None if seed is None else whole_number("seed", seed, 0, 2**32 - 1)
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and not _is_a_name(policy)):
        policy = Path(policy).expanduser()
    if isinstance(policy, Path) and is_zoo_folder(policy):
        folder = ZooFolder(policy)
        policy, agent, (env, own_args) = folder.model, agent or folder.agent, folder.env(env)
        env_args = check_env_args(own_args) | env_args
        normalize = folder.normalize if normalize is None else normalize
    if env is None:
        raise F3Error("Name the env that this model plays, as in --env gym:CartPole-v1.")
    game = load_game(env).under(env_args)
    task = Task(game, load_plan(game, plan), env_args)
    worlds = None if trained_on is None else WorldSet(game, trained_on)
    if isinstance(unwrapped(policy), TrainedPolicy):
        raise F3Error("F3 Suite trained this policy, so it needs no import. Score its run's folder.")
    if is_file := isinstance(policy, Path):
        policy = _opened(policy, task, deterministic)
    if (
        isinstance(policy, Path)
        or _is_a(policy, "stable_baselines3.common.base_class", "BaseAlgorithm")
        or _is_a(policy, "f3_agents.adapters.sb3_policy", "SB3Policy")
    ):
        from f3_agents.adapters.sb3_import import saved_model

        saved = saved_model(policy, agent, task, normalize, deterministic)
        saved = saved if check_score else replace(saved, returns=None)
    elif normalize is not None:
        raise F3Error(
            "--normalize is for SB3 models. Any other policy must normalise its observations itself."
        )
    elif deterministic is not None and not is_file:
        raise F3Error("--deterministic and --sample are for models. A function or a policy plays as it is.")
    elif agent is not None and is_file:
        raise F3Error("Only an SB3 model needs --agent, and this file is not one. Leave it out.")
    else:
        saved = _from_source(policy, agent, task)
    return record_import(saved, task, out, worlds, seed, label, (policy, agent, env))
