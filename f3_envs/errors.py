"""The error for bad input, and help in wording it."""

import difflib
from collections.abc import Iterable


class F3Error(ValueError):
    """Bad input. The message names the cause and the fix."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> F3Error:
    """The error for a name that is not among `choices`, with the nearest one suggested."""
    known = list(choices)
    nearest = difflib.get_close_matches(str(name), known, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = f"Choose from: {', '.join(known)}." if known else "There are none."
    return F3Error(f"Unknown {kind} {name!r}.{hint} {listed}")
