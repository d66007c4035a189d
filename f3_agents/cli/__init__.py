"""The `f3` command. Commands import what they need when they run, so that `--help` is quick."""

import gc
import importlib.metadata
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from f3_agents.cli import ablate, agents, arc, audit, bench, compare, importing, limits, serve, viewer, worlds
from f3_agents.cli.interrupts import exit_on_interrupt
from f3_envs.errors import F3Error

app = typer.Typer(
    help="F3 Suite: did your agent learn the game, or memorise the levels?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(agents.list_all)
app.command("train")(agents.train)
app.command("import")(importing.import_model)
app.command("eval")(agents.evaluate)
app.command("score")(compare.score)
app.command("compare")(compare.compare)
app.command("limits")(limits.limits)
app.command("serve")(serve.serve)
app.command("rules")(agents.rules)
app.command("audit")(audit.audit)
app.command("play")(viewer.play)
app.command("watch")(viewer.watch)
app.command("race")(viewer.race)
app.command("bench")(bench.bench)
app.command("report")(bench.report)
app.command("ablate")(ablate.ablate)
app.command("arc")(arc.arc)
app.add_typer(worlds.app, name="worlds")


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
