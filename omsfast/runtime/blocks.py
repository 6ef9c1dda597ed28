"""Run a serial block kernel over many blocks, under one thin `prange` driver.

Numba's threading layers tolerate neither concurrent launches nor a fork, so only one thread
of the original process launches at a time. Any other caller runs the serial kernel itself.
"""

import functools
import threading
from collections.abc import Callable
from numbers import Integral
from typing import Any, Generic, TypeVar

import numba
import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.forks import is_forked
from omsfast.runtime.jit import allocating_kernel, allocating_step, compile_callback
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, bind, borrowed, call, pointer, take_ticket

Job = TypeVar("Job")

_NEXT, _FAILURES = 0, 1
_WORD = np.dtype(np.intp).itemsize
# Work is counted in feature values compared: a pair of default descriptors is 48.
_WORTH_THREADS = 1e7  # about 0.1 ms
_BETWEEN_INTERRUPTS = 1e9  # per thread: 20 ms as a rule, 0.7 s if every pair needs repair

_launching = threading.Lock()


def thread_count(n_jobs: int | None) -> int:
    """How many threads to use: None or -1 means all, -2 all but one, as in joblib."""
    available: int = numba.config.NUMBA_NUM_THREADS
    if n_jobs is None:
        return available
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return min(int(n_jobs), available) if n_jobs > 0 else max(1, available + 1 + int(n_jobs))


class BlockKernel(Generic[Job]):
    """Decorates `function(job, block)`. Blocks must not write where other blocks do."""

    def __init__(self, function: Callable[[Job, int], None]) -> None:
        serial = allocating_step(function)

        def run(job: Job, counters: Array, stop: int, threads: int, driver: int) -> None:
            if driver:
                callback, context = bind(serial, borrowed(job))
                call(driver, (callback, context, address(counters, 0), stop, threads))
            else:
                for block in range(counters[_NEXT], stop):
                    serial(borrowed(job), block)

        run.__module__, run.__qualname__ = function.__module__, function.__qualname__
        self._run = allocating_kernel(run)

    def __call__(self, job: Job, blocks: int, work: float, threads: int) -> None:
        """Run every block, in pieces short enough for Ctrl-C to be heard between them."""
        threads = min(threads, blocks) if work >= _WORTH_THREADS else 1
        step = max(threads, 1) * max(1, int(blocks * _BETWEEN_INTERRUPTS / max(work, 1)))
        for start in range(0, blocks, step):
            counters, stop = np.array([start, 0], np.intp), min(start + step, blocks)
            if threads > 1 and not is_forked() and not _launching.locked():
                with _launching:
                    self._run(job, counters, stop, threads, _driver().address)
            else:
                self._run(job, counters, stop, 1, 0)
            if counters[_FAILURES]:
                raise MemoryError("a thread could not allocate its buffers")


def _drive(callback: int, context: int, counters: int, stop: int, threads: int) -> None:
    """Each thread takes the next block as soon as it is free."""
    for _ in numba.prange(threads):
        block = take_ticket(pointer(counters, np.intp), _NEXT)
        while block < stop:
            call(callback, (context, block, counters + _FAILURES * _WORD))
            block = take_ticket(pointer(counters, np.intp), _NEXT)


@functools.cache
def _driver() -> Any:
    """Kernels reach the driver by address, so that Numba's slow parallel compiler runs once."""
    return compile_callback(_drive, *[numba.intp] * 5, parallel=True)
