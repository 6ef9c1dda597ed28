"""One iteration's centres, as the kernels read them."""

import functools
from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.exact import ExactKernel, exact_kernel_for, unroll, unrolled_shape
from omsfast.matching.kernels.packing import SCALE, basis, pack_queries
from omsfast.matching.options import Measure
from omsfast.matching.turns import Turns
from omsfast.runtime.jit import allocating_kernel
from omsfast.runtime.memory import Array

_SAFETY = 1 + 1e-5  # against the rounding of the bounds themselves


class Centres(NamedTuple):
    rings: Array
    queries: Array  # packed
    unrolled: Array
    scale: float  # the greatest of theirs
    moves: Array  # how far each has come since the last iteration
    swings: Array  # the most by which two turns of that move differ


def prepare(centres: Array, previous: Array, origin: Array, measure: Measure) -> Centres:
    queries = pack_queries(centres, origin, measure.turns, 1)
    moves = centres - previous.astype(float)
    squares = (moves**2).sum((1, 2)), _squared_swings(moves, measure.turns)
    lengths, swings = (_SAFETY * np.sqrt(squares)).astype(np.float32)
    unrolled = _unroll_all(exact_kernel_for(measure.turns), centres)
    return Centres(centres, queries, unrolled, float(queries[:, SCALE].max()), lengths, swings)


def _squared_swings(moves: Array, turns: Turns) -> Array:
    waves, chords = _chords(turns)
    return (((moves @ waves) ** 2).sum(1) @ chords).max(1)


@functools.lru_cache(16)
def _chords(turns: Turns) -> tuple[Array, Array]:
    """A ring's waves, and how far each turn can move one of length 1, squared."""
    size = turns.orientations
    frequencies = [size // 2] * (1 - size % 2) + [*np.repeat(range(1, (size + 1) // 2), 2)]
    phases = np.outer(frequencies, 2 * np.pi * np.arange(turns.count) / turns.count)
    chords = np.full((size - 1, 1), 4.0) if turns.mirror else 2 - 2 * np.cos(phases)
    return basis(size, triples=False)[1:].T, chords


@allocating_kernel
def _unroll_all(exact: ExactKernel, centres: Array) -> Array:
    unrolled = np.empty((len(centres), *unrolled_shape(exact, centres.shape[1])))
    for number in range(len(centres)):
        unroll(exact, centres[number], unrolled[number])
    return unrolled
