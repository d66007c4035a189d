"""The controller's switches. Each changes one part, and leaves the others as they are."""

from typing import Literal

from f3_agents.contract.agents.settings import Settings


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
