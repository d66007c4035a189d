"""`f3 arc`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import JsonOption, SeedOption, SetOption, key_values
from f3_agents.cli.output import print_json, print_table


def arc(
    games_dir: Annotated[
        Path, typer.Argument(help="A folder of games. Loading a game runs its Python file.")
    ],
    games: Annotated[str | None, typer.Option(metavar="ID,ID", help="Only these games.")] = None,
    agent: Annotated[str, typer.Option(help="f3, random, or your own as FILE.py:Class.")] = "f3",
    max_actions: Annotated[int, typer.Option(help="Actions a game, resets included.")] = 1000,
    max_seconds: Annotated[
        float | None,
        typer.Option(help="Seconds a game. One that takes longer is stopped, and listed as failed."),
    ] = None,
    seed: SeedOption = 0,
    settings: SetOption = None,
    out: Annotated[Path, typer.Option(help="The folder for recordings.")] = Path("runs/arc"),
    gif: Annotated[
        Path | None, typer.Option(help="Draw F3's play of one game, with what it believes, in this file.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Play local ARC-AGI-3 games, offline, once each. Exits with 1 if any crashed or was stopped."""
    from f3_agents.analysis.arc import play_folder
    from f3_agents.zoo.f3.grid.decision import Glimpse

    glimpses: list[Glimpse] = []
    result = play_folder(
        games_dir,
        [name.strip() for name in games.split(",") if name.strip()] if games else None,
        agent=agent,
        settings=key_values("--set", settings),
        max_actions=max_actions,
        max_seconds=max_seconds,
        seed=seed,
        recordings=out,
        watch=glimpses.append if gif else None,
        log=lambda line: print(line, file=sys.stderr),
    )
    if gif and glimpses:
        from f3_agents.viewer.beliefs import save_gif

        save_gif(gif, result["games"][0]["game"], glimpses)
    if as_json:
        print_json(result)
    else:
        rows = [
            (
                game["game"],
                f"{game['levels_completed']}/{game['levels_total']}",
                game["actions"],
                " ".join(map(str, game["level_actions"])),
                "-" if game["score"] is None else f"{game['score']:.1f}",
                game["error"] or "",
            )
            for game in result["games"]
        ]
        print_table(
            f"{agent} on {games_dir}",
            ("Game", "Levels", "Actions", "By level", "Toolkit's score", "Error"),
            rows,
        )
        print(
            f"{result['levels_completed']} of {result['levels_total']} levels, with "
            f"{result['actions_on_completed_levels']:,} actions spent on them. Recordings are in {out}"
        )
    if any(game["error"] for game in result["games"]):
        raise typer.Exit(1)
