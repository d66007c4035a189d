"""`f3 ablate`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import JsonOption, SeedOption
from f3_agents.cli.output import print_json, progress_bar


def _names(given: list[str] | None) -> list[str]:
    return [name.strip() for text in given or () for name in text.split(",")]


def ablate(
    games: Annotated[
        list[str] | None, typer.Option(metavar="NAME,NAME", help="Grid games. By default, all but Rulebook.")
    ] = None,
    sections: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME,NAME",
            help="Any of campaigns, variants, factorial, novelty, twists, actions and cost. By default, all.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(help="Times that each game's classic campaign is played.")] = 5,
    campaigns: Annotated[int, typer.Option(help="Generated easy-medium-hard campaigns a game.")] = 20,
    seed: SeedOption = 0,
    workers: Annotated[int, typer.Option(help="Processes. They change no figure but the times.")] = 1,
    out: Annotated[
        Path | None, typer.Option(help="A folder for every campaign's trajectory, as JSONL.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Switch the F3 controller's parts on and off, in campaigns from a blank memory."""
    from f3_agents.analysis import ablation

    study = ablation.ablate(
        _names(games),
        _names(sections),
        seeds=seeds,
        campaigns=campaigns,
        seed=seed,
        workers=workers,
        out=out,
        progress=functools.partial(progress_bar, "Campaigns"),
    )
    if as_json:
        return print_json(study)
    print(ablation.to_markdown(study))
