"""Users' levels, from a text file or a folder of them."""

import functools
from pathlib import Path

from f3_envs.errors import F3Error
from f3_envs.game import Game, Level
from f3_envs.textfiles import read_text
from f3_envs.worlds.names import FILE_PREFIX

SUFFIXES = (".txt", ".xsb", ".sok")  # of the files that are read from a folder
MAX_LEVELS = 100_000  # in one file or folder


def split_file_name(name: str) -> tuple[str, int | None]:
    """`file:PATH#K` as PATH and K."""
    path = name.removeprefix(FILE_PREFIX)
    head, mark, tail = path.rpartition("#")
    return (head, int(tail)) if mark and tail.isascii() and tail.isdigit() else (path, None)


@functools.lru_cache(maxsize=8)
def _parse(game: Game, text: str, source: str) -> list[Level | F3Error]:
    return game.parse(text, source)


def _read(game: Game, location: str) -> list[Level | F3Error]:
    path = Path(location).expanduser()
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != ".")
    levels: list[Level | F3Error] = []
    for file in files:
        levels += _parse(game, read_text(file), str(file))
        if len(levels) > MAX_LEVELS:
            raise F3Error(f"{path} holds over {MAX_LEVELS:,} levels, which is the limit. Name fewer files.")
    if not levels:
        where = f" in its {', '.join(SUFFIXES)} files" if path.is_dir() else ""
        raise F3Error(f"{path} holds no {game.name} level{where}. The game's docs page gives the format.")
    return levels


def load_levels(game: Game, name: str) -> dict[str, Level]:
    """The levels that a `file:` name stands for, each under its own `file:PATH#K`."""
    location, wanted = split_file_name(name)
    levels = _read(game, location)
    if wanted is not None and wanted >= len(levels):
        raise F3Error(f"{location} has no level #{wanted}. Its levels are #0 to #{len(levels) - 1}.")
    found = {}
    for index in range(len(levels)) if wanted is None else [wanted]:
        level = levels[index]
        if isinstance(level, F3Error):
            others = f" This is level #{index}; name any other as {location}#K." if len(levels) > 1 else ""
            raise F3Error(f"{level}{others}")
        found[f"{FILE_PREFIX}{location}#{index}"] = level
    return found


def saved_level(game: Game, name: str, text: str) -> Level:
    """The level whose text a saved plan holds."""
    levels = game.parse(text, name)
    if len(levels) != 1 or isinstance(levels[0], F3Error):
        raise F3Error(f"The saved text of {name} is not one {game.name} level.")
    return levels[0]
