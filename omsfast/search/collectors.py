"""From the microkernel's flags to each query's best hits. Full and pruned scans end here."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import ExactKernel, best_turn, reported, unroll
from omsfast.matching.kernels.microkernel import (
    RELATIVE_ERROR,
    Band,
    Microkernel,
    estimate,
    next_flag,
)
from omsfast.matching.kernels.packing import LEAF, SCALE, scale_of
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address
from omsfast.search.heap import hit_key, offer, worst_distance


class Queries(NamedTuple):
    microkernel: Microkernel
    exact: ExactKernel
    squared: bool
    rings: Array
    packed: Array
    own_rows: Array  # the row that each must not find, or -1
    heaps: Array  # (queries, parts, k): threads that share a query each have a part
    limits: Array  # (parts, queries): the greatest squared distance that could still be a hit


class Items(NamedTuple):
    rings: Array
    panels: Array
    rows: Array  # the number by which each is reported
    removed: Array  # sorted rows that are never hits


@step
def collect(
    queries: Queries,
    part: int,
    band: Band,
    count: int,
    items: Items,
    leaf: Array,
    start: int,
    unrolled: Array,
) -> bool:
    """Offer the band's queries the leaf from item `start`. Returns whether any was near."""
    limits, ready = queries.limits[part], -1
    for i in range(count):
        band.limits[i] = limits[band.query_rows[i]]
    estimate(
        queries.microkernel,
        band,
        count,
        leaf,
        queries.microkernel.error,
        False,
        address(band.estimates, 0),
    )
    place = next_flag(band, count, -1)
    while place >= 0:
        i, j = divmod(place, LEAF)
        query, place = band.query_rows[i], next_flag(band, count, place)
        # The limit may have fallen since the microkernel set its flags.
        if (
            not is_eligible(queries, query, items, start + j)
            or band.estimates[i, j] - margin(queries, query, leaf, j) > limits[query]
        ):
            continue
        ready = try_item(queries, part, query, items, start + j, unrolled, ready)
    return ready >= 0


@step
def try_item(
    queries: Queries, part: int, query: int, items: Items, item: int, unrolled: Array, ready: int
) -> int:
    """Score one pair exactly. `unrolled` holds the query `ready`; returns which it holds now."""
    heap, row = queries.heaps[query, part], items.rows[item]
    if hit_key(np.float32(0), row) >= heap[0]:  # among many copies, only early rows can win
        return ready
    if query != ready:
        unroll(queries.exact, queries.rings[query], unrolled)
    squared = best_turn(queries.exact, unrolled, items.rings[item])[0]
    offer(heap, hit_key(reported(squared, queries.squared), row))
    worst = worst_distance(heap)
    limit = (worst if queries.squared else worst * worst) * (1 + RELATIVE_ERROR)
    queries.limits[part, query] = min(queries.limits[part, query], limit)
    return query


@step
def margin(queries: Queries, query: int, leaf: Array, j: int) -> float:
    """How far the microkernel's estimate may be off."""
    return queries.microkernel.error * (queries.packed[query, SCALE] + scale_of(leaf, j))


@step
def is_eligible(queries: Queries, query: int, items: Items, item: int) -> bool:
    if item >= len(items.rows) or items.rows[item] == queries.own_rows[query]:
        return False
    low, high = 0, len(items.removed)
    while low < high:
        middle = (low + high) // 2
        if items.removed[middle] < items.rows[item]:
            low = middle + 1
        else:
            high = middle
    return low == len(items.removed) or items.removed[low] != items.rows[item]
