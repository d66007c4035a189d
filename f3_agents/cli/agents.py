"""`f3 list`, `f3 train` and `f3 eval`."""

import contextlib
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from f3_agents.agents.registry import AGENTS, STOCK_ALGORITHMS
from f3_agents.cli import options
from f3_agents.cli.interrupts import resumable
from f3_agents.cli.options import key_values
from f3_agents.cli.output import percent, print_json, print_table, progress_bar, showing
from f3_agents.results.stats.units import command_line, shown
from f3_agents.storage.shipped import shipped_policies
from f3_envs.game import METRIC_NAMES, Game, Metric, heading
from f3_envs.registry import GAMES, load_game, short_name
from f3_envs.worlds.plans import PRESETS

if TYPE_CHECKING:
    from f3_agents.storage.records import Candidate, Validation

_PLAYS = {"grid": "grids", "tiles": "Skyline Run", "plain": "your own env"}
_EXPOSURES = {
    "train": "met in training",
    "validation": "used to select the checkpoint",
    "twin": "near-duplicates",
    "unseen": "unseen",
    "unknown": "not known to be unseen",
}


def _list_settings(agent: str, env: str) -> None:
    from f3_agents.agents.loading import make_agent

    game = load_game(env)
    ready = make_agent(agent, game, {})
    fields = getattr(getattr(ready.agent, "Settings", None), "model_fields", {})
    kinds = type(ready.agent).Settings.__mro__ if fields else ()  # type: ignore[attr-defined]

    def meaning(key: str) -> str:
        """A setting whose default an agent overrides is explained where it was first defined."""
        texts = (getattr(kind, "model_fields", {}).get(key) for kind in kinds)
        text = next((field.description for field in texts if field and field.description), "")
        return " ".join(text.split())

    rows = [(key, json.dumps(value), meaning(key)) for key, value in ready.settings.items()]
    print_table(f"Settings of {ready.name} on {game.name}", ("Setting", "Default", "Meaning"), rows)


def list_all(
    agent: Annotated[str | None, typer.Argument(help="List this agent's settings instead.")] = None,
    env: options.EnvOption = "SkylineRun",
) -> None:
    """List the envs, agents, plans and shipped policies, or one agent's settings."""
    if agent is not None:
        return _list_settings(agent, env)
    envs = [(env_id, short_name(env_id)) for env_id in GAMES]
    print_table("Envs (or your own, as gym:ID, gym:MODULE:ID or FILE.py:NAME)", ("Id", "Short name"), envs)
    rows = [(name, ", ".join(_PLAYS[v] for v in own.views), own.summary) for name, own in AGENTS.items()]
    print_table("Agents (or your own, as FILE.py:Class)", ("Name", "Plays", "What it is"), rows)
    print(f"Plans: {', '.join(PRESETS)}, or a TOML file")
    print(f"Shipped policies: {', '.join(shipped_policies())}")


def train(
    agent: Annotated[
        str,
        typer.Argument(help="A name from `f3 list`, FILE.py:Class, module:Class or stable_baselines3:PPO."),
    ],
    env: options.EnvOption,
    plan: Annotated[
        str, typer.Option(help="The worlds to use: a plan from `f3 list`, or a TOML file.")
    ] = "procedural",
    seed: options.SeedOption = 0,
    budget: Annotated[int, typer.Option(help="Training steps.")] = 2_000_000,
    out: Annotated[Path | None, typer.Option(help="The run's folder. By default, it is under runs/.")] = None,
    label: options.LabelOption = None,
    boundaries: Annotated[int, typer.Option(help="The number of trained checkpoints to select among.")] = 10,
    settings: options.SetOption = None,
    env_args: options.EnvArgOption = None,
    start_from: Annotated[Path | None, typer.Option("--from", help="A policy to continue from.")] = None,
    device: Annotated[str, typer.Option(help="The torch device, for agents such as ppo-raw.")] = "cpu",
    threads: Annotated[
        int, typer.Option(help="Threads for torch and NumPy. Another number can give other weights.")
    ] = 1,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Log each checkpoint to TensorBoard, in the run's folder.")
    ] = False,
) -> None:
    """Train an agent, and save its best checkpoint. Repeat the command to resume an interrupted run."""
    with resumable(), contextlib.ExitStack() as stack:
        from f3_agents.adapters.tensorboard import tensorboard_log
        from f3_agents.training.preparation import prepare
        from f3_agents.training.train import execute

        prepared = prepare(
            agent,
            env,
            plan=plan,
            seed=seed,
            budget=budget,
            settings=key_values("--set", settings),
            env_args=key_values("--env-arg", env_args),
            start_from=start_from,
            device=device,
            threads=threads,
            boundaries=boundaries,
            label=label,
        )
        name, game = prepared.ready.name, prepared.game
        usual = re.sub(r'[/:\\<>"|?*]', "-", f"{label or name}-{game.name}-{prepared.plan.name}-{seed}")
        out = out or Path("runs", usual)
        log = stack.enter_context(tensorboard_log(out / "tensorboard", budget)) if tensorboard else None

        def report(boundary: "Candidate") -> None:
            print(f"{boundary.steps:>12,} steps: {_scores(boundary.validation, game)}", file=sys.stderr)
            if log:
                log(boundary.row(game.detail))

        bar = stack.enter_context(progress_bar(f"{name} on {game.name}"))
        result = execute(prepared, out, report, bar).outcome
    print(f"Used {result.steps_used:,} steps and {result.cpu_seconds:,.0f} s of CPU time.")
    seeds, levels = result.worlds_trained, result.levels_trained
    if not game.compiled and levels != seeds:
        print(f"Its {seeds:,} training seeds gave only {levels:,} distinct levels.")
    print(f"Selected the checkpoint at {result.selected_at:,} steps: {_scores(result.validation, game)}")
    if result.selected_untrained:
        print("The policy did not improve during training, so this is its untrained checkpoint.")
    own = [] if prepared.ready.built_in or name in STOCK_ALGORITHMS else ["--agent", agent]
    own += [] if result.env in GAMES else ["--env", env]
    print(f"Saved in {out}. For its scores on unseen and shifted worlds: {command_line('score', out, *own)}")


