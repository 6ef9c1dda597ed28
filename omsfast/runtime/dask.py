"""Run block functions on Dask's workers. Workers use one thread for each task."""

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from omsfast.errors import ClusterError

if TYPE_CHECKING:
    from omsfast.runtime.memory import Array

Client = Any  # a `distributed.Client`

TASK_VALUES = 1 << 20  # in each array that a task carries: 4 MB

_TASK_SIDE = 2048  # of a block of a matrix: 16 MB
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


def spread[Result](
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


def fill_by_blocks(
    out: "Array",
    matrix: Callable[["Array", "Array"], "Array"],
    first: "Array",
    second: "Array",
    client: Client,
    symmetric: bool = False,
) -> None:
    """Write `matrix(first, second)`, of which each task computes a square block.

    Of a `symmetric` one, only the blocks on and above the diagonal are computed. Then a flat `out`
    takes the pairs above it, condensed as in SciPy.
    """
    side = max(1, min(_TASK_SIDE, TASK_VALUES * len(first) // max(first.size, 1)))
    width = len(second)
    corners = itertools.product(range(0, len(first), side), range(0, width, side))
    wanted = [(top, left) for top, left in corners if left >= top or not symmetric]
    tasks = ((first[top : top + side], second[left : left + side]) for top, left in wanted)
    for (top, left), block in zip(wanted, spread(client, matrix, tasks), strict=True):
        if out.ndim == 2:
            out[top : top + side, left : left + side] = block
            if symmetric:
                out[left : left + side, top : top + side] = block.T
            continue
        for row, values in enumerate(block, top):
            above = values[max(0, row + 1 - left) :]
            stop = row * width - (row + 1) * (row + 2) // 2 + left + len(values)
            out[stop - len(above) : stop] = above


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
