"""`f3 score` for a text player: it asks for each turn that is not yet saved, and for no other."""

import contextlib
import logging
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from f3_agents.evaluation.score import Request
from f3_agents.results.runs import SavedRun
from f3_agents.results.summary import summary_of
from f3_agents.storage.folder import SOURCE_FOLDER, RunFolder
from f3_agents.storage.records import Result
from f3_agents.storage.scores import save_scores
from f3_agents.storage.turns import usage_of
from f3_agents.text import players
from f3_agents.text.campaigns import Conversation, TextRun
from f3_agents.text.importing import WORLDS_DIGEST, player_digest
from f3_agents.text.players import Ask, ChatSettings, FunctionSettings
from f3_envs import progress
from f3_envs.errors import F3Error
from f3_envs.game import ADAPT, Game
from f3_envs.registry import GAMES
from f3_envs.textgame import grid_game

_LOG = logging.getLogger(__name__)


def _play(run: TextRun, ask: Ask, settings: FunctionSettings, max_calls: float) -> int:
    """Plays campaigns side by side, and gives the number of calls. Those under way at an error are still saved."""
    lock, stopped, calls = threading.Lock(), threading.Event(), 0
    models, report, most = {turn.reply.model for turn in run.turns}, progress.listener(), run.most_turns_left

    def may_call() -> bool:
        nonlocal calls
        with lock:
            calls += (may := calls < max_calls and not stopped.is_set())
            return may

    def campaign(talk: Conversation) -> None:
        """If the messages are too long, the older half of their turns is dropped until they fit."""
        dropped = 0
        while not talk.game.done and may_call():
            first = talk.first_kept(settings.history) + dropped
            try:
                reply = ask(talk.messages(first))
            except players.TooLong:
                if first == len(talk.turns):
                    raise
                dropped += math.ceil((len(talk.turns) - first) / 2)
                continue
            with lock:
                if other := models - {reply.model}:
                    raise F3Error(f"The server's model has changed from {other.pop()} to {reply.model}.")
                models.add(reply.model)
                talk.play(reply, first, overflowed=dropped > 0)
                report(1 - run.most_turns_left / most)
            dropped = 0

    def guarded(talk: Conversation) -> None:
        try:
            campaign(talk)
        except BaseException:
            stopped.set()
            raise

    try:
        with ThreadPoolExecutor(settings.parallel) as pool, contextlib.ExitStack() as stack:
            stack.callback(stopped.set)  # also on Ctrl-C
            list(pool.map(guarded, run.unfinished))
    except F3Error as error:
        raise F3Error(
            f"{error} Nothing was scored as a loss. The {len(run.turns):,} finished turns are saved, "
            "and the same command goes on from there."
        ) from error
    return calls


def _game_of(result: Result, request: Request) -> Game:
    if not (result.env in GAMES or request.env):
        raise F3Error(f"This run is on {result.env}, and a run never imports code. Name the game with --env.")
    game = grid_game(result.env if result.env in GAMES else request.env or "")
    if game.source_sha256 != result.env_source_sha256:
        raise F3Error(
            f"{game.name} is not the game of this run, or its source has changed. Use another folder."
        )
    return game


def _function_of(run: SavedRun, request: Request) -> Ask:
    if not request.agent:
        raise F3Error(f"A run never imports code. Name its function with --agent FILE.py:{run.result.agent}.")
    ask, source = players.function_player(request.agent)
    if (source, str(request.agent).rpartition(":")[2]) != (run.result.agent_source_sha256, run.result.agent):
        raise F3Error(
            f"{request.agent} is not the player of {run.folder}, or its source has changed, and saved turns are never "
            f"played again. Give --agent the copy in {run.folder / SOURCE_FOLDER}, or import it into another folder."
        )
    return ask


def _differences(run: TextRun) -> list[str]:
    if run.stored is None:
        raise F3Error(f"{run.folder} has no scores to check. Run `f3 score` on it first.")
    if run.unfinished:
        return [f"{len(run.unfinished)} scored campaigns lack some of their turns"]
    stored, again = run.stored.to_dict()["episodes"], run.scores().to_dict()["episodes"]
    changed = (name for name, columns in again.items() if columns != stored.get(name))
    return [f"{name}: the saved turns give other episodes" for name in changed]


def score_text(saved: SavedRun, request: Request) -> dict[str, Any]:
    result, folder = saved.result, saved.folder
    others = request.shifts or request.shift_args or set(request.tests) - {ADAPT}
    if others or request.episodes or request.like or request.failure:
        raise F3Error(
            f"{folder} is a text player's run, which plays only {ADAPT}, and each campaign once. --worlds sets the "
            "number of campaigns, and --plan of `f3 import` chooses them."
        )
    if player_digest(result.agent, result.settings, result.agent_source_sha256) != result.weights_sha256:
        raise F3Error(f"The model or the settings of {folder} were changed. Import it into another folder.")
    given = {key: value for key, value in result.settings.items() if key != WORLDS_DIGEST}
    settings = players.settings_for(result.agent, given | result.calling)
    ask = _function_of(saved, request) if request.agent and result.agent_source_sha256 else None
    with RunFolder(folder, result).locked():
        run, calls = TextRun(folder, result, _game_of(result, request), request.worlds), 0
        if request.check:
            return summary_of(saved) | {"differences": _differences(run)}
        most = min(run.most_turns_left, request.max_calls or math.inf)
        callee = result.agent + (f" at {settings.base_url}" if isinstance(settings, ChatSettings) else "")
        left = len(run.unfinished)
        estimate = f"{folder} has {left} campaigns to play, in at most {most:,} calls to {callee}."
        if request.dry_run:
            return {"run": str(folder), "max_calls": most, "answer": estimate}
        if run.unfinished and isinstance(settings, FunctionSettings):
            if isinstance(settings, ChatSettings):
                ask = players.chat_player(result.agent.removeprefix(players.CHAT), settings)
            ask = ask or _function_of(saved, request)
            _LOG.warning("%s", estimate)
            calls = _play(run, ask, settings, request.max_calls or math.inf)
        if scores := None if run.unfinished else run.scores():
            save_scores(folder, scores)
    usage = usage_of(run.turns)
    counts = (f"{key.replace('_', ' ')} {count:,}" for key, count in usage.items() if count is not None)
    summary = summary_of(replace(saved, scores=scores))
    summary.update(calls=calls, usage=usage, finished=bool(scores), notice=f"In all: {', '.join(counts)}.")
    if not scores:
        command = "`f3 serve`" if result.agent == players.ASSISTANT else "the same command"
        summary["answer"] = (
            f"{folder} has no score yet, since {len(run.unfinished)} of its {len(run.conversations)} campaigns are "
            f"unfinished. Every turn is saved, and {command} goes on from there."
        )
    return summary
