"""What a game gives to the shared env, vector env and world machinery."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from gymnasium import spaces

from f3_envs.arrays import Array, Bytes, Doubles, Ints
from f3_envs.errors import F3Error

TIERS = ("easy", "medium", "hard")
CUSTOM_TIER = "custom"  # a level from a file that states no tier


@dataclass(frozen=True, eq=False)
class Level:
    """A world's content, without a name."""

    data: Bytes  # all that the kernels read: flat, and at most `Game.level_size` long
    digest: str  # 32 hex digits; the world's identity
    tier: str
    solution: tuple[int, ...] | None = None  # the generator's proof, under default options
    title: str = ""


class Engine(ABC):
    """A game's kernels, bound to one env's options.

    The batch methods take one row of `levels` (uint8) and of `states` (int64, starting with the header in
    `f3_envs.runtime.episode`) for each slot, and touch only the rows listed in `slots`. The caller has checked the
    actions, and never steps an episode that has ended.
    """

    observation_space: spaces.Box
    action_space: "spaces.Discrete[Any]"
    state_size: int
    info_fields: ClassVar[Mapping[str, int]] = {}  # extra keys of every `info`, and their state fields

    @abstractmethod
    def reset(self, levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
        """Start an episode in each slot. `seeds[k]` belongs to `slots[k]`."""

    @abstractmethod
    def step(
        self,
        levels: Bytes,
        states: Ints,
        slots: Ints,
        actions: Ints,
        rewards: Doubles,
        sticky: int,
        time_limit: int,
    ) -> None:
        """Play `actions[slot]` and write `rewards[slot]`, between `begin_step` and `end_step`."""

    @abstractmethod
    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        """Write all of `out[slot]`, which comes uninitialised."""

    @abstractmethod
    def render(self, level: Bytes, state: Ints) -> Bytes:
        """An RGB picture of one slot, as a player sees it."""

    @abstractmethod
    def overview(self, level: Level) -> Bytes:
        """An RGB picture of a whole world at its start."""

    @abstractmethod
    def solve(self, level: Level) -> Sequence[int]:
        """Actions that win from the start, chance events aside. Raises `Unsolved`."""

    def reference(self, level: Level) -> int | None:
        """The proven fewest actions, or None. Called at every episode's end where the game has references."""
        return None


class Unsolved(F3Error):
    """The solver proved that a level cannot be won, or reached its limit. The message says which."""


class Game(ABC):
    """A game's worlds: authored, generated and read from text."""

    name: str  # as in the env id: "IceSlide"
    family: Literal["grid", "skyline"]
    tiers: tuple[str, ...] = TIERS  # any beyond TIERS has only a test split
    authored_names: tuple[str, ...]
    level_size: int
    time_limit: int  # actions in an episode, by default
    render_fps: int
    draw_limit: int  # candidates drawn for one generated world before giving up

    @abstractmethod
    def engine(self, **options: object) -> Engine:
        """Check the options and bind them. Raises `F3Error`, for an unknown option too."""

    @abstractmethod
    def authored(self, name: str) -> Level: ...

    @abstractmethod
    def draw(self, tier: str, seed: int) -> Level | None:
        """One candidate, with its digest, or None for a dud. Only its digest decides its split."""

    @abstractmethod
    def prove(self, level: Level) -> Level | None:
        """The candidate with its `solution`, or None if it is unsolved or does not fit its tier."""

    @abstractmethod
    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        """Each level of a decoded file with LF line ends, or why it is refused: `source`, line and cause."""

    @abstractmethod
    def format(self, level: Level) -> str:
        """Text from which `parse` gives the same data, tier and title. Texts joined by blank lines parse too."""
