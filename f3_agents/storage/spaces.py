"""An env's spaces, as a policy's file holds them."""

import string
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from f3_agents.storage.base import Record
from f3_envs.arrays import Array

MAX_TEXT = 10_000  # characters, for a kind of text space that states no length


def _as_text(values: Array) -> list[str]:
    """One value or all. JSON has no infinity, and a float does not hold the largest int64."""
    return list(map(str, (values * 1).flat[: 1 if (values == values.flat[0]).all() else None]))


class Bounds(Record):
    shape: list[int] = []  # noqa: RUF012 - pydantic copies a default
    dtype: str = ""
    low: list[str] = []  # noqa: RUF012
    high: list[str] = []  # noqa: RUF012

    @staticmethod
    def fields(low: ArrayLike, high: ArrayLike) -> dict[str, Any]:
        layout = {"shape": list(np.shape(low)), "dtype": str(np.asarray(low).dtype)}
        return {**layout, "low": _as_text(np.asarray(low)), "high": _as_text(np.asarray(high))}

    def arrays(self) -> list[Array]:
        number = float if np.dtype(self.dtype).kind == "f" else int
        return [np.resize(np.array([*map(number, b)], self.dtype), self.shape) for b in (self.low, self.high)]

    def box(self) -> spaces.Box:
        low, high = self.arrays()
        return spaces.Box(low, high, dtype=low.dtype.type)


class Space(Bounds):
    """The bounds of a Text are those of its length."""

    kind: Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary", "Text", "Dict", "Tuple"]
    parts: dict[str, "Space"] = {}  # noqa: RUF012
    characters: str = ""

    @classmethod
    def of(cls, space: Any) -> Self:
        if isinstance(space, spaces.Dict):
            return cls(kind="Dict", parts={str(key): cls.of(part) for key, part in space.items()})
        if isinstance(space, spaces.Tuple):
            return cls(kind="Tuple", parts={str(key): cls.of(part) for key, part in enumerate(space)})
        if isinstance(space, spaces.Box):
            return cls(kind="Box", **cls.fields(space.low, space.high))
        if isinstance(space, spaces.Discrete):
            return cls(kind="Discrete", **cls.fields(space.start, space.start + space.n - 1))
        if isinstance(space, spaces.MultiDiscrete):
            return cls(kind="MultiDiscrete", **cls.fields(space.start, space.start + space.nvec - 1))
        if isinstance(space, spaces.MultiBinary):
            return cls(kind="MultiBinary", shape=list(space.shape))
        lengths = cls.fields(getattr(space, "min_length", 0), getattr(space, "max_length", MAX_TEXT))
        return cls(kind="Text", characters=getattr(space, "characters", string.printable), **lengths)

    def made(self) -> spaces.Space[Any]:
        parts = {key: part.made() for key, part in self.parts.items()}
        if self.kind in ("Dict", "Tuple"):
            return spaces.Dict(list(parts.items())) if self.kind == "Dict" else spaces.Tuple(parts.values())
        if self.kind == "MultiBinary":
            return spaces.MultiBinary(self.shape[0] if len(self.shape) == 1 else self.shape)
        if self.kind == "Box":
            return self.box()
        low, high = self.arrays()
        if self.kind == "Text":
            return spaces.Text(int(high), min_length=int(low), charset=self.characters)
        if self.kind == "Discrete":
            # Gymnasium before 1.2.2 takes no dtype.
            own: dict[str, Any] = {} if low.dtype == np.int64 else {"dtype": low.dtype.type}
            return spaces.Discrete(int(high - low + 1), start=int(low), **own)
        return spaces.MultiDiscrete(high - low + 1, low.dtype.type, start=low)


class Spaces(Bounds):
    """Of one env, before any wrapper. The bounds are those of its observations, if they are a Box."""

    actions: int = 0  # how many, if they are Discrete
    other_observations: Space | None = None
    other_actions: Space | None = None

    @classmethod
    def of(cls, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> Self:
        fields: dict[str, Any] = (
            cls.fields(observation_space.low, observation_space.high)
            if isinstance(observation_space, spaces.Box)
            else {"other_observations": Space.of(observation_space)}
        )
        if isinstance(action_space, spaces.Discrete):
            return cls(**fields, actions=int(action_space.n))
        return cls(**fields, other_actions=Space.of(action_space))

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self.other_observations.made() if self.other_observations else self.box()

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.other_actions.made() if self.other_actions else spaces.Discrete(self.actions)
