"""Opening a finished run's policy, with an agent and a game that play as those of its training did."""

from pathlib import Path

from f3_agents.agents.defaults import is_digest
from f3_agents.agents.loading import AgentSource, agent_class, make_agent
from f3_agents.evaluation.behaviour import behaviour_of
from f3_agents.evaluation.player import Player, make_player
from f3_agents.evaluation.validation import Validator, allowance_of
from f3_agents.results.runs import SavedRun
from f3_agents.storage.folder import RESULT_FILE, SOURCE_FOLDER
from f3_agents.storage.migrations.runs import has_source
from f3_agents.storage.policyfile import POLICY_FILE, load_policy
from f3_agents.storage.records import SELECTION_EPISODES, Result, plays_otherwise
from f3_agents.storage.shipped import shipped_policies
from f3_envs import progress
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES, GameSource, short_name

KNOWN_LEVELS = 20  # of each tier, that are looked at again after an edit to the game


def policy_file(run: SavedRun) -> Path | None:
    """The run's own, or the same policy where it comes with the package."""
    if (run.folder / POLICY_FILE).exists():
        return run.folder / POLICY_FILE
    file = shipped_policies().get(f"{short_name(run.result.env)}-{run.label}")
    return file if file and load_policy(file).weights_sha256 == run.result.weights_sha256 else None


def is_edited(result: Result, agent: AgentSource | None) -> bool:
    recorded = result.needs_agent and result.agent_source_sha256
    return bool(agent and recorded and not has_source(agent_class(agent), recorded))


def _has_other_defaults(result: Result, agent: AgentSource | None) -> bool:
    """Whether a text default, of which only a digest is saved, is no longer what it was in training."""
    if not (agent and any(map(is_digest, result.settings.values()))):
        return False
    given = {key: value for key, value in result.settings.items() if not is_digest(value)}
    return make_agent(agent_class(agent), None, given).settings != result.settings


def _plays_as_selected(result: Result, player: Player) -> bool:
    validator = Validator(player.game, player.plan(), result.seed)
    if result.validation.clean.played < len(validator.worlds) * SELECTION_EPISODES:
        validator.allowance = allowance_of(result)
    with progress.heard_by(progress.NOBODY):
        return validator.plays_as_before(player, result.validation)


def _knows_its_levels(player: Player) -> bool:
    """Other levels, or another fingerprint, would make the worlds that it trained on pass for unseen."""
    is_known = player.exposure.trained.names and player.game.follows_seed
    worlds = player.trained_sample(KNOWN_LEVELS) if is_known else ()
    return all(player.exposure.of_world(world) == "train" for world in worlds)


def _refusal(run: SavedRun, fault: str, flag: str) -> F3Error:
    again = "import the policy again into another folder" if run.result.imported else "train again"
    kept = run.folder / SOURCE_FOLDER
    back = f"Give {flag} the copy in {kept}" if kept.is_dir() else "Undo the change"
    return F3Error(
        f"{fault} {back}, or {again}. `f3 eval` plays a policy with changed code, and saves nothing."
    )


def reopened(run: SavedRun, agent: AgentSource | None, env: GameSource | None, verify: bool) -> Player:
    """With `verify`, code that has been edited must play the episodes that selected the policy as they went then."""
    result, agent = run.result, agent if run.result.needs_agent else None
    threads = {key: value for key, value in result.env_args.items() if key == "threads"}
    file = policy_file(run) or run.folder / POLICY_FILE
    player = make_player(file, None if result.env in GAMES else env, threads, agent)
    if player.trained is None or player.trained.weights_sha256 != result.weights_sha256:
        raise F3Error(
            f"{run.folder} does not hold the policy that its {RESULT_FILE} describes, so it cannot be played."
        )
    game, behaviour = player.game, result.game and result.game.behaviour
    other_game = f"This {game.name} is not the game that {run.folder} was made on: it now plays differently."
    if behaviour and plays_otherwise(behaviour, behaviour_of(game)):
        raise _refusal(run, other_game, "--env")
    game_is_edited = result.env_source_sha256 not in (None, game.source_sha256)
    if game_is_edited and not _knows_its_levels(player):
        fault = f"The training levels of {game.name} are no longer those that {run.folder} recorded."
        raise _refusal(run, fault, "--env")
    agent_is_edited = is_edited(result, agent) or _has_other_defaults(result, agent)
    if verify and (game_is_edited or agent_is_edited) and not _plays_as_selected(result, player):
        if game_is_edited:
            raise _refusal(run, other_game, "--env")
        fault = (
            f"{result.agent} has changed since {run.folder} was made, and its policy now plays differently."
        )
        raise _refusal(run, fault, "--agent")
    return player
