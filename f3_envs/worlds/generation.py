"""Generated worlds: draw until the digest falls in the split asked for, then prove the world solvable."""

import functools
from collections.abc import Callable
from pathlib import Path

from f3_envs.cache import cache_folder, source_key
from f3_envs.errors import F3Error
from f3_envs.game import Game, Level
from f3_envs.sources import module_file
from f3_envs.worlds.names import SPLITS
from f3_envs.worlds.store import WorldStore

KEPT_IN_MEMORY = 20_000  # worlds
SEEDS_A_SPLIT = 100_000_000  # where a world is a reset seed


def split_of(digest: str) -> str:
    """The split that a digest belongs to: 80% train, 10% validation, 10% test."""
    return {8: "validation", 9: "test"}.get(int(digest[:8], 16) % 10, "train")


@functools.cache
def _authored_digests(game: Game) -> frozenset[str]:
    return frozenset(game.authored(name).digest for name in game.authored_names)


@functools.cache
def store_of(game: Game) -> WorldStore:
    home = module_file(type(game).__module__)
    if home is None or not game.compiled:
        return WorldStore(None)
    # A user's files may have been edited since they were imported, so their digest from then joins the key.
    key = source_key(Path(__file__), home) + (game.source_sha256 or "")[:16]
    return WorldStore(cache_folder("worlds", game.name, key))


def reset_seed(split: str, number: int) -> int:
    if number >= SEEDS_A_SPLIT:
        raise F3Error(f"World {split}/{number}: the number of a seed must be below {SEEDS_A_SPLIT:,}.")
    return SPLITS.index(split) * SEEDS_A_SPLIT + number


def build(game: Game, tier: str, split: str, number: int) -> Level:
    """Generate one world, without any cache."""
    if not game.compiled and (level := game.draw(tier, reset_seed(split, number))):
        return level
    for level in game.candidates(tier, split, number):
        if level is None or split_of(level.digest) != split or level.digest in _authored_digests(game):
            continue
        if proved := game.prove(level):
            return proved
    raise F3Error(
        f"{game.name} found no world for {tier}/{split}/{number} in {game.draw_limit:,} draws. "
        "Use another number, or make the game's generator succeed more often."
    )


def stored_level(game: Game, name: str, tier: str, make: Callable[[], Level]) -> Level:
    level = store_of(game).get(name, tier)
    if level is None:
        level = make()
        store_of(game).put(name, level)
    return level


@functools.lru_cache(maxsize=KEPT_IN_MEMORY)
def generated_level(game: Game, tier: str, split: str, number: int) -> Level:
    return stored_level(game, f"{tier}/{split}/{number}", tier, lambda: build(game, tier, split, number))
