"""Turn each item to its centre, and keep each cluster's sums.

An item's *lead* is how much worse its next-best turn is. Its centre's moves wear the lead down,
and the turns are tried again only when it is used up.
"""

from typing import NamedTuple

import numpy as np

from omsfast.clustering.centres import Centres
from omsfast.matching.kernels.exact import EXACT_COST
from omsfast.matching.kernels.pair import (
    PairKernel,
    distance_kernel_for,
    pair_squared,
    pair_turn,
    turn_kernel_for,
)
from omsfast.matching.options import Measure
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import prefetch
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import fma, load, splat, store, widen
from omsfast.runtime.simd.vector import LANES

_BLOCK_ITEMS = 4096
_AHEAD = 24  # items that are on their way from memory


class Alignment(NamedTuple):
    """For each item."""

    labels: Array
    ripples: Array  # its norm, without its rings' means
    leads: Array
    places: Array  # label * turns + the turn of the centre into the item
    summed: Array  # the place that the sums hold it in

    @classmethod
    def blank(cls, ripples: Array) -> "Alignment":
        labels, places, summed = np.full((3, len(ripples)), -1, np.int32)
        return cls(labels, ripples, np.zeros_like(ripples), places, summed)


def align(rings: Array, centres: Centres, state: Alignment, measure: Measure) -> None:
    job = _Aligning(turn_kernel_for(measure.turns, rings.shape[1]), rings, centres, state)
    _align_block(job, *_shares(rings, measure))


def squared_distances(rings: Array, centres: Centres, state: Alignment, measure: Measure) -> Array:
    """From each item to its centre."""
    squared = np.empty(len(rings), np.float32)
    kernel = distance_kernel_for(measure.turns, rings.shape[1])
    job = kernel, rings, state.labels, centres.rings, centres.unrolled, squared
    _distance_block(job, *_shares(rings, measure))
    return squared


def _shares(rings: Array, measure: Measure) -> tuple[int, float, int]:
    """The blocks, work and threads of a kernel that measures one pair for each item."""
    work = measure.work(rings, EXACT_COST // 2)
    return ceil_div(len(rings), _BLOCK_ITEMS), work, measure.threads


class _Aligning(NamedTuple):
    kernel: PairKernel
    rings: Array
    centres: Centres
    state: Alignment


@BlockKernel
def _align_block(job: _Aligning, block: int) -> None:
    due = np.empty(_BLOCK_ITEMS, np.intp)
    count = _wear_leads(job, block * _BLOCK_ITEMS, due)
    for at in range(count):
        prefetch(job.rings[due[min(at + _AHEAD, count - 1)]])
        item = due[at]
        label = job.state.labels[item]
        centre, unrolled = job.centres.rings[label], job.centres.unrolled[label]
        turn, job.state.leads[item] = pair_turn(job.kernel, centre, job.rings[item], unrolled)
        job.state.places[item] = label * job.kernel.exact.turn_count + turn


@step
def _wear_leads(job: _Aligning, first: int, due: Array) -> int:
    """List a block's items whose centre is new or whose lead is used up, and count them."""
    block = slice(first, first + _BLOCK_ITEMS)
    turns = job.kernel.exact.turn_count
    labels, leads, places = job.state.labels[block], job.state.leads[block], job.state.places[block]
    ripples = job.state.ripples[block]
    count = 0
    for at in range(len(labels)):
        # A move changes the lead in squared distance by at most 2 |item| |swing|.
        leads[at] -= np.float32(2) * ripples[at] * job.centres.swings[np.uint32(labels[at])]
        same_centre = np.uint64(places[at] - labels[at] * turns) < np.uint64(turns)
        due[np.uint64(count)] = first + at
        count += not (same_centre & (leads[at] > 0))
    return count


@BlockKernel
def _distance_block(job: tuple[PairKernel, Array, Array, Array, Array, Array], block: int) -> None:
    kernel, rings, labels, centres, unrolled, squared = job
    for item in range(block * _BLOCK_ITEMS, min((block + 1) * _BLOCK_ITEMS, len(rings))):
        label = labels[item]
        squared[item], _ = pair_squared(kernel, centres[label], rings[item], unrolled[label], True)


def update_sums(rings: Array, state: Alignment, sums: Array, counts: Array, threads: int) -> int:
    """Move the items whose place changed between the sums, and count them."""
    changed = np.flatnonzero(state.places != state.summed)
    job = _Summing(rings.reshape(len(rings), -1), changed, state, sums, counts, threads)
    _sum_block(job, threads, EXACT_COST * len(changed) * rings[0].size, threads)
    state.summed[:] = state.places
    return len(changed)


class _Summing(NamedTuple):
    rows: Array
    changed: Array
    state: Alignment
    sums: Array
    counts: Array
    blocks: int


@BlockKernel
def _sum_block(job: _Summing, block: int) -> None:
    """Each sum belongs to one block, and takes its items in order, whatever the thread count."""
    first, stop = len(job.sums) * block // job.blocks, len(job.sums) * (block + 1) // job.blocks
    for at in range(len(job.changed)):
        prefetch(job.rows[job.changed[min(at + _AHEAD, len(job.changed) - 1)]])
        item = job.changed[at]
        for place, sign in (job.state.summed[item], -1.0), (job.state.places[item], 1.0):
            if first <= place < stop:
                job.counts[place] += int(sign)
                _add(job.sums[place], job.rows[item], sign)


@step
def _add(total: Array, row: Array, sign: float) -> None:
    whole = len(row) - len(row) % LANES
    for at in range(0, whole, LANES):
        for half, values in enumerate(widen(load(row, at))):
            place = at + half * LANES // 2
            store(total, place, fma(values, splat(sign), load(total, place)))
    for at in range(whole, len(row)):
        total[at] += sign * row[at]
