"""Lets users' own Numba code call one of our C functions as `metric(x, y)`.

A plain `@njit` function would not do, for three reasons, and each has its remedy here.

1. Numba never checks whether a cached function's callee has changed, so our code in a user's cache
   would outlive an upgrade. Their code therefore holds only a key, and looks our function up in a
   directory as it runs. Users' caches rely on the directory's symbol and layout, so those stay.
2. A callee that may raise makes Numba count references to both rows in every call, which takes
   longer than the distance. So a metric is a Numba type of its own, whose calls are written inline.
3. Numba drops the exceptions of a `prange` loop's threads, and leaves their other work undone. So
   in such a loop's body, which shows only in the name that Numba gives it, an error gives NaN.
"""

import threading
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing import signature
from numba.extending import NativeValue, intrinsic, lower_builtin, models, register_model, unbox

from omsfast.errors import InputError, TooLargeError
from omsfast.runtime.forks import held_across_forks
from omsfast.runtime.jit import allocating_step, kernel, step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, call, floats_on_stack

# These stand in place of a distance, because a caller's fastmath could not see a NaN.
NOT_FINITE, _MISFIT, _UNKNOWN = -1, -2, -3
_CAUSES = {
    NOT_FINITE: "x or y holds NaN, infinity, or a value too large for float32",
    _MISFIT: "x and y must be of one size, and hold whole rings of {size} values",
    _UNKNOWN: "Numba cached this function with a pair_distance of other options; "
    "delete its cache, or pass the distance as an argument",
}
_SYMBOL = "omsfast_directory"
_SLOTS = 1 << 12

# Slots of (key, address), searched from the key's own to the first that is empty.
_directory = np.zeros((_SLOTS, 2), np.int64)
_writing = held_across_forks(threading.Lock())
llvmlite.binding.add_symbol(_SYMBOL, _directory.ctypes.data)


class DistanceType(types.Callable, types.Dummy):
    """An object whose `_numba_type_` is one of these can be called in compiled code.

    Args:
        entry: Its key in the directory. That is part of the type, and so of the cache key of a
            function that takes the metric as an argument.
        size: The number of values in a ring.
    """

    def __init__(self, entry: int, size: int) -> None:
        self.entry = entry
        self.size = size
        super().__init__(name=f"pair_distance_{entry:x}")

    def publish(self, function: int) -> None:
        """Enter the address of a C function of (x, y, rings in each, result), on float32."""
        with _writing:
            if np.count_nonzero(_directory[:, 0]) == _SLOTS - 1:  # an empty slot ends every search
                raise TooLargeError(f"a process can hold at most {_SLOTS - 1:,} such functions")
            slot = self.entry % _SLOTS
            while _directory[slot, 0] not in (0, self.entry):
                slot = (slot + 1) % _SLOTS
            _directory[slot, 1] = function  # first, because readers take no lock
            _directory[slot, 0] = self.entry

    def call_from_python(self, x: Array, y: Array) -> float:
        """For C-ordered float32."""
        result = _from_python(self.entry, self.size, x, y)
        if result < 0:
            raise InputError(_CAUSES[int(result)].format(size=self.size))
        return result

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or len(arguments) != 2 or not all(map(_is_real_array, arguments)):
            raise TypingError("a pair distance takes two arrays of real numbers, by position")
        return signature(types.float32, *arguments, recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, _: Any) -> Any:
        return DistanceType


def _is_real_array(kind: Any) -> bool:
    real = types.Boolean, types.Integer, types.Float
    return isinstance(kind, types.Array) and kind.ndim > 0 and isinstance(kind.dtype, real)


register_model(DistanceType)(models.OpaqueModel)
unbox(DistanceType)(lambda kind, value, boxing: NativeValue(boxing.context.get_dummy_value()))


@lower_builtin(DistanceType, DistanceType, types.Array, types.Array)
def _emit_call(context: Any, builder: Any, called: Any, values: Any) -> Any:
    """Write `metric(x, y)` into a user's function."""
    metric, *items = called.args
    plain = all(item.dtype == types.float32 and item.layout == "C" for item in items)
    function = context.typing_context.resolve_value_type(_inlined if plain else _converting)
    inner = function.get_call_type(context.typing_context, (types.int64, types.int64, *items), {})
    settings = [context.get_constant(types.int64, n) for n in (metric.entry, metric.size)]
    result = context.get_function(function, inner)(builder, [*settings, *values[1:]])
    failed = builder.fcmp_ordered("<", result, result.type(0))
    if "__numba_parfor_gufunc" in builder.function.name:
        return builder.select(failed, result.type(np.nan), result)
    with cgutils.if_unlikely(builder, failed):
        for code, cause in _CAUSES.items():
            with builder.if_then(builder.fcmp_ordered("==", result, result.type(code))):
                message = cause.format(size=metric.size)
                context.call_conv.return_user_exc(builder, InputError, (message,))
    return result


def _measure(key: int, size: int, x: Array, y: Array) -> Any:
    """The distance between C-ordered float32 items, or one of the `_CAUSES`."""
    if x.size != y.size or not (_holds_rings(x, size) and _holds_rings(y, size)):
        return np.float32(_MISFIT)
    words = _directory_words()
    slot = key % _SLOTS
    while words[2 * slot] != key:
        if words[2 * slot] == 0:
            return np.float32(_UNKNOWN)
        slot = (slot + 1) % _SLOTS
    result = floats_on_stack()
    call(words[2 * slot + 1], (address(x, 0), address(y, 0), x.size // size, result))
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
def _directory_words(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_c_value(builder, context.get_value_type(types.int64), _SYMBOL)

    return types.CPointer(types.int64)(), emit
