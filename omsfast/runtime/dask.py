"""Run block functions on Dask's workers. Workers use one thread for each task."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from omsfast.errors import ClusterError

Client = Any  # a `distributed.Client`
Result = TypeVar("Result")

TASK_VALUES = 1 << 20  # in each array that a task carries: 4 MB

_CONNECT_SECONDS = 10
_TASKS_AHEAD = 3  # for each of the workers' threads


def connect(address: str) -> Client:
    try:
        import distributed
    except ImportError:
        raise ClusterError(
            'a scheduler needs the Dask extra: pip install ".[dask]" in a clone of omsfast'
        ) from None
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def spread(
    client: Client | None, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[Result]:
    """`function(*task)` for each task, in order: on Dask's workers, or without a client right here.

    Tasks carry their own data, so Dask runs them again if a worker dies.
    """
    if client is None:
        yield from (function(*task) for task in tasks)
        return
    ahead = _TASKS_AHEAD * _threads_of(client)
    running: collections.deque[Any] = collections.deque()
    for task in tasks:
        running.append(client.submit(function, *task, pure=False))
        if len(running) >= ahead:
            yield _result(running.popleft())
    while running:
        yield _result(running.popleft())


def require_visible(path: str | os.PathLike[str]) -> None:
    """On a worker, for a path that the caller has seen."""
    if not os.path.exists(path):
        raise unseen(path)


def unseen(path: str | os.PathLike[str]) -> ClusterError:
    return ClusterError(f"a worker cannot see {path}; all need the same files at the same paths")


def _threads_of(client: Client) -> int:
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError:
        raise ClusterError("the Dask scheduler has no workers") from None
    return sum(client.nthreads().values())


def _result(future: Any) -> Any:
    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        return future.result()
    except (KilledWorker, FutureCancelledError) as error:
        raise ClusterError(f"Dask gave up on a task: {error}") from None
