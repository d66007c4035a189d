"""What induction carries from one episode to the next, and how it is saved."""

from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

import numpy as np

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.goals import Goal
from f3_agents.zoo.f3.grid.induction.language import Rule
from f3_agents.zoo.f3.grid.induction.profiles import SHAPE
from f3_agents.zoo.f3.grid.induction.replay import START, Step
from f3_agents.zoo.f3.grid.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.kinds import COLOURS, FIRST_PATTERN, KINDS, OUTSIDE, members
from f3_envs.arrays import Ints

FORMAT = 1
STEADY = 0.8  # the steadiness from which rules are expected to hold in the next episode


def _step(action: int, cells: str, width: int, outcome: int) -> Step:
    view = np.frombuffer(bytes.fromhex(cells), np.uint8).copy()
    rim = np.ones_like(view, bool).reshape(-1, width)
    rim[1:-1, 1:-1] = False
    if (
        not START <= action < FIRST_CLICK + len(view)
        or view.max() >= KINDS
        or (view[rim.ravel()] != OUTSIDE).any()
    ):
        raise ValueError("a step is out of range")
    return Step(int(action), view, int(width), int(outcome))


def _level(steps: list[list[Any]]) -> tuple[Step, ...]:
    level = tuple(starmap(_step, steps))
    if len({(len(step.view), step.width) for step in level}) != 1 or level[0].action != START:
        raise ValueError("a level's steps do not belong together")
    return level


@dataclass(frozen=True, eq=False)
class Theory:
    rules: tuple[Rule, ...] = ()
    goals: tuple[Goal, ...] = ()
    profiles: Ints = field(default_factory=lambda: np.zeros(SHAPE, np.int64))
    """How each colour has lain on the boards."""
    patterns: dict[str, int] = field(default_factory=dict)
    """The kind of each cell of several colours."""
    forms: dict[Rule, int] = field(default_factory=dict)
    """A rule of each form, with the number of episodes that ended with one of that form."""
    examples: tuple[tuple[Step, ...], ...] = ()
    """The levels that the rules came from. With them, training can revise its early guesses."""
    steadiness: float = 1.0
    """The share of an episode's rules whose form the episode before had too, as a running mean."""

    @property
    def is_steady(self) -> bool:
        return self.steadiness >= STEADY

    @property
    def kinds(self) -> set[int]:
        """Those that have a role."""
        wanted = {kind for goal in self.goals for kind in members(goal.gone | goal.covered)}
        bodies = {goal.by for goal in self.goals} - {lang.ANY}
        return wanted.union(bodies, *(rule.kinds for rule in self.rules))

    def recoloured(self, colours: Ints) -> "Theory":
        """With `colours[k]` in the role of colour k."""
        names = dict(enumerate(colours.tolist()))
        rules = (rule.renamed(names) for rule in self.rules)
        goals = (goal.renamed(names) for goal in self.goals)
        return replace(
            self, rules=tuple(rules), goals=tuple(goals), profiles=self.profiles[colours.argsort()]
        )

    def to_record(self) -> dict[str, Any]:
        """As JSON takes it."""
        examples = [[(s.action, s.view.tobytes().hex(), *s[2:]) for s in level] for level in self.examples]
        lists = {"profiles": self.profiles.tolist(), "forms": list(self.forms.items()), "examples": examples}
        return {"format": FORMAT, **vars(self), **lists}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Theory":
        if record["format"] != FORMAT:
            raise ValueError(f"format {record['format']!r}")
        theory = cls(
            tuple(Rule(*map(int, rule)) for rule in record["rules"]),
            tuple(Goal(*map(int, goal)) for goal in record["goals"]),
            np.array(record["profiles"], np.int64).reshape(COLOURS, *SHAPE[1:]),
            {look: int(kind) for look, kind in dict(record["patterns"]).items()},
            {Rule(*map(int, rule)): int(count) for rule, count in record["forms"]},
            tuple(map(_level, record["examples"])),
            float(record["steadiness"]),
        )
        # Compiled code trusts these numbers as indices.
        if (
            len(theory.rules) > lang.MAX_RULES
            or not lang.are_sound(lang.rows([*theory.rules, *theory.forms])).all()
        ):
            raise ValueError("a rule is out of range")
        kinds_fit = all(FIRST_PATTERN <= kind < KINDS for kind in theory.patterns.values())
        if not kinds_fit or not all(goal.is_sound for goal in theory.goals):
            raise ValueError("a kind is out of range")
        if theory.profiles.min() < 0 or np.array([1, *theory.forms.values()], np.int64).min() < 1:
            raise ValueError("a count is out of range")
        return theory
