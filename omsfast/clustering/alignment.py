"""Turn each item to its centre, and keep each cluster's sums.

An item's *lead* is how much worse its next-best turn is. Its centre's moves wear the lead down,
and the turns are tried again only when it is used up.
"""

from typing import NamedTuple

import numpy as np

from omsfast.clustering.centres import Centres
from omsfast.matching.comparison import Measure
from omsfast.matching.direct import DIRECT_COST, Direct, best_turn, direct_for
from omsfast.runtime.jit import kernel
from omsfast.runtime.memory import Array
from omsfast.runtime.native import prefetch
from omsfast.runtime.parallel import BlockKernel

_BLOCK_ITEMS = 1024
_AHEAD = 6  # items that are on their way from memory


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
        # A move changes the lead in squared distance by at most 4 |item| |move|.
        label = state.labels[item]
        state.leads[item] -= 4 * state.ripples[item] * job.centres.ripples[label]
        same_centre = 0 <= state.places[item] - label * turns < turns
        due[count] = item
        count += not (same_centre & (state.leads[item] > 0))
    for at in range(count):
        prefetch(job.rings[due[min(at + _AHEAD, count - 1)]])
        item, label = due[at], state.labels[due[at]]
        best, turn, runner_up = best_turn(job.direct, job.centres.unrolled[label], job.rings[item])
        state.squared[item], state.leads[item] = best, runner_up - best
        state.places[item] = label * turns + turn


@kernel
def update_sums(rows: Array, state: Alignment, sums: Array, counts: Array) -> int:
    """Move the items whose place changed, and count them. Serial, so that sums have one order."""
    changed = 0
    for item in range(len(rows)):
        ahead = min(item + 64, len(rows) - 1)
        if state.summed[ahead] != state.places[ahead]:
            prefetch(rows[ahead])
        old, new = state.summed[item], state.places[item]
        if old != new:
            changed += 1
            state.summed[item] = new
            for place, sign in (old, -1), (new, 1):
                if place >= 0:
                    counts[place] += sign
                    row, total = rows[item], sums[place]
                    for at in range(len(row)):
                        total[at] += np.float64(row[at]) * sign
    return changed
