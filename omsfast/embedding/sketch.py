"""Fused points in a byte a value, from which a lower bound on their distances is quick to get.

Each descriptor's distance is bounded by a Euclidean one: rings' by that of their DFT magnitudes,
and a Jeffrey divergence by ln 2 times the squared distance of the roots. A sketch holds those
vectors, rounded, and how far the rounding moved each.
"""

import math
from typing import NamedTuple

import numpy as np

from omsfast.embedding.fusion import Fusion
from omsfast.matching.invariants import magnitudes
from omsfast.matching.kernels.divergence import JEFFREY, OMS
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.native import address, prefetch_line
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import fma, load, splat, total
from omsfast.runtime.simd.vector import LANES

_LEVELS = 255
_BLOCK_ROWS = 256  # 160 KB of codes, which stay in the cache for all the queries
_CHUNK = 4096
_AHEAD = 8  # rows
# Room for float32's rounding, here and in the distance: relative, and in steps.
_SHRINK = 1 - 1e-3
_SLACK = 0.01


class Sketch(NamedTuple):
    """Plain arrays, so that it can be stored and mapped."""

    points: Array
    rows: Array
    codes: Array  # like the points: how many steps each value lies above its low
    lows: Array  # (values,)
    steps: Array  # (values,), one size for each descriptor
    errors: Array  # (points, descriptors), in steps; NaN for a descriptor that is missing


def build_sketch(fusion: Fusion, points: Array, rows: Array) -> Sketch:
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(points), _CHUNK)]
    vectors = np.concatenate([_vectors(fusion, points[chunk]) for chunk in chunks])
    lows, highs = (np.nan_to_num(extreme.reduce(vectors)) for extreme in (np.fmin, np.fmax))
    starts = fusion.spans[:, 1]
    widest = np.maximum.reduceat(highs - lows, starts).astype(float)
    sizes = np.where(widest > 1e-20, widest / _LEVELS, 1)
    steps = np.repeat(sizes, np.diff(starts, append=fusion.width))
    codes = np.empty(points.shape, np.uint8)
    errors = np.empty((len(points), len(starts)), np.float32)
    for chunk in chunks:
        exact = (vectors[chunk] - lows) / steps
        codes[chunk] = np.nan_to_num(exact).round().clip(0, _LEVELS)
        errors[chunk] = np.sqrt(np.add.reduceat((exact - codes[chunk]) ** 2, starts, 1))
    # A vector that is long beside its steps has been rounded by more than `_SLACK` of one.
    errors += _SLACK + 4e-7 * np.sqrt(np.add.reduceat((lows / steps) ** 2, starts))
    return Sketch(points, rows, codes, lows, steps, errors)


def lower_bounds(fusion: Fusion, queries: Array, sketch: Sketch, positions: Array) -> Array:
    """(queries, positions), none above what `Fusion.matrix` gives."""
    out = np.empty((len(fusion.spans), len(queries), len(positions)), np.float32)
    scaled = frozen(((_vectors(fusion, queries) - sketch.lows) / sketch.steps).clip(-1e15, 1e15))
    stored = frozen(sketch.codes, np.uint8), frozen(sketch.steps), frozen(sketch.errors)
    job = _Job(frozen(fusion.spans, np.intp), scaled, *stored, frozen(positions, np.intp), out)
    work = 2 * queries.size * len(positions)
    _bound_block(job, ceil_div(len(positions), _BLOCK_ROWS), work, fusion.threads)
    return fusion.fused(out)


def _vectors(fusion: Fusion, points: Array) -> Array:
    """Each descriptor's stays in its own columns."""
    vectors = np.array(points)
    for metric, start, stop in fusion.spans.tolist():
        values = vectors[:, start:stop]
        if metric == JEFFREY:
            np.sqrt(values, values)
        elif metric == OMS:
            unturned = magnitudes(values.reshape(len(points), -1, fusion.turns.orientations))
            values[:] = 0
            values[:, : unturned.shape[1]] = unturned
    return vectors


class _Job(NamedTuple):
    spans: Array
    queries: Array  # in steps above the lows
    codes: Array
    steps: Array
    errors: Array
    positions: Array
    out: Array


@BlockKernel
def _bound_block(job: _Job, block: int) -> None:
    width = job.queries.shape[1]
    count = len(job.positions)
    for query in range(len(job.queries)):
        for at in range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, count)):
            row = job.positions[at]
            later = address(job.codes, job.positions[min(at + _AHEAD, count - 1)] * width)
            for span in range(len(job.spans)):
                start = job.spans[span, 1]
                squares = splat(np.float32(0))
                for column in range(start, job.spans[span, 2], LANES):
                    prefetch_line(later + column)
                    own = load(job.queries, query * width + column)
                    gap = load(job.codes, row * width + column) - own
                    squares = fma(gap, gap, squares)
                steps = math.sqrt(total(squares)) * _SHRINK - job.errors[row, span]
                distance = (0 if steps < 0 else steps) * job.steps[start]  # NaN stays NaN
                is_jeffrey = job.spans[span, 0] == JEFFREY
                job.out[span, query, at] = math.log(2) * distance**2 if is_jeffrey else distance
