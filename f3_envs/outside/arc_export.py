"""Campaigns of a grid game, as files for the official ARC-AGI-3 toolkit. Writing them needs no toolkit."""

import itertools
import json
import re
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from f3_envs.errors import F3Error
from f3_envs.game import ADAPT_LEVELS
from f3_envs.registry import portable
from f3_envs.runtime.campaigns import checked_length, in_campaigns
from f3_envs.runtime.slots import Slots
from f3_envs.seeds import derive_seed
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import World, WorldSet

VERSION = "v1"
_PAIRS = map("".join, itertools.product(string.digits + string.ascii_lowercase, repeat=2))
_ID_ENDINGS = sorted(_PAIRS, key=lambda pair: not pair.isdigit())  # the toolkit's ids have four characters
_REFUSED = {
    "obs_mode": "The toolkit shows 64x64 frames",
    "time_limit": "The toolkit's levels last until they are won",
    "start_shift": "A baseline is counted from the level's own start",
}

_SOURCE = '''\
"""A campaign from `f3 worlds export`. It runs where F3 Suite is installed beside the ARC toolkit."""

from f3_envs.outside.arc_game import ExportedGame


class {name}(ExportedGame):
    env = {env!r}
    options = {options!r}
    seed = {seed}
    levels = (
{levels}    )
'''


def _literal(text: str) -> str:
    """A line of source for each line of text, whatever it holds."""
    return "\n".join(f"        {line!r}" for line in text.splitlines(keepends=True)) + ",\n"


def _baseline(slots: Slots, world: World) -> int:
    if (reference := slots.engine.reference(world.level)) is None:
        raise F3Error(f"{world.name} has no proved solution, so it has no baseline. Leave it out.")
    return reference


def _check_count(games: int) -> None:
    if games > len(_ID_ENDINGS):
        raise F3Error(
            f"That is {games:,} games, and one folder has ids for {len(_ID_ENDINGS):,}. Name fewer worlds."
        )


def arc_files(worlds: WorldSet, env_args: Mapping[str, Any]) -> dict[Path, str]:
    """The text of each file, by its path in the toolkit's folder of games. A game has two."""
    game, options = worlds.game, dict(env_args)
    length, env = checked_length(game, options.pop("campaign", ADAPT_LEVELS)), portable(game)
    for key in options.keys() & _REFUSED.keys():
        raise F3Error(f"{_REFUSED[key]}. Leave out {key}.")
    leaders = sum(len(part) for part in worlds.parts if isinstance(part, Span)) * game.has_siblings
    _check_count(max(leaders, len(worlds) // length))  # before any world is generated
    slots, campaigns = Slots(worlds, 1, **options), in_campaigns(game, list(worlds), length)
    _check_count(len(campaigns))
    files, id_start = {}, (re.sub("[^a-z]", "", game.name.lower()) + "xx")[:2]
    for ending, levels in zip(_ID_ENDINGS, campaigns, strict=False):
        name, seed = id_start + ending, derive_seed("arc", *(w.digest for w in levels)) % 2**53
        texts = "".join(_literal(game.format(world.level)) for world in levels)
        metadata = {
            "game_id": f"{name}-{VERSION}",
            "title": name.upper(),
            "baseline_actions": [_baseline(slots, world) for world in levels],
            "private_tags": [game.name],
            "level_tags": [[world.name] for world in levels],
        }
        files[Path(name, VERSION, "metadata.json")] = json.dumps(metadata, indent=2) + "\n"
        files[Path(name, VERSION, f"{name}.py")] = _SOURCE.format(
            name=name.capitalize(), env=env, options=options, seed=seed, levels=texts
        )
    return files
