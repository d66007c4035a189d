"""The loop: perceive, check the rules, choose."""

import dataclasses
import random
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from f3_agents.agents.simulator import SimulatedState, Simulator
from f3_agents.zoo.f3.grid import informed
from f3_agents.zoo.f3.grid.actions import NAMES, RESET, Action
from f3_agents.zoo.f3.grid.cells import wording
from f3_agents.zoo.f3.grid.cells.kinds import COLOURS
from f3_agents.zoo.f3.grid.cells.lattice import SIDE
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.player import CellPlayer
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION, Belief, Decision
from f3_agents.zoo.f3.grid.induction.player import InductionPlayer
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.objects.player import ObjectPlayer
from f3_agents.zoo.f3.grid.turns import CELLS, INDUCTION, OBJECTS, Turns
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
    A `curious` controller tests what it can before it goes for a goal, which suits training. `opener` names the model
    that has the first turn, if it plays at all.
    """

    def __init__(
        self,
        settings: F3Settings,
        memory: Memory | None = None,
        seed: int = 0,
        *,
        curious: bool = False,
        theory: Theory | None = None,
        opener: str | None = None,
    ) -> None:
        self.settings = settings
        self.memory = memory or Memory()  # the cell model's, which learning changes in place
        self.last = Decision(Action(RESET), "restart")
        self.detailed = True  # whether `last` lists blocked actions and changed rules, which takes time
        self._seed, self._chance, self._curious = seed, random.Random(seed), curious
        # The ablated choices and informed access are the cell model's alone.
        shares = settings.choice == "full" and settings.access == "observations"
        plays = (settings.cells, shares and settings.induction, shares and settings.objects)
        self._models = [model for model, on in zip((CELLS, INDUCTION, OBJECTS), plays, strict=True) if on]
        self._kinds: list[int] = []
        self._cells: CellPlayer | None = None
        self._start_afresh(theory or Theory(), opener)
        self._simulator: tuple[Simulator, int] | None = None
        self._beliefs: list[str] = []

    def _start_afresh(self, theory: Theory, opener: str | None = None) -> None:
        # Each draws from a generator of its own, so that the cell model's choices do not depend on them.
        self._induction = InductionPlayer(theory, random.Random(self._seed))
        self._objects = ObjectPlayer(self.settings.without, random.Random(self._seed))
        winner = CELLS if self.memory.familiar and CELLS in self._models else None
        self._turns = Turns(self._models, self._induction, opener if opener in self._models else winner)

    @property
    def theory(self) -> Theory:
        """What induction has found so far."""
        return self._induction.model.theory()

    def inform(self, simulator: Simulator, slot: int = 0) -> None:
        """Give informed access to the episode in this slot. Call it before `begin_level`."""
        self._simulator = simulator, slot

    def begin_level(self, frame: Array, kinds: Iterable[int]) -> None:
        """Start a level that accepts these kinds of action. A reset is always accepted."""
        accepted, is_first = sorted(set(kinds) - {RESET}), not self._kinds
        if not accepted or not set(accepted) <= set(range(len(NAMES))):
            raise F3Error(f"A level must accept some actions from 1 to {len(NAMES) - 1}, not {accepted}.")
        shown, self._kinds = _checked(frame), accepted
        if not is_first and not self.settings.transfer:
            is_first = True
            self.memory.become(Memory())
            self._start_afresh(Theory())
        if INDUCTION in self._models:
            self._induction.begin_level(shown, accepted)
            if is_first and self._induction.model.is_strange:
                self.memory.become(Memory())
        self._beliefs = self._believed() if self.detailed else []
        if self._simulator:
            informed.seed_memory(self.memory, self._simulator[0].colour_meanings)
        if CELLS in self._models:
            self._cells = CellPlayer(self.settings, self.memory, shown, accepted, self._chance, self._curious)
        self._objects.begin_level(shown, accepted)
        self._turns.begin_level(is_first)
        self._script: deque[tuple[Decision, SimulatedState]] = deque()
        self._over, self._may_rehearse = False, self.settings.choice != "greedy"

    def _player(self) -> InductionPlayer | CellPlayer | ObjectPlayer:
        """The one whose turn it is."""
        if not self._kinds:
            raise F3Error("The controller has no level yet. Call begin_level() first.")
        if self._turns.model == CELLS and self._cells:
            return self._cells
        return self._induction if self._turns.model == INDUCTION else self._objects

    def _believed(self) -> list[str]:
        return [*wording.beliefs(self.memory), *self._induction.rules()]

    def act(self) -> Action:
        """The next action, which `last` explains. After a game over it is a reset."""
        player = self._player()
        if self._over or not isinstance(player, CellPlayer):
            if self._cells:
                self._cells.drop_plan()
            self.last = Decision(Action(RESET), "restart", atp=ATP_PER_ACTION) if self._over else player.act()
            return self.last.action
        simulated = self._rehearse(player)
        if self._script:
            self.last = dataclasses.replace(self._script[0][0], simulated_steps=simulated, gained=[], lost=[])
        else:
            self.last = player.act()
            self.last.simulated_steps += simulated
        if self.detailed:
            self.last.blocked = player.blocked()
        return self.last.action

    def _rehearse(self, cells: CellPlayer) -> int:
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
        cells.adopt_memory()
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
        self._player()
        last, frames = self.last, [] if frame is None else [_checked(each) for each in (*animation, frame)]
        shown, self._over = frames[-1] if frames else None, game_over and not completed
        if self._cells:
            self._cells.observe(last, shown, completed, self._over)
        if INDUCTION in self._models:
            self._induction.observe(last, shown, completed, self._over)
        if OBJECTS in self._models:
            self._objects.observe(last, frames, completed, self._over)
        self._turns.note(last, completed)
        if self._script and self._simulator:
            simulator, slot = self._simulator
            if self._script.popleft()[1].key != simulator.now(slot).key:
                self._script.clear()
        if self.detailed:
            old, self._beliefs = self._beliefs, self._believed()
            last.gained = [rule for rule in self._beliefs if rule not in old]
            last.lost = [rule for rule in old if rule not in self._beliefs]

    def rules(self) -> list[str]:
        """What it believes, a sentence a rule. The cell model's come with their evidence and confidence."""
        others = (*self._induction.rules(), *self._objects.rules())
        return [*wording.describe(self.memory), *(rule.capitalize() for rule in others)]

    def belief(self) -> Belief:
        """The objects, rules and goal of the model whose turn it is."""
        return self._player().belief()
