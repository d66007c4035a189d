"""The loop: perceive, filter the controls, learn, choose."""

import dataclasses
import random
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np

from f3_agents.agents.simulator import SimulatedState, Simulator
from f3_agents.zoo.f3.grid import informed
from f3_agents.zoo.f3.grid.actions import NAMES, RESET, Action
from f3_agents.zoo.f3.grid.chooser import Chooser
from f3_agents.zoo.f3.grid.controls import Controls, Evidence
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION, Belief, Decision
from f3_agents.zoo.f3.grid.explorer import Explorer
from f3_agents.zoo.f3.grid.induction.planner import RuleModel
from f3_agents.zoo.f3.grid.kinds import COLOURS
from f3_agents.zoo.f3.grid.memory import Memory, habits
from f3_agents.zoo.f3.grid.objects.planner import ObjectModel
from f3_agents.zoo.f3.grid.perception.overlays import Overlays
from f3_agents.zoo.f3.grid.perception.pixels import SIDE
from f3_agents.zoo.f3.grid.perception.sight import Perception
from f3_agents.zoo.f3.grid.plans import Source
from f3_agents.zoo.f3.grid.tracker import DeadSignatureTracker
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error

# Bits of doubt at a level's start: in the explorer, and in the model that is not favoured, by how near a rival it is.
EXPLORER_DOUBT, CLOSE, DISTANT = 7.0, 4.0, 14.0


