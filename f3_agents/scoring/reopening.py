"""Opening a finished run's policy, with the agent and the game that it was trained with and no others."""

import math
from pathlib import Path

from f3_agents.agents.loading import AgentSource, agent_class
from f3_agents.agents.registry import STOCK_ALGORITHMS
from f3_agents.agents.sources import source_digests
from f3_agents.evaluation.behaviour import behaviour_of, plays_otherwise
from f3_agents.evaluation.subject import Subject, make_subject
from f3_agents.evaluation.worldscores import summarise
from f3_agents.scoring.runs import SavedRun
from f3_agents.storage.folder import SOURCE_FOLDER
from f3_agents.storage.policyfile import POLICY_FILE, load_policy
from f3_agents.storage.records import Result
from f3_agents.storage.shipped import shipped_policies
from f3_agents.training.selection import EPISODES, allowance_of, play_passes, selection_worlds
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES, GameSource, short_name


def needs_agent(result: Result) -> bool:
    return not (result.built_in or result.agent in STOCK_ALGORITHMS)


def policy_file(run: SavedRun) -> Path | None:
    """The run's own, or the same that comes with the package."""
    if (run.folder / POLICY_FILE).exists():
        return run.folder / POLICY_FILE
    file = shipped_policies().get(f"{short_name(run.result.env)}-{run.result.agent}")
    return file if file and load_policy(file).weights_sha256 == run.result.weights_sha256 else None


def _where_to_find(run: SavedRun, flag: str) -> str:
    kept = run.folder / SOURCE_FOLDER
    return (
        f"Give {flag} the copy in {kept}, or train again."
        if kept.is_dir()
        else "Undo the edit, or train again."
    )


def reopened(run: SavedRun, agent: AgentSource | None, env: GameSource | None) -> Subject:
    result = run.result
    subject = make_subject(
        policy_file(run) or run.folder / POLICY_FILE,
        None if result.env in GAMES else env,
        {key: value for key, value in result.env_args.items() if key == "threads"},
        agent=agent if needs_agent(result) else None,
    )
    if subject.trained is None or subject.trained.weights_sha256 != result.weights_sha256:
        raise F3Error(
            f"{run.folder} does not hold the policy that its result is about, so it cannot be played."
        )
    game, behaviour = subject.game, result.game and result.game.behaviour
    edited = result.env_source_sha256 not in (None, game.source_sha256)
    if edited or (behaviour and plays_otherwise(behaviour, behaviour_of(game))):
        how = "its source has changed" if edited else "it plays otherwise"
        raise F3Error(
            f"This {game.name} is not the game that {run.folder} was trained on: {how}. {_where_to_find(run, '--env')} "
            "`f3 eval` plays a policy on a changed game, and saves nothing."
        )
    return subject


def agent_is_edited(result: Result, agent: AgentSource | None) -> bool:
    return bool(
        agent and needs_agent(result) and result.agent_source_sha256 not in source_digests(agent_class(agent))
    )


def require_same_play(run: SavedRun, subject: Subject) -> None:
    """An edited agent may score a run only if it plays the episodes that selected the policy as they went then."""
    worlds, then = selection_worlds(subject.game, subject.plan()), run.result.validation.clean
    passes = play_passes(
        lambda some, count, stream, sticky: subject.play(some, count, run.result.seed, stream, sticky=sticky),
        worlds,
        allowance_of(run.result) if then.played < len(worlds) * EPISODES else None,
        subject.env_args,
        ["clean"],
    )
    now = summarise(passes["clean"]).to_dict()
    if not all(
        value is None or math.isclose(value, now[key], abs_tol=1e-9) for key, value in then.to_dict().items()
    ):
        raise F3Error(
            f"The source of {run.result.agent} has changed since {run.folder} was trained, and its policy now plays "
            f"otherwise. {_where_to_find(run, '--agent')}"
        )
