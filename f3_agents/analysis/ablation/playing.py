"""Playing one campaign under one condition, with a referee watching."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from f3_agents.analysis.ablation.conditions import Condition
from f3_agents.analysis.campaign import CampaignStep, LevelResult, play_campaign
from f3_agents.storage.outputs import write_output
from f3_agents.zoo.f3.controller import Controller, to_grid_action
from f3_agents.zoo.f3.grid.actions import NAMES
from f3_envs.arrays import Ints
from f3_envs.game import Level
from f3_envs.grid.board import AT, DEAD_END, NOWHERE
from f3_envs.grid.distances import Distances
from f3_envs.grid.game import GridGame
from f3_envs.grid.layout import OFF_BOARD, board_cell
from f3_envs.grid.play import IDLE, POSITION
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.runtime.episode import LOST, RUNNING, STATUS
from f3_envs.seeds import derive_seed

CLASSES = ("necessary", "exploring", "no_effect", "detour", "fatal", "unproved")


class Referee(Distances):
    """What the ablation asks of the solver, beside the classes of action that every policy gets."""

    def __init__(self, game: GridGame, level: Level, delay: int = 0, repeat: int = 1) -> None:
        super().__init__(game, level, delay, repeat)
        self._offers: dict[bytes, frozenset[tuple[int, int]]] = {}

    def on_board(self, action: int, layout: int | None) -> int:
        """An env's action, with a click moved from the screen to the level's own cells."""
        if action < FIRST_CLICK or layout is None:
            return action
        cell = board_cell(self._level, layout, action - FIRST_CLICK)
        return IDLE if cell == OFF_BOARD else FIRST_CLICK + cell

    def useful(self, position: Ints, actions: Iterable[int]) -> list[int]:
        """Those that begin a shortest solution by what they do, and not merely by letting time pass."""
        idle, found = self.after(position, IDLE), []
        for action in actions:
            after, outcome = self.after(position, action)
            if outcome == DEAD_END or (outcome == idle[1] and np.array_equal(after, idle[0])):
                continue
            old = self.to_win(position)
            if old <= self._by_restart and self._brings_nearer(old, self.to_win(after, outcome)):
                found.append(action)
        return found

    def offers(self, position: Ints) -> frozenset[tuple[int, int]]:
        """Each cell and arrow that has an effect, among the cells that the player can just walk to."""
        key = position.tobytes()
        if key not in self._offers:
            found, cells = set(), [int(position[AT])] if position[AT] != NOWHERE else []
            here = position.copy()
            for cell in cells:
                here[AT] = cell
                for arrow in range(RESTART):
                    after, outcome = self.after(here, arrow)
                    moved, after[AT] = int(after[AT]), cell
                    only_moved = outcome == RUNNING and after.tobytes() == here.tobytes()
                    if outcome != LOST and (moved != cell or not only_moved):
                        found.add((cell, arrow))
                    if only_moved and moved not in cells:
                        cells.append(moved)
            self._offers[key] = frozenset(found)
        return self._offers[key]


Referees = dict[tuple[str, int, int], Referee]  # by world, delay and repeat


class Step(NamedTuple):
    level: int
    verdict: str  # one of CLASSES
    wrongly_blocked: int  # useful actions, each counted once for its position
    refuted: bool  # a rule was dropped, or a plan for the goal went otherwise than predicted
    on_course: bool  # a necessary step of a plan for the goal, as predicted; or the winning one
    novelty: float
    opened: bool  # it offered actions that no earlier position of the level had
    seconds: float
    simulated_steps: int


@dataclass
class Campaign:
    game: str
    number: int
    levels: list[LevelResult] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


class Watcher:
    """The hook for `play_campaign`."""

    def __init__(self, game: GridGame, twists: Sequence[dict[str, Any]], referees: Referees) -> None:
        self._game, self._twists, self._referees = game, twists, referees
        self.steps: list[Step] = []
        self.lines: list[dict[str, Any]] = []

    def _begin_level(self, step: CampaignStep) -> None:
        twists, world = self._twists[step.level], step.slots.world(0)
        key = (world.name, twists.get("delay", 0), twists.get("repeat", 1))
        if key not in self._referees:
            self._referees[key] = Referee(self._game, world.level, *key[1:])
        self._referee, self._layout = self._referees[key], twists.get("layout")
        self._seen = {self._referee.start.tobytes()}
        self._offered = set(self._referee.offers(self._referee.start))
        self._blocked: set[tuple[bytes, int]] = set()

    def _wrongly_blocked(self, step: CampaignStep) -> int:
        if step.before[STATUS] != RUNNING:
            return 0
        referee, position = self._referee, step.before[POSITION:]
        blocked = {referee.on_board(to_grid_action(action), self._layout) for action in step.decision.blocked}
        blocked -= {RESTART, referee.on_board(step.action, self._layout)}
        found = {(position.tobytes(), action) for action in referee.useful(position, blocked)} - self._blocked
        self._blocked |= found
        return len(found)

    def _opens(self, step: CampaignStep) -> bool:
        before, after = step.before[POSITION:], step.after[POSITION:]
        if step.after[STATUS] != RUNNING or (before[AT + 1 :] == after[AT + 1 :]).all():
            return False
        known = len(self._offered)
        self._offered |= self._referee.offers(after)
        return len(self._offered) > known

    def __call__(self, step: CampaignStep) -> None:
        if step.number == 0:
            self._begin_level(step)
        decision, before, after = step.decision, step.before[POSITION:], step.after[POSITION:]
        fresh = after.tobytes() not in self._seen
        self._seen.add(after.tobytes())
        verdict = self._referee.classify(before, step.before[STATUS], after, step.after[STATUS])
        found_something = decision.reason in ("experiment", "frontier") and fresh
        if verdict == "detour" and (found_something or decision.gained or decision.lost):
            verdict = "exploring"
        for_goal = decision.reason == "goal"
        judged = Step(
            level=step.level,
            verdict=verdict,
            wrongly_blocked=self._wrongly_blocked(step),
            refuted=not step.completed and (bool(decision.lost) or (for_goal and decision.surprised)),
            on_course=step.completed or (for_goal and verdict == "necessary" and not decision.surprised),
            novelty=float(decision.novelty),
            opened=fresh and self._opens(step),
            seconds=step.seconds,
            simulated_steps=int(decision.simulated_steps),
        )
        self.steps.append(judged)
        self.lines.append(_line(step, judged))


def _line(step: CampaignStep, judged: Step) -> dict[str, Any]:
    decision = step.decision
    terms = ("pragmatic", "epistemic", "atp", "free_energy", "novelty")
    return {
        "level": step.level + 1,
        "world": step.slots.world(0).name,
        "step": step.number + 1,
        "action": int(step.action),
        "action_name": NAMES[decision.action.kind],
        "reason": decision.reason,
        "class": judged.verdict,
        **{term: float(getattr(decision, term)) for term in terms},
        "surprised": bool(decision.surprised),
        "blocked": [int(to_grid_action(action)) for action in decision.blocked],
        "wrongly_blocked": judged.wrongly_blocked,
        "opened_actions": judged.opened,
        "rules_gained": list(decision.gained),
        "rules_lost": list(decision.lost),
        "simulated_steps": judged.simulated_steps,
        "seconds": step.seconds,
        "completed": step.completed,
        "game_over": step.game_over,
    }


def play(
    game: GridGame, condition: Condition, number: int, seed: int, referees: Referees, out: Path | None
) -> Campaign:
    """The seed leaves the condition out, so that conditions meet the same looks and chances."""
    seed = derive_seed(seed, "ablation", game.name, condition.suite, number)
    twists = condition.twists(seed)
    watcher, controller = Watcher(game, twists, referees), Controller(condition.settings, seed=seed)
    worlds = condition.worlds(number)
    levels = play_campaign(controller, game.name, worlds, twists=twists, seed=seed, on_step=watcher)
    if out:
        text = "".join(json.dumps(line) + "\n" for line in watcher.lines)
        write_output(out / condition.name / f"{game.name}-{number}.jsonl", text.encode())
    return Campaign(game.name, number, levels, watcher.steps)
