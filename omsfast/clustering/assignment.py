"""Find each item's nearest centre, skipping the centres that cannot be.

Items that lie near each other share a leaf. For each centre, a leaf keeps a *gap*: how much
farther, at least, that centre is from any of its items than the item's own. The centres' moves
wear the gaps down (Elkan's bound), and a centre is tried again only when its gap is used up.
Wherever the tile's rounding could decide, the direct routine does, so skipping changes nothing.
"""

from typing import NamedTuple

import numpy as np

from omsfast.clustering.centres import Centres
from omsfast.matching.comparison import Measure
from omsfast.matching.direct import Direct, best_turn
from omsfast.matching.packing import LEAF, SCALE
from omsfast.matching.tile import BAND, RELATIVE_ERROR, Band, Tile, estimate, leaf_at, new_band
from omsfast.runtime.jit import step
from omsfast.runtime.lanes import Lanes, if_less, least, load, maximum, minimum, splat, sqrt, store
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, empty_aligned
from omsfast.runtime.parallel import BlockKernel
from omsfast.runtime.vector import LANES

_BLOCK_LEAVES = 8
_LOW, _RUNNER_UP, _NEAREST, _OWN = range(4)


class Leaves(NamedTuple):
    order: Array  # the item at each place
    labels: Array  # at each place
    leads: Array  # at each place, roughly how much farther the next centre is
    gaps: Array  # (leaves, centres)

    @classmethod
    def of(cls, order: Array, clusters: int) -> "Leaves":
        gaps = np.zeros((-(-len(order) // LEAF), clusters), np.float32)
        return cls(
            order, np.full(len(order), -1, np.int32), np.zeros(len(gaps) * LEAF, np.float32), gaps
        )


def assign(
    rings: Array, panels: Array, leaves: Leaves, centres: Centres, labels: Array, measure: Measure
) -> None:
    """Update `labels`. It and `rings` are in the items' order, `panels` in the leaves'."""
    job = _Assignment(*measure.routines(rings), rings, panels, leaves, centres, labels)
    work = measure.work(rings, len(centres.moves) + LANES)
    _assign_block(job, -(-len(leaves.gaps) // _BLOCK_LEAVES), work, measure.threads)


class _Assignment(NamedTuple):
    tile: Tile
    direct: Direct
    rings: Array
    panels: Array
    leaves: Leaves
    centres: Centres
    labels: Array


@BlockKernel
def _assign_block(job: _Assignment, block: int) -> None:
    band, best = new_band(job.centres.queries, 0), empty_aligned(4, LEAF, np.float32)
    active = np.empty(len(job.centres.moves), np.intp)
    for number in range(
        block * _BLOCK_LEAVES, min((block + 1) * _BLOCK_LEAVES, len(job.leaves.gaps))
    ):
        leaf, gaps = leaf_at(job.panels, number * LEAF), job.leaves.gaps[number]
        labels = job.leaves.labels[number * LEAF : (number + 1) * LEAF]
        count = _wear_gaps(gaps, labels, job.centres.moves, active)
        if count == 1 and labels[0] >= 0:  # the whole leaf is settled
            continue
        for j in range(LEAF):
            best[_LOW, j] = best[_RUNNER_UP, j] = np.inf
        for first in range(0, count, BAND):
            rows = min(BAND, count - first)
            for i in range(rows):
                band.members[i] = active[first + i]
            estimate(job.tile, band, rows, leaf, 0, False, address(band.estimates, 0))
            _keep_two_least(band, rows, len(leaf), best)
            _renew_gaps(job, band, rows, leaf, best, gaps)
        _choose(job, number * LEAF, leaf, best, active[:count], labels)


@step
def _wear_gaps(gaps: Array, labels: Array, moves: Array, active: Array) -> int:
    """List the centres whose gap is used up, and count them. The items' own are among them."""
    own, count = np.float32(0), 0
    for j in range(len(labels)):
        own = max(own, moves[np.uint32(max(labels[j], 0))])
    for centre in range(len(gaps)):
        gaps[centre] -= moves[centre] + own
        active[count] = centre
        count += not gaps[centre] > 0
    return count


@step
def _keep_two_least(band: Band, rows: int, panels: int, best: Array) -> None:
    for i in range(rows):
        centre = splat(np.float32(band.members[i]))
        for at in range(0, panels * LANES, LANES):
            value, low = load(band.estimates, i * LEAF + at), load(best[_LOW], at)
            store(best[_NEAREST], at, if_less(value, low, centre, load(best[_NEAREST], at)))
            store(best[_RUNNER_UP], at, minimum(maximum(value, low), load(best[_RUNNER_UP], at)))
            store(best[_LOW], at, minimum(value, low))


@step
def _renew_gaps(
    job: _Assignment, band: Band, rows: int, leaf: Array, best: Array, gaps: Array
) -> None:
    zero, none = splat(np.float32(0)), splat(np.float32(np.inf))
    for panel in range(len(leaf)):
        low = load(best[_LOW], panel * LANES)
        own = sqrt(maximum(low + _error(job, leaf, panel, low), zero))
        # A spare lane has no say, and an overflow, which makes the scale infinite, leaves no gap.
        spare = if_less(load(leaf[panel, SCALE], 0), none, zero - none, none)
        store(best[_OWN], panel * LANES, if_less(low, none, if_less(own, none, own, none), spare))
    for i in range(rows):
        gap = none
        for panel in range(len(leaf)):
            value = minimum(load(band.estimates, i * LEAF + panel * LANES), splat(np.float32(1e38)))
            other = sqrt(maximum(value - _error(job, leaf, panel, value), zero))
            gap = minimum(other - load(best[_OWN], panel * LANES), gap)
        gaps[band.members[i]] = least(gap)


@step
def _error(job: _Assignment, leaf: Array, panel: int, value: Lanes) -> Lanes:
    scale = load(leaf[panel, SCALE], 0) + splat(np.float32(job.centres.scale))
    return scale * splat(np.float32(job.tile.error)) + value * splat(np.float32(RELATIVE_ERROR))


@step
def _choose(
    job: _Assignment, start: int, leaf: Array, best: Array, active: Array, labels: Array
) -> None:
    for panel in range(len(leaf)):
        low = load(best[_LOW], panel * LANES)
        error = _error(job, leaf, panel, low)
        clear = low + error + error + error, load(best[_RUNNER_UP], panel * LANES)
        nearest = if_less(*clear, load(best[_NEAREST], panel * LANES), splat(np.float32(-1)))
        store(best[_NEAREST], panel * LANES, nearest)
        store(job.leaves.leads, start + panel * LANES, sqrt(clear[1]) - sqrt(clear[0]))
    for j in range(len(labels)):
        label = int(best[_NEAREST, j])
        if label < 0:  # too close to call
            item, smallest = job.rings[job.leaves.order[start + j]], np.inf
            for centre in active:
                squared = best_turn(job.direct, job.centres.unrolled[centre], item)[0]
                if squared < smallest:
                    smallest, label = squared, centre
        if label != labels[j]:
            labels[j] = job.labels[job.leaves.order[start + j]] = label