def _beside_completion(detail: Metric) -> list[Metric]:
    return [detail] if detail == "return" else list(dict.fromkeys(("progress", detail)))


def _scores(validation: "Validation", game: Game) -> str:
    clean, sticky, detail = validation.clean, validation.sticky, game.detail
    if game.headline == "return":
        usual, disturbed = (shown("return", totals.mean_return) for totals in (clean, sticky))
        return f"{validation.label} {game.return_name} {usual} (sticky {disturbed})"
    more = (f", {METRIC_NAMES[own]} {shown(own, clean.of(own))}" for own in _beside_completion(detail))
    completed = f"completed {percent(clean.completion)} (sticky {percent(sticky.completion)})"
    return f"{validation.label} {completed}{''.join(more)}"


def evaluate(
    policy: options.PolicyArgument,
    split: Annotated[
        str | None, typer.Option(help="The plan's worlds to play: train, validation (the default) or test.")
    ] = None,
    worlds: Annotated[
        list[str] | None, typer.Option(help="Worlds to play instead of a split. You can repeat this flag.")
    ] = None,
    more_worlds: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    sticky: Annotated[float | None, typer.Option(help="The chance that the last action repeats.")] = None,
    episodes: Annotated[int, typer.Option(help="Episodes on each world.")] = 3,
    seed: options.SeedOption = 0,
    env: options.PolicyEnvOption = None,
    env_args: options.EnvArgOption = None,
    agent: options.AgentOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Play a policy on its plan's validation worlds, or on any others."""
    from f3_agents.evaluation.evaluate import evaluate as run_evaluation
    from f3_agents.storage.conditions import Conditions

    if more_worlds and not worlds:
        raise typer.BadParameter(f"unexpected {more_worlds[0]!r}. Put --worlds before the names of worlds.")
    with showing("Playing"):
        found = run_evaluation(
            policy,
            env,
            worlds=[*worlds, *(more_worlds or [])] if worlds else None,
            split=split,
            sticky=sticky,
            episodes=episodes,
            seed=seed,
            env_args=key_values("--env-arg", env_args),
            agent=agent,
        )
    scores, metrics = found.to_dict(), _beside_completion(found.detail)
    if as_json:
        return print_json(scores)
    used = scores["settings"]
    groups = {**scores["by_tier"], "total": scores}
    groups |= {f"level {number}": group for number, group in enumerate(scores["by_level"], 1)}
    groups |= {_EXPOSURES[mark]: group for mark, group in scores["by_exposure"].items()}
    rows = [
        (
            name,
            g["worlds"],
            f"{g['completed']}/{g['played']}",
            *(shown(m, g[m]) for m in ("completion", *metrics)),
        )
        for name, g in groups.items()
    ]
    where = f"the {used['split']} worlds of {used['plan']}" if used["split"] else "the chosen worlds"
    title = f"{used['agent']} on {used['env']}, {where}, sticky {used['sticky']:g}"
    names = [used["return_name"].capitalize() if own == "return" else heading(own) for own in metrics]
    print_table(title, ("", "Worlds", "Completed", "Share", *names), rows)
    print(f"Conditions: {Conditions(**used['conditions']) if used['conditions'] else 'not recorded'}")
    if used["env_args"].keys() - set(Game.ignored_options):
        print(f"Env arguments: {json.dumps(used['env_args'])}")
    if used["split"] == "test":
        is_partial = len(found.tiers) < len(scores["by_tier"])
        covered = f" The total covers the tiers {', '.join(found.tiers)}." * is_partial
        print(f"The tiers and the total count only unseen worlds.{covered} {found.notice}".strip())
