"""`import_policy`: a run's folder for a policy that was trained elsewhere."""

import hashlib
import json
import logging
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from f3_agents.agents.loading import AgentSource, agent_class, make_agent, settings_of
from f3_agents.agents.named import SOURCE_ARRAY, NamedPolicy, is_policy
from f3_agents.evaluation.options import check_env_args
from f3_agents.storage.policyfile import TrainedPolicy, exported_arrays, unwrapped
from f3_agents.storage.records import checked_label
from f3_agents.training.imported import Saved, Setting, record_import
from f3_agents.training.train import Trained
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.registry import GameSource, load_game
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import PlanSource, load_plan
from f3_envs.worlds.sets import WorldSet


def _is_a(item: object, module: str, name: str) -> bool:
    """Without importing the module, which may not be installed."""
    return isinstance(item, getattr(sys.modules.get(module), name, ()))


def _is_a_name(text: str) -> bool:
    location, _, name = text.rpartition(":")
    return bool(location) and name.isidentifier() and not Path(text).exists()


def _check_normalised(path: Path | None, surely: bool) -> None:
    if surely:
        raise F3Error(
            "This model was trained through VecNormalize, whose statistics it does not hold. Give the file that "
            "VecNormalize.save() wrote as --normalize, or --normalize false if it left observations alone."
        )
    for folder in (path.parent, path.with_suffix("")) if path else ():
        for file in folder.glob("*[nN]orm*.pkl"):
            logging.getLogger(__name__).warning(
                "%s was not used. If this model was trained through it, give it as --normalize.", file
            )


def _from_sb3(
    source: Any, agent: AgentSource | None, setting: Setting, normalize: Any, deterministic: bool | None
) -> Saved:
    from f3_agents.adapters import sb3_import
    from f3_agents.adapters.sb3_agent import SB3Agent
    from f3_agents.adapters.sb3_policy import SB3Policy, is_greedy
    from f3_agents.adapters.sb3_wrappers import Normalise

    path = source if isinstance(source, Path) else None
    if path is None:
        source = source if isinstance(source, SB3Policy) else SB3Policy(source)
        agent, deterministic = (
            agent or source.algorithm,
            source.deterministic if deterministic is None else deterministic,
        )
    if agent is None or not issubclass(cls := agent_class(agent), SB3Agent):
        raise F3Error("Name the algorithm that trained this model, as in --agent stable_baselines3:PPO.")
    model = sb3_import.Model.read(path) if path else sb3_import.Model.of(source)
    if normalize:
        model = replace(model, normalise=Normalise.of(sb3_import.read_normalisation(normalize)))
    elif normalize is None and model.normalise is None:
        _check_normalised(path, model.was_normalised)
    interface = {} if isinstance(model.observation_space, spaces.Box) else {"flatten": False}
    interface = {
        key: value
        for key, value in {**interface, **setting.env_args}.items()
        if key in setting.game.interface
    }
    shown = replace(setting, env_args={**interface, **setting.env_args}).spaces
    settings, arrays = model.saved_as(cls, shown.observation_space, shown.action_space)
    settings |= {key: interface[key] for key in ("obs_mode", "flatten") if key in interface}
    settings["deterministic"] = is_greedy(cls.algorithm) if deterministic is None else deterministic
    return Saved(make_agent(cls, None, settings), arrays, None, interface, model.steps, model.seed)


def _from_source(source: Any, agent: AgentSource | None, setting: Setting) -> Saved:
    """What `agent` loads, or else what the user's source holds. An object is made again by its class."""
    is_object = hasattr(source, "act") and not isinstance(source, type)
    if agent is not None and not (is_object or is_policy(source)):
        raise F3Error("--agent is for an SB3 model, or from Python for a policy with arrays(). Leave it out.")
    if not (isinstance(source, str) or is_policy(source)):
        raise F3Error(
            f"A {type(source).__name__} is no policy. Pass an SB3 model, an object with reset() and act(), a "
            "function of one observation, or for a torch module, TorchPolicy(module)."
        )
    cls: Any = agent_class(agent or source)
    if not issubclass(cls, NamedPolicy):
        if agent is None or not is_object:
            raise F3Error(f"{cls.__name__} is an agent. Give the policy that it trained, or use `f3 train`.")
        return Saved(make_agent(agent, None, {}), exported_arrays(source), source)
    held = source if is_object else cls.source
    arrays = exported_arrays(held) if hasattr(held, "arrays") and not isinstance(held, type) else {}
    settings = settings_of(source) if is_object and isinstance(cls.source, type) else {}
    ready = make_agent(cls, None, {key: value for key, value in settings.items() if key not in arrays})
    digest = hashlib.sha256(json.dumps([ready.name, ready.source_sha256, ready.settings]).encode()).digest()
    return Saved(
        ready, arrays | {SOURCE_ARRAY: np.frombuffer(digest, np.uint8)}, source if is_object else None
    )


def import_policy(
    policy: Any,
    env: GameSource,
    *,
    out: str | os.PathLike[str],
    trained_on: WorldNames | None = None,
    agent: AgentSource | None = None,
    normalize: Any = None,
    deterministic: bool | None = None,
    env_args: Mapping[str, Any] | None = None,
    plan: PlanSource = "procedural",
    seed: int | None = None,
    label: str | None = None,
) -> Trained:
    """Make a run's folder of a policy that is already trained, for `score`, `compare`, `audit` and `evaluate`.

    `policy` is an SB3 model or the path of its `.zip`, a policy, a function of one observation, or `FILE.py:NAME`.
    **Opening a `.zip`, or a file given as `normalize`, runs any code in it.** `agent` is a `.zip`'s algorithm, or a
    class whose `load(arrays)` makes the policy again. `trained_on` names all the worlds that it has met; without it,
    no world is known to be unseen. `normalize` and `deterministic` are for SB3. docs/import.md has the rest.
    """
    env_args, label = check_env_args(env_args), checked_label(label)
    seed = None if seed is None else whole_number("seed", seed, 0, 2**32 - 1)
    game = load_game(env).under(env_args)
    setting = Setting(game, load_plan(game, plan), env_args)
    worlds = None if trained_on is None else WorldSet(game, trained_on)
    if isinstance(unwrapped(policy), TrainedPolicy):
        raise F3Error(
            "This policy was trained under the contract, and needs no import. Score its run's folder."
        )
    if isinstance(policy, os.PathLike) or (isinstance(policy, str) and not _is_a_name(policy)):
        path = Path(policy).expanduser()
        policy = next((each for each in (path, Path(f"{path}.zip")) if each.is_file()), path)  # as SB3 does
    if (
        isinstance(policy, Path)
        or _is_a(policy, "stable_baselines3.common.base_class", "BaseAlgorithm")
        or _is_a(policy, "f3_agents.adapters.sb3_policy", "SB3Policy")
    ):
        saved = _from_sb3(policy, agent, setting, normalize, deterministic)
    elif normalize is not None or deterministic is not None:
        raise F3Error("--normalize and --deterministic are for SB3 models. Any other policy plays as it is.")
    else:
        saved = _from_source(policy, agent, setting)
    return record_import(saved, setting, out, worlds, seed, label, (policy, agent, env))
