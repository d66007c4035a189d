"""One cell of a suite, as plain data that can be sent to another process or machine."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from f3_agents.contract.training.train import Prepared, prepare
from f3_envs.registry import short_name
from f3_envs.worlds.plans import WorldPlan


def _folder_name(text: str) -> str:
    """Names that differ get folders that differ, even on a file system that ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", text):
        return text
    readable = re.sub(r"[^A-Za-z0-9]+", "-", text)[:40].strip("-") or "x"
    return f"{readable}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


@dataclass(frozen=True)
class Job:
    label: str  # the agent's name in reports
    agent: str
    env: str
    plan: dict[str, Any]
    seed: int
    budget: int
    settings: dict[str, Any]
    env_args: dict[str, Any]
    scoring: dict[str, Any]  # `test`, `episodes` and `worlds`, as in the suite file

    @property
    def folder(self) -> Path:
        game = self.env.removeprefix("F3/")
        return Path(game, _folder_name(self.plan["name"]), _folder_name(self.label), f"seed-{self.seed}")

    def __str__(self) -> str:
        return f"{self.label} on {short_name(self.env)}, {self.plan['name']}, seed {self.seed}"

    def prepare(self) -> Prepared:
        return prepare(
            self.agent,
            self.env,
            plan=WorldPlan(**self.plan),
            seed=self.seed,
            budget=self.budget,
            settings=self.settings,
            env_args=self.env_args,
        )
