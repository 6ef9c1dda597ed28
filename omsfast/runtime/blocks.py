"""Run a serial kernel over many blocks, on the calling thread and a pool of helpers.

The kernels release the GIL, and each thread takes the next block as soon as it is free. Numba's
own threads are never started: they survive neither a fork nor, on some systems, a second caller,
and that would be the host program's loss too.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any

import numba
import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.forks import after_fork
from omsfast.runtime.jit import allocating_kernel, allocating_step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import borrowed, take_ticket

# Work is counted in feature values compared: a pair of default descriptors is 48.
_HELPER_COST = 4e6  # waking one, and hearing back from it: about 0.04 ms
_BETWEEN_INTERRUPTS = 1e9  # 20 ms as a rule, 0.7 s if every pair needs repair


def thread_count(n_jobs: int | None) -> int:
    """How many threads to use: None or -1 means all, -2 all but one, as in joblib."""
    available = _usable_cores()
    if n_jobs is None:
        return available
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return min(int(n_jobs), available) if n_jobs > 0 else max(1, available + 1 + int(n_jobs))


@functools.cache
def _usable_cores() -> int:
    """What `NUMBA_NUM_THREADS` says, or else as many as the affinity and a container allow."""
    cores: int = numba.config.NUMBA_NUM_THREADS
    if cores == 1 or "NUMBA_NUM_THREADS" in os.environ:
        return cores
    import proclimits

    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))


class BlockKernel[Job]:
    """Decorates `function(job, block)`. Blocks must not write where other blocks do."""

    def __init__(self, function: Callable[[Job, int], None]) -> None:
        serial = allocating_step(function)

        def run(job: Job, tickets: Array, blocks: int, most: int) -> bool:
            """Run up to `most` of the blocks that no thread has taken. True if some may remain."""
            for _ in range(most):
                block = take_ticket(tickets)
                if block >= blocks:
                    return False
                serial(borrowed(job), block)
            return True

        # The cache goes by these names.
        run.__module__ = function.__module__
        run.__qualname__ = function.__qualname__
        self._run: Any = allocating_kernel(run)

    def __call__(self, job: Job, blocks: int, work: float, threads: int) -> None:
        """Run every block. The calling thread returns to Python often enough to hear Ctrl-C."""
        tickets = np.zeros(1, np.intp)
        run = functools.partial(self._run, job, tickets, blocks)
        # Helpers are woken one by one, so n threads take work / n plus n times that cost.
        threads = min(threads, blocks, int(math.sqrt(work / _HELPER_COST)))
        if threads > 1 and not self._run.overloads:
            run(0)  # compile here, where Ctrl-C can stop it
        helpers: list[Future[bool]] = []
        try:
            with contextlib.suppress(RuntimeError):  # the system or an exiting Python has no thread
                for _ in range(threads - 1):
                    helpers.append(_pool().submit(run, blocks))
            while run(1 + int(blocks * _BETWEEN_INTERRUPTS / max(work, 1))):
                pass
        finally:
            tickets[0] = blocks  # after an error, the helpers stop at their next block
            for helper in helpers:
                if not helper.cancel():
                    helper.result()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, _usable_cores() - 1), "omsfast-helper")


after_fork(_pool.cache_clear)  # a child has none of its parent's threads
