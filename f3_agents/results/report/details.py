"""The record of a report's runs: the notes on them, their conditions and costs, and text players' turns."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from f3_agents.results.groups import SeedGroup, by_env, grouped
from f3_agents.results.report.document import Section, Table
from f3_agents.results.summary import notices_of
from f3_agents.storage.folder import folder_name
from f3_agents.storage.turns import Turn, read_turns, usage_of
from f3_envs.registry import short_name

TRANSCRIPTS = "transcripts"
MOST_SHOWN = 200_000  # characters of a run's first campaign, in the page
_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def notices_about(groups: Sequence[SeedGroup]) -> list[str]:
    """A notice is given once for all the agents that it is true of."""
    found = [note for group in groups if group.profile.tests for note in group.profile.notes]
    for (env, plan), own in grouped(groups, lambda group: (short_name(group.env), group.plan)).items():
        notices = dict.fromkeys((text, g.label) for g in own for run in g.runs for text in notices_of(run))
        for text, pairs in grouped(notices, lambda pair: pair[0]).items():
            agents = ", ".join(label for _, label in pairs)
            found.append(f"On {env} with the plan {plan}, in runs of {agents}: {text}")
    return list(dict.fromkeys(found))


def costs_of(group: SeedGroup) -> dict[str, float | None]:
    keys = ("steps_used", "evaluation_steps", "simulated_steps", "cpu_seconds")
    scored = [run.scores for run in group.runs if run.scores]
    steps = [sum(int(own["steps"].sum()) for own in scores.episodes.values()) for scores in scored]
    return {key: fmean(getattr(run.result, key) for run in group.runs) for key in keys} | {
        "scoring_steps": fmean(steps) if scored else None,
        "scoring_cpu_seconds": fmean(scores.cpu_seconds for scores in scored) if scored else None,
        "peak_memory_mb": max(run.result.peak_memory_mb or 0 for run in group.runs) or None,
    }


def details(groups: Sequence[SeedGroup]) -> Section:
    header = ["Agent", "Plan", "Training\nsteps", "Selection\nsteps", "Simulated\nsteps"]
    header += [
        "Training\nCPU seconds",
        "Scoring\nsteps",
        "Scoring\nCPU seconds",
        "Peak\nmemory, MB",
        "Conditions",
    ]

    def row(group: SeedGroup) -> list[str]:
        costs = ("-" if value is None else f"{value:,.0f}" for value in costs_of(group).values())
        return [group.label, group.plan, *costs, str(group.conditions)]

    games, runs = by_env(groups).items(), [run for group in groups for run in group.runs]
    tables = [Table(short_name(env), header, [*map(row, own)], len(groups) > 12) for env, own in games]
    versions = (f"{name} {version}" for run in runs for name, version in run.result.versions.items())
    facts = {
        "Hardware": "; ".join(dict.fromkeys(run.result.hardware for run in runs)),
        "Software": ", ".join(dict.fromkeys(versions)),
        "Commits": ", ".join(dict.fromkeys(r.scores.commit for r in runs if r.scores and r.scores.commit)),
    }
    text = "Steps and times are means over seeds, and memory is the highest of any seed."
    text += "".join(f" {name}: {own}." for name, own in facts.items() if own)
    return Section("details", "Conditions and costs", text, tables)


def _parts(turns: list[Turn]) -> Iterator[str]:
    yield f"===== {turns[0].test}, {turns[0].campaign} =====\n\n{turns[0].opening}"
    for turn in turns:
        remarks = f", with the turns from {turn.first_kept + 1} on in its messages" * bool(turn.first_kept)
        remarks += ", since more did not fit" * turn.overflowed + ", cut off" * turn.reply.cut_off
        # Each of the player's lines is marked, so that none can pass for the game's, or steer a terminal.
        lines = ("> " + _CONTROLS.sub("?", line) for line in turn.reply.text.splitlines())
        yield "\n".join([f"--- Turn {turn.number + 1}{remarks} ---", *lines, "", turn.answer])


def transcripts(groups: Sequence[SeedGroup]) -> tuple[Section, dict[str, bytes]]:
    """With a file for each text player's run. A model's output is only ever shown as plain text."""
    rows, texts, files = [], {}, dict[str, bytes]()
    for group, run in ((own, run) for own in groups for run in own.runs):
        if campaigns := [turns for _, turns in sorted(read_turns(run.folder).items())]:
            game, each = short_name(group.env), ["\n\n".join(_parts(turns)) for turns in campaigns]
            name = f"{TRANSCRIPTS}/{len(files) + 1}-{folder_name(run.label)}.txt"
            files[name] = "\n\n".join([*each, ""]).encode(errors="replace")
            counts = usage_of([turn for turns in campaigns for turn in turns]).values()
            rows.append([group.label, game, *("-" if n is None else f"{n:,}" for n in counts), name])
            texts[f"{group.label} on {game}: the start of {name}"] = each[0][:MOST_SHOWN]
    headings = (key.replace("_", "\n", 1).replace("_", " ").capitalize() for key in usage_of([]))
    tables = [Table("All saved turns", ["Agent", "Game", *headings, "File"], rows, keys=2)] if rows else []
    text = "The files beside this report have every turn. Lines that start with > are the player's."
    return Section("transcripts", "Transcripts of text players", text, tables, texts=texts), files
