"""How each grid game's `novel` worlds differ from its `hard` ones: `python -m benchmarks.novel`.

Every solution is replayed to a win. No agent plays.
"""

import numpy as np

from benchmarks.speed.table import heading, row
from benchmarks.tiers import GAMES, generate, replayed
from f3_envs.grid.board import HEIGHT, WIDTH, picture_of
from f3_envs.grid.tiles import FLOOR, VOID, WALL
from f3_envs.registry import load_game

WORLDS = 1000


def span(values: list[int]) -> str:
    return f"{np.median(values):g} ({min(values)}-{max(values)})"


def main() -> None:
    columns = ("Longer side", "Objects", "Not a rectangle", "Fewest actions", "Replays win")
    heading(f"{WORLDS:,} worlds of each, as median (range)", "Game", "Tier", *columns)
    for game in map(load_game, GAMES):
        for tier, split in (("hard", "train"), ("novel", "test")):
            levels = generate(game, tier, split, WORLDS)
            sizes = [(int(level.data[HEIGHT]), int(level.data[WIDTH])) for level in levels]
            pictures = [picture_of(level.data) for level in levels]
            cut = [
                (picture != VOID).sum() < np.prod(size) for picture, size in zip(pictures, sizes, strict=True)
            ]
            row(
                game.name,
                tier,
                span([max(size) for size in sizes]),
                span([int((~np.isin(picture, (VOID, WALL, FLOOR))).sum()) for picture in pictures]),
                f"{np.mean(cut):.0%}",
                span([len(level.solution) for level in levels]),
                f"{replayed(game, levels):.0%}",
            )


if __name__ == "__main__":
    main()
