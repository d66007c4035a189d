"""Two things that numba does not do unasked, and that more than double the env's speed."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from f3_envs.arrays import Bytes, Floats
from f3_envs.runtime.jit import hot
from skyline.layout import COLUMNS, TILE_SCALE

F = TypeVar("F", bound=Callable[..., Any])


def inlined(function: F) -> F:
    """`hot`, and merged into its callers: passing an array costs more than most of these functions do."""
    compiled = hot(function)
    if hasattr(compiled, "targetoptions"):  # not under NUMBA_DISABLE_JIT
        compiled.targetoptions["forceinline"] = True
    return compiled


def _copy_row(_: Any, level: Any, source: Any, out: Any, target: Any) -> Any:
    """Turn the COLUMNS signed codes at `level[source]` into floats at `out[target]`, as one vector.

    numba leaves a loop this short unvectorised. Both arrays must be contiguous.
    """
    if (level.dtype, out.dtype, level.layout, out.layout) != (types.uint8, types.float32, "C", "C"):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(argument: int, vector: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, values[argument])
            return builder.bitcast(builder.gep(array.data, [values[argument + 1]]), vector.as_pointer())

        codes, floats = ir.VectorType(ir.IntType(8), COLUMNS), ir.VectorType(ir.FloatType(), COLUMNS)
        row = builder.sitofp(builder.load(address(0, codes), align=1), floats)
        scaled = builder.fmul(row, ir.Constant(floats, [1 / TILE_SCALE] * COLUMNS))
        builder.store(scaled, address(2, floats), align=4)

    return types.void(level, types.int64, out, types.int64), emit


copy_row = cast(Callable[[Bytes, int, Floats, int], None], intrinsic(_copy_row))
