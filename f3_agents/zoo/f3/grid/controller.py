"""The loop: perceive, check the rules, choose."""

import dataclasses
import random
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from f3_agents.contract.agents.simulator import SimulatedState, Simulator
from f3_agents.zoo.f3.grid import informed
from f3_agents.zoo.f3.grid.actions import NAMES, RESET, Action
from f3_agents.zoo.f3.grid.cells import wording
from f3_agents.zoo.f3.grid.cells.kinds import COLOURS
from f3_agents.zoo.f3.grid.cells.lattice import SIDE
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.player import CellPlayer
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION, Belief, Decision
from f3_agents.zoo.f3.grid.objects.player import ObjectPlayer
from f3_agents.zoo.f3.grid.turns import Turns
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error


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
        self._seed, self._chance, self._curious = seed, random.Random(seed), curious
        self._cells: CellPlayer | None = None
        self._objects, self._turns = self._object_player(), Turns(bool(self.memory.familiar))
        self._simulator: tuple[Simulator, int] | None = None
        self._beliefs: list[str] = []

    def _object_player(self) -> ObjectPlayer:
        # It draws from a generator of its own, so that the cell model's choices do not depend on it.
        return ObjectPlayer(self.settings.without, random.Random(self._seed))

    def inform(self, simulator: Simulator, slot: int = 0) -> None:
        """Give informed access to the episode in this slot. Call it before `begin_level`."""
        self._simulator = simulator, slot

    def begin_level(self, frame: Array, kinds: Iterable[int]) -> None:
        """Start a level that accepts these kinds of action. A reset is always accepted."""
        self._kinds = sorted(set(kinds) - {RESET})
        if not self._kinds or not set(self._kinds) <= set(range(len(NAMES))):
            raise F3Error(f"A level must accept some actions from 1 to {len(NAMES) - 1}, not {self._kinds}.")
        if self._cells and not self.settings.transfer:
            self.memory.become(Memory())
            self._objects, self._turns = self._object_player(), Turns(False)
        self._beliefs = wording.beliefs(self.memory) if self.detailed else []
        if self._simulator:
            informed.seed_memory(self.memory, self._simulator[0].colour_meanings)
        shown = _checked(frame)
        self._cells = CellPlayer(self.settings, self.memory, shown, self._kinds, self._chance, self._curious)
        self._objects.begin_level(shown, self._kinds)
        self._turns.begin_level()
        self._script: deque[tuple[Decision, SimulatedState]] = deque()
        self._over, self._may_rehearse = False, self.settings.choice != "greedy"

    def _playing(self) -> CellPlayer:
        if self._cells is None:
            raise F3Error("The controller has no level yet. Call begin_level() first.")
        return self._cells

    def act(self) -> Action:
        """The next action, which `last` explains. After a game over it is a reset."""
        cells = self._playing()
        if self._over or self._turns.objects_play:
            cells.drop_plan()
            self.last = (
                Decision(Action(RESET), "restart", atp=ATP_PER_ACTION) if self._over else self._objects.act()
            )
            return self.last.action
        simulated = self._rehearse()
        if self._script:
            self.last = dataclasses.replace(self._script[0][0], simulated_steps=simulated, gained=[], lost=[])
        else:
            self.last = cells.act()
            self.last.simulated_steps += simulated
        if self.detailed:
            self.last.blocked = cells.blocked()
        return self.last.action

    def _rehearse(self) -> int:
        """With a simulator, find a winning line there first. Returns the steps that this took."""
        if not self._simulator or self._script or not self._may_rehearse:
            return 0
        simulator, slot = self._simulator
        double = Controller(
            self.settings.model_copy(update={"transfer": True}), self.memory, self._chance.getrandbits(32)
        )
        double.detailed, before = False, simulator.steps
        self._script = deque(informed.rehearse(double, self._kinds, simulator, simulator.now(slot)))
        self._may_rehearse = bool(self._script)
        self._playing().adopt_memory()
        return simulator.steps - before

    def observe(
        self,
        frame: Array | None,
        *,
        completed: bool = False,
        game_over: bool = False,
        animation: Sequence[Array] = (),
    ) -> None:
        """Learn from the last action. On completion `frame` is the winning frame, or None if none was shown.

        `animation` holds any frames that the game showed before this one, in the same reply.
        """
        cells, last = self._playing(), self.last
        frames = [] if frame is None else [_checked(each) for each in (*animation, frame)]
        self._over = game_over and not completed
        cells.observe(last, frames[-1] if frames else None, completed, self._over)
        # The ablated choices and informed access are the cell model's alone.
        if (
            self.settings.objects
            and self.settings.choice == "full"
            and self.settings.access == "observations"
        ):
            self._objects.observe(last, frames, completed, self._over)
            self._turns.note(last, completed)
        if self._script and self._simulator:
            simulator, slot = self._simulator
            if self._script.popleft()[1].key != simulator.now(slot).key:
                self._script.clear()
        if self.detailed:
            old, self._beliefs = self._beliefs, wording.beliefs(self.memory)
            last.gained = [rule for rule in self._beliefs if rule not in old]
            last.lost = [rule for rule in old if rule not in self._beliefs]

    def rules(self) -> list[str]:
        """What it believes, a sentence a rule. The cell model's come with their evidence and confidence."""
        return [*wording.describe(self.memory), *(rule.capitalize() for rule in self._objects.rules())]

    def belief(self) -> Belief:
        """The objects, rules and goal of the model whose turn it is."""
        cells = self._playing()
        return self._objects.belief() if self._turns.objects_play else cells.belief()
