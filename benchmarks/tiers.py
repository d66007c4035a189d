"""How the grid games' tiers differ, and checks on their generated worlds. Prints a Markdown table.

    python benchmarks/tiers.py [--worlds 1000] [GAME ...]

Every solution is replayed to a win. Test worlds are only compared with training worlds, never played.
"""

import argparse
import time

import numpy as np

from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.registry import load_game
from f3_envs.runtime.episode import RUNNING, STATUS, WON
from f3_envs.worlds.sets import WorldSet

GAMES = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter")
EPISODES = 5  # for each world and random baseline
SCENERY = ("background", "wall", "floor")


def play(game, levels, choose, seed=0):
    """The share of levels won by `choose(turn, cells, rng)`, which returns an action for each."""
    engine, count = game.engine(obs_mode="cells"), len(levels)
    data = np.array([level.data for level in levels])
    states = np.empty((count, engine.state_size), np.int64)
    cells, rewards = np.empty((count, 16, 16), np.uint8), np.empty(count)
    slots, rng, turn = np.arange(count), np.random.default_rng(seed), 0
    engine.reset(data, states, slots, slots)
    while len(slots):
        engine.observe(data, states, slots, cells)
        engine.step(data, states, slots, choose(turn, cells, rng), rewards, 0, game.time_limit)
        slots, turn = np.flatnonzero(states[:, STATUS] == RUNNING), turn + 1
    return float(np.mean(states[:, STATUS] == WON))


def random_players(game):
    engine = game.engine()
    count = int(engine.action_space.n)
    is_object = np.zeros(256, bool)
    is_object[[colour for colour, role in engine.colour_meanings().items() if role not in SCENERY]] = True

    def uniform(turn, cells, rng):
        return rng.integers(count, size=len(cells))

    def no_restart(turn, cells, rng):
        actions = rng.integers(count - 1, size=len(cells))
        return actions + (actions >= RESTART)

    def objects(turn, cells, rng):
        allowed = np.ones((len(cells), count), bool)
        allowed[:, RESTART] = False
        allowed[:, FIRST_CLICK:] = is_object[cells.reshape(len(cells), -1)]
        running_total = allowed.cumsum(axis=1, dtype=np.int16)
        return (running_total > rng.integers(running_total[:, -1])[:, None]).argmax(axis=1)

    return [uniform, no_restart, objects] if count > FIRST_CLICK else [uniform, no_restart]


def strongest_random(game, levels):
    return max(
        np.mean([play(game, levels, player, seed) for seed in range(EPISODES)])
        for player in random_players(game)
    )


def replayed(game, levels):
    def follow(turn, cells, rng):
        return np.array([level.solution[min(turn, len(level.solution) - 1)] for level in levels])

    return play(game, levels, follow)


def generate(game, tier, split, count):
    worlds = WorldSet(game, f"{tier}/{split}/0..{count - 1}")
    return [worlds[index].level for index in range(count)]


def milliseconds_per_world(game, tier, count=200):
    """CPU time to draw and prove, without the disk cache and the draws that fall in another split."""
    game.prove(next(level for seed in range(count) if (level := game.draw(tier, seed))))
    start, seed, proved = time.process_time(), 0, 0
    while proved < count:
        level, seed = game.draw(tier, seed), seed + 1
        proved += bool(level and game.prove(level))
    return 1000 * (time.process_time() - start) / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--worlds", type=int, default=1000)
    args = parser.parse_args()
    print("| Game | Tier | Median | Range | Random solves | Replays win | Distinct | In test | ms a world |")
    print("|---" * 9 + "|")
    for game in map(load_game, args.games):
        for tier in game.tiers:
            levels = generate(game, tier, "train", args.worlds)
            digests = {level.digest for level in levels}
            shared = sum(level.digest in digests for level in generate(game, tier, "test", 100))
            lengths = [len(level.solution) for level in levels]
            print(
                f"| {game.name} | {tier} | {np.median(lengths):g} | {min(lengths)}-{max(lengths)} "
                f"| {strongest_random(game, levels):.1%} | {replayed(game, levels):.1%} "
                f"| {len(digests) / len(levels):.1%} | {shared} | {milliseconds_per_world(game, tier):.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
