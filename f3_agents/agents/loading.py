"""From an agent's name or class to an agent with its settings."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

from f3_agents.agents.defaults import given_to, is_digest, with_digests
from f3_agents.agents.interface import Agent, Policy, blame
from f3_agents.agents.named import NamedPolicy, agent_of_policy, is_policy
from f3_agents.agents.registry import AGENTS, SB3_ADAPTER, ZOO
from f3_agents.agents.settings import Settings, can_be_saved, constructor_settings, plain
from f3_agents.agents.sources import import_class, source_digest
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Game

AgentSource: TypeAlias = str | type | Agent | Policy | Callable[[Any], Any]  # the last two if imported


@dataclass(frozen=True)
class ReadyAgent:
    agent: Agent
    name: str  # the registry's, or the class's
    built_in: bool
    settings: dict[str, Any]
    chosen: list[str]  # the settings that were not left to their defaults
    source_sha256: str | None  # of a user's agent


def agent_class(source: AgentSource) -> type:
    if is_policy(source) and not hasattr(source, "act"):
        cls = agent_of_policy(source)
    elif not isinstance(source, str):
        cls = source if isinstance(source, type) else type(source)
    elif source in AGENTS:
        cls = pkgutil.resolve_name(ZOO + AGENTS[source].target)
    elif ":" in source:
        cls = import_class(source)
    else:
        raise F3Error(f"{unknown('agent', source, AGENTS)} Or name your own as FILE.py:Class.")
    if any(k.__name__ == "BaseAlgorithm" and "stable_baselines3" in k.__module__ for k in cls.__mro__):
        if not isinstance(source, str | type):
            raise F3Error(
                f"Pass the class {cls.__name__} and its settings, not a model that is already made."
            )
        cls = pkgutil.resolve_name(SB3_ADAPTER)(cls)
    if is_policy(cls):
        cls = agent_of_policy(cls)
    for method in ("train", "freeze"):
        if not callable(getattr(cls, method, None)):
            raise F3Error(
                f"{cls.__name__} is not an agent: it needs a {method}() method. See docs/your-agent.md."
            )
    return cls


def _listed_as(cls: type) -> str | None:
    target = f"{cls.__module__}:{cls.__name__}"
    return next((name for name, entry in AGENTS.items() if ZOO + entry.target == target), None)


def agent_name(cls: type) -> str:
    return _listed_as(cls) or cls.__name__


def make_agent(source: AgentSource, game: Game | None, changes: Mapping[str, Any]) -> ReadyAgent:
    """Without a game, `changes` must be all the settings."""
    cls = agent_class(source)
    listed = _listed_as(cls)
    if game and issubclass(cls, NamedPolicy):
        cls().train()  # which refuses
    if listed and game and not AGENTS[listed].plays(game):
        raise F3Error(f"The {listed} agent {AGENTS[listed].why_not(game)}")
    model = getattr(cls, "Settings", None)
    given = {key: value for key, value in changes.items() if not is_digest(value)}  # others are defaults
    with blame(f"Making {cls.__name__}"):
        if not isinstance(source, str | type):
            if changes:
                raise F3Error("Settings cannot change an agent that is already made. Pass its class instead.")
            agent, given = cast(Agent, source), settings_of(source)
            settings = given
        elif isinstance(model, type) and issubclass(model, Settings):
            chosen = model.for_game(*((game.view, game.name) if game else ("", "")), given)
            agent, settings = cls(chosen), chosen.model_dump()
        else:
            settings = constructor_settings(cls, given)
            agent = cls(**settings)
    saved = dict(changes) | with_digests(cls, plain(settings), given)
    digest = None if listed else source_digest(cls)
    return ReadyAgent(agent, agent_name(cls), listed is not None, saved, sorted(given), digest)


def settings_of(agent: object) -> dict[str, Any]:
    """Those of a ready-made agent's attributes that mirror its constructor's arguments, as they are saved."""
    if isinstance(record := getattr(agent, "settings", None), Settings):
        found = record.model_dump()
    else:
        code = getattr(type(agent).__init__, "__code__", None)
        names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount] if code else ()
        values = {name: getattr(agent, name, None) for name in names}
        found = {name: value for name, value in values.items() if value is not None and can_be_saved(value)}
    return with_digests(type(agent), plain(found), given_to(agent, found))
