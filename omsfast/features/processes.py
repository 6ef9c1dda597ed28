"""Describe small files in worker processes, where threads would queue for the interpreter.

Each thread hands its batch to a worker, and waits. Whatever no worker can take, the thread
describes itself, so the outcome never depends on them. A worker ends when its input does, even if
this process is killed.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable

from omsfast.errors import ImageError
from omsfast.features.batch import Batch, Described, Limits
from omsfast.features.pieces import Request
from omsfast.features.recipe import Recipe
from omsfast.runtime.child import start_child
from omsfast.runtime.memory import Budget, fits_easily
from omsfast.runtime.thread_pool import ThreadPool

BATCH_SECONDS = 0.1  # long enough to hide a round trip

_LEAST_FILES = 20_000  # fewer are done before workers would repay their start
_SMALL_FILE_SECONDS = 0.005  # of a file that takes longer, the interpreter has little share
_MOST_PIXELS = 1_000_000  # larger images stay here, where one budget holds their memory
_WORKER_BYTES = 200_000_000
_WORKER_FAULTS = OSError, EOFError, ValueError, pickle.UnpicklingError

type Outcomes = list[Described | ImageError]
type Worker = subprocess.Popen[bytes]


class Processes:
    """`here` describes a batch in this process. Workers start once it has met small files."""

    def __init__(
        self, here: Callable[[list[Request]], Outcomes], recipe: Recipe, limits: Limits
    ) -> None:
        self._here = here
        self._setup = recipe, Limits(1, min(limits.max_pixels, _MOST_PIXELS), limits.strict)
        self._wanted = limits.threads
        self._lock = threading.Lock()
        self._workers: list[Worker] = []
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()

    @staticmethod
    def are_worthwhile(files: int, threads: int) -> bool:
        if files < _LEAST_FILES or threads == 1 or getattr(sys, "frozen", False):
            return False  # a frozen program's executable is not Python
        return fits_easily(threads * _WORKER_BYTES)

    def describe(self, batch: list[Request]) -> Outcomes:
        try:
            worker = self._idle.get_nowait()
            outcomes = _ask(worker, batch)
        except (queue.Empty, *_WORKER_FAULTS):
            return self._describe_here(batch)
        self._idle.put(worker)
        return [
            outcome or self._here([request])[0]
            for request, outcome in zip(batch, outcomes, strict=True)
        ]

    def close(self) -> None:
        with self._lock:
            self._wanted = 0
        for worker in self._workers:
            worker.kill()
            with contextlib.suppress(OSError), worker:  # closes its pipes, and waits for it
                pass

    def _describe_here(self, batch: list[Request]) -> Outcomes:
        start = time.perf_counter()
        outcomes = self._here(batch)
        if time.perf_counter() - start < len(batch) * _SMALL_FILE_SECONDS:
            self._start_one()
        return outcomes

    def _start_one(self) -> None:
        """This thread waits while it starts, and so leaves it a core."""
        with contextlib.suppress(*_WORKER_FAULTS):
            with self._lock:
                if self._wanted == 0:
                    return
                self._wanted -= 1
                worker = start_child(__name__)
                self._workers.append(worker)
            _ask(worker, self._setup)
            self._idle.put(worker)


def _ask(worker: Worker, message: object) -> list[Described | None]:
    assert worker.stdin
    assert worker.stdout
    pickle.dump(message, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _serve() -> None:
    """Answer each batch, with None for every file that is not described whole."""
    source = sys.stdin.buffer
    sink = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a decoder's remarks must not reach the sink
    recipe, limits = pickle.load(source)
    answer: list[Described | None] = []
    with ThreadPool(1) as pool:
        while True:
            pickle.dump(answer, sink)
            sink.flush()
            outcomes = Batch(recipe, limits, pool, Budget()).describe(pickle.load(source))
            answer = [o if isinstance(o, Described) and not o.faults else None for o in outcomes]


if __name__ == "__main__":
    _serve()
