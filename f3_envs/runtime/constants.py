"""A digest of the values that numba builds into a function's code. Its source file does not settle them."""

import dis
import enum
import hashlib
import inspect
import secrets
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

from f3_envs.sources import is_ours, is_users


def constants_digest(function: Any, path: tuple[Any, ...] = ()) -> str:
    """Of its code, defaults, closure cells and globals, and of those of all that it calls."""
    return hashlib.sha256(repr(_described(function, (), path)).encode()).hexdigest()[:16]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _codes(inner)


def _is_settled(function: types.FunctionType) -> bool:
    """A module's own function, of ours or of a library, which nothing alters as the program runs."""
    file, home = Path(function.__code__.co_filename), inspect.getmodule(function)
    if function.__closure__ or home is None or function.__globals__ is not vars(home):
        return False
    return is_ours(file) or not (is_users(file) or hasattr(function, "compiled_as"))


def _described(value: Any, attributes: tuple[str, ...], path: tuple[Any, ...]) -> object:
    """Alike in every process. `attributes` may be asked of a module, and `path` is what led to this value."""
    if isinstance(value, Dispatcher):
        now = constants_digest(value.py_func, path)
        # A kernel keeps the code that it has compiled, though its constants may have changed since.
        earlier: set[str] = getattr(value.py_func, "compiled_as", set()) - {now}
        return sorted(value.targetoptions.items()), now, [] if value.py_func in path else sorted(earlier)
    if isinstance(value, types.FunctionType | types.ModuleType) and value in path:
        return path.index(value) - len(path)
    if isinstance(value, types.FunctionType):
        return _function(value, (*path, value))
    if isinstance(value, types.ModuleType):
        file, held = getattr(value, "__file__", None), vars(value)
        if file and not is_users(Path(file)):
            return value.__name__
        return _described(tuple(map(held.get, attributes)), attributes, (*path, value))
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return getattr(value, "_fields", None), [_described(part, attributes, path) for part in value]
    if isinstance(value, type) and issubclass(value, tuple | enum.Enum):
        return [getattr(value, part, None) for part in ("_fields", "_field_defaults", "__members__")]
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_names, _described(value.co_consts, (), path)
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    if value is None or isinstance(value, int | float | complex | str | bytes | enum.Enum):
        return repr(value)
    try:
        return dumps(value)
    except Exception:  # what cannot be described must match nothing
        return secrets.token_hex()


def _function(function: types.FunctionType, path: tuple[Any, ...]) -> object:
    code = function.__code__
    if _is_settled(function):
        return function.__module__, code.co_qualname, code.co_firstlineno
    steps = [step for each in _codes(code) for step in dis.get_instructions(each)]
    names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    values = (
        code,
        function.__defaults__,
        tuple((function.__kwdefaults__ or {}).items()),
        tuple(cell.cell_contents for cell in function.__closure__ or ()),
        tuple(map(function.__globals__.get, names)),
    )
    return _described(values, tuple(name for each in _codes(code) for name in each.co_names), path)
