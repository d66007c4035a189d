"""`f3 limits`."""

from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import AgentOption, FailBelowOption, JsonOption, PolicyEnvOption, SeedOption
from f3_agents.cli.output import print_json, print_sentences, showing
from f3_agents.results.stats.units import command_line
from f3_envs.errors import F3Error


def _number(text: str) -> float:
    return int(text) if text.strip().lstrip("+-").isdigit() else float(text)


def _ranges(texts: list[str]) -> dict[str, list[float]]:
    found = {}
    for text in texts:
        name, _, ends = map(str.strip, text.partition("="))
        if name in found:
            raise F3Error(f"--vary names {name} twice.")
        try:
            found[name] = list(map(_number, ends.split("..")))
        except ValueError:
            raise F3Error(f"--vary takes NAME=LOW..HIGH, such as g=2..20, not {text!r}.") from None
    return found


def limits(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="NAME=LOW..HIGH",
            help="An env argument, attr.PATH, or MuJoCo's mass, friction or motor. If all its values are "
            "integers, only integers are tried. May repeat.",
        ),
    ],
    env: PolicyEnvOption = None,
    agent: AgentOption = None,
    fail_below: FailBelowOption = None,
    max_failures: Annotated[
        float,
        typer.Option(help="The share of episodes that may fail. Halving it doubles the episodes played."),
    ] = 0.1,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Find the range of each env parameter in which a policy rarely fails, and its worst episodes."""
    from f3_agents.evaluation.limits.limits import limits as search
    from f3_agents.results import ranges

    varied = _ranges(vary)
    with showing("Searching"):
        found = search(
            run, varied, env=env, agent=agent, fail_below=fail_below, max_failures=max_failures, seed=seed
        )
    if as_json:
        return print_json(found.to_dict())
    for finding in ranges.findings(found):
        claim, _, evidence = finding.partition("\n")
        print_sentences([claim, f"  {evidence}".rstrip()])
    print_sentences([ranges.method(found)])
    for replay in found.replays:
        episode = ranges.episode_in_words(replay, found.return_name)
        print(f"{episode} To replay it:\n  {command_line(*replay.command)}")
    print_sentences([found.not_drawn and f"These episodes have no GIFs. {found.not_drawn}"])
    print(f"To write a report, run: {command_line('report', run)}")
