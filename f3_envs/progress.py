"""How far long work has come, as a share from 0 to 1, for whoever listens. Loops within loops fill their own part."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Listener: TypeAlias = Callable[[float], object]

NOBODY: Listener = float
_LISTENER: contextvars.ContextVar[Listener] = contextvars.ContextVar("listener", default=NOBODY)


@contextlib.contextmanager
def heard_by(listener: Listener) -> Iterator[None]:
    outer = _LISTENER.get()
    _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.set(outer)


def listener() -> Listener:
    return _LISTENER.get()


def in_turn(items: Sequence[T], size: Callable[[T], float] = lambda item: 1) -> Iterator[T]:
    """The items, each of which is a part of the work, in proportion to its `size`."""
    outer, sizes = listener(), list(map(size, items))
    done, total = 0.0, sum(sizes) or 1
    for item, own in zip(items, sizes, strict=True):
        with heard_by(lambda share, done=done, own=own: outer((done + share * own) / total)):  # type: ignore[misc]
            yield item
        done += own
        outer(done / total)
