"""`f3 audit`."""

from pathlib import Path
from typing import Annotated

import typer

from f3_agents.cli.options import (
    AgentOption,
    EnvArgOption,
    JsonOption,
    PolicyArgument,
    PolicyEnvOption,
    SeedOption,
    key_values,
)
from f3_agents.cli.output import percent, print_json, print_table, showing
from f3_agents.results.stats.units import shown


def audit(
    policy: PolicyArgument,
    worlds: Annotated[
        list[str] | None, typer.Option(help="Its training worlds, if the file has no record.")
    ] = None,
    episodes: Annotated[int, typer.Option(help="About this many in each condition, up to 512.")] = 90,
    seed: SeedOption = 0,
    picture: Annotated[Path, typer.Option(help="Where to draw its deaths.")] = Path("runs/audit-deaths.png"),
    env: PolicyEnvOption = None,
    env_args: EnvArgOption = None,
    agent: AgentOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find out whether a policy learned the game or memorised its worlds."""
    from f3_agents.evaluation.audit.audit import audit as run_audit
    from f3_agents.evaluation.audit.verdict import MEANINGS

    options = key_values("--env-arg", env_args)
    with showing("Auditing"):
        found = run_audit(
            policy,
            env,
            train_worlds=worlds,
            episodes=episodes,
            seed=seed,
            env_args=options,
            agent=agent,
            picture=picture,
        )
    if as_json:
        return print_json(found.to_dict())
    header = ["Worlds and condition", "Completed", "Score (95%)"]
    rows = [
        [name, percent(trial.completion), "{:.2f} ({:.2f} to {:.2f})".format(*trial.score)]
        for name, trial in found.trials.items()
    ]
    if found.settings["beside_completion"] == "return":
        header.append("Return")
        rows = [
            [*row, shown("return", t.mean_return)] for row, t in zip(rows, found.trials.values(), strict=True)
        ]
    if scale := found.settings["scale"]:
        header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    print_table(f"{policy} on {found.settings['env']}", header, rows)
    evidence = [
        (MEANINGS[k], "{:+.2f} ({:+.2f} to {:+.2f})".format(*e)) for k, e in found.evidence._asdict().items()
    ]
    print_table("Evidence", ("Difference in score", "Estimate (95%)"), evidence)
    if scale:
        print(
            f"A score of 0 is a return of {shown('return', scale['blind'])}, and 1 of {shown('return', scale['good'])}."
        )
    for text in (found.settings["metric_reason"], found.settings["doubt"]):
        if text and text != found.reason:
            print(text)
    if not found.settings["training_is_known"]:
        print("The worlds called training are the plan's, which this policy need not have met.")
    if not found.settings["unseen_is_certain"]:
        print("No record shows that the unseen worlds played no part in its training or selection.")
    if not found.settings["tiers_match"]:
        print("Levels without a tier were compared with medium worlds, so the gap may reflect difficulty.")
    for condition in found.settings["left_out"]:
        print(f"Left out, since this game cannot do it: {condition}.")
    if found.settings["picture"]:
        print(f"Its deaths are drawn in {picture}")
    print(f"Verdict: {found.verdict}. {found.reason} {found.remedy}".strip())
