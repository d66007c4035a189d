"""`f3 score` and `f3 compare`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from f3_agents.cli import options
from f3_agents.cli.interrupts import exit_quickly
from f3_agents.cli.options import key_values, names_in
from f3_agents.cli.output import percent, print_json, print_sentences, print_table, showing
from f3_agents.results.stats.units import amount, column_name, command_line, interval, shown, signed
from f3_envs.errors import F3Error
from f3_envs.game import ADAPT
from f3_envs.registry import short_name

if TYPE_CHECKING:
    from f3_agents.results.gate import Check

_OTHER_TIERS = "other tiers"
_NAMED = 20  # episodes that differ; --json has all


def _remark(run: dict[str, Any], test: str) -> str:
    remarks = {
        ", ".join(run["tiers"].get(test, ())): _OTHER_TIERS in run["profile"]
        and test in (run["reference"], _OTHER_TIERS),
        "trained on this shift": test in run["trained_on"],
        "changed no episode": test in run["inert"],
        "presumed unseen": test == "unseen" and run["presumed_unseen"],
        f"{run['left_out'].get(test)} worlds are left out, as not proved solvable": test in run["left_out"],
    }
    return "; ".join(text for text, applies in remarks.items() if applies)


def _print_profile(run: dict[str, Any]) -> None:
    if run.get("finished") is False:
        return print_sentences([run["answer"], run["notice"]])
    metric, rows = run["metric"], run["rows"]
    changes = [(row["change"], row["low"], row["high"]) if row["low"] is not None else () for row in rows]
    change = f"Change from {run['reference'] or 'unseen'}"
    columns = {
        "Test": [row["test"] for row in rows],
        column_name(metric, run["return_name"]): [shown(metric, row["score"]) for row in rows],
        change: [signed(metric, own[0]) if own else "" for own in changes],
        "95% interval": [interval(metric, own) if own else "" for own in changes],
        "10th percentile": [shown("return", row["low_quantile"]) for row in rows],
        "Failed": [percent(row["failure_rate"]) for row in rows],
        "Worlds": [run["worlds"][row["test"]] for row in rows],
        "": [_remark(run, row["test"]) for row in rows],
    }
    columns = {heading: cells for heading, cells in columns.items() if set(cells) - {"-", ""}}
    who = f"{run['agent']} on {short_name(run['env'])}, seed {run['seed']}, {run['track']} track"
    print_table(f"{run['run']}: {who}", list(columns), zip(*columns.values(), strict=True))
    kept, wiped = (", ".join(map("{:.0%}".format, run[key] or ())) for key in ("by_level", "by_level_wiped"))
    levels = f"In the test {ADAPT}, the policy scores {kept} from a campaign's first level to its last"
    levels += "." if wiped in (kept, "") else f", and {wiped} if its memory is wiped between levels."
    print_sentences([run["answer"], run["failure"], kept and levels, run["notice"]])
    print_sentences(run["remedies"].values())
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
        typer.Option("--check", help="Play the stored episodes again, and exit with 1 if any differs."),
    ] = False,
    shifts: Annotated[
        list[str] | None,
        typer.Option(
            "--shift",
            metavar="WORLDS",
            help="Also score on a level file, on named worlds, or on gym:ID. You can repeat this flag.",
        ),
    ] = None,
    shift_args: Annotated[
        list[str] | None,
        typer.Option(
            "--shift-arg",
            metavar="NAME.KEY=VALUE",
            help="Also score with this env option, as the shift NAME. A list of values gives a curve. "
            "You can repeat this flag.",
        ),
    ] = None,
    tests: Annotated[
        str, typer.Option(metavar="A,B", help="Play only these tests, such as unseen,sticky.")
    ] = "",
    worlds: Annotated[
        int | None, typer.Option(metavar="N", help="The number of worlds in each test. The run remembers it.")
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(metavar="N", help="The number of episodes on each world. The run remembers it."),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Play the tests, worlds and seeds of this scored run.")
    ] = None,
    reuse: options.ReuseOption = False,
    fail_below: options.FailBelowOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how many episodes and steps the scoring will take.")
    ] = False,
    max_calls: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after this many calls to each text player.")
    ] = None,
    agent: options.AgentOption = None,
    env: options.PolicyEnvOption = None,
    label: options.LabelOption = None,
    workers: options.WorkersOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score runs on their training worlds, on unseen worlds and under each shift, and save the episodes."""
    from f3_agents.evaluation.score import score as score_runs
    from f3_agents.storage.machine import core_count

    with showing("Checking" if check else "Scoring"):
        found = score_runs(
            runs,
            check=check,
            shifts=shifts or (),
            agent=agent,
            env=env,
            label=label,
            shift_args=key_values("--shift-arg", shift_args),
            workers=core_count() if workers is None else workers,
            tests=names_in(tests),
            worlds=worlds,
            episodes=episodes,
            like=like,
            reuse=reuse,
            dry_run=dry_run,
            max_calls=max_calls,
            fail_below=fail_below,
        )
    if as_json:
        print_json(found)
    else:
        for run in found:
            (_print_estimate if dry_run else _print_profile)(run)
    if any(run.get("differences") for run in found):
        raise typer.Exit(1)


