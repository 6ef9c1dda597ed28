"""Python threads for work that mixes decoding with kernels, both of which release the GIL."""

import collections
import copy
import itertools
import operator
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self

# Long enough to hide the cost of a hand-over, short enough that threads finish together.
_BATCH_SECONDS = 0.01
_BATCHES_AHEAD = 4  # per thread


class ThreadPool:
    """Threads that live for one `with` block. Leaving it abandons their work, without waiting."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads, "omsfast")
        self._dismissed = threading.Event()
        self._watcher: Callable[[float], None] | None = None
        self._batch_size = 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismissed.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def stream[Item, Result](
        self,
        work: Callable[[list[Item]], Result],
        items: Iterable[Item],
        count: int = 0,
        seconds: float = _BATCH_SECONDS,
    ) -> Iterator[Result]:
        """The results of `work` on successive batches of about `count` items in all, in order.

        Batches grow until each takes about so many `seconds`.
        """
        source = iter(items)
        left = count or operator.length_hint(items)
        if left == 1:  # a hand-over would only add delay
            yield from (work([item]) for item in source)
        running: collections.deque[Future[Result]] = collections.deque()
        while True:
            size = self._batch_size
            if left > 0:  # batches dwindle towards a known end, so that threads finish together
                size = min(size, left // (2 * self.threads) + 1)
            batch = list(itertools.islice(source, size))
            if not batch:
                break
            left -= len(batch)
            running.append(self._pool.submit(self._timed, work, batch, seconds))
            if len(running) >= _BATCHES_AHEAD * self.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def watched(self, watcher: Callable[[float], None]) -> Self:
        """The same threads. Each `share` then tells `watcher` how much of its work is done."""
        pool = copy.copy(self)
        pool._watcher = watcher
        return pool

    def share[Item](self, work: Callable[[Item], None], parts: Iterable[Item]) -> None:
        """Do every part of one item's work, helped by whichever threads are idle."""
        waiting = collections.deque(parts)
        count = len(waiting)

        def drain() -> None:
            while not self._dismissed.is_set():
                try:
                    part = waiting.popleft()
                except IndexError:
                    return
                if self._watcher is not None:
                    self._watcher(1 - (len(waiting) + 1) / count)
                work(part)
            raise CancelledError

        helpers = [self._pool.submit(drain) for _ in range(min(self.threads, len(waiting)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()

    def _timed[Item, Result](
        self, work: Callable[[list[Item]], Result], batch: list[Item], seconds: float
    ) -> Result:
        start = time.perf_counter()
        result = work(batch)
        ideal = len(batch) * seconds / max(time.perf_counter() - start, 1e-9)
        self._batch_size = max(1, min(int(ideal), 4 * len(batch)))
        return result
