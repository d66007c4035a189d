"""Compiling kernels with numba, behind a cache that never goes stale.

numba only notices edits to a kernel's own file. Here the cache folder is named after the kernel's file and
all that it imports: a user's own files, and project modules (by `from package.module import ...`, at the top level).
"""

import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

from f3_envs.cache import cache_folder, source_key
from f3_envs.runtime.codecache import CodeCache

F = TypeVar("F", bound=Callable[..., Any])


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Other kernels call a twin that Python cannot. Its wrappers for Python would be a third of the compiling."""

    twin: CPUDispatcher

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
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    if compiled is not function:  # they are one under NUMBA_DISABLE_JIT
        compiled.__class__, compiled.twin = _Kernel, numba.njit(no_cpython_wrapper=True, **options)(function)
        if folder is not None:
            compiled._cache = CodeCache(folder, f"{function.__name__}-{function.__code__.co_firstlineno}")
    return cast(F, compiled)


def kernel(function: F) -> F:
    """Compile a function, which may allocate arrays."""
    return _compile(function)


def hot(function: F) -> F:
    """Compile a function that allocates nothing, without reference counts, which dominate small kernels.

    It cannot create or return an array, or assign one array to a slice of another.
    """
    return _compile(function, _nrt=False)


def inlined(function: F) -> F:
    """`hot`, and merged into its callers, for when passing the arrays costs more than the work."""
    return _compile(function, _nrt=False, forceinline=True)


def specialise(template: F, label: str, *, allocates: bool = True, **callees: Any) -> F:
    """Compile a plain function with some of its globals replaced, such as one game's rules.

    Closures would do the same, but numba cannot cache those that hold other kernels.
    """
    function = types.FunctionType(template.__code__, {**template.__globals__, **callees}, template.__name__)
    function.__qualname__ = f"{template.__module__}.{template.__name__}.{label}"
    return cast(F, _compile(function, list(callees.values()), _nrt=allocates))
