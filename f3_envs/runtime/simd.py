"""SIMD vectors for kernels, kept in registers: numba vectorises only long loops, and only through memory.

A vector takes `+`, `*`, `&`, `|` and `least`, with another of its kind or a number on the right. Its length is a
constant. Places count along the whole array, which must be contiguous. Outside a kernel a vector is a NumPy array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.typing import signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numpy.typing import DTypeLike

from f3_envs.arrays import Array
from f3_envs.runtime.jit import hot

LINE = 64  # bytes of a cache line


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array that starts a cache line. A vector that lies across two lines costs twice as much."""
    room = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LINE, np.uint8)
    return np.ndarray(shape, dtype, room, _to_next_line(room))


@hot
def _to_next_line(room: Array) -> int:
    return int(-np.int64(room.ctypes.data) % LINE)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes)
        )


def _compiles(
    function: Callable[..., Any], result: Callable[..., Any], *accepted: Any
) -> Callable[[Any], Any]:
    """Decorate the code for `function`, whose `result` is a type, or None where the arguments' types do not fit."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        prefer_literal = True

        def generic(self, given: Any, _: Any) -> Any:
            fits = len(given) == len(accepted) and all(map(isinstance, given, accepted))
            return signature(kind, *given) if fits and (kind := result(*given)) else None

    infer_global(function)(Typing)
    return cast(Callable[[Any], Any], lower_builtin(function, *accepted))


def _address(context: Any, builder: Any, call: Any, values: Any, vector: _Vector) -> Any:
    data = context.make_array(call.args[0])(context, builder, values[0]).data
    place = context.cast(builder, values[1], call.args[1], types.int64)
    return builder.bitcast(builder.gep(data, [place]), context.get_value_type(vector).as_pointer())


def load(array: Array, place: Any, lanes: int) -> Array:
    return array.reshape(-1)[place : place + lanes].copy()


@_compiles(
    load,
    lambda array, _, lanes: array.layout == "C" and _Vector(array.dtype, lanes.literal_value),
    *(types.Array, types.Integer, types.IntegerLiteral),
)
def _load(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, call, values, call.return_type), align=1)


def store(array: Array, place: Any, vector: Array) -> None:
    array.reshape(-1)[place : place + len(vector)] = vector


@_compiles(
    store,
    lambda array, _, vector: array.layout == "C" and array.dtype == vector.dtype and types.none,
    *(types.Array, types.Integer, _Vector),
)
def _store(context: Any, builder: Any, call: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, call, values, call.args[2]), align=1)
    return context.get_dummy_value()


def _repeat_lanes(builder: Any, vector: Any, times: int) -> Any:
    lanes = np.arange(vector.type.count).repeat(times).tolist()
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def repeated(vector: Array, times: int) -> Array:
    return vector.repeat(times)


@_compiles(
    repeated,
    lambda vector, times: _Vector(vector.dtype, vector.lanes * times.literal_value),
    *(_Vector, types.IntegerLiteral),
)
def _repeated(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return _repeat_lanes(builder, values[0], call.args[1].literal_value)


def signed_floats(vector: Array) -> Array:
    """Bytes, read as signed numbers."""
    return vector.view(np.int8).astype(np.float32)


@_compiles(
    signed_floats,
    lambda vector: vector.dtype == types.uint8 and _Vector(types.float32, vector.lanes),
    _Vector,
)
def _signed_floats(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.sitofp(values[0], context.get_value_type(call.return_type))


def differ(vector: Array, other: Array) -> bool:
    return bool((vector != other).any())


@_compiles(differ, lambda vector, other: vector == other and types.boolean, _Vector, _Vector)
def _differ(context: Any, builder: Any, call: Any, values: Any) -> Any:
    bits = ir.IntType(call.args[0].lanes)
    return builder.icmp_unsigned("!=", builder.bitcast(builder.icmp_unsigned("!=", *values), bits), bits(0))


def least(vector: Array, other: Any) -> Array:
    """Of signed integers."""
    result: Array = np.minimum(vector, other)
    return result


def _lane_by_lane(function: Callable[..., Any], on_integers: Any, on_floats: Any = None) -> None:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        (vector, given), (left, right) = call.args, values
        if given != vector:
            number = context.cast(builder, right, given, vector.dtype)
            right = _repeat_lanes(
                builder, builder.bitcast(number, ir.VectorType(number.type, 1)), vector.lanes
            )
        return (on_floats if isinstance(vector.dtype, types.Float) else on_integers)(builder, left, right)

    _compiles(function, lambda vector, other: vector == other and vector, _Vector, _Vector)(emit)
    _compiles(function, lambda vector, _: vector, _Vector, types.Number)(emit)


_lane_by_lane(operator.add, ir.IRBuilder.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.mul, ir.IRBuilder.mul, ir.IRBuilder.fmul)
_lane_by_lane(operator.and_, ir.IRBuilder.and_)
_lane_by_lane(operator.or_, ir.IRBuilder.or_)
_lane_by_lane(least, lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))


def plus_product(total: Array, a: Array, b: Array) -> Array:
    """Of floats, in one instruction where the CPU has it."""
    result: Array = total + a * b
    return result


@_compiles(plus_product, lambda total, a, b: total == a == b and total, _Vector, _Vector, _Vector)
def _plus_product(context: Any, builder: Any, call: Any, values: Any) -> Any:
    total, a, b = values
    return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])
