"""The controller's switches. Each changes one part, and leaves the others as they are."""

from typing import Literal

import pydantic

from f3_agents.agents.settings import Settings


class F3Settings(Settings):
    access: Literal["observations", "informed"] = "observations"
    """`informed` adds the contract's colour meanings and metered simulator."""

    blocking: Literal["on", "off", "never_reopen"] = "on"
    """Whether actions that had no effect are blocked, and whether time or a new context reopens them."""

    transfer: bool = True
    """Whether rules and dead signatures carry from level to level."""

    novelty: Literal["projection", "objects", "none"] = "projection"
    """What a frame's distance from those already visited is measured on."""

    choice: Literal["full", "pragmatic", "greedy"] = "full"
    """The score's terms: all of them; all but the epistemic one; or one step's gain, with random ties."""

    induction: bool = True
    """Whether it plans with the rules that it induces."""

    objects: bool = True
    """Whether it plans with the object model."""

    without: tuple[str, ...] = ()
    """Mechanics and goals that the object model leaves out, by name."""

    doubt: bool = True
    """Skyline: whether searches narrow while plan after plan fails at once, as with rules that are half learned."""

    calibration: bool = True
    """Skyline: whether gravity, speed and grip are estimated afresh in each episode."""

    @pydantic.model_validator(mode="after")
    def _has_a_model(self) -> "F3Settings":
        if not (self.induction or self.objects):
            raise ValueError("induction or objects must be true")
        return self

    @pydantic.field_validator("without", mode="before")
    @classmethod
    def _listed(cls, value: object) -> object:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value
