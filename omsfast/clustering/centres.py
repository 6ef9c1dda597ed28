"""One iteration's centres, as the kernels read them."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.comparison import Measure
from omsfast.matching.direct import Direct, direct_for, unroll, unrolled_shape
from omsfast.matching.packing import SCALE, pack_queries
from omsfast.runtime.jit import allocating_kernel
from omsfast.runtime.memory import Array

_SAFETY = 1 + 1e-5  # against the rounding of the bounds themselves


class Centres(NamedTuple):
    queries: Array  # packed
    unrolled: Array
    scale: float  # the greatest of theirs
    moves: Array  # how far each has come since the last iteration
    ripples: Array  # the part of that which differs between orientations


def prepare(centres: Array, previous: Array, origin: Array, measure: Measure) -> Centres:
    queries, moves = (
        pack_queries(centres, origin, measure.turns, 1),
        centres - previous.astype(float),
    )
    lengths, ripples = (
        (_SAFETY * np.sqrt((part**2).sum((1, 2)))).astype(np.float32)
        for part in (moves, moves - moves.mean(2, keepdims=True))
    )
    unrolled = _unroll_all(direct_for(measure.turns), centres)
    return Centres(queries, unrolled, float(queries[:, SCALE].max()), lengths, ripples)


@allocating_kernel
def _unroll_all(direct: Direct, centres: Array) -> Array:
    unrolled = np.empty((len(centres), *unrolled_shape(direct, centres.shape[1])))
    for number in range(len(centres)):
        unroll(direct, centres[number], unrolled[number])
    return unrolled
