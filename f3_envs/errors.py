"""The error for bad input, and help in wording it."""

import contextlib
import difflib
import sysconfig
import traceback
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path


class F3Error(ValueError):
    """Bad input. The message names the cause and the fix."""


class Damaged(F3Error):
    """A file that the suite saved is cut off or altered."""


class UnknownOption(F3Error, TypeError):
    """Also what Python raises for an unexpected keyword, in its words, since libraries retry on just that."""

    @classmethod
    def refuse(cls, game: str, given: Iterable[str], known: Collection[str]) -> None:
        for name in given:
            if name not in known:
                raise cls(f"{unknown(f'{game} option', name, known)} (unexpected keyword argument {name!r})")


def unknown(kind: str, name: object, choices: Iterable[str]) -> F3Error:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    known = list(choices)
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = f"Choose from: {', '.join(known)}." if known else "There are none."
    return F3Error(f"Unknown {kind} {name!r}.{hint} {listed}")


@contextlib.contextmanager
def blame(who: str, kind: type[F3Error] = F3Error, passing: type[Exception] = F3Error) -> Iterator[None]:
    """Turn an error in a user's code into one of this `kind` that says whose it is, and where."""
    try:
        yield
    except (F3Error, passing):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        libraries = ("site-packages", "dist-packages", "<", sysconfig.get_path("stdlib"))
        own = [f for f in frames[2:] if not any(mark in f.filename for mark in libraries)]
        frame = (own or frames)[-1]
        where = f"{Path(frame.filename).name}, line {frame.lineno}, in {frame.name}"
        raise kind(f"{who} raised {type(error).__name__}: {error} ({where}).") from error
