"""A policy with all that is known about it, and its file."""

import copy
import inspect
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from f3_agents.agents.interface import AgentError, Arrays, Policy, Tree, blame
from f3_agents.agents.loading import AgentSource, agent_class, agent_name, make_agent
from f3_agents.agents.registry import AGENTS, STOCK_ALGORITHMS
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.files import arrays_digest, kind_of, load_tree, save_tree
from f3_agents.storage.migrations.runs import current_history, has_source
from f3_agents.storage.migrations.settings import current_settings
from f3_agents.storage.records import EXPORTED, ONNX, TORCHSCRIPT, History, Recipe
from f3_agents.storage.shipped import policy_path
from f3_agents.storage.wrappers import Wrapping, without_statistics
from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.worlds.plans import WorldPlan

POLICY_FILE = "policy.safetensors"
BARE, WITH_RECORD = 1, 2  # the formats
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedPolicy:
    """What `train` and `load_policy` give. It plays like the policy inside it."""

    policy: Policy = field(repr=False)
    weights: Arrays = field(repr=False)
    recipe: Recipe
    history: History | None = field(default=None, repr=False)  # None in format 1
    exposure: Exposure = field(default_factory=Exposure, repr=False)
    game: Game | None = field(default=None, repr=False)  # known only to the process that trained it

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self.policy.reset(np.asarray(slots, np.int64), np.asarray(seeds, np.int64))

    def act(self, obs: Array) -> Array:
        return self.policy.act(obs)

    @property
    def feedback(self) -> Any:
        """Only where the policy inside has it."""
        return self.policy.feedback  # type: ignore[attr-defined]

    def arrays(self) -> Arrays:
        return self.weights

    @property
    def weights_sha256(self) -> str:
        return arrays_digest(self.weights)

    @property
    def plan(self) -> WorldPlan | None:
        return WorldPlan(**self.history.plan.to_dict()) if self.history else None

    @property
    def record(self) -> dict[str, Any] | None:
        """`history`, as the file holds it."""
        return self.history.to_dict() if self.history else None

    def save(self, path: str | os.PathLike[str], *, bare: bool = False) -> None:
        """Write format 2, or with `bare` format 1, which leaves out the record of training."""
        if Path(path).is_file() and kind_of(Path(path)) != "policy":
            raise F3Error(
                f"{path} exists, and is not an F3 Suite policy. Save the policy under another name."
            )
        tree = {**self.recipe.to_dict(), "weights": self.weights}
        if bare or self.history is None:
            save_tree(Path(path), "policy", BARE, tree)
        else:
            record = {"record": self.record, "exposure": self.exposure.to_tree()}
            save_tree(Path(path), "policy", WITH_RECORD, tree | record)


def unwrapped(source: Any) -> Any:
    """The policy in what `train` returned, or else `source` itself."""
    inner = getattr(source, "policy", None)
    return inner if isinstance(inner, TrainedPolicy) else source


def exported_arrays(policy: Policy) -> Arrays:
    """Checked copies of a policy's arrays."""
    for method in ("reset", "act"):
        if not callable(getattr(policy, method, None)):
            raise AgentError(f"freeze() returned a {type(policy).__name__}, which has no {method}() method.")
    if not callable(getattr(policy, "arrays", None)):
        raise AgentError(f"{type(policy).__name__} needs an arrays() method, so that it can be saved.")
    with blame("The policy's arrays()"):
        arrays = {str(name): np.asarray(array).copy() for name, array in policy.arrays().items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise AgentError(f"The policy's array {name!r} holds {array.dtype}. Export numbers only.")
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise AgentError(f"The policy's array {name!r} contains NaN. Training has probably diverged.")
    return arrays


def rebuild(agent: object, arrays: Arrays, recipe: Recipe) -> Policy:
    """`load` is also given the spaces that the agent trained on, if it has parameters of those names."""
    name, offered = type(agent).__name__, dict[str, Any]()
    if not hasattr(agent, "load"):
        raise AgentError(f"{name} needs a load(arrays) method that turns saved arrays back into its policy.")
    wrapping = recipe.spaces and Wrapping(recipe.wrappers, recipe.spaces.observation_space, arrays)
    if recipe.spaces and wrapping:
        offered = {"observation_space": wrapping.space, "action_space": recipe.spaces.action_space}
    wanted = {key: offered[key] for key in inspect.signature(agent.load).parameters if key in offered}
    own = without_statistics(arrays) if recipe.wrappers else copy.deepcopy(arrays)
    with blame(f"{name}.load()"):
        policy: Policy = agent.load(own, **wanted)
    return wrapping.around(policy) if wrapping else policy


def _read(path: str | os.PathLike[str]) -> tuple[Path, Recipe, Tree]:
    found = policy_path(path)
    file = found / POLICY_FILE if found.is_dir() else found
    _, tree = load_tree(file, "policy", WITH_RECORD)
    return file, Recipe.read({key: tree[key] for key in Recipe.model_fields if key in tree}, file), tree


def read_recipe(path: str | os.PathLike[str]) -> Recipe:
    return _read(path)[1]


def _own_agent(recipe: Recipe, file: Path) -> str:
    """The agent of a policy that runs nobody's code but ours and our libraries'."""
    if not (recipe.built_in or recipe.agent in STOCK_ALGORITHMS):
        raise F3Error(
            f"{file} is a policy of the agent {recipe.agent}, and a policy file never imports code. "
            f"Name the class with --agent FILE.py:{recipe.agent} (in Python, agent=...)."
        )
    if recipe.agent == TORCHSCRIPT:
        raise F3Error(
            f"{file} holds TorchScript, which is a program that can read and write your files. If you trust it, "
            f"pass --agent {EXPORTED}:{TORCHSCRIPT} (in Python, agent=...). A network in ONNX needs no such consent."
        )
    if recipe.agent not in (*AGENTS, *STOCK_ALGORITHMS, ONNX):
        raise F3Error(f"{file} is a policy of {recipe.agent!r}, which this version lacks. Upgrade f3-suite.")
    return f"{EXPORTED}:{ONNX}" if recipe.agent == ONNX else recipe.agent


def load_policy(path: str | os.PathLike[str], agent: AgentSource | None = None) -> TrainedPolicy:
    """Open a policy file, a run's folder or a shipped policy's name. A user's policy needs its `agent`."""
    file, recipe, tree = _read(path)
    weights, exposure = tree["weights"], tree.get("exposure")
    built_in = recipe.agent if recipe.built_in else None
    record = tree.get("record") and current_history(tree["record"], built_in, recipe.env, recipe.settings)
    history = History.read(record, file) if "record" in tree else None
    cls = agent_class(agent or _own_agent(recipe, file))
    if (wanted := agent_name(cls)) != recipe.agent:
        raise F3Error(f"{file} is a policy of the agent {recipe.agent}, not of {wanted}.")
    if not isinstance(agent, cls):
        agent = make_agent(cls, None, current_settings(cls, recipe.settings)).agent
    if history and history.agent_source_sha256 and not has_source(cls, history.agent_source_sha256):
        _LOG.warning(
            "The source of %s has changed since %s was trained, so the policy may play differently.",
            wanted,
            file,
        )
    known = Exposure.from_tree(exposure) if exposure else Exposure()
    return TrainedPolicy(rebuild(agent, weights, recipe), weights, recipe, history, known)
