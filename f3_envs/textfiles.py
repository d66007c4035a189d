"""Reading the text files that users write, however their editor saved them."""

import codecs
import contextlib
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_bytes

from f3_envs.errors import F3Error
from f3_envs.game import Level

T = TypeVar("T")
Lines = list[tuple[int, str]]  # each with its number in the file

MAX_FILE_BYTES = 4 * 2**20
MAX_LEVELS = 100_000  # in one file or folder

_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""")


class Malformed(Exception):
    """Why a board is refused, and in which of its rows."""

    def __init__(self, cause: str, row: int = 0) -> None:
        super().__init__(cause)
        self.row = row


def _decoded(raw: bytes) -> str:
    """The first encoding that fits. Rows of symbols look like noise to the library, so it judges no text."""
    if declared := _XML_ENCODING.match(raw):
        for encoding in ("utf_8", declared[1].decode()):  # an editor that saves UTF-8 keeps the declaration
            with contextlib.suppress(UnicodeError, LookupError):
                return raw.decode(encoding)
    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    matches = from_bytes(
        raw, 1, 1, threshold=float("inf"), cp_isolation=encodings, preemptive_behaviour=False
    )
    return str(matches.best())


def read_text(path: Path) -> str:
    """A file's text with LF line ends: UTF-8 or UTF-16, or what its XML declares, or else Windows Latin-1."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise F3Error(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_FILE_BYTES:
        raise F3Error(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB. Split it into smaller files.")
    # A DOS copy appends one Ctrl-Z byte, even to UTF-16.
    text = _decoded(raw.removesuffix(b"\x1a" * (len(raw) % 2)).removeprefix(codecs.BOM_UTF8))
    if "\0" in text:
        raise F3Error(f"{path} is not a text file. Save it as UTF-8 text.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a")
    return text.replace("\x1b", "\ufffd")  # titles are printed, and must not steer a terminal


def check_level_count(count: int, source: str) -> None:
    if count > MAX_LEVELS:
        raise F3Error(f"{source} holds over {MAX_LEVELS:,} levels, which is the limit. Split it into parts.")


def read_each(boards: Sequence[T], read: Callable[[T, str], Level], source: str) -> list[Level | F3Error]:
    """The level of each of a file's boards, or why it is refused."""
    check_level_count(len(boards), source)
    levels: list[Level | F3Error] = []
    for board in boards:
        try:
            levels.append(read(board, source))
        except F3Error as error:
            levels.append(error)
    return levels


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise F3Error(f"{path} is not valid TOML: {error}.") from None
