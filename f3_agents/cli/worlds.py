"""`f3 worlds show`, `solve` and `export`."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from f3_agents.cli.options import EnvArgOption, EnvOption, JsonOption, key_values
from f3_agents.cli.output import print_json, print_table
from f3_agents.results.stats.units import counted
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Unsolved
from f3_envs.registry import load_game
from f3_envs.worlds.sets import World, WorldSet

MAX_WORLDS = 10_000  # in one command

_SHOW = "Example: f3 worlds show --env Sokoban hard/train/7"
app = typer.Typer(help="Print worlds, solve them, or save them as files.", epilog=_SHOW, no_args_is_help=True)
WorldsArgument = Annotated[list[str], typer.Argument(help="World names, ranges or level files.")]


def _worlds(env: str, names: list[str]) -> WorldSet:
    worlds = WorldSet(load_game(env), names)
    if len(worlds) > MAX_WORLDS:
        raise F3Error(f"You named {len(worlds):,} worlds, and the limit is {MAX_WORLDS:,}. Name fewer.")
    return worlds


def _described(world: World) -> dict[str, Any]:
    return {"world": world.name, "title": world.level.title, "tier": world.tier, "digest": world.digest}


@app.command(epilog=_SHOW)
def show(worlds: WorldsArgument, env: EnvOption, as_json: JsonOption = False) -> None:
    """Print worlds in the game's level format. On Rulebook, also print each world's rules in words."""
    chosen = _worlds(env, worlds)
    game = chosen.game
    parts: dict[str, Callable[[Any], Any]] = {
        "text": game.format,
        "rules": game.rule_names,
        "legend": game.legend,
        "rules_in_words": game.rules_in_words,
    }
    found = [_described(world) | {key: part(world.level) for key, part in parts.items()} for world in chosen]
    if as_json:
        return print_json(found)
    for row in found:
        words = "".join(f"; {line}\n" for line in row["rules_in_words"])
        print(f"; {row['world']}  digest {row['digest']}\n{words}{row['text'].rstrip()}\n")


@app.command(epilog="Example: f3 worlds solve --env Sokoban easy/train/0..4")
def solve(
    worlds: WorldsArgument, env: EnvOption, env_args: EnvArgOption = None, as_json: JsonOption = False
) -> None:
    """Print a solution of each world, which on grid games is a shortest one. Exit with 1 if a world is unsolved."""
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


def _level_files(worlds: WorldSet, out: Path) -> Mapping[Path, str | World]:
    """Each file's text, or the world that it is a picture of."""
    kind = out.suffix.lower()
    if kind == ".png" and len(worlds) > 1:
        raise F3Error(f"A PNG holds one world, not {len(worlds)}. Give --out a folder.")
    if kind and kind not in (".png", ".txt", ".xsb", ".sok") and not out.is_dir():
        raise F3Error(f"Cannot export to a {kind} file. Give --out a .txt file, a .png file or a folder.")
    text = "\n".join(worlds.game.format(world.level).rstrip() + "\n" for world in worlds)
    if kind and not out.is_dir():
        return {out: worlds[0] if kind == ".png" else text}
    files: dict[Path, str | World] = {out / "levels.txt": text}
    for number, world in enumerate(worlds):
        files[out / f"{number:04}-{re.sub(r'[^A-Za-z0-9]+', '-', world.name)[-60:]}.png"] = world
    return files


@app.command(epilog="Example: f3 worlds export --env Sokoban hard/train/0..9 --out levels")
def export(
    worlds: WorldsArgument,
    env: EnvOption,
    out: Annotated[
        Path,
        typer.Option(help="A .txt file for the levels, a .png file for one picture, or a folder for both."),
    ],
    env_args: EnvArgOption = None,
    form: Annotated[
        str | None,
        typer.Option("--format", help="With arc, write a folder of campaigns for the ARC-AGI-3 toolkit."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Save worlds as level files, as PNG pictures, or as ARC-AGI-3 games."""
    from f3_agents.storage.files import write_atomically
    from f3_envs.outside.arc_export import arc_files
    from f3_envs.pictures import enlarged, png

    chosen, given = _worlds(env, worlds), key_values("--env-arg", env_args)
    if form is None:
        files, done = _level_files(chosen, out), f"{counted(len(chosen), 'world')} in {out}"
    elif form == "arc":
        files = {out / path: text for path, text in arc_files(chosen, given).items()}
        games = counted(len(files) // 2, "game")
        done = f"{games} in {out}. Give the toolkit that folder as environments_dir."
    else:
        raise unknown("format", form, ["arc"])
    engine = chosen.game.engine(**({} if form else given))
    for path in filter(Path.exists, () if force else files):
        raise F3Error(f"{path} exists. Choose another name, or add --force to replace it.")
    for path, own in files.items():
        content = own.encode() if isinstance(own, str) else png(enlarged(engine.overview(own.level), 384))
        write_atomically(path, content)
    print(f"Saved {done}")
