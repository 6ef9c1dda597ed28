"""Turn each item to its centre, and keep each cluster's sums.

An item's *lead* is how much worse its next-best turn is. Its centre's moves wear the lead down,
and the turns are tried again only when it is used up.
"""

from typing import NamedTuple

import numpy as np

from omsfast.clustering.centres import Centres
from omsfast.matching.kernels.exact import EXACT_COST, ExactKernel, best_turn, exact_kernel_for
from omsfast.matching.kernels.pair import (
    PairKernel,
    likely_turn,
    new_buffer,
    pair_kernel_for,
    sure_squared,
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
    _run(_align_block, _job(rings, centres, state, measure), measure)


def squared_distances(rings: Array, centres: Centres, state: Alignment, measure: Measure) -> Array:
    """From each item to its centre."""
    job = _job(rings, centres, state, measure)._replace(squared=np.empty(len(rings), np.float32))
    _run(_distance_block, job, measure)
    return job.squared


class _Aligning(NamedTuple):
    exact: ExactKernel
    pair_kernel: PairKernel
    rings: Array
    centres: Centres
    state: Alignment
    squared: Array


def _job(rings: Array, centres: Centres, state: Alignment, measure: Measure) -> _Aligning:
    kernels = exact_kernel_for(measure.turns), pair_kernel_for(measure.turns, rings.shape[1])
    return _Aligning(*kernels, rings, centres, state, np.empty(0, np.float32))


def _run(kernel: BlockKernel[_Aligning], job: _Aligning, measure: Measure) -> None:
    blocks = ceil_div(len(job.rings), _BLOCK_ITEMS)
    kernel(job, blocks, measure.work(job.rings, EXACT_COST // 2), measure.threads)


@BlockKernel
def _align_block(job: _Aligning, block: int) -> None:
    state, due = job.state, np.empty(_BLOCK_ITEMS, np.intp)
    buffer = new_buffer(job.pair_kernel)
    count = _wear_leads(job, block * _BLOCK_ITEMS, due)
    for at in range(count):
        prefetch(job.rings[due[min(at + _AHEAD, count - 1)]])
        item, label = due[at], state.labels[due[at]]
        turn, lead = likely_turn(job.pair_kernel, job.centres.rings[label], job.rings[item], buffer)
        if not lead > 0:  # too close to call
            best, turn, next_best = best_turn(
                job.exact, job.centres.unrolled[label], job.rings[item]
            )
            lead = next_best - best
        state.leads[item] = lead
        state.places[item] = label * job.exact.turn_count + turn


@step
def _wear_leads(job: _Aligning, first: int, due: Array) -> int:
    """List a block's items whose centre is new or whose lead is used up, and count them."""
    block, turns = slice(first, first + _BLOCK_ITEMS), job.exact.turn_count
    labels, leads, places = job.state.labels[block], job.state.leads[block], job.state.places[block]
    ripples, count = job.state.ripples[block], 0
    for at in range(len(labels)):
        # A move changes the lead in squared distance by at most 2 |item| |swing|.
        leads[at] -= np.float32(2) * ripples[at] * job.centres.swings[np.uint32(labels[at])]
        same_centre = np.uint64(places[at] - labels[at] * turns) < np.uint64(turns)
        due[np.uint64(count)] = first + at
        count += not (same_centre & (leads[at] > 0))
    return count


@BlockKernel
def _distance_block(job: _Aligning, block: int) -> None:
    buffer = new_buffer(job.pair_kernel)
    for item in range(block * _BLOCK_ITEMS, min((block + 1) * _BLOCK_ITEMS, len(job.rings))):
        label, rings = job.state.labels[item], job.rings[item]
        squared = sure_squared(job.pair_kernel, job.centres.rings[label], rings, buffer)
        if squared < 0:
            squared = best_turn(job.exact, job.centres.unrolled[label], rings)[0]
        job.squared[item] = squared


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
