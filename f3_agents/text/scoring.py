"""`f3 score` for a text player: it asks for each turn that is not yet saved, and for no other."""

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
from f3_agents.text.campaigns import Conversation, TextRun
from f3_agents.text.importing import WORLDS_DIGEST, player_digest
from f3_agents.text.players import (
    ASSISTANT,
    CHAT,
    Ask,
    ChatSettings,
    FunctionSettings,
    TooLong,
    chat_player,
    function_player,
    settings_for,
)
from f3_envs import progress
from f3_envs.errors import F3Error
from f3_envs.game import ADAPT, Game
from f3_envs.registry import GAMES
from f3_envs.textgame import grid_game

_LOG = logging.getLogger(__name__)


class _Caller:
    """Plays campaigns side by side. After an error, calls that are under way are finished and saved."""

    def __init__(self, run: TextRun, ask: Ask, settings: FunctionSettings, max_calls: int | None) -> None:
        self._run, self._ask, self._settings, self.calls = run, ask, settings, 0
        self._allowed, self._lock = math.inf if max_calls is None else max_calls, threading.Lock()
        self._models, self._report = {turn.reply.model for turn in run.turns}, progress.listener()
        self._most = run.most_turns_left

    def _may_call(self) -> bool:
        with self._lock:
            self.calls += (may := self.calls < self._allowed)
            return may

    def _turn(self, talk: Conversation) -> bool:
        """If the messages are too long, the older half of their turns is dropped until they fit."""
        first = usual = talk.first_kept(self._settings.history)
        while self._may_call():
            try:
                reply = self._ask(talk.messages(first))
            except TooLong:
                if first == len(talk.turns):
                    raise
                first += math.ceil((len(talk.turns) - first) / 2)
                continue
            with self._lock:
                if other := self._models - {reply.model}:
                    raise F3Error(f"The server now answers as {reply.model}, and earlier as {other.pop()}.")
                self._models.add(reply.model)
                talk.play(reply, first, overflowed=first > usual)
                self._report(1 - self._run.most_turns_left / self._most)
            return True
        return False

    def _campaign(self, talk: Conversation) -> None:
        try:
            while not talk.game.done and self._turn(talk):
                pass
        except BaseException:
            self._allowed = 0
            raise

    def play(self) -> None:
        try:
            with ThreadPoolExecutor(self._settings.parallel) as pool:
                try:
                    list(pool.map(self._campaign, self._run.unfinished))
                finally:
                    self._allowed = 0  # also on Ctrl-C
        except F3Error as error:
            raise F3Error(
                f"{error} Nothing was scored as a loss. The {len(self._run.turns):,} finished turns are saved, "
                "and the same command goes on from there."
            ) from error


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
    ask, source = function_player(request.agent)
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
    return [
        f"{name}: the saved turns give other episodes" for name in again if again[name] != stored.get(name)
    ]


def score_text(saved: SavedRun, request: Request, check: bool, dry_run: bool) -> dict[str, Any]:
    result, folder = saved.result, saved.folder
    if (
        request.shifts
        or request.shift_args
        or request.episodes
        or request.like
        or request.failure
        or set(request.tests) - {ADAPT}
    ):
        raise F3Error(
            f"{folder} is a text player's run, which plays only {ADAPT}, and each campaign once. --worlds sets the "
            "number of campaigns, and --plan of `f3 import` chooses them."
        )
    if player_digest(result.agent, result.settings, result.agent_source_sha256) != result.weights_sha256:
        raise F3Error(f"The model or the settings of {folder} were changed. Import it into another folder.")
    given = {key: value for key, value in result.settings.items() if key != WORLDS_DIGEST}
    settings = settings_for(result.agent, given | result.calling)
    ask = _function_of(saved, request) if request.agent and result.agent_source_sha256 else None
    with RunFolder(folder, result).locked():
        run, calls = TextRun(folder, result, _game_of(result, request), request.worlds), 0
        if check:
            return summary_of(saved) | {"differences": _differences(run)}
        most = min(run.most_turns_left, request.max_calls or math.inf)
        callee = (
            f"{result.agent} at {settings.base_url}" if isinstance(settings, ChatSettings) else result.agent
        )
        estimate = (
            f"{folder} has {len(run.unfinished)} campaigns to play, in at most {most:,} calls to {callee}."
        )
        if dry_run:
            return {"run": str(folder), "max_calls": most, "answer": estimate}
        if run.unfinished and isinstance(settings, FunctionSettings):
            if isinstance(settings, ChatSettings):
                ask = chat_player(result.agent.removeprefix(CHAT), settings)
            caller = _Caller(run, ask or _function_of(saved, request), settings, request.max_calls)
            _LOG.warning("%s", estimate)
            caller.play()
            calls = caller.calls
        if scores := None if run.unfinished else run.scores():
            save_scores(folder, scores)
    usage = usage_of(run.turns)
    counts = ", ".join(
        f"{key.replace('_', ' ')} {count:,}" for key, count in usage.items() if count is not None
    )
    summary = summary_of(replace(saved, scores=scores)) | {
        "calls": calls,
        "usage": usage,
        "finished": bool(scores),
    }
    if not scores:
        command = "`f3 serve`" if result.agent == ASSISTANT else "the same command"
        summary["answer"] = (
            f"{folder} has no score yet, since {len(run.unfinished)} of its {len(run.conversations)} campaigns are "
            f"unfinished. Every turn is saved, and {command} goes on from there."
        )
    return summary | {"notice": f"In all: {counts}."}
