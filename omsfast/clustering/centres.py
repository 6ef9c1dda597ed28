"""One iteration's centres, as the kernels read them."""

from typing import NamedTuple

import numpy as np

from omsfast.matching.comparison import Measure
from omsfast.matching.direct import Direct, direct_for, unroll, unrolled_shape
from omsfast.matching.packing import SCALE, pack_queries
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import allocating_kernel
from omsfast.runtime.memory import Array

_SAFETY = 1 + 1e-5  # against the rounding of the bounds themselves


class Centres(NamedTuple):
    queries: Array  # packed
    unrolled: Array
    scale: float  # the greatest of theirs
    moves: Array  # how far each has come since the last iteration
    swings: Array  # the most by which two turns of that move differ


def prepare(centres: Array, previous: Array, origin: Array, measure: Measure) -> Centres:
    queries, moves = (
        pack_queries(centres, origin, measure.turns, 1),
        centres - previous.astype(float),
    )
    lengths, swings = (
        (_SAFETY * np.sqrt(squared)).astype(np.float32)
        for squared in ((moves**2).sum((1, 2)), _squared_swings(moves, measure.turns))
    )
    unrolled = _unroll_all(direct_for(measure.turns), centres)
    return Centres(queries, unrolled, float(queries[:, SCALE].max()), lengths, swings)


def _squared_swings(moves: Array, turns: Turns) -> Array:
    size = moves.shape[2]
    energies = (np.abs(np.fft.fft(moves, norm="ortho")[..., 1:]) ** 2).sum(1)
    if turns.mirror:
        return 4 * energies.sum(1)
    phases = np.outer(
        np.fft.fftfreq(size)[1:] * size, 2 * np.pi * np.arange(turns.count) / turns.count
    )
    return (energies @ (2 - 2 * np.cos(phases))).max(1)


@allocating_kernel
def _unroll_all(direct: Direct, centres: Array) -> Array:
    unrolled = np.empty((len(centres), *unrolled_shape(direct, centres.shape[1])))
    for number in range(len(centres)):
        unroll(direct, centres[number], unrolled[number])
    return unrolled
