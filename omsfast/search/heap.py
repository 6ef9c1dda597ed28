"""The best k hits so far, as a max-heap of integers that sort by (distance, row)."""

import numpy as np

from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array

ROW_BITS = 32
_ROW_MASK = (1 << ROW_BITS) - 1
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
        parent = child
        child = 2 * child + 1
    heap[parent] = key


def sorted_keys(heaps: Array) -> Array:
    """Heaps of shape (queries, parts, k) as (queries, k), best first."""
    count, parts, k = heaps.shape
    keys = heaps.reshape(count, parts * k)
    keys.sort()
    return keys[:, :k]


def best_keys(first: Array, second: Array) -> Array:
    """The best of two answers from different rows, as many as the first has."""
    return np.sort(np.hstack([first, second]))[:, : first.shape[1]]


def least_keys(keys: Array, k: int) -> Array:
    """Each row's best k, in no order."""
    return np.partition(keys, k, 1)[:, :k] if k < keys.shape[1] else keys


def merge_keys(first: Array, second: Array) -> Array:
    """The best k of two answers of k keys each, with a row that is in both counted once."""
    keys = np.sort(np.hstack([first, second]))
    keys = np.take_along_axis(keys, np.argsort(keys & _ROW_MASK, kind="stable"), 1)
    keys[:, 1:][np.diff(keys & _ROW_MASK) == 0] = EMPTY
    return np.sort(keys)[:, : first.shape[1]]


def join_keys(distances: Array, rows: Array) -> Array:
    """The float32 distances may be negative."""
    return _in_order(distances.view(np.int32)).astype(np.int64) << ROW_BITS | rows


def split_keys(keys: Array) -> tuple[Array, Array]:
    """(distances, rows)"""
    return _in_order((keys >> ROW_BITS).astype(np.int32)).view(np.float32), keys & _ROW_MASK


def _in_order(bits: Array) -> Array:
    """From the bits of floats to integers that sort as they do, and back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)
