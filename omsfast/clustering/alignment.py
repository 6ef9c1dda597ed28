"""Turn each item to its centre, and keep each cluster's sums.

An item's *lead* is how much worse its next-best turn is. Its centre's moves wear the lead down,
and the turns are tried again only when it is used up.
"""

from typing import NamedTuple

import numpy as np

from omsfast.clustering.centres import Centres
from omsfast.matching.comparison import Measure
from omsfast.matching.direct import DIRECT_COST, Direct, best_turn, direct_for
from omsfast.runtime.jit import step
from omsfast.runtime.lanes import fma, load, splat, store, widen
from omsfast.runtime.memory import Array
from omsfast.runtime.native import prefetch
from omsfast.runtime.parallel import BlockKernel
from omsfast.runtime.vector import LANES

_BLOCK_ITEMS = 1024
_AHEAD = 12  # items that are on their way from memory


class Alignment(NamedTuple):
    """For each item."""

    labels: Array
    ripples: Array  # its norm, without its rings' means
    leads: Array
    squared: Array  # its distance, when it was last tried
    places: Array  # label * turns + the turn of the centre into the item
    summed: Array  # the place that the sums hold it in

    @classmethod
    def blank(cls, ripples: Array) -> "Alignment":
        labels, places, summed = np.full((3, len(ripples)), -1, np.int32)
        leads, squared = np.zeros((2, len(ripples)), np.float32)
        return cls(labels, ripples, leads, squared, places, summed)


def align(rings: Array, centres: Centres, state: Alignment, measure: Measure) -> None:
    job = _Aligning(direct_for(measure.turns), rings, centres, state)
    _align_block(
        job, -(-len(rings) // _BLOCK_ITEMS), measure.work(rings, DIRECT_COST), measure.threads
    )


class _Aligning(NamedTuple):
    direct: Direct
    rings: Array
    centres: Centres
    state: Alignment


@BlockKernel
def _align_block(job: _Aligning, block: int) -> None:
    state, turns = job.state, job.direct.turn_count
    due, count = np.empty(_BLOCK_ITEMS, np.intp), 0
    for item in range(block * _BLOCK_ITEMS, min((block + 1) * _BLOCK_ITEMS, len(job.rings))):
        # A move changes the lead in squared distance by at most 2 |item| |swing|.
        label = state.labels[item]
        state.leads[item] -= 2 * state.ripples[item] * job.centres.swings[label]
        same_centre = 0 <= state.places[item] - label * turns < turns
        due[count] = item
        count += not (same_centre & (state.leads[item] > 0))
    for at in range(count):
        prefetch(job.rings[due[min(at + _AHEAD, count - 1)]])
        item, label = due[at], state.labels[due[at]]
        best, turn, runner_up = best_turn(job.direct, job.centres.unrolled[label], job.rings[item])
        state.squared[item], state.leads[item] = best, runner_up - best
        state.places[item] = label * turns + turn


def update_sums(rings: Array, state: Alignment, sums: Array, counts: Array, threads: int) -> int:
    """Move the items whose place changed between the sums, and count them."""
    changed = np.flatnonzero(state.places != state.summed)
    job = _Summing(rings.reshape(len(rings), -1), changed, state, sums, counts, threads)
    _sum_block(job, threads, DIRECT_COST * len(changed) * rings[0].size, threads)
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
