"""`f3 worlds show`, `solve` and `export`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from f3_agents.cli.options import EnvArgOption, EnvOption, JsonOption, key_values
from f3_agents.cli.output import print_json, print_table
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Unsolved
from f3_envs.registry import load_game
from f3_envs.worlds.sets import World, WorldSet

MAX_WORLDS = 10_000  # in one command

app = typer.Typer(help="Look at worlds, solve them, or save them as text or pictures.", no_args_is_help=True)
WorldsArgument = Annotated[list[str], typer.Argument(help="World names, ranges or level files.")]


def _worlds(env: str, names: list[str]) -> WorldSet:
    worlds = WorldSet(load_game(env), names)
    if len(worlds) > MAX_WORLDS:
        raise F3Error(f"That is {len(worlds):,} worlds, and the limit is {MAX_WORLDS:,}. Name fewer.")
    return worlds


def _described(world: World) -> dict[str, Any]:
    return {"world": world.name, "title": world.level.title, "tier": world.tier, "digest": world.digest}


@app.command()
def show(worlds: WorldsArgument, env: EnvOption, as_json: JsonOption = False) -> None:
    """Print worlds in the game's level format, with any rules of their own in words."""
    chosen = _worlds(env, worlds)
    game, found = chosen.game, list[dict[str, Any]]()
    for world in chosen:
        level = world.level
        found.append(
            _described(world)
            | {"text": game.format(level), "rules": game.rule_names(level), "legend": game.legend(level)}
            | {"rules_in_words": game.rules_in_words(level)}
        )
    if as_json:
        return print_json(found)
    for row in found:
        words = "".join(f"; {line}\n" for line in row["rules_in_words"])
        print(f"; {row['world']}  digest {row['digest']}\n{words}{row['text'].rstrip()}\n")


@app.command()
def solve(
    worlds: WorldsArgument, env: EnvOption, env_args: EnvArgOption = None, as_json: JsonOption = False
) -> None:
    """Find actions that win each world: on grids, the fewest. Exits with 1 if any is left unsolved."""
    chosen = _worlds(env, worlds)
    engine = chosen.game.engine(**key_values("--env-arg", env_args))
    found: list[dict[str, Any]] = []
    for world in chosen:
        row = _described(world)
        try:
            actions = [int(action) for action in engine.solve(world.level)]
            found.append(row | {"actions": actions, "reference_actions": engine.reference(world.level)})
        except Unsolved as reason:
            found.append(row | {"actions": None, "reference_actions": None, "reason": str(reason)})
    if as_json:
        print_json(found)
    else:
        rows = [
            (row["world"], row["title"], "-", row["reason"])
            if row["actions"] is None
            else (row["world"], row["title"], len(row["actions"]), " ".join(map(str, row["actions"])))
            for row in found
        ]
        count = "Fewest actions" if chosen.game.has_references else "Actions"
        print_table(chosen.game.name, ("World", "Title", count, "Solution"), rows)
    if any(row["actions"] is None for row in found):
        raise typer.Exit(1)


def _refuse_to_replace(paths: Iterable[Path]) -> None:
    for path in filter(Path.exists, paths):
        raise F3Error(f"{path} exists. Choose another name, or add --force to replace it.")


def _export_for_arc(worlds: WorldSet, form: str, out: Path, env_args: dict[str, Any], force: bool) -> None:
    from f3_agents.storage.files import write_atomically
    from f3_envs.outside.arc_export import arc_files

    if form != "arc":
        raise unknown("format", form, ["arc"])
    files = {out / path: text for path, text in arc_files(worlds, env_args).items()}
    _refuse_to_replace([] if force else files)
    for path, text in files.items():
        write_atomically(path, text.encode())
    count = len(files) // 2
    print(
        f"Saved {count:,} game{'s' * (count > 1)} in {out}. Give the toolkit that folder as environments_dir."
    )


@app.command()
def export(
    worlds: WorldsArgument,
    env: EnvOption,
    out: Annotated[
        Path, typer.Option(help="A .txt file for all levels, a .png for one, or a folder for both.")
    ],
    env_args: EnvArgOption = None,
    form: Annotated[
        str | None,
        typer.Option("--format", help="arc: a folder of campaigns, for the official ARC-AGI-3 toolkit."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Save worlds as level text that `worlds=` reads back, as PNG pictures, or as ARC-AGI-3 games."""
    from f3_agents.storage.files import write_atomically
    from f3_envs.pictures import enlarged, png

    chosen = _worlds(env, worlds)
    if form is not None:
        return _export_for_arc(chosen, form, out, key_values("--env-arg", env_args), force)
    engine, kind = chosen.game.engine(**key_values("--env-arg", env_args)), out.suffix.lower()
    if kind == ".png" and len(chosen) > 1:
        raise F3Error(f"A PNG holds one world, not {len(chosen)}. Give --out a folder.")
    if kind and kind not in (".png", ".txt", ".xsb", ".sok") and not out.is_dir():
        raise F3Error(f"Cannot export to a {kind} file. Give --out a .txt file, a .png file or a folder.")
    is_folder = not kind or out.is_dir()
    pictures = {out: chosen[0]} if kind == ".png" else {}
    if is_folder:
        pictures = {
            out / f"{k:04}-{re.sub(r'[^A-Za-z0-9]+', '-', w.name)[-60:]}.png": w for k, w in enumerate(chosen)
        }
    texts = [out / "levels.txt"] if is_folder else [] if pictures else [out]
    _refuse_to_replace([] if force else [*texts, *pictures])
    for path in texts:
        write_atomically(
            path, "\n".join(chosen.game.format(w.level).rstrip() + "\n" for w in chosen).encode()
        )
    for path, world in pictures.items():
        write_atomically(path, png(enlarged(engine.overview(world.level), 384)))
    print(f"Saved {len(chosen):,} world{'s' * (len(chosen) > 1)} in {out}")
