"""A frozen memory, and the episodes that are being played from it."""

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.f3.platformer import planner
from f3_agents.zoo.f3.platformer.calibration import GUESSES
from f3_agents.zoo.f3.platformer.memory import Memory
from f3_agents.zoo.f3.platformer.rules import draw_rules
from f3_agents.zoo.f3.platformer.scene import Scene, new_scenes
from f3_agents.zoo.f3.platformer.wording import describe
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from skyline.layout import SIZE


def style_of(settings: F3Settings, training: bool) -> planner.Style:
    epistemic = settings.choice == "full"
    return planner.Style(
        novelty=planner.NOVELTY if epistemic and settings.novelty != "none" else 0.0,
        curiosity=planner.UNTESTED if epistemic and training else 0.0,
        blocking=settings.blocking != "off",
        reopens=settings.blocking == "on",
        looks_ahead=settings.choice != "greedy",
        doubts=settings.doubt,
        calibrates=settings.calibration and not training,
    )


class PlatformerPolicy:
    """Within an episode it keeps a map, with visits and places of death, and estimates the physics."""

    def __init__(self, memory: Memory, settings: F3Settings, training: bool = False) -> None:
        self.memory, self.rules = memory, draw_rules(memory)
        self.style = style_of(settings, training)
        self.work = planner.new_workspace()
        self.scenes = new_scenes(0)
        self._intents = np.zeros((0, planner.INTENT_SIZE), np.int64)
        self._errors = np.zeros((0, 2, GUESSES))

    def reset(self, slots: Ints, seeds: Ints) -> None:
        if (extra := int(np.max(slots, initial=-1)) + 1 - len(self._intents)) > 0:
            old, new = self.scenes, new_scenes(extra)
            self.scenes = Scene(np.concatenate([old.cells, new.cells]), np.concatenate([old.pose, new.pose]))
            self._intents = np.pad(self._intents, ((0, extra), (0, 0)))
            self._errors = np.pad(self._errors, ((0, extra), (0, 0), (0, 0)))
        self._errors[slots] = self._intents[slots] = self.scenes.pose[slots] = 0
        self._intents[slots, planner.STREAM] = seeds

    def perceive(self, slots: Ints, obs: Array) -> None:
        if np.shape(obs) != (len(slots), SIZE):
            raise F3Error(
                f"Expected {SIZE} floats for each of {len(slots)} slots, not shape {np.shape(obs)}."
            )
        if len(slots) and not 0 <= slots.min() <= slots.max() < len(self._intents):
            raise F3Error("Call the policy's reset() for each slot before it acts there.")
        floats = np.ascontiguousarray(obs, np.float32)
        planner.perceive_all(self.rules, self.style, self.scenes, self._intents, self._errors, slots, floats)

    def choose(self, slots: Ints) -> Ints:
        actions = np.zeros(len(slots), np.int64)
        planner.choose_all(
            self.rules, self.style, self.scenes, self.work, self._intents, self._errors, slots, actions
        )
        return actions

    def act_on(self, slots: Ints, obs: Array) -> Ints:
        slots = np.ascontiguousarray(slots, np.int64)
        self.perceive(slots, obs)
        return self.choose(slots)

    def act(self, obs: Array) -> Ints:
        return self.act_on(np.arange(len(obs)), obs)

    def arrays(self) -> Arrays:
        return self.memory.arrays()

    def describe(self) -> list[str]:
        """The rules, one a line."""
        return describe(self.memory, self.rules)
