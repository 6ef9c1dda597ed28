"""Find each item's nearest centre, skipping the centres that cannot be.

Items that lie near each other share a leaf. For each centre, a leaf keeps a *gap*: how much
farther, at least, that centre is from any of its items than the item's own. The centres' moves
wear the gaps down (Elkan's bound), and a centre is tried again only when its gap is used up.
Wherever rounding could decide, the exact kernel does, so skipping changes nothing.
"""

from typing import NamedTuple

import numpy as np

from omsfast.clustering.centres import Centres
from omsfast.matching.kernels.exact import ExactKernel, best_turn
from omsfast.matching.kernels.microkernel import (
    BAND,
    RELATIVE_ERROR,
    Band,
    Microkernel,
    estimate,
    leaf_at,
    new_band,
    read_ahead,
)
from omsfast.matching.kernels.packing import LEAF, SCALE
from omsfast.matching.options import Measure
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import address, empty_aligned
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import (
    Lanes,
    if_less,
    least,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from omsfast.runtime.simd.vector import LANES

_BLOCK_LEAVES = 16
_LOW, _RUNNER_UP, _NEAREST, _OWN, _ERROR = range(5)  # what is kept of each item of a leaf


class Leaves(NamedTuple):
    order: Array  # the item at each place
    labels: Array  # at each place
    leads: Array  # at each place, roughly how much farther the next centre is
    gaps: Array  # (leaves, centres)

    @classmethod
    def of(cls, order: Array, clusters: int) -> "Leaves":
        gaps = np.zeros((ceil_div(len(order), LEAF), clusters), np.float32)
        return cls(
            order, np.full(len(order), -1, np.int32), np.zeros(len(gaps) * LEAF, np.float32), gaps
        )


def assign(
    rings: Array, panels: Array, leaves: Leaves, centres: Centres, labels: Array, measure: Measure
) -> None:
    """Update `labels`. It and `rings` are in the items' order, `panels` in the leaves'."""
    job = _Assignment(*measure.kernels(rings), rings, panels, leaves, centres, labels)
    work = measure.work(rings, len(centres.moves) + LANES)
    _assign_block(job, ceil_div(len(leaves.gaps), _BLOCK_LEAVES), work, measure.threads)


class _Assignment(NamedTuple):
    microkernel: Microkernel
    exact: ExactKernel
    rings: Array
    panels: Array
    leaves: Leaves
    centres: Centres
    labels: Array


@BlockKernel
def _assign_block(job: _Assignment, block: int) -> None:
    band = new_band(job.centres.queries, 0)
    best = empty_aligned(5, LEAF, np.float32)
    active = np.empty(len(job.centres.moves), np.intp)
    for number in range(
        block * _BLOCK_LEAVES, min((block + 1) * _BLOCK_LEAVES, len(job.leaves.gaps))
    ):
        leaf = leaf_at(job.panels, number * LEAF)
        gaps = job.leaves.gaps[number]
        labels = job.leaves.labels[number * LEAF : (number + 1) * LEAF]
        count = _wear_gaps(gaps, labels, job.centres.moves, active)
        if count == 1 and labels[0] >= 0:  # the whole leaf is settled
            continue
        read_ahead(band, job.panels, (number + 1) * LEAF)
        _start_leaf(job, leaf, best)
        for first in range(0, count, BAND):
            rows = min(BAND, count - first)
            for i in range(rows):
                band.query_rows[i] = active[first + i]
            estimate(job.microkernel, band, rows, leaf, 0, False, address(band.estimates, 0))
            _keep_two_least(band, rows, len(leaf), best)
            _renew_gaps(band, rows, len(leaf), best, gaps)
        _choose(job, number * LEAF, best, active[:count], labels)


@step
def _wear_gaps(gaps: Array, labels: Array, moves: Array, active: Array) -> int:
    """List the centres whose gap is used up, and count them. The items' own are among them."""
    own = np.float32(0)
    count = 0
    for j in range(len(labels)):
        if j == 0 or labels[j] != labels[j - 1]:
            own = max(own, moves[max(labels[j], 0)])
    for centre in range(len(gaps)):
        gaps[centre] -= moves[centre] + own
        active[count] = centre
        count += not gaps[centre] > 0
    return count


@step
def _start_leaf(job: _Assignment, leaf: Array, best: Array) -> None:
    none = splat(np.float32(np.inf))
    error = splat(np.float32(job.microkernel.error))
    for panel in range(len(leaf)):
        scale = load(leaf[panel, SCALE], 0) + splat(np.float32(job.centres.scale))
        store(best[_ERROR], panel * LANES, scale * error)
        store(best[_LOW], panel * LANES, none)
        store(best[_RUNNER_UP], panel * LANES, none)


@step
def _keep_two_least(band: Band, rows: int, panels: int, best: Array) -> None:
    for at in range(0, panels * LANES, LANES):
        low, runner_up = load(best[_LOW], at), load(best[_RUNNER_UP], at)
        nearest = load(best[_NEAREST], at)
        for i in range(rows):
            value = load(band.estimates, i * LEAF + at)
            nearest = if_less(value, low, splat(np.float32(band.query_rows[i])), nearest)
            low, runner_up = minimum(value, low), minimum(maximum(value, low), runner_up)
        store(best[_LOW], at, low)
        store(best[_RUNNER_UP], at, runner_up)
        store(best[_NEAREST], at, nearest)


@step
def _renew_gaps(band: Band, rows: int, panels: int, best: Array, gaps: Array) -> None:
    zero = splat(np.float32(0))
    none = splat(np.float32(np.inf))
    for at in range(0, panels * LANES, LANES):
        low = load(best[_LOW], at)
        own = sqrt(maximum(low + _error(best, at, low), zero))
        # A spare lane has no say, and an overflow, which makes the error infinite, leaves no gap.
        spare = if_less(load(best[_ERROR], at), none, zero - none, none)
        store(best[_OWN], at, if_less(low, none, if_less(own, none, own, none), spare))
    shrink = splat(np.float32(1 - RELATIVE_ERROR))
    greatest = splat(np.float32(1e38))
    for i in range(rows):
        gap = none
        for at in range(0, panels * LANES, LANES):
            value = minimum(load(band.estimates, i * LEAF + at), greatest)
            other = sqrt(maximum(value * shrink - load(best[_ERROR], at), zero))
            gap = minimum(other - load(best[_OWN], at), gap)
        gaps[band.query_rows[i]] = least(gap)


@step
def _error(best: Array, at: int, value: Lanes) -> Lanes:
    return load(best[_ERROR], at) + value * splat(np.float32(RELATIVE_ERROR))


@step
def _choose(job: _Assignment, start: int, best: Array, active: Array, labels: Array) -> None:
    for at in range(0, len(labels), LANES):
        low, runner_up = load(best[_LOW], at), load(best[_RUNNER_UP], at)
        clear = low + splat(np.float32(3)) * _error(best, at, low)
        nearest = if_less(clear, runner_up, load(best[_NEAREST], at), splat(np.float32(-1)))
        store(best[_NEAREST], at, nearest)
        store(job.leaves.leads, start + at, sqrt(runner_up) - sqrt(clear))
    for j in range(len(labels)):
        label = int(best[_NEAREST, j])
        if label < 0:  # too close to call
            item = job.rings[job.leaves.order[start + j]]
            smallest = np.inf
            for centre in active:
                squared = best_turn(job.exact, job.centres.unrolled[centre], item)[0]
                if squared < smallest:
                    smallest, label = squared, centre
        if label != labels[j]:
            labels[j] = job.labels[job.leaves.order[start + j]] = label
