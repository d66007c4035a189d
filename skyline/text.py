"""Level files: boards parted by blank lines, each with optional `title:` and `tier:` lines."""

import re
from collections.abc import Iterator

from f3_envs.errors import F3Error
from f3_envs.game import CUSTOM_TIER, TIERS, Level
from f3_envs.textfiles import Lines, Malformed, read_each
from skyline.board import SYMBOLS, board_of, build_level
from skyline.fields import MAX_WIDTH

ALL_TIERS = (*TIERS, "novel")
MAX_TITLE = 80
COMMENT = ";"

_SETTING = re.compile(r"\s*([A-Za-z]{4,})\s*:(.*)")
_STRANGER = re.compile(f"[^ {re.escape(SYMBOLS)}]")


def _is_setting(line: str) -> bool:
    return bool(_SETTING.match(line) and _STRANGER.search(line.partition(":")[0]))


def _blocks(text: str) -> Iterator[tuple[Lines, Lines]]:
    """Each level's settings and rows. A blank line may stand between the two."""
    settings: Lines = []
    rows: Lines = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.rstrip()
        if line.lstrip().startswith(COMMENT):
            continue
        is_setting = _is_setting(line)
        if rows and (is_setting or not line):
            yield settings, rows
            settings, rows = [], []
        if line:
            (settings if is_setting else rows).append((number, line))
    if settings or rows:
        yield settings, rows


def _read(block: tuple[Lines, Lines], source: str) -> Level:
    settings, rows = block

    def refusal(number: int, cause: str) -> F3Error:
        return F3Error(f"{source}:{number}: {cause}.")

    values: dict[str, str] = {}
    for number, line in settings:
        key, _, value = line.partition(":")
        key, value = key.strip().lower(), value.strip()
        if key not in ("title", "tier"):
            raise refusal(number, f"unknown setting {key[:20]!r}; use title or tier, or ';' for a comment")
        if key in values:
            raise refusal(number, f"this level already has a {key}; remove one")
        value = value.partition(COMMENT)[0].strip().lower() if key == "tier" else value
        if key == "tier" and value not in (*ALL_TIERS, CUSTOM_TIER):
            raise refusal(number, f"unknown tier {value[:20]!r}; choose from {', '.join(ALL_TIERS)}")
        if len(value) > MAX_TITLE:
            raise refusal(number, f"a title is at most {MAX_TITLE} characters long")
        values[key] = value
    if not rows:
        raise refusal(settings[-1][0], "a board must follow these settings")
    for number, line in rows:
        if stranger := _STRANGER.search(line):
            where = f"{stranger.group()!r} in column {stranger.start() + 1}"
            raise refusal(number, f"unknown tile {where}; use a space or one of {SYMBOLS}")
        if len(line) > MAX_WIDTH:
            raise refusal(number, f"a row is at most {MAX_WIDTH} tiles long, and this has {len(line)}")
    width = max(len(line) for _, line in rows)
    board = [line.replace(" ", ".").ljust(width, ".") for _, line in rows]
    try:
        return build_level(board, values.get("tier", CUSTOM_TIER), values.get("title", ""))
    except Malformed as fault:
        raise refusal(rows[fault.row][0], str(fault)) from None


def parse_levels(text: str, source: str) -> list[Level | F3Error]:
    return read_each(list(_blocks(text)), _read, source)


def format_level(level: Level) -> str:
    title = [f"title: {level.title}"] if level.title else []
    tier = [f"tier: {level.tier}"] if level.tier != CUSTOM_TIER else []
    return "\n".join([*title, *tier, *board_of(level.data)]) + "\n"
