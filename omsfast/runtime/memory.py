"""Arrays as kernels want them, and a check before large allocations."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from omsfast.errors import TooLargeError

Array = NDArray[Any]

CACHE_LINE = 64
# Asking the system costs more than any result this small could.
_ALWAYS_FITS = 1 << 26
_KEPT_WORKSPACE = 1 << 23

_workspaces = threading.local()


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % CACHE_LINE)


def workspace(purpose: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """`aligned`, in memory that this thread uses again for the same purpose.

    Fresh pages cost more than a small image's FFTs, and some allocators never keep any.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _KEPT_WORKSPACE:
        return aligned(shape, dtype)
    buffers = vars(_workspaces)
    if purpose not in buffers or len(buffers[purpose]) < size:
        buffers[purpose] = aligned((size,), np.uint8)
    return np.ndarray(shape, dtype, buffers[purpose])


def frozen(values: Array, dtype: DTypeLike = np.float32) -> Array:
    """A read-only C-ordered view or copy, so that every input meets one compiled signature."""
    view = np.ascontiguousarray(values, dtype)
    if view.flags.aligned and not view.flags.writeable:
        return view
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


def free_memory() -> int:
    """In bytes: what the machine has left, or what a container's limit does if that is less."""
    import proclimits
    import psutil

    free = psutil.virtual_memory().available
    limited = proclimits.get_memory_budget()
    return free if limited is None else min(free, limited.available)


def fits_easily(size: int) -> bool:
    return size <= _ALWAYS_FITS or size <= free_memory() // 4


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse to start on a result of `size` bytes that the machine cannot hold."""
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise TooLargeError(
            f"{what} needs {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free; {advice}"
        )


class Budget:
    """Makes threads take turns at jobs that would not fit in memory together."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken = self._total = 0

    @contextlib.contextmanager
    def claim(self) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the job's size in bytes, once that is known."""
        mine = 0

        def reserve(size: int) -> None:
            nonlocal mine
            if size > _ALWAYS_FITS and not mine:
                with self._changed:
                    self._total = self._total or free_memory() // 2
                    self._changed.wait_for(lambda: self._taken <= max(0, self._total - size))
                    self._taken = self._taken + size
                    mine = size

        try:
            yield reserve
        finally:
            if mine:
                with self._changed:
                    self._taken -= mine
                    self._changed.notify_all()
