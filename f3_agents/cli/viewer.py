"""`f3 play`, `f3 watch` and `f3 race`."""

from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli import options
from f3_agents.cli.options import key_values
from f3_agents.cli.output import print_json, print_table
from f3_envs.errors import F3Error
from f3_envs.registry import load_game
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import WorldSet

RACE_WORLD, RACE_GIF = "medium/validation/100", Path("runs/race.gif")
StickyOption = Annotated[float, typer.Option(help="The probability that the last action repeats.")]


def play(
    env: Annotated[str, typer.Argument(metavar="ID", help="An env id, or a game's name.")],
    worlds: Annotated[
        list[str] | None,
        typer.Option(
            "--worlds", "--world", help="The default is the authored worlds, then ten of each tier."
        ),
    ] = None,
    seed: options.SeedOption = 0,
    env_args: options.EnvArgOption = None,
) -> None:
    """Play a game in a window, with no time limit. The window lists the keys."""
    from f3_agents.evaluation.options import check_env_args
    from f3_agents.viewer.play import play as open_window

    game = load_game(env)
    generated = (str(Span(tier, "train", 0, 9)) for tier in game.training_tiers)
    chosen = WorldSet(game, worlds or [*game.authored_names, *generated])
    given = check_env_args(key_values("--env-arg", env_args))
    open_window(chosen, seed, given, lambda line: print(line, flush=True))


def watch(
    policy: options.PolicyArgument,
    world: Annotated[
        str | None, typer.Option("--world", "--worlds", help="One world. The default is a validation world.")
    ] = None,
    gif: Annotated[
        Path | None, typer.Option("--gif", "--out", help="Write a GIF instead of opening a window.")
    ] = None,
    sight: Annotated[
        bool, typer.Option("--sight", help="On Skyline Run, outline what the agent observes.")
    ] = False,
    blank: Annotated[bool, typer.Option("--blank", help="Start an f3 grid policy with no memory.")] = False,
    sticky: StickyOption = 0.0,
    seed: options.SeedOption = 0,
    env: options.PolicyEnvOption = None,
    env_args: options.EnvArgOption = None,
    agent: options.AgentOption = None,
) -> None:
    """Watch a policy play one episode. An f3 policy's rules are shown beside the game as they change."""
    from f3_agents.evaluation.player import make_player
    from f3_agents.viewer.watch import Episode, forgetful, present

    player = make_player(policy, env, key_values("--env-arg", env_args), agent)
    world = world or str(Span(player.game.usual_tier, "validation", 100, 100))
    worlds = player.plan().named_worlds(player.game, world)
    episode = Episode(forgetful(player) if blank else player, worlds, seed, sticky, sight)
    present(episode, player.game.render_fps, f"F3 Suite: {policy}", gif)
    print("\n".join(episode.outcomes or [f"{world}: stopped"]) + (f". Saved {gif}" if gif else ""))


def race(
    policies: Annotated[
        list[str], typer.Argument(metavar="POLICY...", help="Two to eight Skyline Run policies.")
    ],
    world: Annotated[str, typer.Option("--world", "--worlds", help="The world to race in.")] = RACE_WORLD,
    gif: Annotated[Path, typer.Option("--gif", "--out", help="Where to write the replay.")] = RACE_GIF,
    ghosts: Annotated[bool, typer.Option("--ghosts", help="Runners pass through each other.")] = False,
    sticky: StickyOption = 0.0,
    seed: options.SeedOption = 0,
    agents: Annotated[
        list[str] | None,
        typer.Option("--agent", metavar="FILE.py:Class", help="Give it once for each agent of your own."),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Race policies in one world, and write a GIF. Finishers are placed by time, and the others by progress."""
    from f3_agents.evaluation.player import make_player
    from f3_agents.storage.policyfile import read_recipe
    from f3_agents.viewer.race import Race, outcome
    from f3_agents.viewer.watch import present

    if not 2 <= len(policies) <= 8:
        raise F3Error(f"A race takes 2 to 8 policies, not {len(policies)}. You may name a policy twice.")
    own = {target.rpartition(":")[2]: target for target in agents or []}
    players = [make_player(path, "SkylineRun", None, own.get(read_recipe(path).agent)) for path in policies]
    contest = Race(policies, players, world, seed, ghosts=ghosts, sticky=sticky)
    present(contest, players[0].game.render_fps, "", gif)
    standings = sorted(contest.standings(), key=lambda row: row["place"])
    if as_json:
        return print_json({"gif": str(gif), "standings": standings})
    rows = [(row["place"], row["policy"], outcome(row), row["deaths"]) for row in standings]
    print_table(standings[0]["world"], ("Place", "Policy", "Result", "Deaths"), rows)
    print(f"Saved {gif}")
