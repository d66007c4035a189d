import numpy as np
import pytest
from numba.core.errors import TypingError

from f3_envs.runtime.jit import hot
from f3_envs.runtime.simd import LINE, aligned, differ, least, load, repeated, signed_floats, store


def mixed(codes, numbers, floats):
    wide = repeated(load(numbers, 1, 3), 2)
    lower = least(load(numbers, 5, 6) * 3 & -2 | wide, wide + 1)
    store(numbers, 9, lower)
    store(floats, 2, signed_floats(load(codes, 3, 5)) * 0.5 + load(floats, 7, 5))
    return differ(lower, wide), differ(wide, wide)


def test_compiled_vectors_do_what_numpy_does():
    rng = np.random.default_rng(0)
    given = (
        rng.integers(256, size=8, dtype=np.uint8),
        rng.integers(-99, 99, (4, 4), np.int32),
        rng.random(12, "f"),
    )
    copies = [array.copy() for array in given]
    assert hot(mixed)(*given) == mixed(*copies) == (True, False)
    np.testing.assert_equal(given, copies)


def test_an_array_with_gaps_is_refused():
    with pytest.raises(TypingError, match="load"):
        hot(mixed)(np.zeros(8, np.uint8), np.zeros(32, np.int32)[::2], np.zeros(12, np.float32))


@pytest.mark.parametrize("shape", [(0, 3), (1,), (5, 7), (300, 1000)])
def test_an_aligned_array_starts_a_line(shape):
    array = aligned(shape, np.float32)
    assert (array.shape, array.dtype, array.ctypes.data % LINE) == (shape, np.float32, 0)
