"""The commands that study the F3 agent: `f3 rules`, `f3 ablate` and `f3 arc`."""

import functools
import sys
from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import JsonOption, PolicyArgument, SeedOption, SetOption, key_values, names_in
from f3_agents.cli.output import print_json, print_table, progress_bar
from f3_envs.errors import F3Error


def rules(policy: PolicyArgument) -> None:
    """Print what an f3 policy has learned, as readable rules."""
    from f3_agents.storage.policyfile import load_policy

    loaded = load_policy(policy)
    if not hasattr(loaded.policy, "describe"):
        raise F3Error(f"Only the f3 agent's policies hold rules, and this one is {loaded.recipe.agent}'s.")
    print("\n".join(loaded.policy.describe()) or "It has learned no rules.")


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
    seeds: Annotated[int, typer.Option(help="How often to play each game's three classic levels.")] = 5,
    campaigns: Annotated[int, typer.Option(help="How many generated campaigns to play in each game.")] = 20,
    seed: SeedOption = 0,
    workers: Annotated[int, typer.Option(help="How many processes to use. No score depends on it.")] = 1,
    out: Annotated[
        Path | None, typer.Option(help="Save every action of every campaign in this folder, as JSONL.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Switch the F3 controller's parts on and off, in campaigns from a blank memory."""
    from f3_agents.analysis import ablation

    study = ablation.ablate(
        names_in(",".join(games or ())),
        names_in(",".join(sections or ())),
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


def arc(
    games_dir: Annotated[
        Path, typer.Argument(help="A folder of games. Loading a game runs its Python file.")
    ],
    games: Annotated[str, typer.Option(metavar="ID,ID", help="Play only these games.")] = "",
    agent: Annotated[str, typer.Option(help="The player: f3, random, or your own as FILE.py:Class.")] = "f3",
    max_actions: Annotated[
        int, typer.Option(help="The limit on actions in each game, with restarts.")
    ] = 1000,
    max_seconds: Annotated[
        float | None,
        typer.Option(
            help="Stop a game that takes longer, and list it as failed. On F3's first play, this time includes "
            "about a minute of compiling."
        ),
    ] = None,
    seed: SeedOption = 0,
    settings: SetOption = None,
    out: Annotated[Path, typer.Option(help="The folder for recordings, in the toolkit's format.")] = Path(
        "runs/arc"
    ),
    gif: Annotated[
        Path | None, typer.Option(help="Save a GIF of one game, with F3's objects, rules and goal.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Play each ARC-AGI-3 game in a folder once, offline. Exits with 1 if any crashed or was stopped."""
    from f3_agents.analysis.arc import play_folder
    from f3_agents.zoo.f3.grid.decision import Glimpse

    glimpses: list[Glimpse] = []
    result = play_folder(
        games_dir,
        names_in(games),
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
            ("Game", "Levels", "Actions", "Actions by level", "Toolkit's score", "Error"),
            rows,
        )
        print(
            f"It completed {result['levels_completed']} of {result['levels_total']} levels, with "
            f"{result['actions_on_completed_levels']:,} actions spent on them. Recordings are in {out}"
        )
    if any(game["error"] for game in result["games"]):
        raise typer.Exit(1)
