"""One run of K-means from given centres."""

import functools
import hashlib
from dataclasses import dataclass

import numpy as np

from omsfast.clustering.dask_partition import DaskPartition
from omsfast.clustering.partition import Partition
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array, frozen


@dataclass(frozen=True)
class Run:
    centres: Array
    labels: Array
    turns: Array
    squared: Array
    iterations: int
    converged: bool

    @property
    def inertia(self) -> float:
        return float(self.squared.sum(dtype=float))


def iterate(
    partition: Partition | DaskPartition,
    centres: Array,
    aligned: bool,
    max_iter: int,
    tolerance: float,
) -> Run:
    """`tolerance` is the summed squared move of the centres at which to stop."""
    partition.restart(centres)
    seen: dict[bytes, int] = {}
    iteration = 0
    stop = max_iter
    converged = False
    while iteration < stop and not converged:
        previous = centres
        centres = _next_centres(partition, centres, aligned)
        changed = partition.follow(centres)
        iteration = iteration + 1
        move = (np.subtract(centres, previous, dtype=float) ** 2).sum()
        settled = changed == 0 or move <= tolerance
        converged = bool(move == 0 or (settled and partition.counts.all()))
        if not aligned and stop == max_iter:
            # The paper's update can cycle. Go only as far round as the epoch limit would.
            period = iteration - seen.setdefault(hashlib.sha256(centres.data).digest(), iteration)
            stop = iteration + (max_iter - iteration) % period if period else stop
    labels, turns = partition.places()
    return Run(
        centres,
        labels,
        partition.measure.turns.undo(turns),
        partition.squared_distances(),
        iteration,
        converged,
    )


def _next_centres(partition: Partition | DaskPartition, centres: Array, aligned: bool) -> Array:
    sums = (
        _turned_back(partition.sums, partition.measure.turns) if aligned else partition.sums.sum(1)
    )
    empty = partition.counts == 0
    means = np.where(
        empty[:, None, None], centres, sums / np.maximum(partition.counts, 1)[:, None, None]
    )
    if empty.any():
        # Each takes one of the worst-served items, unless those differ only by rounding.
        squared = partition.squared_distances()
        farthest = np.argsort(-squared, kind="stable")[: empty.sum()]
        rounding = 1e-12 * (partition.rings[farthest].astype(float) ** 2).sum((1, 2))
        farthest = farthest[squared[farthest] > rounding]
        means[np.flatnonzero(empty)[: len(farthest)]] = partition.rings[farthest]
    return frozen(means)


def _turned_back(sums: Array, turns: Turns) -> Array:
    """Undo each turn and flip, and add up."""
    clusters, _, channels, _ = sums.shape
    return sums.swapaxes(1, 2).reshape(clusters, channels, -1) @ _undoing(turns)


@functools.lru_cache(16)
def _undoing(turns: Turns) -> Array:
    """The matrices that undo each turn of a ring, stacked. The Nyquist bin keeps its real part."""
    size = turns.orientations
    steps = np.arange(turns.orientations)
    circle = 2 * np.pi * np.arange(turns.count) / turns.count
    delays = np.fft.irfft(np.exp(1j * np.outer(circle, np.arange(size // 2 + 1))), size)
    signs = (1, -1) if turns.mirror else (1,)
    matrices = [delays[:, (sign * steps - steps[:, None]) % size] for sign in signs]
    return np.concatenate(matrices).reshape(-1, size)
