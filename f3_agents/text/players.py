"""What answers a conversation: an OpenAI-compatible server, or a user's function."""

import importlib
import os
import re
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, Self, TypeAlias
from urllib.parse import urlsplit

import pydantic
from pydantic import Field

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


class GameSettings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    told_rules: bool = False
    turns: int = Field(TURNS, ge=1, le=MAX_TURNS)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        for key in sorted(given.keys() - cls.model_fields.keys()):
            raise unknown("setting", key, cls.model_fields)
        try:
            return cls(**given)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            raise F3Error(
                f"The setting {fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}."
            ) from None


class FunctionSettings(GameSettings):
    wiped: bool = False  # whether to play again, with a new conversation for each level
    history: int | None = Field(None, ge=0)  # earlier turns in the messages, at most
    parallel: int = Field(1, ge=1, le=64)  # campaigns at once. A user's function may not be safe for threads


class ChatSettings(FunctionSettings):
    base_url: str = Field("", validate_default=True)
    request: dict[str, Any] = Field(default_factory=dict)  # further fields of each request
    parallel: int = Field(4, ge=1, le=64)
    retries: int = Field(6, ge=0, le=100)
    timeout: float = Field(600.0, gt=0, le=86_400)  # seconds

    @pydantic.field_validator("base_url")
    @classmethod
    def _names_a_server(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(
                "There is no default server. Name one, as in --set base_url=http://127.0.0.1:8000/v1"
            )
        if "@" in parts.netloc or parts.query:
            raise ValueError(
                "It is saved, so it may hold no password or query. Put the key in OPENAI_API_KEY"
            )
        return url

    @pydantic.field_validator("request")
    @classmethod
    def _leaves_our_fields(cls, request: dict[str, Any]) -> dict[str, Any]:
        if taken := request.keys() & {"model", "messages", "stream", "api_key"}:
            raise ValueError(f"It cannot set {min(taken)}")
        return request


def settings_for(agent: str, given: Mapping[str, Any]) -> GameSettings:
    kind = (
        ChatSettings if agent.startswith(CHAT) else GameSettings if agent == ASSISTANT else FunctionSettings
    )
    return kind.of(given)


def extra(package: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise F3Error(
            f"This needs the extra `{name}` ({error}). Run: pip install 'f3-suite[{name}]'"
        ) from None


def chat_player(model: str, settings: ChatSettings) -> Ask:
    openai, server = extra("openai", "chat"), settings.base_url
    key = os.environ.get("OPENAI_API_KEY")
    client = openai.OpenAI(  # a local server needs no key, but the library does
        base_url=server, api_key=key or "none", max_retries=settings.retries, timeout=settings.timeout
    )

    def ask(messages: Messages) -> Reply:
        try:
            answer = client.chat.completions.create(
                model=model, messages=messages, extra_body=settings.request
            )
        except (openai.OpenAIError, ValueError) as error:
            status, words = getattr(error, "status_code", None), str(error).replace(key or "\0", "KEY")
            is_long = status == 413 or (status in (400, 422) and _TOO_LONG.search(words.lower()))
            raise (TooLong if is_long else F3Error)(f"{server} failed: {words.rstrip('.'):.500}.") from None
        try:
            choice = answer.choices[0]
            if choice.finish_reason not in ("error", "abort"):
                return Reply(
                    text=choice.message.content or "",
                    model=answer.model,
                    input_tokens=answer.usage and answer.usage.prompt_tokens,
                    output_tokens=answer.usage and answer.usage.completion_tokens,
                    cut_off=choice.finish_reason == "length",
                )
        except (AttributeError, LookupError, TypeError, ValueError):
            pass  # the library does not check what a server sends
        raise F3Error(f"{server} sent no chat completion, but: {answer!s:.300}.")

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
        raise F3Error(
            f"{location}: {unknown('function', name, (k for k, v in vars(module).items() if callable(v)))}"
        )

    def ask(messages: Messages) -> Reply:
        with blame(name):
            text = function(messages)
        if not isinstance(text, str):
            raise F3Error(f"{name}(messages) must return a string, and it returned {text!r:.80}.")
        return Reply(text=text)

    return ask, files_digest(source_files(file))