def _checked(frame: Array) -> Bytes:
    frame = np.asarray(frame)
    is_indices = frame.shape == (SIDE, SIDE) and frame.dtype.kind in "iu"
    if not is_indices or frame.min() < 0 or frame.max() >= COLOURS:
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
        self.settings, self.last = settings, Decision(Action(RESET), "restart")
        self.detailed = True  # whether `last` lists blocked actions and changed rules, which takes time
        self._chance, self._curious = random.Random(seed), curious
        self._kinds: list[int] = []
        self._simulator: tuple[Simulator, int] | None = None
        self._recall(memory or Memory())

    def _recall(self, memory: Memory) -> None:
        self._rules = RuleModel(memory.theory, self._chance)
        self._objects = ObjectModel(self.settings.without, self._chance)
        self._quirks, self._inherited = memory.quirks, memory.tracker
        self._overlays, self._evidence = Overlays(), Evidence(memory.quirks, bool(memory.tracker.buttons))
        self._winner: Source | None = None  # the model that won the last level
        self._double: Controller | None = None  # it plays in the simulator

    @property
    def _tracker(self) -> DeadSignatureTracker:
        return self._explorer.tracker if self._kinds else self._inherited

    @property
    def memory(self) -> Memory:
        """What another controller may start from."""
        if self._double:
            return self._double.memory
        return Memory(self._rules.model.theory(), self._evidence.carried(self._quirks), self._tracker.copy())

    def inform(self, simulator: Simulator, slot: int = 0) -> None:
        """Give informed access to the episode in this slot. Call it before `begin_level`."""
        self._simulator = simulator, slot

    def begin_level(self, frame: Array, kinds: Iterable[int]) -> None:
        """Start a level that accepts these kinds of action. A reset is always accepted."""
        accepted, shown, is_first = sorted(set(kinds) - {RESET}), _checked(frame), not self._kinds
        if not accepted or not set(accepted) <= set(range(len(NAMES))):
            raise F3Error(f"A level must accept some actions from 1 to {len(NAMES) - 1}, not {accepted}.")
        if not is_first and not self.settings.transfer:
            is_first, self._kinds = True, []
            self._recall(Memory())
        if is_first and self._simulator:
            self._recall(memory := informed.seeded(self.memory, self._simulator[0].colour_meanings))
            if self.settings.choice != "greedy":
                transferring = self.settings.model_copy(update={"transfer": True})
                self._double = Controller(transferring, memory, self._chance.getrandbits(32))
                self._double.detailed = False
        model, tracker, self._kinds = self._rules.model, self._tracker, accepted
        model.end_level()
        self._quirks = self._evidence.carried(self._quirks)
        perception = Perception(shown, model.patterns, self._overlays)
        self._controls = Controls(perception, self._quirks, self._evidence)
        self._rules.begin_level(self._controls, accepted)
        if is_first and model.is_strange:
            tracker = DeadSignatureTracker()
        self._controls.steered = model.steered
        self._explorer = Explorer(self._controls, tracker, accepted, self.settings.blocking, self._chance)
        self._objects.begin_level(self._controls, accepted, self._explorer.blocks)
        self._chooser = Chooser(
            self.settings, self._controls, self._explorer, self._doubts(), self._chance, self._curious
        )
        self._beliefs = self._believed() if self.detailed else []
        self._script: deque[tuple[Decision, SimulatedState]] = deque()
        self._over, self._may_rehearse, self._chosen = False, True, self.last

    def _doubts(self) -> dict[Source, float]:
        """The model that won last is favoured, or else the rules. Patterns suggest things that fill several cells."""
        models = (self.settings.induction, self._rules), (self.settings.objects, self._objects)
        in_order: list[Source] = [model for is_on, model in models if is_on]
        is_close = self._controls.perception.lattice.patterned
        if self._winner is self._objects and not (is_close := self._rules.model.is_sure):
            in_order.reverse()
        doubts = dict(zip(in_order, (0.0, CLOSE if is_close else DISTANT), strict=False))
        return doubts | {self._explorer: EXPLORER_DOUBT}

    def _require_level(self) -> None:
        if not self._kinds:
            raise F3Error("The controller has no level yet. Call begin_level() first.")

    def act(self) -> Action:
        """The next action, which `last` explains. After a game over it is a reset."""
        self._require_level()
        simulated = 0 if self._over else self._rehearse()
        if self._over:
            self.last = Decision(Action(RESET), "restart", atp=ATP_PER_ACTION)
        elif self._script:
            self.last = dataclasses.replace(self._script[0][0], simulated_steps=0)
        else:
            self.last = self._chosen = self._chooser.decide()
        self.last.simulated_steps += simulated
        self.last.blocked = self._explorer.blocked() if self.detailed else ()
        return self.last.action

    def _rehearse(self) -> int:
        """With a simulator, find a winning line there first. Returns the steps that this took."""
        if not (self._simulator and self._double and self._may_rehearse) or self._script:
            return 0
        (simulator, slot), before = self._simulator, self._simulator[0].steps
        self._script = deque(informed.rehearse(self._double, self._kinds, simulator, simulator.now(slot)))
        self._may_rehearse = bool(self._script)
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
        self._require_level()
        last, frames = self.last, [] if frame is None else [_checked(each) for each in (*animation, frame)]
        controls, chooser, self._over = self._controls, self._chooser, game_over and not completed
        if last is not self._chosen:
            chooser.drop_plan()
        press = chooser.press(last.action)._replace(won=completed, lost=self._over, blind=not frames)
        is_live = self._explorer.is_live(controls.steps[-1].sight.view, last.action)
        revised = controls.perception.take(last.action, frames, completed or game_over)
        done = controls.take(press, is_live, chooser.foresee, revised)
        last.had_effect = controls.had_effect
        self._explorer.follow()
        chooser.review(last, done == last.action, completed or game_over)
        controls.steered = self._rules.model.steered
        self._explorer.follow()
        if completed and chooser.source is not self._explorer:
            self._winner = chooser.source
        if self._script and self._simulator:
            simulator, slot = self._simulator
            if self._script.popleft()[1].key != simulator.now(slot).key:
                self._script.clear()
        if self.detailed:
            old, self._beliefs = self._beliefs, self._believed()
            last.gained = [rule for rule in self._beliefs if rule not in old]
            last.lost = [rule for rule in old if rule not in self._beliefs]

    def _believed(self) -> list[str]:
        if self._double and self._double._kinds:
            return self._double._believed()
        return [*self._rules.rules(), *self._objects.rules(), *self._quirks.sentences()]

    def rules(self) -> list[str]:
        """What it believes, a sentence a rule."""
        sentences = dict.fromkeys((*self._believed(), *habits(self._quirks, self._tracker)))
        return [sentence.capitalize() for sentence in sentences]

    def belief(self) -> Belief:
        """The objects, rules and goal of the model whose plan it follows, or else of the one that it trusts more."""
        self._require_level()
        doubts, source = self._chooser.doubts, self._chooser.source
        models = [model for model in (self._rules, self._objects) if model in doubts]
        return min(models, key=lambda model: (model is not source, doubts[model])).belief()
