"""A text player's turns, a line for each, saved as they are played. A turn may have cost money."""

import collections
import contextlib
import json
from pathlib import Path

from f3_agents.storage.base import Record

TURNS_FILE = "turns.jsonl"


class Reply(Record):
    text: str
    model: str | None = None  # the name under which the server answered
    input_tokens: int | None = None  # these are None if nobody counted them
    output_tokens: int | None = None
    cut_off: bool = False  # by a limit on tokens


class Turn(Record):
    player: str  # the run's `weights_sha256`
    test: str
    campaign: str  # the name of its first world
    number: int  # from 0
    opening: str  # the instructions and the first board, in turn 0
    first_kept: int  # the earliest turn that was in the player's messages
    overflowed: bool  # whether turns were dropped now, because the server refused the messages' length
    reply: Reply
    valid: bool
    answer: str


def read_turns(folder: Path) -> dict[tuple[str, str], list[Turn]]:
    """By test and campaign."""
    path, found = folder / TURNS_FILE, collections.defaultdict(list)
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):  # a kill may have cut it off
            turn = Turn.model_validate(json.loads(line))
            found[turn.test, turn.campaign].append(turn)
    return found


def usage_of(turns: list[Turn]) -> dict[str, int | None]:
    tokens = {key: [getattr(turn.reply, key) for turn in turns] for key in ("input_tokens", "output_tokens")}
    return {
        "turns": len(turns),
        **{key: None if None in counts else sum(counts) for key, counts in tokens.items()},
        "invalid_replies": sum(not turn.valid for turn in turns),
        "truncated_replies": sum(turn.reply.cut_off for turn in turns),
        "context_overflows": sum(turn.overflowed for turn in turns),
    }
