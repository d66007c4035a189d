"""Users' kernels: each has its own compiled code, and the toolkit keeps them on the screen."""

import ast
import enum
import os
import subprocess
import sys
import types
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core.caching import NullCache
from numba.core.errors import TypingError

from examples import harvest
from f3_envs import F3Error, check_game
from f3_envs import toolkit as t
from f3_envs.grid.board import start_position
from f3_envs.grid.sketch import open_sides
from f3_envs.runtime.constants import constants_digest
from f3_envs.runtime.simd import load, store

FACTORY = """
import sys
from f3_envs.runtime.jit import hot

def make(k):
    @hot
    def add(x):
        return x + k
    @hot
    def twice(x):
        return add(add(x))
    return twice

kernels = [make(int(k)) for k in sys.argv[1:]]
print([kernel(0) for kernel in kernels], sum(len(kernel.stats.cache_hits) for kernel in kernels))
"""
CALLER_FIRST = """
import numpy as np
from f3_envs.runtime.jit import kernel

@kernel
def zeros(n):
    return np.zeros(n, np.int8)

@kernel
def size(n):
    return len(zeros(n))

print(size(3), repr(zeros(2)), len(zeros.stats.cache_hits))
"""
AMOUNT = 0


def printed(folder, code, *arguments):
    """In a new process, whose cache is in the folder."""
    (folder / "kernels.py").write_text(code)
    environment = {**os.environ, "F3_CACHE_DIR": str(folder)}
    command = [sys.executable, folder / "kernels.py", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()


def test_kernels_from_one_factory_keep_their_own_code_from_process_to_process(tmp_path):
    found = [printed(tmp_path, FACTORY, *amounts) for amounts in ("1", "5", "15")]
    assert found == ["[2] 0", "[10] 0", "[2, 10] 2"]


def test_a_cached_kernel_returns_its_array_after_its_cached_caller_was_loaded(tmp_path):
    found = [printed(tmp_path, CALLER_FIRST) for _ in range(2)]
    assert found == [f"3 array([0, 0], dtype=int8) {hits}" for hits in (0, 1)]


def test_no_kernel_loops_over_an_unpacked_tuple_which_python_3_14_cannot_compile():
    root = Path(__file__).parents[2]
    files = (
        file
        for name in ("f3_envs", "f3_agents", "skyline", "examples")
        for file in (root / name).rglob("*.py")
    )
    loops = [
        node.iter
        for file in files
        for function in ast.walk(ast.parse(file.read_bytes()))
        if {"hot", "inlined"}
        & {ast.unparse(mark).split(".")[-1] for mark in getattr(function, "decorator_list", ())}
        for node in ast.walk(function)
        if isinstance(node, ast.For)
    ]
    unpacked = [
        loop for loop in loops if any(isinstance(item, ast.Starred) for item in getattr(loop, "elts", ()))
    ]
    assert loops and list(map(ast.unparse, unpacked)) == []


def holding(value):
    return lambda: value


def in_a_module(k):
    module = types.ModuleType("knobs")
    module.amount = k
    return lambda: module.amount


def in_globals(k):
    return types.FunctionType((lambda: [AMOUNT for _ in range(2)]).__code__, {"AMOUNT": k})


def recursive(k):
    @t.hot
    def count(n):
        return count(n - 1) if n else k

    return count


def in_a_record(k):
    class Knobs(NamedTuple):
        amount: int = k

    return holding(Knobs)


@pytest.mark.parametrize(
    "make",
    [
        holding,
        in_a_module,
        in_globals,
        in_a_record,
        recursive,
        lambda k: lambda x=k: x,
        lambda k: lambda *, x=k: x,
        lambda k: holding(np.where(np.arange(5000) == 2500, k, 0)),
        lambda k: holding((0, t.hot(holding(k)))),
        lambda k: holding(enum.Enum("Knob", {"AMOUNT": k})),
        lambda k: (lambda: 1) if k == 1 else (lambda: 5),
    ],
)
def test_compiled_code_is_keyed_on_every_kind_of_constant(make):
    assert constants_digest(make(1)) == constants_digest(make(1)) != constants_digest(make(5))


def test_a_callee_that_was_compiled_before_a_constant_changed_spoils_no_other_kernel():
    def make(table):
        first = t.hot(lambda: table[0])
        return t.hot(lambda: first()), t.hot(lambda: first() + 1)

    table = np.array([1])
    early, late = make(table)
    assert early() == 1
    table[0] = 5
    late()
    assert make(table)[1]() == 6


def uncached(decorator):
    """For a test of compiling itself."""

    def compiled(function):
        made = decorator(function)
        made._cache = NullCache()
        return made

    return compiled


hot, kernel = uncached(t.hot), uncached(t.kernel)


def test_a_callee_is_compiled_once_for_all_constants_and_for_python_unless_it_needs_the_constant():
    @hot
    def width(span, more=0):
        return span[1] - span[0] + more

    @hot
    def copy(source, target, lanes):
        store(target, 0, load(source, 0, lanes))

    @hot
    def caller(source, target):
        copy(source, target, 2)
        copy(source[4:], target[4:], 4)
        return width((1, 3), 1) * width((0, 5), 2)

    target = np.zeros(8, np.int64)
    assert (caller(np.arange(1, 9), target), width((2, 9), 3)) == (21, 10)
    assert target.tolist() == [1, 2, 0, 0, 5, 6, 7, 8]
    assert (len(width.twin.signatures), len(copy.twin.signatures)) == (1, 2)
    assert (width((2, 9)), width(more=1, span=(2, 9))) == (7, 8)
    with pytest.raises(TypingError, match="getitem"):
        hot(lambda: width(3))()


def test_kernels_may_recur_print_raise_and_yield_whoever_calls_them(capsys):
    @hot
    def is_even(n):
        return True if n == 0 else is_odd(n - 1)

    @hot
    def is_odd(n):
        return False if n == 0 else is_even(n - 1)

    @kernel
    def show(values):
        print(values)
        if values[0] < 0:
            raise ValueError("below zero", values[0])

    @kernel
    def halves(n):
        while n:
            yield n
            n //= 2

    assert (is_even(10), is_even(7), is_odd(7)) == (True, False, True)
    assert (list(halves(5)), kernel(lambda: max(halves(9)))()) == ([5, 2, 1], 9)
    for decorator in (numba.njit, kernel):
        with pytest.raises(ValueError, match="'below zero', -4"):
            decorator(lambda values: show(values))(np.array([-4, 2]))
        assert capsys.readouterr().out == "[-4  2]\n"
    assert numba.njit(lambda: t.pick(np.array([1]), 1000))() == t.pick(np.array([1]), 1000)


def test_a_room_larger_than_the_screen_is_refused(monkeypatch):
    monkeypatch.setitem(harvest.GAME.recipes, "hard", harvest.Recipe((17, 60), (10, 17), 5, 14))
    with pytest.raises(F3Error, match=r"Harvest's hard recipe: A room must fit the 16x16 screen"):
        harvest.GAME.draw("hard", 0)
    monkeypatch.setitem(harvest.GAME.recipes, "hard", harvest.Recipe((17, 60), (16, 16), 5, 14))
    check_game(harvest.GAME, worlds=1)


@pytest.mark.parametrize("seed", range(4))
def test_cut_corners_stay_on_the_screen(seed):
    memory, rng = np.full(9 * t.CELLS, t.FLOOR, np.uint8), np.array([seed])
    screens = memory.reshape(9, t.CELLS)
    t.lay_room(screens[4], rng, (16, 16), t.FLOOR)
    t.cut_corners(screens[4], rng, 40)
    assert (np.delete(screens, 4, 0) == t.FLOOR).all()


def test_nothing_beyond_the_screen_is_open_or_marked():
    memory = np.full(2 * t.CELLS, t.FLOOR, np.uint8)
    assert t.walk(memory[: t.CELLS], 0).min() == 0
    memory[: t.CELLS] = t.WALL
    assert open_sides(memory[: t.CELLS], t.CELLS - 1) == 0
    assert not any(t.is_marked(np.full(64, -1), cell) for cell in (-1, t.CELLS))


def test_a_rule_that_leaves_the_screen_is_stopped():
    level = harvest.GAME.authored("classic-1").data.copy()
    position = start_position(level)
    level[: t.CELLS], position[t.AT] = t.FLOOR, t.CELLS - 1
    for leave in (
        lambda: harvest.GAME.shortest(level, position),
        lambda: t.flip_mark(position, t.CELLS),
        lambda: t.walk(level, t.CELLS),
    ):
        with pytest.raises(F3Error, match="Enclose the board in walls"):
            leave()
