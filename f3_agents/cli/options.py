"""Options that several commands share."""

import json
import re
import tomllib
from typing import Annotated, Any

import typer

from f3_agents.cli.output import reserve_stdout
from f3_envs.errors import F3Error

PolicyArgument = Annotated[
    str, typer.Argument(metavar="POLICY", help="A policy file, a run's folder, or a name from `f3 list`.")
]
EnvOption = Annotated[
    str,
    typer.Option("--env", help="A name from `f3 list`, gym:ID, gym:MODULE:ID, FILE.py:NAME or module:NAME."),
]
PolicyEnvOption = Annotated[
    str | None,
    typer.Option("--env", help="Your own env, named as it was in training. Our games need no name."),
]
SeedOption = Annotated[int, typer.Option("--seed", help="The seed for every random choice.")]
JsonOption = Annotated[
    bool, typer.Option("--json", callback=reserve_stdout, help="Print JSON instead of tables.")
]
AgentOption = Annotated[
    str | None,
    typer.Option(
        "--agent", metavar="FILE.py:Class", help="Your own agent's class, if it trained the policy."
    ),
]
LabelOption = Annotated[
    str | None, typer.Option("--label", metavar="NAME", help="The method's name in tables and verdicts.")
]
ReuseOption = Annotated[
    bool,
    typer.Option(
        "--reuse", help="Keep the stored episodes of your own env or function, and do not play them again."
    ),
]
FailBelowOption = Annotated[
    float | None, typer.Option(metavar="RETURN", help="Count an episode with a lower return as a failure.")
]
WorkersOption = Annotated[
    int | None, typer.Option(help="How many runs to work on at a time. By default, one for each core.")
]
EnvArgOption = Annotated[
    list[str] | None,
    typer.Option(
        "--env-arg",
        metavar="KEY=VALUE",
        help="An env option, such as twists.palette=3. You can repeat this flag.",
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One of the agent's settings. You can repeat this flag."),
]


def _value(text: str) -> Any:
    """JSON, TOML or a Python constant where the text is one of those, a list if it has commas, or itself."""
    constants = {"true": True, "false": False, "none": None}
    if text.lower() in constants:
        return constants[text.lower()]
    listed = [f"[{text.strip('()')}]"] if "," in text else []
    for candidate in (text, *listed):
        for parse in (json.loads, lambda source: tomllib.loads(f"value = {source}")["value"], float):
            try:
                return parse(candidate)
            except ValueError:
                continue
    return text


def names_in(text: str) -> list[str]:
    """Those in `A,B`. A comma in brackets is part of a name."""
    return [name.strip() for name in re.split(r",(?![^()]*\))", text) if name.strip()]


def key_values(flag: str, pairs: list[str] | None) -> dict[str, Any]:
    """`a=1` and `b.c=2` as `{"a": 1, "b": {"c": 2}}`."""
    result: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals or not key.strip():
            raise F3Error(f"{flag} takes KEY=VALUE, not {pair!r}.")
        *parents, last = key.strip().split(".")
        table = result
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise F3Error(f"{flag} {pair} conflicts with the value given for {parent}.")
        table[last] = _value(text.strip())
    return result
