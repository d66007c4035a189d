"""The `f3` command. Commands import what they need when they run, so that `--help` is quick."""

import gc
import importlib.metadata
import io
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

from f3_agents.cli import agents, audit, bench, compare, f3_agent, importing, limits, viewer, worlds
from f3_agents.cli.help import PlainCommand, PlainGroup
from f3_agents.cli.interrupts import exit_on_interrupt
from f3_envs.errors import F3Error

app = typer.Typer(
    cls=PlainGroup,
    help="F3 Suite: did your agent learn the game, or memorise the levels?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# By task. Each command is named by the start of its example.
COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Train an agent, or bring a trained one": {
        "list ppo --env IceSlide": agents.list_all,
        "train ppo --env SkylineRun --seed 1 --out runs/ppo": agents.train,
        "bench demo --out runs/demo": bench.bench,
        "import logs/sac/Pendulum-v1_1 --out runs/mine": importing.import_model,
        "serve Rulebook --out runs/assistant": importing.serve,
    },
    "Score and compare runs": {
        "score runs/ppo": compare.score,
        "compare runs/ppo dqn": compare.compare,
        "report runs/demo": bench.report,
    },
    "Examine one policy": {
        "eval Sokoban-f3 --worlds hard/validation/100..119": agents.evaluate,
        "audit Sokoban-ppo-raw": audit.audit,
        "limits runs/mine --env gym:Pendulum-v1 --vary g=2..20": limits.limits,
        "watch SkylineRun-ppo --world district-08": viewer.watch,
    },
    "Look at the games": {
        "play SkylineRun": viewer.play,
        "race SkylineRun-f3 SkylineRun-ppo --gif race.gif": viewer.race,
    },
    "Study the F3 agent": {
        "rules IceSlide-f3": f3_agent.rules,
        "ablate --games Sokoban --sections twists": f3_agent.ablate,
        "arc games --max-actions 500": f3_agent.arc,
    },
}
for _task, _commands in COMMANDS.items():
    for _example, _command in _commands.items():
        app.command(_example.split()[0], rich_help_panel=_task, epilog=f"Example: f3 {_example}")(_command)
app.add_typer(worlds.app, name="worlds", cls=PlainGroup, rich_help_panel="Look at the games")
for _info in (*app.registered_commands, *worlds.app.registered_commands):
    _info.cls = PlainCommand


def _print_version(asked: bool) -> None:
    if asked:
        print(f"f3-suite {importlib.metadata.version('f3-suite')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None: ...


def main() -> None:
    gc.set_threshold(20_000)  # importing torch and compiling make many objects, and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a level's title may hold what the terminal cannot show
        sys.stdout.reconfigure(errors="replace")
    try:
        with exit_on_interrupt(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
            app()
    except F3Error as error:
        if os.environ.get("F3_TRACEBACK"):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
