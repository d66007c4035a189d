"""Compiling kernels with numba, behind a cache that never goes stale.

numba only notices edits to a kernel's own file. Here the cache folder is named after the kernel's file and
all that it imports: a user's own files, and project modules (by `from package.module import ...`, at the top level).
Within it, each file is keyed on the constants that the kernel was compiled with.
"""

import contextlib
import gc
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.registry import CPUDispatcher

from f3_envs.cache import cache_folder, source_key
from f3_envs.runtime.codecache import CodeCache
from f3_envs.runtime.compiler import PartCompiler, for_python
from f3_envs.runtime.constants import constants_digest

F = TypeVar("F", bound=Callable[..., Any])

_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # while compiling, where Python's 700 costs a tenth of the time


class _Named(CPUDispatcher):  # type: ignore[misc]
    """Named after its constants. Machine code is linked by name, and kernels from one factory would share one."""

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile(self, signature: Any) -> Any:
        digest, thresholds = constants_digest(self.py_func), gc.get_threshold()
        self.py_func.__qualname__ = f"{self.__qualname__}.{digest}"
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        try:
            compiled = super().compile(signature)
        finally:
            gc.set_threshold(*thresholds)
        self.py_func.compiled_as.add(digest)
        return compiled


class _Twin(_Named):
    """A kernel as other kernels call it. Python cannot."""

    def add_overload(self, part: Any) -> None:
        self.overloads[part.signature.args] = part

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant argument. Only a few need that, such as a vector's length."""
        with contextlib.suppress(NumbaError):
            return super().get_call_template(tuple(map(_as_variable, arguments)), keywords)
        return super().get_call_template(arguments, keywords)


def _as_variable(kind: Any) -> Any:
    if type(kind) in (numba.types.Tuple, numba.types.UniTuple):
        return numba.types.Tuple([_as_variable(item) for item in kind])
    return numba.types.unliteral(kind)


class _Kernel(_Named):
    """A kernel as Python calls it: its twin, with a wrapper."""

    def __init__(self, function: Any, local_types: Any, options: dict[str, Any]) -> None:
        super().__init__(function, local_types, options)
        vars(function).setdefault("compiled_as", set())
        self.twin = _Twin(function, local_types, options, PartCompiler)
        self._compiler._compile_core = self._wrap

    def _wrap(self, arguments: Any, _: Any) -> Any:
        self.twin.compile(arguments)
        return for_python(self.twin.overloads[arguments])

    @property
    def _numba_type_(self) -> Any:
        return self.twin._numba_type_


def _compile(function: F, callees: Iterable[Any] = (), **options: Any) -> F:
    functions = [f for f in (function, *callees) if hasattr(f, "__code__")]
    files = sorted({Path(f.__code__.co_filename) for f in functions})
    # Cached code refers to its modules by name, and a user's file has several: `__main__` is one.
    modules = ".".join(dict.fromkeys(f.__module__.rpartition(".")[2] for f in functions[1:]))
    name = f"{function.__qualname__}.{modules}" if callees else function.__module__
    folder = cache_folder("kernels", name, source_key(*files)) if all(map(Path.is_file, files)) else None
    if numba.config.DISABLE_JIT:
        return function
    compiled = _Kernel(function, {}, options | {"nopython": True, "error_model": "numpy"})
    if folder is not None:
        compiled._cache = CodeCache(folder, function, options)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a function, which may allocate arrays."""
    return _compile(function)


def hot(function: F) -> F:
    """Compile a function that allocates nothing, without reference counts, which dominate small kernels.

    It cannot create or return an array, or assign one array to a slice of another. Nor can it loop over
    `(a, *more)`, for which Python 3.14 builds a list.
    """
    return _compile(function, _nrt=False)


def inlined(function: F) -> F:
    """`hot`, and merged into its callers, for when passing the arrays costs more than the work."""
    return _compile(function, _nrt=False, forceinline=True)


def specialise(template: F, label: str, *, allocates: bool = True, **callees: Any) -> F:
    """Compile a plain function with some of its globals replaced, such as one game's rules.

    A closure would do the same, but its cache folder would not be named after its callees' files.
    """
    function = types.FunctionType(template.__code__, {**template.__globals__, **callees}, template.__name__)
    function.__qualname__ = f"{template.__module__}.{template.__name__}.{label}"
    return cast(F, _compile(function, list(callees.values()), _nrt=allocates))
