"""How Python and Numba code call a published pair distance.

To Numba it is a type of its own, and not an `@njit` function. A callee that may raise makes Numba
count references to both rows in every call, which would take longer than the distance.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing import signature
from numba.extending import NativeValue, intrinsic, lower_builtin, models, register_model, unbox
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.kernels.pair_kernel import NOT_FINITE
from omsfast.runtime.jit import allocating_step, kernel, step
from omsfast.runtime.linking import look_up
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, call

_MISFIT = -2
_UNKNOWN = -3
_CAUSES = {
    NOT_FINITE: "x or y holds NaN, infinity, or a value too large for float32",
    _MISFIT: "x and y must be of one size, and hold whole rings of {size} values",
    _UNKNOWN: "Numba cached this function with a pair_distance of other options; "
    "delete its cache, or pass the distance as an argument",
}


def call_from_python(key: int, size: int, x: ArrayLike, y: ArrayLike) -> float:
    result = _from_python(key, size, _as_item(x), _as_item(y))
    if result < 0:
        raise InputError(_CAUSES[int(result)].format(size=size))
    return result


def _as_item(item: ArrayLike) -> Array:
    values = np.asarray(item)
    if values.dtype == np.float32:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "buif":
        raise InputError(f"x and y must hold real numbers, not {values.dtype}")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)


def _measure(key: int, size: int, x: Array, y: Array) -> Any:
    """The distance between C-ordered float32 items, or one of the `_CAUSES`."""
    if x.size != y.size or not (_holds_rings(x, size) and _holds_rings(y, size)):
        return np.float32(_MISFIT)
    function = look_up(key)
    if function == 0:
        return np.float32(_UNKNOWN)
    result = _float_on_stack()
    call(function, (address(x, 0), address(y, 0), x.size // size, result))
    return result[0]


_from_python = kernel(_measure)
_inlined = step(_measure)


@allocating_step
def _converting(key: int, size: int, x: Array, y: Array) -> Any:
    first = np.ascontiguousarray(x.astype(np.float32))
    second = np.ascontiguousarray(y.astype(np.float32))
    return _inlined(key, size, first, second)


@step
def _holds_rings(item: Array, size: int) -> bool:
    return item.size > 0 and (item.size % size == 0 if item.ndim == 1 else item.shape[-1] == size)


@intrinsic
def _float_on_stack(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(types.float32))

    return types.CPointer(types.float32)(), emit


class DistanceType(types.Callable, types.Dummy):
    """The options are part of the type, and so of the cache key of a function that takes one."""

    def __init__(self, entry: int, size: int) -> None:
        self.entry = entry  # its key in the directory; `key` is Numba's
        self.size = size
        super().__init__(name=f"pair_distance_{entry:x}")

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or len(arguments) != 2 or not all(map(_is_item, arguments)):
            raise TypingError("a pair distance takes two arrays of real numbers, by position")
        return signature(types.float32, *arguments, recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, _: Any) -> Any:
        return DistanceType


def _is_item(kind: Any) -> bool:
    real = types.Boolean, types.Integer, types.Float
    return isinstance(kind, types.Array) and kind.ndim > 0 and isinstance(kind.dtype, real)


register_model(DistanceType)(models.OpaqueModel)


@unbox(DistanceType)
def _unbox(kind: Any, value: Any, boxing: Any) -> Any:
    return NativeValue(boxing.context.get_dummy_value())


@lower_builtin(DistanceType, DistanceType, types.Array, types.Array)
def _emit_call(context: Any, builder: Any, called: Any, values: Any) -> Any:
    distance, *items = called.args
    plain = all(item.dtype == types.float32 and item.layout == "C" for item in items)
    function = context.typing_context.resolve_value_type(_inlined if plain else _converting)
    inner = function.get_call_type(context.typing_context, (types.int64, types.int64, *items), {})
    settings = [context.get_constant(types.int64, n) for n in (distance.entry, distance.size)]
    result = context.get_function(function, inner)(builder, [*settings, *values[1:]])
    failed = builder.fcmp_ordered("<", result, result.type(0))
    # Numba drops the exceptions of a prange's threads, and leaves the rest of their work undone.
    if "__numba_parfor_gufunc" in builder.function.name:
        return builder.select(failed, result.type(np.nan), result)
    with cgutils.if_unlikely(builder, failed):
        for code, cause in _CAUSES.items():
            with builder.if_then(builder.fcmp_ordered("==", result, result.type(code))):
                message = cause.format(size=distance.size)
                context.call_conv.return_user_exc(builder, InputError, (message,))
    return result
