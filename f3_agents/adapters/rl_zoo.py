"""A run's folder as RL Zoo writes it.

An env behind Zoo's wrappers is this module's attribute, as in `--env f3_agents.adapters.rl_zoo:PongNoFrameskip-v4`.
"""

import functools
import pkgutil
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import yaml

from f3_envs.errors import F3Error, blame, unknown
from f3_envs.outside.gym_game import GymGame
from f3_envs.registry import GYM_PREFIX, GameSource
from f3_envs.sources import import_location

ALGORITHMS = {
    **{name.lower(): f"stable_baselines3:{name}" for name in ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")},
    **{name.lower(): f"sb3_contrib:{name}" for name in ("ARS", "CrossQ", "QRDQN", "TQC", "TRPO")},
    "ppo_lstm": "sb3_contrib:RecurrentPPO",
}
# A saved run names a wrapper by these keys, so that it never chooses which code to import.
WRAPPERS = {
    "AtariWrapper": "stable_baselines3.common.atari_wrappers",
    "FlattenObservation": "gymnasium.wrappers",
    "TimeFeatureWrapper": "sb3_contrib.common.wrappers",
}
_REGISTERED_BY = {"BulletEnv-": "pybullet_envs_gymnasium", "NoFrameskip-": "ale_py", "MiniGrid-": "minigrid"}
_ENV_ID = re.compile(r"([\w.-]+)-v(\d+)")


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """Zoo dumps Python objects. They are read as their plain parts, and none is made."""

    def plain(self, _: str, node: Any) -> Any:
        return self.construct_sequence(node, True) if isinstance(node, yaml.SequenceNode) else None


_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _Loader.plain)


def _table(file: Path) -> dict[str, Any]:
    with blame(f"Reading {file}"):
        found = yaml.load(file.read_bytes(), _Loader)
        # An OrderedDict is dumped as the list of its arguments.
        return dict(found[0] if isinstance(found, list) else found)


def _package_of(env_id: str) -> str | None:
    """The package that registers an env, which is then imported."""
    package = next((package for mark, package in _REGISTERED_BY.items() if mark in env_id), None)
    if package:
        with blame(f"{env_id} needs the package {package}, and importing it"):
            import_location(package)
    return package


def _successor(env_id: str) -> str:
    """The env itself, or where Gymnasium has retired it, its nearest later version."""
    name, _, version = env_id.rpartition("-v")
    versions = sorted(spec.version or 0 for spec in gymnasium.registry.values() if spec.name == name)
    for later in (f"{name}-v{each}" for each in versions if each >= int(version)):
        if not getattr(gymnasium.spec(later).entry_point, "__name__", "").startswith("_raise"):
            return later
    return env_id


def _wrapped(env_id: str, /, wrappers: Sequence[Mapping[str, Any]] = (), **arguments: Any) -> Any:
    _package_of(env_id)
    env = gymnasium.make(env_id, disable_env_checker=True, **arguments)
    for name, options in (item for wrapper in wrappers for item in wrapper.items()):
        if name not in WRAPPERS:
            raise unknown("wrapper", name, WRAPPERS)
        env = pkgutil.resolve_name(f"{WRAPPERS[name]}:{name}")(env, **options)
    return env


@functools.cache
def __getattr__(env_id: str) -> GymGame:
    if not _ENV_ID.fullmatch(env_id):
        raise AttributeError(env_id)
    return GymGame(functools.partial(_wrapped, env_id), env_id)


def is_zoo_folder(path: Path) -> bool:
    """SB3 leaves `.zip` out of a model's name, and a folder of that name may lie beside the file."""
    return path.is_dir() and not Path(f"{path}.zip").is_file()


class ZooFolder:
    """It holds ENV.zip, and beside that a folder ENV with args.yml, config.yml and any vecnormalize.pkl."""

    def __init__(self, folder: Path) -> None:
        found = list(folder.glob("*/args.yml"))
        if len(found) != 1:
            raise F3Error(
                f"{folder} is not the folder of one RL Zoo run, such as logs/ppo/Hopper-v4_1, which holds "
                "Hopper-v4.zip and Hopper-v4/args.yml. Name such a folder, or a model's file."
            )
        self._home, self.model = found[0].parent, Path(f"{found[0].parent}.zip")
        self._args, self._config = _table(found[0]), _table(self._home / "config.yml")

    @property
    def agent(self) -> str:
        if (name := str(self._args.get("algo"))) not in ALGORITHMS:
            raise F3Error(f"{unknown('algorithm', name, ALGORITHMS)} Name its class with --agent.")
        return ALGORITHMS[name]

    @property
    def normalize(self) -> Path | bool:
        return bool(self._config.get("normalize")) and self._home / "vecnormalize.pkl"

    def _wrappers(self) -> list[dict[str, Any]]:
        wrappers = []
        for key in ("env_wrapper", "vec_env_wrapper"):
            listed = self._config.get(key) or []
            for entry in listed if isinstance(listed, list) else [listed]:
                for target, options in entry.items() if isinstance(entry, dict) else [(entry, None)]:
                    if (name := str(target).rpartition(".")[2]) not in WRAPPERS:
                        raise F3Error(
                            f"This model was trained through {target}, which is not one of {', '.join(WRAPPERS)}. "
                            "Put its wrappers in a GymGame, and name that with --env FILE.py:NAME."
                        )
                    wrappers.append({name: options or {}})
        return wrappers

    def env(self, given: GameSource | None) -> tuple[GameSource, dict[str, Any]]:
        """The game and its arguments. `gym:ID` gets the run's wrappers, and any other game is taken as it is."""
        env_id = str(self._args.get("env") if given is None else given).removeprefix(GYM_PREFIX)
        if given is not None and not (given == GYM_PREFIX + env_id and _ENV_ID.fullmatch(env_id)):
            return given, {}
        if not _ENV_ID.fullmatch(env_id):
            raise F3Error(f"This model was trained on {env_id!r}. Name that env with --env.")
        arguments = dict(self._args.get("env_kwargs") or self._config.get("env_kwargs") or {})
        package = _package_of(env_id)
        env_id = env_id if given else _successor(env_id)
        if wrappers := self._wrappers():
            return f"{__name__}:{env_id}", {**arguments, "wrappers": wrappers}
        return GYM_PREFIX + (f"{package}:{env_id}" if package else env_id), arguments
