"""F3 on ARC-AGI-3 games from elsewhere, beside random play, and without each group of its parts.

python -m benchmarks.arc GAMES_DIR [--ablation [models]]
"""

import argparse
import itertools
import json
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.speed.table import heading, row
from f3_agents.analysis.arc import play_folder

Sets = dict[str, list[str]]
SETS = {
    "twelve": "ez01 tt01 fs01 fs02 ul01 pb01 sk01 ic01 tp01 lo01 zq01 wk01",
    "community": (
        "au01 bn01 cu01 cx01 dg01 dl01 eg01 es01 ih01 in01 ph01 pt01 rb01 rc01 rh01 sc01 sv01 sw01 tf01 wm01"
    ),
    "set-aside": "ck02 dd01 dm01 gr01 ll01 qt01 rf01 sp01 tb01",
    "official": "ar25 cn04 ft09 ka59 ls20 m0r0 s5i5 sk48 tn36 vc33 wa30",
}
GROUPS = {
    "Mechanics that move things": "facing,carrying,selecting,sliding,pushing,blocking",
    "Mechanics that change things": "stretching,painting,turning,collecting,refilling,touching",
    "Goals about places": "slots,gathering,meeting,cover",
    "Goals about pictures": "reference,legend",
}
Conditions = dict[str, dict[str, Any]]
ABLATIONS: dict[str, Conditions] = {
    "models": {
        "Nothing": {},
        "Induction": {"induction": False},
        "The object model": {"objects": False},
    },
    "parts": {
        "Nothing": {"induction": False},
        **{name: {"induction": False, "without": parts} for name, parts in GROUPS.items()},
    },
}


class Result(NamedTuple):
    levels: int
    total: int
    seconds: float  # of CPU, the game's own included
    error: str | None


class Plays:
    """Each is made once. With a file, those that it holds are not made again."""

    def __init__(self, folder: Path, actions: int, file: Path | None) -> None:
        self._folder, self._actions, self._file = folder, actions, file
        saved = json.loads(file.read_text()) if file and file.exists() else {}
        self._results = {key: Result(*values) for key, values in saved.items()}

    def game(self, game: str, seed: int, agent: str = "f3", **settings: Any) -> Result:
        if (key := json.dumps([game, seed, agent, settings, self._actions])) not in self._results:
            start = time.process_time()
            (play,) = play_folder(
                self._folder, [game], agent=agent, seed=seed, settings=settings, max_actions=self._actions
            )["games"]
            total, seconds = play["levels_total"], time.process_time() - start
            self._results[key] = Result(min(play["levels_completed"], total), total, seconds, play["error"])
            if self._file:
                self._file.write_text(json.dumps(self._results))
        return self._results[key]

    def levels(self, games: Sequence[str], seeds: Sequence[int], agent: str = "f3", **settings: Any) -> str:
        """For each seed."""
        counts = (sum(self.game(game, seed, agent, **settings).levels for game in games) for seed in seeds)
        return ", ".join(map(str, counts))


def scores(plays: Plays, sets: Sets, seeds: Sequence[int]) -> None:
    heading(
        f"Levels completed, for seeds {list(seeds)}", "Games", "Levels", "Random", "F3", "CPU seconds a game"
    )
    for name, games in sets.items():
        total = sum(plays.game(game, seeds[0]).total for game in games)
        seconds = fmean(plays.game(game, seed).seconds for seed in seeds for game in games)
        row(name, total, plays.levels(games, seeds, "random"), plays.levels(games, seeds), f"{seconds:.1f}")
    heading("Games that F3 does not always finish", "Game", "Levels", "Random", "F3", "Error")
    for game in itertools.chain(*sets.values()):
        results = [plays.game(game, seed) for seed in seeds]
        if any(result.levels < result.total for result in results):
            error = next((result.error for result in results if result.error), "")
            row(
                game,
                results[0].total,
                plays.levels([game], seeds, "random"),
                plays.levels([game], seeds),
                error,
            )


def ablation(plays: Plays, sets: Sets, seeds: Sequence[int], conditions: Conditions) -> None:
    heading(f"Levels completed, for seeds {list(seeds)}", "Left out", *sets)
    for name, settings in conditions.items():
        row(name, *(plays.levels(games, seeds, **settings) for games in sets.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games_dir", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--max-actions", type=int, default=1000)
    parser.add_argument(
        "--ablation",
        nargs="?",
        const="parts",
        choices=ABLATIONS,
        help="Leave out each group of these in turn.",
    )
    parser.add_argument(
        "--resume", type=Path, help="Keep results in this file. Delete it when the code changes."
    )
    options = parser.parse_args()
    plays = Plays(options.games_dir, options.max_actions, options.resume)
    sets = {name: SETS[name].split() for name in options.sets}
    if options.ablation:
        ablation(plays, sets, options.seeds, ABLATIONS[options.ablation])
    else:
        scores(plays, sets, options.seeds)


if __name__ == "__main__":
    main()
