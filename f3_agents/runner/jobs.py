"""One cell of a suite, as plain data that can be sent to another process or machine."""

from pathlib import Path
from typing import Any

from f3_agents.evaluation.score import Request, score_run
from f3_agents.results.runs import read_runs
from f3_agents.storage.base import Record
from f3_agents.storage.folder import RESULT_FILE, env_folder, folder_name
from f3_agents.storage.records import NamedPlan
from f3_agents.storage.scores import Scoring
from f3_agents.training.preparation import Prepared, prepare
from f3_agents.training.train import execute
from f3_envs import progress
from f3_envs.registry import short_name
from f3_envs.worlds.plans import WorldPlan

TRAINING = 0.8  # about its share of a run's time


class Job(Record):
    label: str  # the agent's name in reports
    agent: str
    env: str  # as for `--env`
    env_id: str
    plan: NamedPlan
    seed: int
    budget: int
    boundaries: int
    settings: dict[str, Any]
    env_args: dict[str, Any]
    scoring: Scoring
    reuse: bool = False  # as in `f3 score`

    @property
    def folder(self) -> Path:
        names = map(folder_name, (self.plan.name, self.label))
        return Path(env_folder(self.env_id), *names, f"seed-{self.seed}")

    def __str__(self) -> str:
        return f"{self.label} on {short_name(self.env_id)}, {self.plan.name}, seed {self.seed}"

    def prepare(self) -> Prepared:
        same = {key: getattr(self, key) for key in ("seed", "budget", "boundaries", "settings", "env_args")}
        return prepare(self.agent, self.env, plan=WorldPlan(**self.plan.to_dict()), **same)

    def run(self, folder: Path) -> None:
        """Train and then score in `folder`, going on from whatever it already holds."""
        note = progress.listener()
        with progress.heard_by(progress.NOBODY):  # the validation episodes are no measure of the training
            execute(self.prepare(), folder, progress=lambda share: note(TRAINING * share))
        with progress.heard_by(lambda done: note(TRAINING + (1 - TRAINING) * done)):
            request = Request(self.agent, self.env, reuse=self.reuse, suite=self.scoring, label=self.label)
            score_run(next(read_runs(folder / RESULT_FILE)), request)
