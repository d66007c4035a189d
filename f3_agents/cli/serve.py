"""`f3 serve`, and the part of `f3 import` that is for text players and their rivals."""

from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import LabelOption, SeedOption, SetOption, key_values
from f3_agents.cli.output import command_line
from f3_agents.storage.shipped import shipped_policies
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES

TextOption = Annotated[
    bool,
    typer.Option("--text", help="The function is a text player: it takes messages, and returns a string."),
]


def imported_for_text(context: typer.Context) -> bool:
    """Carry out `f3 import`, if it names a text player or a shipped policy."""
    given = {key: value for key, value in context.params.items() if value not in (None, (), [])}
    model, env, out, plan = (str(given.pop(key, "")) for key in ("model", "env", "out", "plan"))
    is_text, label = given.pop("text") or model.startswith("chat:"), given.pop("label", None)
    if not (is_text or model in shipped_policies()):
        if "settings" in given:
            raise F3Error("--set is for text players. Pass --text, or name a model as chat:MODEL.")
        return False
    if not env:
        raise F3Error(f"Name the game that {model} is to play, as in --env Rulebook.")
    from f3_agents.text.importing import import_shipped, import_text

    for option in context.command.params:
        if given.get(option.name or "", option.default) != option.default and not (
            is_text and option.name in ("settings", "seed")
        ):
            raise F3Error(f"{option.opts[0]} does not apply to {model}. Leave it out.")
    if is_text:
        settings = key_values("--set", given.get("settings"))
        result = import_text(model, env, Path(out), settings, plan, given.get("seed"), label)
    else:
        result = import_shipped(model, env, Path(out), plan, label)
    own = ["--agent", model] * bool(result.agent_source_sha256) + ["--env", env] * (result.env not in GAMES)
    print(f"Imported {result.agent} into {out}. To score it, run: {command_line('score', out, *own)}")
    return True


def serve(
    env: Annotated[str, typer.Argument(help="A grid game, such as Rulebook.")],
    out: Annotated[Path, typer.Option(help="The run's folder.")],
    worlds: Annotated[int | None, typer.Option(metavar="N", min=1, help="Campaigns. By default, 15.")] = None,
    plan: Annotated[
        str, typer.Option(help="Whose test worlds to play. `fresh` draws secret ones.")
    ] = "procedural",
    settings: SetOption = None,
    seed: SeedOption = 0,
    label: LabelOption = None,
) -> None:
    """Offer a game's campaigns to an assistant, as an MCP server on stdio, and record a scored run."""
    from f3_agents.storage.folder import RunFolder
    from f3_agents.text.campaigns import TextRun
    from f3_agents.text.importing import import_text
    from f3_agents.text.server import mcp_server
    from f3_envs.textgame import grid_game

    result = import_text(None, env, out, key_values("--set", settings), plan, seed, label)
    with RunFolder(out, result).locked():
        mcp_server(TextRun(out, result, grid_game(env), worlds)).run("stdio")
