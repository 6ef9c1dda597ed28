"""Arrays as kernels want them, and a check before large allocations."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from omsfast.errors import TooLargeError

Array = NDArray[Any]

_CACHE_LINE = 64
# Asking the system costs more than any result this small could.
_ALWAYS_FITS = 1 << 29


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % _CACHE_LINE)


def frozen(values: Array, dtype: DTypeLike = np.float32) -> Array:
    """A read-only C-ordered view or copy, so that every input meets one compiled signature."""
    view = np.ascontiguousarray(values, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


def free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse to start on a result of `size` bytes that the machine cannot hold."""
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise TooLargeError(
            f"{what} needs {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free; {advice}"
        )
