"""What text players used, and their conversations. A model's output is only ever shown as plain text."""

import itertools
import re
from collections.abc import Iterator, Sequence

from f3_agents.results.groups import SeedGroup
from f3_agents.results.report.document import Section, Table
from f3_agents.storage.folder import folder_name
from f3_agents.storage.turns import Turn, read_turns, usage_of
from f3_envs.registry import short_name

FOLDER = "transcripts"
MOST_SHOWN = 200_000  # characters of a run's first campaign, in the page


def _parts(turns: list[Turn]) -> Iterator[str]:
    yield f"===== {turns[0].test}, {turns[0].campaign} =====\n\n{turns[0].opening}"
    for turn in turns:
        remarks = f", with the turns from {turn.first_kept + 1} on in its messages" * bool(turn.first_kept)
        remarks += ", since more did not fit" * turn.overflowed + ", cut off" * turn.reply.cut_off
        # Each of the player's lines is marked, so that none can pass for the game's, or steer a terminal.
        lines = (
            "> " + re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "?", own) for own in turn.reply.text.splitlines()
        )
        yield "\n".join([f"--- Turn {turn.number + 1}{remarks} ---", *lines, "", turn.answer])


def transcripts(groups: Sequence[SeedGroup]) -> tuple[Section, dict[str, bytes]]:
    """With a file for each run."""
    rows, texts, files = [], {}, dict[str, bytes]()
    for group, run in ((own, run) for own in groups for run in own.runs if own.track == "text"):
        if campaigns := [turns for _, turns in sorted(read_turns(run.folder).items())]:
            game, each = short_name(group.env), ["\n\n".join(_parts(turns)) for turns in campaigns]
            name = f"{FOLDER}/{len(files) + 1}-{folder_name(run.label)}.txt"
            files[name] = "\n\n".join([*each, ""]).encode(errors="replace")
            counts = usage_of(list(itertools.chain(*campaigns))).values()
            rows.append([group.label, game, *("-" if n is None else f"{n:,}" for n in counts), name])
            texts[f"{group.label} on {game}: the start of {name}"] = each[0][:MOST_SHOWN]
    header = [
        "Agent",
        "Game",
        *(key.replace("_", "\n", 1).replace("_", " ").capitalize() for key in usage_of([])),
        "File",
    ]
    tables = [Table("All saved turns", header, rows, keys=2)] if rows else []
    text = "The files beside this report have every turn. Lines that start with > are the player's."
    return Section("transcripts", "Transcripts of text players", text, tables, texts=texts), files
