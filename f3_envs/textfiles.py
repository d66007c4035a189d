"""Reading the text files that users write, however their editor saved them."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

from f3_envs.errors import F3Error

MAX_FILE_BYTES = 4 * 2**20


def read_text(path: Path) -> str:
    """A file's text with LF line ends: UTF-8 or UTF-16, with or without a BOM, or else Windows Latin-1."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise F3Error(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_FILE_BYTES:
        raise F3Error(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB. Split it into smaller files.")
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", errors="replace")
    else:
        raw = raw.removeprefix(codecs.BOM_UTF8)
        try:
            text = raw.decode("utf-8")
        except UnicodeDecodeError:
            text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        raise F3Error(f"{path} is not a text file. Save it as UTF-8 text.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").rstrip("\x1a")
    return text.replace("\x1b", "\ufffd")  # titles are printed, and must not steer a terminal


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise F3Error(f"{path} is not valid TOML: {error}.") from None
