"""Row-by-row comparison, with the turn that won."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.kernels.exact import (
    EXACT_COST,
    ExactKernel,
    best_turn,
    exact_kernel_for,
    new_unrolled,
    reported,
    unroll,
)
from omsfast.matching.options import Measure, compare
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div

_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Match:
    """One entry for each pair of rows.

    Attributes:
        distance: The OMS distance, float32.
        angle: Degrees in [0, period), counter-clockwise, that turn the first into the second.
        mirrored: Whether the first is flipped left to right before that turn.
        zoom: How much larger the second's texture is; 1 without `scale_shifts`.
    """

    distance: Array
    angle: Array
    mirrored: Array
    zoom: Array


def match(X: ArrayLike, Y: ArrayLike, **options: Any) -> Match:
    """Compare `X[i]` with `Y[i]`; a single row is compared with all. Options as in `cdist`.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> best = omsfast.match(X[:1], X[1:], orientations=4)
        >>> best.distance, best.angle
        (array([2., 6.], dtype=float32), array([ 45., 135.]))
    """
    comparison = compare(X, Y, ("X", "Y"), **options)
    first = comparison.first
    second = comparison.second
    measure = comparison.measure
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise InputError(
            f"match pairs rows, but X has {len(first)} and Y has {len(second)}; "
            "cdist compares every row with every other"
        )
    distances, turns = best_turns(*next(comparison.slides)[1:], measure)
    zooms = np.ones(len(distances))
    for slide in comparison.slides:
        others, other_turns = best_turns(slide.first, slide.second, measure)
        better = others < distances
        distances[better] = others[better]
        turns[better] = other_turns[better]
        zooms[better] = slide.zoom
    return Match(distances, *measure.turns.describe(turns), zooms)


def best_turns(first: Array, second: Array, measure: Measure) -> tuple[Array, Array]:
    """For checked rings, each pair's distance and the number of the turn that attains it."""
    count = len(second) if len(first) == 1 else len(first)
    results = np.empty(count, np.float32), np.empty(count, np.intp)
    job = _Pairs(exact_kernel_for(measure.turns), first, second, measure.squared, *results)
    work = measure.work(first[:1], count * EXACT_COST)
    _match_block(job, ceil_div(count, _BLOCK_ROWS), work, measure.threads)
    return results


class _Pairs(NamedTuple):
    exact: ExactKernel
    first: Array
    second: Array
    squared: bool
    distances: Array
    turns: Array


@BlockKernel
def _match_block(job: _Pairs, block: int) -> None:
    unrolled = new_unrolled(job.exact, job.first.shape[1])
    start = block * _BLOCK_ROWS
    for row in range(start, min(start + _BLOCK_ROWS, len(job.turns))):
        if row == start or len(job.first) > 1:
            unroll(job.exact, job.first[row % len(job.first)], unrolled)
        other = job.second[row % len(job.second)]
        distance, job.turns[row], _ = best_turn(job.exact, unrolled, other)
        job.distances[row] = reported(distance, job.squared)
