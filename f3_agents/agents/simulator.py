"""What an agent with `informed` access is given: colour meanings and a metered simulator."""

import hashlib

import numpy as np

from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.episode import HEADER, RUNNING, STATUS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.sets import World


class SimulatedState:
    """A state inside the simulator. It shows no more than a player could see."""

    __slots__ = ("_numbers", "_world", "completed", "key", "obs", "over")

    def __init__(self, obs: Array, world: World, numbers: Ints) -> None:
        self._world, self._numbers = world, numbers
        self.obs = obs
        self.completed, self.over = bool(numbers[STATUS] == WON), bool(numbers[STATUS] != RUNNING)
        # Equal for states of one world that the game's rules cannot tell apart.
        self.key = hashlib.blake2b(numbers[HEADER:].tobytes(), digest_size=16).digest()


class Simulator:
    """The simulator has no sticky actions, slips or time limit, so it foretells no chance event."""

    def __init__(self, real: Slots) -> None:
        if not real.game.compiled:
            raise F3Error(f"{real.game.name} does not run on our engine, so it has no simulator.")
        options = dict(real.options)
        if options.get("twists"):
            options["twists"] = {name: value for name, value in options["twists"].items() if name != "slip"}
        self._real, self._scratch = real, Slots(real.worlds, 1, time_limit=2**62, **options)
        self._scratch.training = True  # or its steps would be taken for unmetered ones
        self.colour_meanings = real.engine.colour_meanings()
        self.steps = 0

    def now(self, slot: int) -> SimulatedState:
        """The present state of a slot's real episode."""
        self._enter(self._real.world(slot), self._real.states[slot])
        return self._look()

    def step(self, state: SimulatedState, action: int) -> SimulatedState:
        if state.over:
            raise F3Error("This simulated episode is over, and cannot be stepped.")
        scratch = self._scratch
        self._enter(state._world, state._numbers)
        scratch.step(scratch.all, scratch.checked_actions([action], scratch.all))
        self.steps += 1
        return self._look()

    def _enter(self, world: World, numbers: Ints) -> None:
        if self._scratch.playing[0] is not world:
            self._scratch.place(0, 0, world)
        self._scratch.states[0] = numbers

    def _look(self) -> SimulatedState:
        scratch = self._scratch
        return SimulatedState(scratch.observe()[0], scratch.world(0), np.array(scratch.states[0]))
