"""A directory in which users' compiled code looks our functions up as it runs.

Numba never checks whether a cached function's callee has changed. If a user's cache held our code,
it would outlive an upgrade. So it holds only a key, and finds this process's code under it.
"""

import hashlib
import threading
from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import intrinsic

from omsfast.errors import TooLargeError
from omsfast.runtime.forks import held_across_forks
from omsfast.runtime.jit import step

_SYMBOL = "omsfast_directory"
_SLOTS = 1 << 12

# Slots of (key, address), searched from the key's own to the first that is empty.
_directory = np.zeros((_SLOTS, 2), np.int64)
_kept: list[Any] = []
_writing = held_across_forks(threading.Lock())
llvmlite.binding.add_symbol(_SYMBOL, _directory.ctypes.data)


def key_of(settings: object) -> int:
    """A positive number that is the same in every process."""
    return 1 + int(hashlib.sha256(repr(settings).encode()).hexdigest()[:15], 16)


def publish(key: int, callback: Any) -> None:
    """Enter the result of `compile_callback`, for as long as the process lasts."""
    with _writing:
        if np.count_nonzero(_directory[:, 0]) == _SLOTS - 1:  # an empty slot ends every search
            raise TooLargeError(f"a process can hold at most {_SLOTS - 1:,} such functions")
        slot = key % _SLOTS
        while _directory[slot, 0] not in (0, key):
            slot = (slot + 1) % _SLOTS
        _directory[slot, 1] = callback.address  # first, because readers take no lock
        _directory[slot, 0] = key
        _kept.append(callback)


@step
def look_up(key: int) -> int:
    """The address published under a key, or 0."""
    words, slot = _directory_words(), key % _SLOTS
    while words[2 * slot] != key:
        if words[2 * slot] == 0:
            return 0
        slot = (slot + 1) % _SLOTS
    return words[2 * slot + 1]


@intrinsic
def _directory_words(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_c_value(builder, context.get_value_type(types.int64), _SYMBOL)

    return types.CPointer(types.int64)(), emit
