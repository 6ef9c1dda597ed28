"""Row-by-row comparison, with the turn that won."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.direct import Direct, best_turn, direct_for, reported, unroll, unrolled_shape
from omsfast.matching.rings import as_ring_pair
from omsfast.matching.turns import Turns
from omsfast.runtime.memory import Array
from omsfast.runtime.parallel import BlockKernel, thread_count

_BLOCK_ROWS = 256
_DIRECT_COST = 100  # in tile estimates


@dataclass(frozen=True)
class Match:
    """One entry for each pair of rows.

    Attributes:
        distance: The OMS distance, float32.
        angle: Degrees in [0, period), counter-clockwise, that turn the first into the second.
        mirrored: Whether the first is flipped left to right before that turn.
    """

    distance: Array
    angle: Array
    mirrored: Array


def match(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    substeps: int = 1,
    mirror: bool = False,
    max_angle: float | None = None,
    period: float = 180,
    orientations: int | None = None,
    squared: bool = False,
    n_jobs: int | None = None,
) -> Match:
    """Compare `X[i]` with `Y[i]`; a single row is compared with all. Options as in `cdist`."""
    first, second = as_ring_pair(X, Y, ("X", "Y"), orientations)
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise InputError(
            f"match pairs rows, but X has {len(first)} and Y has {len(second)}; "
            "cdist compares every row with every other"
        )
    turns = Turns(first.shape[2], substeps, mirror, max_angle, period)
    count = len(second) if len(first) == 1 else len(first)
    distances, best = np.empty(count, np.float32), np.empty(count, np.intp)
    job = _Pairs(direct_for(turns), first, second, bool(squared), distances, best)
    work = _DIRECT_COST * max(first.size, second.size) * turns.substeps
    _match_block(job, -(-count // _BLOCK_ROWS), work, thread_count(n_jobs))
    return Match(distances, turns.angles.ravel()[best], best >= turns.count)


class _Pairs(NamedTuple):
    direct: Direct
    first: Array
    second: Array
    squared: bool
    distances: Array
    turns: Array


@BlockKernel
def _match_block(job: _Pairs, block: int) -> None:
    unrolled = np.empty(unrolled_shape(job.direct, job.first.shape[1]))
    start = block * _BLOCK_ROWS
    for row in range(start, min(start + _BLOCK_ROWS, len(job.turns))):
        if row == start or len(job.first) > 1:
            unroll(job.direct, job.first[row % len(job.first)], unrolled)
        distance, job.turns[row] = best_turn(
            job.direct, unrolled, job.second[row % len(job.second)]
        )
        job.distances[row] = reported(distance, job.squared)
