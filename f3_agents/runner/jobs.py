"""One cell of a suite, as plain data that can be sent to another process or machine."""

import hashlib
import re
from pathlib import Path
from typing import Any

from f3_agents.agents.loading import agent_class
from f3_agents.evaluation.subject import make_subject
from f3_agents.scoring.files import load_scores, save_scores
from f3_agents.scoring.playing import scored
from f3_agents.scoring.scores import Scoring
from f3_agents.storage.base import Record
from f3_agents.storage.bundle import Bundle
from f3_agents.storage.folder import RunFolder
from f3_agents.storage.records import NamedPlan
from f3_agents.training.preparation import Prepared, prepare
from f3_agents.training.train import execute
from f3_envs import progress
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.plans import WorldPlan

TRAINING = 0.8  # about its share of a run's time


def _folder_name(text: str) -> str:
    """Names that differ get folders that differ, even on a file system that ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", text):
        return text
    readable = re.sub(r"[^A-Za-z0-9]+", "-", text)[:40].strip("-") or "x"
    return f"{readable}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def env_folder(env_id: str) -> str:
    return env_id.removeprefix("F3/") if env_id in GAMES else _folder_name(env_id)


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

    @property
    def folder(self) -> Path:
        return Path(
            env_folder(self.env_id),
            _folder_name(self.plan.name),
            _folder_name(self.label),
            f"seed-{self.seed}",
        )

    def __str__(self) -> str:
        return f"{self.label} on {short_name(self.env_id)}, {self.plan.name}, seed {self.seed}"

    def sources(self) -> Bundle:
        """The user's files that it needs."""
        return Bundle.of(agent_class(self.agent), load_game(self.env), [self.agent, self.env])

    def prepare(self) -> Prepared:
        return prepare(
            self.agent,
            self.env,
            plan=WorldPlan(**self.plan.to_dict()),
            seed=self.seed,
            budget=self.budget,
            boundaries=self.boundaries,
            settings=self.settings,
            env_args=self.env_args,
        )

    def run(self, folder: Path) -> None:
        """Train and then score in `folder`, going on from whatever it already holds."""
        prepared, note = self.prepare(), progress.listener()
        with progress.heard_by(progress.NOBODY):  # the validation episodes are no measure of the training
            trained = execute(prepared, folder, progress=lambda steps: note(TRAINING * steps / self.budget))
        with (
            RunFolder(folder, prepared.identity).locked(wait=True),
            progress.heard_by(lambda done: note(TRAINING + (1 - TRAINING) * done)),
        ):
            earlier, fits = load_scores(folder), (trained.outcome.weights_sha256, self.scoring.fixed())
            if earlier and (earlier.weights_sha256, earlier.scoring.fixed()) != fits:
                earlier = None
            save_scores(
                folder, scored(make_subject(trained.policy), self.label, self.seed, self.scoring, earlier)
            )
