"""Running the study: every condition that the chosen sections need, each played once."""

import collections
import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from f3_agents.analysis.ablation.conditions import Condition
from f3_agents.analysis.ablation.playing import Campaign, Referees, play
from f3_agents.analysis.ablation.sections import SECTIONS, tabulate
from f3_agents.analysis.campaign import ACTION_LIMIT
from f3_agents.storage.machine import hardware
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error, unknown
from f3_envs.grid.game import GridGame
from f3_envs.processes import results_of
from f3_envs.progress import heard_by
from f3_envs.registry import GAMES, load_game

ABLATION_FORMAT = 1
MAX_CAMPAIGNS = 200  # seeds, and generated campaigns a game: every step's record is kept in memory
MAX_WORKERS = 64


class Task(NamedTuple):
    """One campaign under all its conditions, which share the solver's work."""

    game: str
    number: int
    conditions: list[Condition]
    seed: int
    out: Path | None


def default_games() -> list[str]:
    """The grid games whose levels share their rules, so that one level teaches the next."""
    return [game.name for game in map(load_game, GAMES) if game.view == "grid" and not game.has_siblings]


def _grid_game(name: str) -> GridGame:
    game = load_game(name)
    if not isinstance(game, GridGame):
        raise F3Error(f"Campaigns are for the grid games, and {game.name} is not one. `f3 list` shows them.")
    return game


def _run(task: Task) -> tuple[list[Campaign], float]:
    started, game = time.process_time(), _grid_game(task.game)
    referees: Referees = {}
    played = [
        play(game, condition, task.number, task.seed, referees, task.out) for condition in task.conditions
    ]
    return played, time.process_time() - started


def _make_folders(out: Path, tasks: Sequence[Task]) -> None:
    try:
        for name in {condition.name for task in tasks for condition in task.conditions}:
            (out / name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise F3Error(f"Cannot save trajectories in {out}: {error.strerror}. Name another folder.") from None


def ablate(
    games: Sequence[str] | None = None,
    sections: Sequence[str] | None = None,
    *,
    seeds: int = 5,
    campaigns: int = 20,
    seed: int = 0,
    workers: int = 1,
    out: Path | None = None,
    progress: Callable[[int], contextlib.AbstractContextManager[Callable[[int], None]]] | None = None,
) -> dict[str, Any]:
    """What `f3 ablate --json` prints. `progress(total)` opens a bar, which is told the count so far."""
    counts = {
        "classic": whole_number("The number of seeds", seeds, 1, MAX_CAMPAIGNS),
        "generated": whole_number("The number of generated campaigns", campaigns, 0, MAX_CAMPAIGNS),
    }
    whole_number("seed", seed, 0)
    whole_number("The number of workers", workers, 1, MAX_WORKERS)
    for name in set(sections or ()) - SECTIONS.keys():
        raise unknown("section", name, SECTIONS)
    chosen = [name for name in SECTIONS if name in (sections or SECTIONS)]
    playing = {game.name: game for game in map(_grid_game, games or default_games())}
    conditions = dict.fromkeys(condition for name in chosen for condition in SECTIONS[name])
    tasks = [
        Task(name, number, wanted, seed, out)
        for suite, count in counts.items()
        for name, game in playing.items()
        if (wanted := [c for c in conditions if c.suite == suite and c.suits(game)])
        for number in range(count)
    ]
    if out:
        _make_folders(out, tasks)
    played, cpu_seconds = collections.defaultdict(list), 0.0
    with (
        progress(len(tasks)) if progress else contextlib.nullcontext(lambda count: None) as update,
        heard_by(lambda share: update(round(share * len(tasks)))),
    ):
        outcomes = results_of([functools.partial(_run, task) for task in tasks], workers)
    for task, (results, seconds) in zip(tasks, outcomes, strict=True):
        for condition, campaign in zip(task.conditions, results, strict=True):
            played[condition].append(campaign)
        cpu_seconds += seconds
    tables = {key: rows for name in chosen for key, rows in tabulate(name, played).items()}
    settings = {"games": list(playing), "seeds": seeds, "campaigns": campaigns, "seed": seed}
    return {
        "format": ABLATION_FORMAT,
        "settings": settings | {"sections": chosen, "action_limit": ACTION_LIMIT},
        "hardware": hardware(),
        "cpu_seconds": cpu_seconds,
        "tables": tables,
    }
