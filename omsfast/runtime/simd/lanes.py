"""SIMD vectors as values in Numba kernels, with + - * / and the functions below.

A vector holds 16 float32, 8 float64, or 8 complex64 as interleaved float32. Arrays are
addressed by flat element index, and nothing checks bounds: callers pad their buffers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from omsfast.runtime.codegen import advance
from omsfast.runtime.native import element_at
from omsfast.runtime.simd.vector import DOUBLES, FLOATS, LANES, Vector

Lanes = Any


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"lanes({element})")

    @property
    def kind(self) -> Any:
        return DOUBLES if self.element == types.float64 else FLOATS


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, lanes.kind)


_floats, _doubles = _LanesType(types.float32), _LanesType(types.float64)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Bytes come as float32."""
    lanes = _doubles if array.dtype == types.float64 else _floats

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = element_at(context, builder, array, *values)
        if array.dtype == types.uint8:
            small = Vector.load(builder, place, ir.VectorType(ir.IntType(8), LANES))
            return builder.uitofp(small.value, FLOATS)
        return Vector.load(builder, place, lanes.kind).value

    return lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        Vector(builder, values[2]).store(element_at(context, builder, array, *values[:2]))

    return types.void(array, types.intp, lanes), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """A float32 or float64 in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return Vector.splat(builder, values[0]).value

    return _LanesType(number)(number), emit


def _reduction(combine: Callable[[Vector, Vector], Vector]) -> Any:
    @intrinsic
    def reduction(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return Vector(builder, values[0]).reduce(combine)

        return lanes.element(lanes), emit

    return reduction


total = _reduction(Vector.__add__)
least = _reduction(Vector.minimum)


@intrinsic
def widen(_: Any, lanes: Any) -> Any:
    """Sixteen float32 as two vectors of float64."""
    pair = types.UniTuple(_doubles, 2)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = Vector(builder, values[0])
        half = LANES // 2
        halves = [whole.shuffle(range(start, start + half)).value for start in (0, half)]
        return context.make_tuple(builder, pair, [builder.fpext(part, DOUBLES) for part in halves])

    return pair(lanes), emit


@intrinsic
def narrow(_: Any, low: Any, high: Any) -> Any:
    """Two vectors of float64 as sixteen float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        half = ir.VectorType(FLOATS.element, LANES // 2)
        first, second = (Vector(builder, builder.fptrunc(value, half)) for value in values)
        return first.shuffle(range(LANES), second).value

    return _floats(low, high), emit


@intrinsic
def bits_not_above(_: Any, lanes: Any, bound: Any) -> Any:
    """An integer with a bit set for each lane that is at most the bound's, or NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = Vector(builder, values[0]).bits_not_above(Vector(builder, values[1]))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, bound), emit


@intrinsic
def copy_transposed(_: Any, array: Any, source: Any, target: Any, pitch: Any) -> Any:
    """Within a float32 matrix of rows `pitch` apart, copy a square of 16 by 16, transposed."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def rows(corner: Any) -> list[Any]:
            first = element_at(context, builder, array, values[0], corner)
            return [advance(builder, first, values[3], row) for row in range(LANES)]

        vectors = [Vector.load(builder, row) for row in rows(values[1])]
        halves = np.arange(2 * LANES).reshape(2, LANES).T.reshape(2, LANES).tolist()
        for _ in range(4):  # four perfect shuffles swap the four bits of the row and the column
            pairs = zip(vectors[: LANES // 2], vectors[LANES // 2 :], strict=True)
            vectors = [upper.shuffle(half, lower) for upper, lower in pairs for half in halves]
        for vector, row in zip(vectors, rows(values[2]), strict=True):
            vector.store(row)

    return types.void(array, types.intp, types.intp, types.intp), emit


def _define(function: Any, formula: Callable[..., Vector], arity: int) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        def result(first: Any, second: Any = None, third: Any = None, fourth: Any = None) -> Any:
            operands = [each for each in (first, second, third, fourth) if each is not None]
            alike = isinstance(first, _LanesType) and operands == [first] * arity
            return first(*operands) if alike else None

        return result

    @lower_builtin(function, *[_LanesType] * arity)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return formula(*(Vector(builder, value) for value in values)).value


def lanewise(formula: Callable[..., Vector]) -> Callable[..., Lanes]:
    """Make a formula on `Vector`s callable from kernels, on vectors of one type."""
    _define(formula, formula, formula.__code__.co_argcount)
    return formula


for _name in ("add", "sub", "mul", "truediv"):
    _define(getattr(operator, _name), getattr(operator, _name), 2)

fma = lanewise(Vector.fma)
if_less = lanewise(Vector.if_less)
sqrt = lanewise(Vector.sqrt)
maximum = lanewise(Vector.maximum)
absolute = lanewise(Vector.__abs__)
minimum = lanewise(Vector.minimum)
