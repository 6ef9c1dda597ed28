"""Rings to the spectra that the microkernel reads, in panels of 16 items with one to a lane.

A panel is a stack of vectors: for each channel the bins that `basis` lists, then two more.
The *energy* is the squared norm without bin 0. The *scale* is what the microkernel's rounding error
is proportional to.
"""

import functools
from typing import NamedTuple

import numpy as np

from omsfast.matching.turns import Turns
from omsfast.runtime.blocks import BlockKernel
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array, aligned, frozen
from omsfast.runtime.native import empty_aligned, prefetch
from omsfast.runtime.rounding import ceil_div
from omsfast.runtime.simd.lanes import fma, load, narrow, splat, store
from omsfast.runtime.simd.vector import LANES

LEAF = 128  # items that the microkernel takes at once: 25 KB of default descriptors, held in L1
PANELS_PER_LEAF = LEAF // LANES
ENERGY, SCALE = -2, -1  # their places in a panel

_BLOCK_PANELS = 64
# The microkernel subtracts bins 0 rather than multiplying them, so only their own rounding counts.
_LEVEL_WEIGHT = 1e-3
# Beyond these, float32 products underflow or overflow, and the exact kernel has to answer.
_LEAST_SCALE, _GREATEST_SCALE = 1e-28, 1e33
_CENTRE_SAMPLE = 256


@functools.cache
def basis(size: int, triples: bool) -> Array:
    """(values, size): what is stored of a ring, as orthonormal projections.

    Bin 0, the Nyquist bin if there is one, then a + ib for each other bin: as (a, b), or as
    the triple (a, b - a, -a - b), with which Gauss's complex product takes three multiplications.
    """
    steps = np.arange(size)
    rows = [np.ones(size), (-1.0) ** steps] if size % 2 == 0 else [np.ones(size)]
    for frequency in range(1, (size + 1) // 2):
        wave = np.sqrt(2) * np.exp(2j * np.pi * frequency * steps / size)
        a, b = wave.real, wave.imag
        rows += [a, b - a, -a - b] if triples else [a, b]
    return frozen(np.array(rows) / np.sqrt(size), float)


def centre_of(collection: Array) -> Array:
    """A typical level of each channel. Any would be right; a good one keeps repairs rare."""
    sample = collection[:: len(collection) // _CENTRE_SAMPLE + 1].mean(2, float)
    return np.sort(sample, 0)[len(sample) // 2]


class Packed(NamedTuple):
    rings: Array
    centre: Array
    panels: Array


def pack_collection(rings: Array, threads: int) -> Packed:
    centre = centre_of(rings)
    return Packed(rings, centre, pack(rings, centre, threads))


def pack_queries(rings: Array, centre: Array, turns: Turns, threads: int) -> Array:
    """(items, values): queries are read one at a time, so each is a row of its own."""
    # A flip needs all four products of a bin, so only plain queries gain by triples.
    projections = basis(rings.shape[2], triples=not turns.mirror)
    return _pack(rings, np.arange(len(rings)), centre, projections, True, threads)[:, 0]


def pack(rings: Array, centre: Array, threads: int, order: Array | None = None) -> Array:
    """(panels, vectors, 16) of the items that `order` lists; by default all.

    Spare lanes, up to an even count of panels, are infinitely far from everything.
    """
    order = np.arange(len(rings)) if order is None else order
    return _pack(rings, order, centre, basis(rings.shape[2], triples=False), False, threads)


def _pack(
    rings: Array, order: Array, centre: Array, projections: Array, by_item: bool, threads: int
) -> Array:
    panels = ceil_div(len(order), 2 * LANES) * 2
    values = rings.shape[1] * len(projections) + 2
    out = aligned((panels * LANES, 1, values) if by_item else (panels, values, LANES), np.float32)
    job = _Packing(rings, frozen(order, np.intp), centre, projections, by_item, out)
    _pack_block(job, ceil_div(panels, _BLOCK_PANELS), 50 * len(order) * values, threads)
    return frozen(out)


@step
def scale_of(panels: Array, item: int) -> np.float32:
    return panels[item // LANES, SCALE, item % LANES]


class _Packing(NamedTuple):
    rings: Array
    order: Array
    centre: Array
    basis: Array
    by_item: bool
    out: Array


@BlockKernel
def _pack_block(job: _Packing, block: int) -> None:
    ring = empty_aligned(job.rings.shape[2], LANES, np.float64)
    spare = empty_aligned(job.out.shape[2], LANES, np.float32)
    panels = len(job.out) // LANES if job.by_item else len(job.out)
    for panel in range(block * _BLOCK_PANELS, min((block + 1) * _BLOCK_PANELS, panels)):
        for item in job.order[(panel + 1) * LANES : (panel + 2) * LANES]:
            prefetch(job.rings[item])
        _pack_panel(job, panel, ring, spare if job.by_item else job.out[panel])
        for lane in range(LANES if job.by_item else 0):
            for value in range(len(spare)):
                job.out[panel * LANES + lane, 0, value] = spare[value, lane]


@step
def _pack_panel(job: _Packing, panel: int, ring: Array, out: Array) -> None:
    count = len(job.order)
    (_, channels, size) = job.rings.shape
    values = len(job.basis)
    half = LANES // 2
    zero = splat(np.float32(0))
    energy = levels = zero
    for channel in range(channels):
        for lane in range(LANES):
            item = job.order[min(panel * LANES + lane, count - 1)]
            for at in range(size):
                ring[at, lane] = job.rings[item, channel, at] - job.centre[channel]
        low_mean = high_mean = splat(0.0)
        for value in range(values):
            low = high = splat(0.0)
            for at in range(size):
                weight = splat(job.basis[value, at])
                low = fma(weight, load(ring, at * LANES), low)
                high = fma(weight, load(ring, at * LANES + half), high)
            store(out, (channel * values + value) * LANES, narrow(low, high))
            if value == 0:
                level = narrow(low, high)
                weight = splat(job.basis[0, 0])
                levels = fma(level, level, levels)
                low_mean, high_mean = low * weight, high * weight
        part = zero
        for at in range(size):
            ripple = narrow(
                load(ring, at * LANES) - low_mean, load(ring, at * LANES + half) - high_mean
            )
            part = fma(ripple, ripple, part)
        energy = energy + part
    store(out[ENERGY], 0, energy)
    store(out[SCALE], 0, fma(levels, splat(np.float32(_LEVEL_WEIGHT)), energy))
    for lane in range(LANES):
        scale = out[SCALE, lane]
        out[ENERGY, lane] = out[ENERGY, lane] if panel * LANES + lane < count else np.inf
        out[SCALE, lane] = max(scale, _LEAST_SCALE) if scale < _GREATEST_SCALE else np.inf
