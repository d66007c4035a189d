"""Compiling kernels with numba, behind a cache that never goes stale.

numba only notices edits to a kernel's own file. Here the cache folder is named after the kernel's file and
all that it imports: a user's own files, and project modules (by `from package.module import ...`, at the top level).
Within it, each file is keyed on the constants that the kernel was compiled with.
"""

import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

from f3_envs.cache import cache_folder, source_key
from f3_envs.runtime.codecache import CodeCache
from f3_envs.runtime.constants import constants_digest

F = TypeVar("F", bound=Callable[..., Any])


class _Named(CPUDispatcher):  # type: ignore[misc]
    """Named after its constants. Machine code is linked by name, and kernels from one factory would share one."""

    def compile(self, signature: Any) -> Any:
        digest = constants_digest(self.py_func)
        self.py_func.__qualname__ = f"{self.__qualname__}.{digest}"
        compiled = super().compile(signature)
        self.py_func.compiled_as.add(digest)
        return compiled


class _Kernel(_Named):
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
        compiled.twin = numba.njit(no_cpython_wrapper=True, **options)(function)
        compiled.__class__, compiled.twin.__class__ = _Kernel, _Named
        vars(function).setdefault("compiled_as", set())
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
