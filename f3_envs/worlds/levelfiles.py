"""Users' levels, from a text file or a folder of them."""

import functools
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias
from xml.etree import ElementTree

from f3_envs.errors import F3Error
from f3_envs.game import Game, Level
from f3_envs.textfiles import check_level_count, read_text
from f3_envs.worlds.names import FILE_PREFIX

SUFFIXES = (".txt", ".xsb", ".sok", ".slc")  # of the files that are read from a folder
MAX_NAMED = 20  # of the levels that are left out, those whose causes a notice gives

FileLevels: TypeAlias = list[Level | F3Error]

_NUMBERS = re.compile(r"(.*)#(\d{1,9})(?:\.\.(\d{1,9}))?", re.ASCII | re.DOTALL)


def split_file_name(name: str) -> tuple[str, range | None]:
    """`file:PATH#K` or `file:PATH#A..B` as PATH and the numbers."""
    path = name.removeprefix(FILE_PREFIX)
    match = _NUMBERS.fullmatch(path)
    return (match[1], range(int(match[2]), int(match[3] or match[2]) + 1)) if match else (path, None)


def _parse_slc(game: Game, text: str, source: str) -> Iterator[Level | F3Error]:
    """The XML of Sokoban collections: a `Level` element has an `Id`, and an `L` element for each row."""
    try:
        root = ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise F3Error(f"{source} is not valid XML, as a .slc file must be: {error}.") from None
    elements = root.findall(".//{*}Level")
    check_level_count(len(elements), source)
    for element in elements:
        title = " ".join(element.get("Id", "").split())
        rows = (row.text or "" for row in element.iterfind("{*}L"))
        where = f"{source}, level {title!r}"
        found = game.parse("\n".join([*rows, f"Title: {title}"]), where)
        yield found[0] if len(found) == 1 else F3Error(f"{where}: its rows are not one board.")


@functools.lru_cache(maxsize=8)
def _parse(game: Game, text: str, source: str) -> FileLevels:
    return list(_parse_slc(game, text, source)) if _is_slc(source) else game.parse(text, source)


def _is_slc(file: str | Path) -> bool:
    return str(file).lower().endswith(".slc")


@functools.cache
def _say_once(notice: str) -> None:
    logging.getLogger(__name__).warning("%s", notice)


def read_levels(game: Game, location: str) -> FileLevels:
    if (readable := location.encode(errors="replace").decode()) != location:
        raise F3Error(f"The name of {readable} is not UTF-8, so a run cannot record it. Rename it.")
    path = Path(location).expanduser()
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != ".")
        files.sort(key=_is_slc)  # .slc files come last, so that saved level numbers stay valid
    levels: FileLevels = []
    for file in files:
        levels += _parse(game, read_text(file), str(file))
        check_level_count(len(levels), str(path))
    if not levels:
        where = f" in its {', '.join(SUFFIXES)} files" if path.is_dir() else ""
        raise F3Error(f"{path} holds no {game.name} level{where}. `f3 worlds show` prints the format.")
    return levels


def named_levels(name: str, read: Callable[[str], FileLevels]) -> dict[str, Level]:
    """The usable levels that a `file:` name stands for, each under its own `file:PATH#K`."""
    location, wanted = split_file_name(name)
    levels = read(location)
    numbers = range(len(levels)) if wanted is None else wanted
    if not numbers:
        raise F3Error(f"The range in {name!r} runs backwards. Write the smaller number first.")
    if numbers[-1] >= len(levels):
        raise F3Error(f"{location} has no level #{numbers[-1]}. Its levels are #0 to #{len(levels) - 1}.")
    found = {f"{FILE_PREFIX}{location}#{k}": level for k in numbers if isinstance(level := levels[k], Level)}
    faults = [k for k in numbers if isinstance(levels[k], F3Error)]
    if not found:
        raise F3Error(str(levels[faults[0]]))
    if faults:
        listed = ", ".join(f"#{k}" for k in faults)
        causes = "".join(f"\n  #{k}: {levels[k]}" for k in faults[:MAX_NAMED])
        _say_once(f"These levels of {location} cannot be played, and are left out: {listed}.{causes}")
    return found


def saved_level(game: Game, name: str, text: str) -> Level:
    """The level whose text a saved plan holds."""
    levels = game.parse(text, name)
    if len(levels) != 1 or isinstance(levels[0], F3Error):
        raise F3Error(f"The saved text of {name} is not one {game.name} level.")
    return levels[0]
