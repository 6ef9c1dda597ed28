"""From the microkernel's flags to each query's best hits. Full and pruned scans end here."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import ExactKernel, best_turn, reported, unroll
from omsfast.matching.kernels.microkernel import (
    RELATIVE_ERROR,
    WORD,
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
    mask: Array  # of those that may be hits, as `Subset` has it; empty if all may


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
    limits = queries.limits[part]
    ready = -1
    for i in range(count):
        band.limits[i] = limits[band.query_rows[i]]
    microkernel = queries.microkernel
    estimate(microkernel, band, count, leaf, microkernel.error, False, address(band.estimates, 0))
    place = next_flag(band, count, -1)
    while place >= 0:
        i, j = divmod(place, LEAF)
        query = band.query_rows[i]
        place = next_flag(band, count, place)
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
    heap = queries.heaps[query, part]
    row = items.rows[item]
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
    leaf, place = divmod(item, LEAF)
    return len(items.mask) == 0 or bool(items.mask[leaf, place // WORD] >> place % WORD & 1)


@step
def leaf_mask(items: Items, leaf: int) -> tuple[int, int]:
    """Two words, with a bit for each item of a leaf that may be a hit."""
    return (items.mask[leaf, 0], items.mask[leaf, 1]) if len(items.mask) else (-1, -1)


@step
def is_masked_out(items: Items, leaf: int) -> bool:
    low, high = leaf_mask(items, leaf)
    return low | high == 0
