"""`f3 score` and `f3 compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from f3_agents.cli.options import (
    AgentOption,
    JsonOption,
    LabelOption,
    PolicyEnvOption,
    ReuseOption,
    WorkersOption,
    key_values,
    names_in,
)
from f3_agents.cli.output import print_json, print_sentences, print_table, showing
from f3_agents.results.stats.units import column_name, shown, signed
from f3_envs.game import ADAPT
from f3_envs.registry import short_name

_OTHER_TIERS = "other tiers"
_NAMED = 20  # episodes that differ; --json has all


def _remark(run: dict[str, Any], test: str) -> str:
    remarks = {
        ", ".join(run["tiers"].get(test, ())): _OTHER_TIERS in run["profile"]
        and test in (run["reference"], _OTHER_TIERS),
        "trained on this shift": test in run["trained_on"],
        "changed no episode": test in run["inert"],
        "presumed unseen": test == "unseen" and run["presumed_unseen"],
        f"{run['left_out'].get(test)} more worlds may not be solvable": test in run["left_out"],
    }
    return "; ".join(text for text, applies in remarks.items() if applies)


def _print_profile(run: dict[str, Any]) -> None:
    if run.get("finished") is False:
        return print_sentences([run["answer"], run["notice"]])
    metric, rows = run["metric"], []
    for row in run["rows"]:
        value, low, high = (
            "" if row[key] is None else signed(metric, row[key]) for key in ("change", "low", "high")
        )
        test = row["test"]
        rows.append(
            [
                test,
                shown(metric, row["score"]),
                value,
                low and f"{low} to {high}",
                run["worlds"][test],
                _remark(run, test),
            ]
        )
    header = [
        "Test",
        column_name(metric),
        f"Change from {run['reference'] or 'unseen'}",
        "95% interval",
        "Worlds",
        "",
    ]
    title = (
        f"{run['run']}: {run['agent']} on {short_name(run['env'])}, seed {run['seed']}, {run['track']} track"
    )
    print_table(title, header, rows)
    kept, wiped = (
        ", ".join(f"{score:.0%}" for score in run[key] or ()) for key in ("by_level", "by_level_wiped")
    )
    levels = f"In the campaigns of {ADAPT}, it scores {kept} on the levels in turn"
    levels += "." if wiped in (kept, "") else f", and {wiped} if its memory is wiped between levels."
    print_sentences([run["answer"], levels * bool(kept), run["notice"], *run["remedies"].values()])
    if "differences" in run:
        print(*run["differences"][:_NAMED], sep="\n", end="\n" * bool(run["differences"]))
        print(f"Episodes that differ from the record: {len(run['differences']) or 'none'}.")


def _print_estimate(run: dict[str, Any]) -> None:
    if "max_calls" in run:
        return print(run["answer"])
    if not run["tests"]:
        return print(f"{run['run']} is scored already, so nothing would be played.")
    rows = [(name, *(f"{count:,}" for count in own.values())) for name, own in run["tests"].items()]
    print_table(run["run"], ("Test", "Episodes", "Expected steps", "Steps at most"), rows)
    print(
        f"Scoring would play {run['episodes']:,} episodes, in about {run['steps']:,} steps and at most "
        f"{run['max_steps']:,}. It plays fewer if repeated episodes turn out to be identical."
    )


def score(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders of finished runs.")],
    check: Annotated[
        bool,
        typer.Option("--check", help="Play all that the scores should hold. Exits with 1 if they differ."),
    ] = False,
    shifts: Annotated[
        list[str] | None,
        typer.Option(
            "--shift", metavar="WORLDS", help="Also score on a level file, or on gym:ID. May repeat."
        ),
    ] = None,
    shift_args: Annotated[
        list[str] | None,
        typer.Option(
            "--shift-arg",
            metavar="NAME.KEY=VALUE",
            help="Also score with this env option. A list of values gives a curve. May repeat.",
        ),
    ] = None,
    tests: Annotated[
        str, typer.Option(metavar="A,B", help="Play only these tests, such as unseen,wind.")
    ] = "",
    worlds: Annotated[int | None, typer.Option(metavar="N", help="Worlds in each test.")] = None,
    episodes: Annotated[int | None, typer.Option(metavar="N", help="Episodes on each world.")] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Play the tests, worlds and seeds of this scored run.")
    ] = None,
    reuse: ReuseOption = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how many episodes and steps the scoring will take.")
    ] = False,
    max_calls: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after so many calls to each text player.")
    ] = None,
    agent: AgentOption = None,
    env: PolicyEnvOption = None,
    label: LabelOption = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score runs on trained, unseen and shifted worlds, as `f3 bench` would, and print each one's profile."""
    from f3_agents.evaluation.score import score as score_runs
    from f3_agents.storage.machine import core_count

    options = key_values("--shift-arg", shift_args)
    with showing("Checking" if check else "Scoring"):
        found = score_runs(
            runs,
            check=check,
            shifts=shifts or (),
            agent=agent,
            env=env,
            label=label,
            shift_args=options,
            workers=core_count() if workers is None else workers,
            tests=names_in(tests),
            worlds=worlds,
            episodes=episodes,
            like=like,
            reuse=reuse,
            dry_run=dry_run,
            max_calls=max_calls,
        )
    if as_json:
        print_json(found)
    else:
        for run in found:
            (_print_estimate if dry_run else _print_profile)(run)
    if any(run.get("differences") for run in found):
        raise typer.Exit(1)


def compare(
    a: Annotated[
        str, typer.Argument(help="A folder of scored runs, FOLDER:METHOD, or a published agent's name.")
    ],
    b: Annotated[str, typer.Argument(help="Another.")],
    more: Annotated[
        list[str] | None, typer.Argument(help="Any others. Each is compared with the last.")
    ] = None,
    tests: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="Give the verdict on the mean of these tests, and not on unseen worlds."
        ),
    ] = "",
    out: Annotated[
        Path | None, typer.Option(help="A folder for the table and the figure, for a paper.")
    ] = None,
    ignore_failed: Annotated[
        bool,
        typer.Option("--ignore-failed", help="Give a verdict even if some runs failed or have no scores."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Say whether A is better than B on unseen worlds, under shifts, and at adapting to new rules."""
    from f3_agents.results.compare import compare as compare_methods
    from f3_agents.results.report.tables import comparison_table

    found = compare_methods(a, b, *(more or ()), out=out, tests=names_in(tests), ignore_failed=ignore_failed)
    if as_json:
        return print_json(found.to_dict())
    print_sentences(text for own in found.comparisons for text in ([own.verdict] if more else own.findings))
    table = comparison_table(found.comparisons)
    print_table("", table.header, table.rows)
    print_sentences([table.title, *(f"Note: {text}" for text in found.warnings)])
    if out:
        print(f"Saved the table and its figures in {out}")
