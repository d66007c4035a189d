"""`f3 audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from f3_agents.cli import options
from f3_agents.cli.options import key_values
from f3_agents.cli.output import percent, print_json, print_sentences, print_table, showing
from f3_agents.results.stats.units import column_name, shown
from f3_envs.game import Metric

if TYPE_CHECKING:
    from f3_agents.results.failures import Failures

PICTURE = Path("runs/audit-deaths.png")
STANDARD_TERMS = {"blind play": "random baseline", "blind replay": "replayed actions"}
MEANINGS = {
    "learned": "Gain over the random baseline on training worlds",
    "gap": "Gap: training worlds minus unseen worlds",
    "transfer": "Gain over the random baseline on unseen worlds",
    "sight": "Loss when the observation is frozen",
    "recovery": "Gain over replayed actions, in disturbed episodes",
}


def _print_failures(by_role: dict[str, "Failures"]) -> None:
    from f3_agents.results.failures import ACTIONS, CAUSES

    every = by_role.values()
    rows = [(words, *(own.causes[name] for own in every)) for name, words in CAUSES.items()]
    rows += [(words, *(percent(own.shares[name]) for own in every)) for name, words in ACTIONS.items()]
    print_table("Why it fails", ("Episodes and actions", *(f"On {role} worlds" for role in by_role)), rows)
    scores = [
        (kind, name, count, f"{percent(score.value)} ({percent(score.low)} to {percent(score.high)})")
        for kind, name, count, score in by_role["unseen"].scores
    ]
    print_table("Scores on unseen worlds", ("By", "Group", "Worlds", "RHAE (95% interval)"), scores)


def audit(
    policy: options.PolicyArgument,
    worlds: Annotated[
        list[str] | None, typer.Option(help="The policy's training worlds, if its file has no record.")
    ] = None,
    unseen: Annotated[
        list[str] | None,
        typer.Option(help="The worlds to take unseen levels from. By default, validation worlds."),
    ] = None,
    episodes: Annotated[
        int, typer.Option(help="About how many episodes to play in each condition, up to 512.")
    ] = 90,
    seed: options.SeedOption = 0,
    picture: Annotated[Path, typer.Option(help="The PNG file that shows where the policy fails.")] = PICTURE,
    env: options.PolicyEnvOption = None,
    env_args: options.EnvArgOption = None,
    agent: options.AgentOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find out whether a policy learned the game or memorised its worlds."""
    from f3_agents.evaluation.audit.audit import audit as run_audit

    with showing("Auditing"):
        found = run_audit(
            policy,
            env,
            train_worlds=worlds,
            unseen_worlds=unseen,
            episodes=episodes,
            seed=seed,
            env_args=key_values("--env-arg", env_args),
            agent=agent,
            picture=picture,
        )
    if as_json:
        return print_json(found.to_dict())
    settings = found.settings
    metric: Metric = "return" if settings["metric"] == "return" else "completion"
    print_sentences([f"Verdict: {found.verdict}. {found.reason}", found.remedy])
    # Rows that would read as a claim which the verdict cannot make are left to --json.
    hidden: tuple[str, ...] = ("unseen", "gap", "transfer") if settings["same_levels"] else ()
    words = dict(STANDARD_TERMS)
    if not settings["training_is_known"]:
        hidden, words = (*hidden, "gap", "learned"), words | {"training": "train split"}
    rows = [
        (
            ", ".join(words.get(part, part) for part in name.split(", ")),
            shown(metric, trial.mean_return if metric == "return" else trial.completion),
            "{:z.2f} ({:z.2f} to {:z.2f})".format(*trial.score),
        )
        for name, trial in found.trials.items()
        if not name.startswith(hidden)
    ]
    header = "Worlds and condition", column_name(metric, settings["return_name"]), "Score (95% interval)"
    print_table(f"\n{policy} on {settings['env']}", header, rows)
    differences = [
        (MEANINGS[name], "{:+z.2f} ({:+z.2f} to {:+z.2f})".format(*estimate))
        for name, estimate in found.evidence._asdict().items()
        if name not in hidden
    ]
    print_table("Evidence", ("Difference in score", "Estimate (95% interval)"), differences)
    if scale := settings["scale"]:
        unit = shown("return", scale["good"] - scale["blind"])
        print(f"The random baseline scores 0 on each world, and a return that is {unit} higher scores 1.")
    if found.failures:
        _print_failures({words.get(role, role): own for role, own in found.failures.items()})
    if settings["picture"]:
        print(f"{picture} shows where the policy fails.")
