"""`f3 import`."""

from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import EnvArgOption, LabelOption, SetOption, key_values, names_in
from f3_agents.cli.output import command_line
from f3_agents.cli.serve import TextOption, imported_for_text
from f3_agents.results.stats.units import column_name, shown
from f3_envs.registry import GAMES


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
        str | None, typer.Option(metavar="FILE", help="What VecNormalize.save() wrote, or false.")
    ] = None,
    trained_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORLDS", help="All that it has met. Reset seeds 0 to 4 are train/0..4. May repeat."
        ),
    ] = None,
    deterministic: Annotated[
        bool | None,
        typer.Option(
            "--deterministic/--sample",
            help="By default, only discrete actions of PPO and its kin are sampled.",
        ),
    ] = None,
    check_score: Annotated[
        bool, typer.Option(help="Refuse an SB3 model that scores far less than it did in training.")
    ] = True,
    env_args: EnvArgOption = None,
    plan: Annotated[str, typer.Option(help="Whose validation and test worlds it is to play.")] = "procedural",
    seed: Annotated[
        int | None, typer.Option(help="Tells a method's runs apart. By default, the model's own.")
    ] = None,
    label: LabelOption = None,
    text: TextOption = False,
    settings: SetOption = None,
) -> None:
    """Make a run of a model that is already trained. Opening a model or a .pkl runs any code in it."""
    if imported_for_text(context):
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
    figure = shown(metric, validation.clean.of(metric))
    worlds = "validation worlds" if validation.label == "validation" else "the plan's training worlds"
    print(f"Imported {result.agent} for {result.env}. {column_name(metric)} on {worlds}: {figure}.")
    if (
        deterministic is None
        and (greedy := result.settings.get("deterministic")) is not None
        and "policy" in result.settings
    ):
        how, other = (
            ("takes its most likely action", "--sample")
            if greedy
            else ("samples its actions", "--deterministic")
        )
        print(f"The policy {how}. Pass {other} to change that.")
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
