"""The best k hits so far, as a max-heap of integers that sort by (distance, row)."""

import numpy as np

from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array

ROW_BITS = 32
EMPTY = np.iinfo(np.int64).max


@step
def hit_key(distance: np.float32, row: int) -> int:
    """A float that is not negative sorts as its bits do."""
    return int(np.float32(distance).view(np.int32)) << ROW_BITS | row


@step
def worst_distance(heap: Array) -> float:
    """What a new hit has to beat."""
    return np.inf if heap[0] == EMPTY else float(np.int32(heap[0] >> ROW_BITS).view(np.float32))


@step
def offer(heap: Array, key: int) -> None:
    """Replace the worst hit, if `key` is better."""
    if key >= heap[0]:
        return
    parent, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] > heap[child]
        if heap[child] <= key:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = key


def sorted_hits(heaps: Array) -> tuple[Array, Array]:
    """Merge heaps of shape (queries, parts, k) into (distances, rows), best first."""
    count, parts, k = heaps.shape
    keys = heaps.reshape(count, parts * k)
    keys.sort()
    best = keys[:, :k]
    return (best >> ROW_BITS).astype(np.int32).view(np.float32), best & (1 << ROW_BITS) - 1
