"""What answers a conversation: an OpenAI-compatible server, or a user's function."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field

from f3_agents.agents.settings import Settings
from f3_agents.storage.machine import extra
from f3_agents.storage.turns import Reply
from f3_envs.errors import F3Error, blame, unknown
from f3_envs.sources import files_digest, import_location, module_file, source_files
from f3_envs.textgame import MAX_TURNS, TURNS

CHAT, ASSISTANT = "chat:", "assistant"  # the agents' names. An assistant plays through `f3 serve`
CALLING = {"parallel", "retries", "timeout"}  # settings that change no reply, and so may change during a run
_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|maximum.* (length|tokens allowed)"
)

Messages: TypeAlias = list[dict[str, str]]
Ask: TypeAlias = Callable[[Messages], Reply]


class TooLong(F3Error):
    """The messages do not fit in the model's context."""


class GameSettings(Settings):
    model_config = ConfigDict(strict=True)

    told_rules: bool = False
    turns: int = Field(TURNS, ge=1, le=MAX_TURNS)


class FunctionSettings(GameSettings):
    wiped: bool = False  # whether to play again, with a new conversation for each level
    history: int | None = Field(None, ge=0)  # earlier turns in the messages, at most
    parallel: int = Field(1, ge=1, le=64)  # campaigns at once. A user's function may not be safe for threads


class ChatSettings(FunctionSettings):
    base_url: str = ""
    request: dict[str, Any] = Field(default_factory=dict)  # further fields of each request
    parallel: int = Field(4, ge=1, le=64)
    retries: int = Field(6, ge=0, le=100)
    timeout: float = Field(600.0, gt=0, le=86_400)  # seconds


def settings_for(agent: str, given: Mapping[str, Any]) -> GameSettings:
    """These errors do not quote a chat server's settings, which may hold a key."""
    if not agent.startswith(CHAT):
        return (GameSettings if agent == ASSISTANT else FunctionSettings).for_game("", "", given)
    settings = ChatSettings.for_game("", "", given)
    with blame("Reading base_url"):
        names_a_server = (url := urlsplit(settings.base_url)).hostname and url.port != 0
    if not (names_a_server and url.scheme in ("http", "https")):
        raise F3Error("There is no default server. Name one, as in --set base_url=http://127.0.0.1:8000/v1.")
    if "@" in url.netloc or url.query:
        raise F3Error(
            "base_url is saved, so it may hold no password or query. Put the key in OPENAI_API_KEY."
        )
    if taken := settings.request.keys() & {"model", "messages", "stream", "api_key"}:
        raise F3Error(f"The setting request cannot set {min(taken)}.")
    return settings


def chat_player(model: str, settings: ChatSettings) -> Ask:
    openai, server = extra("openai", "chat"), settings.base_url
    key = os.environ.get("OPENAI_API_KEY")
    client = openai.OpenAI(  # a local server needs no key, but the library does
        base_url=server, api_key=key or "none", max_retries=settings.retries, timeout=settings.timeout
    )
    complete = functools.partial(client.chat.completions.create, model=model, extra_body=settings.request)

    def ask(messages: Messages) -> Reply:
        try:
            answer = complete(messages=messages)
        except (openai.OpenAIError, ValueError) as error:
            status, words = getattr(error, "status_code", None), str(error).replace(key or "\0", "KEY")
            is_long = status == 413 or (status in (400, 422) and _TOO_LONG.search(words.lower()))
            raise (TooLong if is_long else F3Error)(f"{server} failed: {words.rstrip('.'):.500}.") from None
        with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):  # it is unchecked
            choice = answer.choices[0]
            if choice.finish_reason not in ("error", "abort"):
                return Reply(
                    text=choice.message.content or "",
                    model=answer.model,
                    input_tokens=answer.usage and answer.usage.prompt_tokens,
                    output_tokens=answer.usage and answer.usage.completion_tokens,
                    cut_off=choice.finish_reason == "length",
                )
        raise F3Error(f"{server} did not send a chat completion. It sent: {answer!s:.300}.")

    return ask


def function_player(target: object) -> tuple[Ask, str]:
    """With a digest of its file, and of the user's files that this imports."""
    location, _, name = str(target).rpartition(":")
    if not (isinstance(target, str) and location):
        raise F3Error(f"Name a text player as chat:MODEL, or a function as FILE.py:NAME, not as {target!r}.")
    with blame(f"Importing {location}"):
        module = import_location(location)
    function, file = getattr(module, name, None), module_file(module.__name__)
    if not (callable(function) and file):
        functions = (key for key, value in vars(module).items() if callable(value))
        raise F3Error(f"{location}: {unknown('function', name, functions)}")

    def ask(messages: Messages) -> Reply:
        with blame(name):
            text = function(messages)
        if not isinstance(text, str):
            raise F3Error(f"{name}(messages) must return a string, and it returned {text!r:.80}.")
        return Reply(text=text)

    return ask, files_digest(source_files(file))
