"""Train and judge agents under one contract. Each name loads its module when first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from f3_agents.adapters.importing import import_policy
    from f3_agents.adapters.sb3_env import to_sb3
    from f3_agents.adapters.sb3_policy import from_sb3
    from f3_agents.adapters.torch_policy import TorchPolicy
    from f3_agents.agents.interface import BudgetExhausted, Policy
    from f3_agents.evaluation.audit.audit import audit
    from f3_agents.evaluation.evaluate import evaluate
    from f3_agents.evaluation.limits.limits import limits
    from f3_agents.evaluation.score import score
    from f3_agents.results.compare import compare
    from f3_agents.storage.policyfile import load_policy
    from f3_agents.training.check import check_agent
    from f3_agents.training.run import Run
    from f3_agents.training.train import train
    from f3_agents.zoo.common.level_replay import LevelReplay
    from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
    from f3_agents.zoo.gradient.ppo_raw.networks import Network, NetworkOutput

__all__ = [
    "BudgetExhausted",
    "LevelReplay",
    "Network",
    "NetworkOutput",
    "Policy",
    "RawPPOAgent",
    "Run",
    "TorchPolicy",
    "audit",
    "check_agent",
    "compare",
    "evaluate",
    "from_sb3",
    "import_policy",
    "limits",
    "load_policy",
    "score",
    "to_sb3",
    "train",
]

_HOMES = {
    "BudgetExhausted": "agents.interface",
    "LevelReplay": "zoo.common.level_replay",
    "Network": "zoo.gradient.ppo_raw.networks",
    "NetworkOutput": "zoo.gradient.ppo_raw.networks",
    "RawPPOAgent": "zoo.gradient.ppo_raw.agent",
    "Policy": "agents.interface",
    "Run": "training.run",
    "TorchPolicy": "adapters.torch_policy",
    "audit": "evaluation.audit.audit",
    "check_agent": "training.check",
    "compare": "results.compare",
    "evaluate": "evaluation.evaluate",
    "from_sb3": "adapters.sb3_policy",
    "import_policy": "adapters.importing",
    "limits": "evaluation.limits.limits",
    "load_policy": "storage.policyfile",
    "score": "evaluation.score",
    "to_sb3": "adapters.sb3_env",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