def _margin(text: str) -> float:
    """Without its sign, 0.05 could be 5% or a twentieth of a point."""
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", text)) or float(found[1]) >= 100:
        raise F3Error(f"--margin takes a percentage under 100, with its sign, such as 5%, not {text!r}.")
    return float(found[1]) / 100


def _print_gate(checks: list["Check"], new: str, old: str) -> None:
    def row(check: "Check") -> list[str]:
        metric, change = check.metric, check.change
        scores = shown(metric, check.new), shown(metric, check.old)
        figures = (signed(metric, change.value), interval(metric, change)) if change else ("", "")
        outcome = f"{'pass' if check.passed else 'FAIL'}: {check.outcome}"
        return [short_name(check.env), check.test, *scores, *figures, amount(metric, check.margin), outcome]

    header = ["Game", "Test", "New", "Old", "Difference", "95% interval", "Margin", "Result"]
    print_table("", header, map(row, checks))
    like, failed = command_line("score", new, "--like", old), sum(not check.passed for check in checks)
    for reason in dict.fromkeys(check.reason for check in checks if check.reason):
        names = ", ".join(check.test for check in checks if check.reason == reason)
        print_sentences(
            [f"These tests are missing, since {reason}: {names}. `{like}` plays the old policy's tests."]
        )
    if worlds := max(check.worlds for check in checks):
        advice = (
            "A test is undecided if the margin lies inside its interval. To play more worlds, run "
            f"`{command_line('score', old, '--worlds', worlds)}` and then `{like}`. Your own env and agent need --env "
            "and --agent there. A test with a fixed list of worlds needs more levels in its list, or a wider margin."
        )
        print_sentences([advice])
    if failed:
        print(f"Failed: {failed} of {len(checks)} tests are not shown to be within the margin.")
    else:
        print("Passed: every test of the old policy is shown to be within the margin.")


def compare(
    a: Annotated[
        str, typer.Argument(help="A folder of scored runs, FOLDER:METHOD, or a published agent's name.")
    ],
    b: Annotated[str, typer.Argument(help="The side to compare A with, named in the same way.")],
    more: Annotated[
        list[str] | None, typer.Argument(help="More sides. Each side is then compared with the last.")
    ] = None,
    tests: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="Base the main verdict on the mean of these tests. By default, unseen."
        ),
    ] = "",
    out: Annotated[
        Path | None, typer.Option(help="Save the table and the figures for a paper in this folder.")
    ] = None,
    ignore_failed: Annotated[
        bool,
        typer.Option("--ignore-failed", help="Give a verdict even if some runs failed or have no scores."),
    ] = False,
    margin: Annotated[
        str | None,
        typer.Option(
            metavar="5%",
            help="For CI: exit with 1 unless A is shown to be at most this much worse than B on each of B's tests.",
        ),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Say whether A is better than B on unseen worlds, under shifts, and at adapting to new rules."""
    exit_quickly()
    if margin is not None:
        from f3_agents.results.gate import gate

        if more or out:
            raise F3Error("--margin compares exactly two sides, the new and the old, and takes no --out.")
        checks = gate(a, b, share := _margin(margin), names_in(tests), ignore_failed)
        passed = all(check.passed for check in checks)
        if as_json:
            print_json({"passed": passed, "margin": share, "rows": [check.to_dict() for check in checks]})
        else:
            _print_gate(checks, a, b)
        raise typer.Exit(0 if passed else 1)
    from f3_agents.results.compare import compare as compare_methods
    from f3_agents.results.comparison import findings_of
    from f3_agents.results.report.tables import comparison_table

    found = compare_methods(a, b, *(more or ()), out=out, tests=names_in(tests), ignore_failed=ignore_failed)
    if as_json:
        return print_json(found.to_dict())
    print_sentences(findings_of(found.comparisons))
    table = comparison_table(found.comparisons)
    print_table("", table.header, table.rows)
    print_sentences([table.title, *(f"Note: {text}" for text in found.warnings)])
    if out:
        print(f"Saved the table and its figures in {out}")
