"""Machine operations that Numba does not offer: raw pointers, C calls, atomics, prefetches."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from omsfast.runtime.jit import allocating_step, step
from omsfast.runtime.memory import CACHE_LINE, Array
from omsfast.runtime.simd.vector import emit_prefetch


def element_at(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """For code generators: a pointer to the element of an array, or behind a pointer."""
    if not isinstance(kind, types.CPointer):
        array = context.make_array(kind)(context, builder, array).data
    return builder.gep(array, [index])


@intrinsic
def address(_: Any, array: Any, index: Any) -> Any:
    """Where an array's element lies, by flat index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(element_at(context, builder, array, *values), values[1].type)

    return types.intp(array, types.intp), emit


@intrinsic
def pointer(_: Any, address: Any, element: Any) -> Any:
    """An address as a pointer to, say, `np.complex64`."""
    kind = types.CPointer(element.instance_type)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return kind(types.intp, element), emit


@intrinsic
def call(_: Any, function: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of arguments. It returns nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        unpacked = [builder.extract_value(values[1], n) for n in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)

    return types.void(types.intp, arguments), emit


@intrinsic
def floats_on_stack(_: Any) -> Any:
    """A pointer to two float32 for a C function's results, valid until the caller returns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, ir.FloatType(), size=2)

    return types.CPointer(types.float32)(), emit


@intrinsic
def borrowed(_: Any, job: Any) -> Any:
    """A tuple whose arrays count no references, for which threads would contend.

    It is valid only while the caller holds the original.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def strip(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                array.meminfo = cgutils.get_null_value(array.meminfo.type)
                return array._getvalue()
            if isinstance(kind, types.BaseTuple):
                parts = map(strip, kind, cgutils.unpack_tuple(builder, value), strict=True)
                return context.make_tuple(builder, kind, list(parts))
            return value

        return strip(job, values[0])

    return job(job), emit


@intrinsic
def take_ticket(_: Any, counter: Any) -> Any:
    """Atomically add 1 to an array's first element, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", first, context.get_constant(counter.dtype, 1), "monotonic")

    return counter.dtype(counter), emit


@intrinsic
def prefetch_line(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_prefetch(builder, builder.inttoptr(values[0], cgutils.voidptr_t))

    return types.void(types.intp), emit


@step
def prefetch(array: Array) -> None:
    """Start to load a contiguous array into the cache."""
    start = address(array, 0)
    for line in range(start & -CACHE_LINE, start + array.size * array.itemsize, CACHE_LINE):
        prefetch_line(line)


@allocating_step
def empty_aligned(rows: int, columns: int, dtype: Any) -> Array:
    """In a kernel, an array that starts on a cache line. Numba's own start on half of one."""
    buffer = np.empty(rows * columns + CACHE_LINE, dtype)
    start = -address(buffer, 0) % CACHE_LINE // buffer.itemsize
    return buffer[start : start + rows * columns].reshape(rows, columns)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(bits), emit
