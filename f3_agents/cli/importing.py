"""`f3 import` and `f3 serve`, which make runs of players that were trained elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import EnvArgOption, LabelOption, SeedOption, SetOption, key_values, names_in
from f3_agents.results.stats.units import column_name, command_line, shown
from f3_agents.storage.shipped import shipped_policies
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES


def _imported_for_text(context: typer.Context) -> bool:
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

    taken = ("settings", "seed") if is_text else ()
    for option in context.command.params:
        if option.name not in taken and given.get(option.name or "", option.default) != option.default:
            raise F3Error(f"{option.opts[0]} does not apply to {model}. Leave it out.")
    if is_text:
        settings = key_values("--set", given.get("settings"))
        result = import_text(model, env, Path(out), settings, plan, given.get("seed"), label)
    else:
        result = import_shipped(model, env, Path(out), plan, label)
    own = ["--agent", model] * bool(result.agent_source_sha256) + ["--env", env] * (result.env not in GAMES)
    print(f"Imported {result.agent} into {out}. To score it, run: {command_line('score', out, *own)}")
    return True


def import_model(
    context: typer.Context,
    model: Annotated[
        str,
        typer.Argument(
            help="A Stable-Baselines3 .zip, an RL Zoo folder, an ONNX or TorchScript file, "
            "FILE.py:NAME of a policy, chat:MODEL, or a shipped policy."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The run's folder.")],
    env: Annotated[
        str | None, typer.Option(help="A game, gym:ID or FILE.py:NAME. An RL Zoo folder names its own.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(help="The algorithm of a .zip, such as stable_baselines3:SAC.")
    ] = None,
    normalize: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The file that VecNormalize.save() wrote, or false for none."),
    ] = None,
    trained_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORLDS",
            help="All the worlds that it trained on. Reset seeds 0 to 4 are train/0..4. May repeat.",
        ),
    ] = None,
    deterministic: Annotated[
        bool | None,
        typer.Option(
            "--deterministic/--sample",
            help="Take the best action, or sample. By default, only on-policy SB3 models with discrete actions sample.",
        ),
    ] = None,
    check_score: Annotated[
        bool, typer.Option(help="Refuse an SB3 model that scores far less than it did in training.")
    ] = True,
    env_args: EnvArgOption = None,
    plan: Annotated[
        str, typer.Option(help="The plan that gives the validation and test worlds.")
    ] = "procedural",
    seed: Annotated[
        int | None, typer.Option(help="The seed of the run's episodes. By default, the model's own.")
    ] = None,
    label: LabelOption = None,
    text: Annotated[
        bool,
        typer.Option(
            "--text", help="The function is a text player: it takes chat messages and returns a string."
        ),
    ] = False,
    settings: SetOption = None,
) -> None:
    """Make a run of a model that is already trained. Opening a model or a .pkl runs any code in it."""
    if _imported_for_text(context):
        return
    from f3_agents.adapters.importing import import_policy
    from f3_agents.adapters.rl_zoo import ZooFolder, is_zoo_folder

    result = import_policy(
        model,
        env,
        out=out,
        trained_on=[name for text in trained_on for name in names_in(text)] if trained_on else None,
        agent=agent,
        normalize=False if str(normalize).lower() == "false" else normalize,
        deterministic=deterministic,
        check_score=check_score,
        env_args=key_values("--env-arg", env_args),
        plan=plan,
        seed=seed,
        label=label,
    ).outcome
    assert result.game is not None
    metric, validation = result.game.headline, result.validation
    heading, figure = column_name(metric, result.game.return_name), shown(metric, validation.clean.of(metric))
    worlds = "validation worlds" if validation.label == "validation" else "the plan's training worlds"
    print(f"Imported {result.agent} for {result.env}. {heading} on {worlds}: {figure}.")
    greedy = result.settings.get("deterministic")
    if deterministic is None and greedy is not None and "policy" in result.settings:
        how = (
            "takes its most likely action. Pass --sample"
            if greedy
            else "samples its actions. Pass --deterministic"
        )
        print(f"The policy {how} to change that.")
    if not trained_on:
        print("To measure memorisation too, name the worlds that it trained on with --trained-on.")
    if result.agent in ("Onnx", "TorchScript") and Path(model).is_file():
        agent = f"f3_agents.adapters.exported:{result.agent}"
    elif is_zoo_folder(Path(model).expanduser()):
        folder = ZooFolder(Path(model).expanduser())
        agent, env = agent or folder.agent, str(folder.env(env)[0])
    own = ["--agent", agent or model] if result.needs_agent else []
    own += [] if result.env in GAMES else ["--env", str(env)]
    print(f"Saved in {out}. To score it, run: {command_line('score', out, *own)}")


def serve(
    env: Annotated[str, typer.Argument(help="A grid game, such as Rulebook.")],
    out: Annotated[Path, typer.Option(help="The run's folder.")],
    worlds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The number of campaigns. By default, 15.")
    ] = None,
    plan: Annotated[
        str, typer.Option(help="The plan that gives the test worlds. `fresh` draws secret ones.")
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
