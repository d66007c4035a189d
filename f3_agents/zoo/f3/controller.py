"""The loop: perceive, check the rules, choose."""

import dataclasses
import random
from collections import deque
from collections.abc import Iterable

import numpy as np

from f3_agents.contract.agents.simulator import SimulatedState, Simulator
from f3_agents.zoo.f3 import informed, wording
from f3_agents.zoo.f3.actions import CLICK, NAMES, RESET, Action, grid_kinds, to_grid_action
from f3_agents.zoo.f3.choice import Chooser
from f3_agents.zoo.f3.decision import ATP_PER_ACTION, Decision
from f3_agents.zoo.f3.kinds import COLOURS
from f3_agents.zoo.f3.lattice import SIDE
from f3_agents.zoo.f3.level import KEYS, Level
from f3_agents.zoo.f3.memory import Memory
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error

__all__ = ["Action", "Controller", "Decision", "grid_kinds", "to_grid_action"]


def _checked(frame: Array) -> Bytes:
    frame = np.asarray(frame)
    if (
        frame.shape != (SIDE, SIDE)
        or frame.dtype.kind not in "iu"
        or frame.min() < 0
        or frame.max() >= COLOURS
    ):
        raise F3Error(
            f"F3 reads frames of {SIDE}x{SIDE} colour indices from 0 to {COLOURS - 1}, and this is {frame.dtype} "
            f"of shape {frame.shape} or holds other values. For our envs, use obs_mode='frame'."
        )
    return np.array(frame, np.uint8, order="C")


class Controller:
    """Plays one game from its frames: 64x64 arrays of colour indices.

    Call `begin_level`, then `act` and `observe` in turn until a level is completed, then `begin_level` again.
    A `curious` controller tests what it can before it goes for a goal, which suits training.
    """

    def __init__(
        self, settings: F3Settings, memory: Memory | None = None, seed: int = 0, *, curious: bool = False
    ) -> None:
        self.settings = settings
        self.memory = memory or Memory()  # learning changes it in place
        self.last = Decision(Action(RESET), "restart")
        self.detailed = True  # whether `last` lists blocked actions and changed rules, which takes time
        self._chance, self._curious = random.Random(seed), curious
        self._level: Level | None = None
        self._simulator: tuple[Simulator, int] | None = None
        self._beliefs: list[str] = []

    def inform(self, simulator: Simulator, slot: int = 0) -> None:
        """Give informed access to the episode in this slot. Call it before `begin_level`."""
        self._simulator = simulator, slot

    def begin_level(self, frame: Array, kinds: Iterable[int]) -> None:
        """Start a level that accepts these kinds of action. A reset is always accepted."""
        self._kinds = sorted(set(kinds) - {RESET})
        if not self._kinds or not set(self._kinds) <= set(range(len(NAMES))):
            raise F3Error(f"A level must accept some actions from 1 to {len(NAMES) - 1}, not {self._kinds}.")
        if self._level and not self.settings.transfer:
            self.memory.become(Memory())
        self._beliefs = wording.beliefs(self.memory) if self.detailed else []
        if self._simulator:
            informed.seed_memory(self.memory, self._simulator[0].colour_meanings)
        self._level = Level(_checked(frame), self.memory, self.settings.novelty)
        keys = [KEYS[kind] for kind in self._kinds if kind != CLICK]
        self._chooser = Chooser(self.settings, keys, CLICK in self._kinds, self._chance, self._curious)
        self._chooser.attend(self._level.learner, self._level.novelty)
        self._script: deque[tuple[Decision, SimulatedState]] = deque()
        self._over, self._may_rehearse = False, self.settings.choice != "greedy"

    def _playing(self) -> Level:
        if self._level is None:
            raise F3Error("The controller has no level yet. Call begin_level() first.")
        return self._level

    def act(self) -> Action:
        """The next action, which `last` explains. After a game over it is a reset."""
        level, chooser = self._playing(), self._chooser
        if self._over:
            chooser.plan.actions.clear()
            self.last = Decision(Action(RESET), "restart", atp=ATP_PER_ACTION)
            return self.last.action
        simulated = self._rehearse()
        if self._script:
            self.last = dataclasses.replace(self._script[0][0], simulated_steps=simulated, gained=[], lost=[])
        else:
            action, plan = level.decode(chooser.next_action()), chooser.plan
            simulated += chooser.simulated_steps
            self.last = Decision(action, plan.reason, plan.pragmatic, plan.epistemic, plan.atp, simulated)
        if self.detailed:
            frontier, state = chooser.frontier, level.learner.state
            self.last.blocked = tuple(
                level.decode(a) for a in frontier.options(state) if frontier.is_blocked(state, a)
            )
        return self.last.action

    def _rehearse(self) -> int:
        """With a simulator, find a winning line there first. Returns the steps that this took."""
        if not self._simulator or self._script or not self._may_rehearse:
            return 0
        (simulator, slot), level = self._simulator, self._playing()
        double = Controller(
            self.settings.model_copy(update={"transfer": True}), self.memory, self._chance.getrandbits(32)
        )
        double.detailed, before = False, simulator.steps
        self._script = deque(informed.rehearse(double, self._kinds, simulator, simulator.now(slot)))
        self._may_rehearse = bool(self._script)
        level.adopt(self.memory)
        self._chooser.attend(level.learner, level.novelty)
        return simulator.steps - before

    def observe(self, frame: Array | None, *, completed: bool = False, game_over: bool = False) -> None:
        """Learn from the last action. On completion `frame` is the winning frame, or None if none was shown."""
        level, last = self._playing(), self.last
        learner, shown = level.learner, None if frame is None else _checked(frame)
        self._over = game_over and not completed
        last.novelty = level.take(last.action, shown, completed, self._over)
        last.had_effect, last.surprised = level.learner.had_effect, level.learner.surprised
        if level.learner is learner:
            self._chooser.check()
        else:
            self._chooser.attend(level.learner, level.novelty)
        if self._script and self._simulator:
            simulator, slot = self._simulator
            if self._script.popleft()[1].key != simulator.now(slot).key:
                self._script.clear()
        if self.detailed:
            old, self._beliefs = self._beliefs, wording.beliefs(self.memory)
            last.gained = [rule for rule in self._beliefs if rule not in old]
            last.lost = [rule for rule in old if rule not in self._beliefs]

    def rules(self) -> list[str]:
        """What it believes, a sentence a rule, with the evidence and confidence."""
        return wording.describe(self.memory)
