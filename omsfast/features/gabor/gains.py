"""A filter's frequency response as a few Gaussian lobes, and its values along one spectrum row.

A kernel is a Gaussian envelope times a wave, less as much of the envelope as makes its mean
zero. Its response is one lobe at the wave's frequency and a negative one at zero, and because
the kernel is sampled, both repeat at every whole frequency.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from omsfast.features.gabor.bank import GaborBank
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.simd.lanes import fma, lanewise, load, splat, store
from omsfast.runtime.simd.vector import FLOATS, LANES, Vector

_REPEATS = np.array(list(itertools.product(range(-3, 4), repeat=2)))
_NEGLIGIBLE = 1e-7
# Every frequency is taken once, from the cycle around this share of the wave's frequency.
# Leaning towards zero keeps the strong low frequencies of natural images on one side.
_PULL = 0.75

# A lobe is height * exp(-q / 2), with q = xx dx^2 + yy (dy - slope dx)^2 about its centre.
BAND = np.dtype(
    [
        ("wave_x", float),  # in cycles per pixel
        ("wave_y", float),  # down the image
        ("xx", float),
        ("yy", float),
        ("slope", float),
        ("count", np.intp),
        ("lobes", float, (2 * len(_REPEATS), 4)),  # x, y, sign, and the log of the height
    ]
)
Band = Any  # a record of that type


@functools.lru_cache(16)
def bands_of(bank: GaborBank) -> Array:
    """One record for each filter, scale by scale."""
    bands = np.zeros((bank.scales, bank.orientations), BAND)
    for (scale, orientation), band in np.ndenumerate(bands):
        zoom, angle = bank.ratio**scale, math.pi * orientation / bank.orientations
        axes = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        form = axes.T * (zoom / np.array(bank.bandwidths)) ** 2 @ axes
        wave = axes[0] * bank.high / zoom
        centres = np.concatenate([_REPEATS + wave, _REPEATS])
        at_zero = np.exp(-0.5 * ((centres @ form) * centres).sum(1)).reshape(2, -1).sum(1)
        heights = zoom * np.repeat([1, max(at_zero[0] / at_zero[1], 1e-99)], len(_REPEATS))
        signs = np.repeat([1, -1], len(_REPEATS))
        beyond_window = np.maximum(np.abs(centres - wave * _PULL) - 0.5, 0)
        outside = beyond_window**2 / np.diag(np.linalg.inv(form))
        felt = heights * np.exp(-0.5 * outside.max(1)) > _NEGLIGIBLE
        band["wave_x"], band["wave_y"] = wave
        band["xx"] = np.linalg.det(form) / form[1, 1]
        band["yy"] = form[1, 1]
        band["slope"] = -form[0, 1] / form[1, 1]
        band["count"] = felt.sum()
        band["lobes"][: felt.sum()] = np.column_stack([centres, signs, np.log(heights)])[felt]
    return bands.ravel()


@step
def window(wave: float, length: int) -> int:
    """The first of the `length` bins that a filter takes along one axis."""
    return math.ceil((wave * _PULL - 0.5) * length)


@step
def support(band: Band, x: float, height: int, log_cut: float) -> tuple[int, int]:
    """The bins [first, stop) of the row at frequency x, outside which every lobe is below a cut."""
    start = window(band.wave_y, height)
    first = start + height
    stop = start
    for lobe in range(band.count):
        low, high = _reach(band, lobe, x, height, log_cut)
        if max(low, start) < min(high, start + height):
            first, stop = min(first, max(low, start)), max(stop, min(high, start + height))
    return first, max(first, stop)


@step
def row_gains(
    band: Band, x: float, height: int, first: int, stop: int, log_cut: float, out: Array
) -> None:
    """The response at those bins, rounded up to whole vectors."""
    spacing = math.sqrt(band.yy / 2) / height
    for at in range(0, stop - first + LANES, LANES):
        store(out, at, splat(np.float32(0)))
    for lobe in range(band.count):
        # Lobes cancel near zero frequency, where images are strongest, so follow them far.
        low, high = _reach(band, lobe, x, height, max(log_cut - 7, math.log(_NEGLIGIBLE)))
        middle, log_peak = _section(band, lobe, x)
        sign, level = splat(np.float32(band.lobes[lobe, 2])), splat(np.float32(log_peak))
        for at in range(max(low - first, 0) // LANES * LANES, min(high, stop) - first, LANES):
            offset = np.float32((first + at - middle * height) * spacing)
            t = _ramp(splat(offset), splat(np.float32(spacing)))
            store(out, at, fma(_exp(level - t * t), sign, load(out, at)))


@step
def _section(band: Band, lobe: int, x: float) -> tuple[float, float]:
    """Where along the row at frequency x a lobe is highest, and the log of that height."""
    gap = x - band.lobes[lobe, 0]
    return band.lobes[lobe, 1] + band.slope * gap, band.lobes[lobe, 3] - 0.5 * band.xx * gap * gap


@step
def _reach(band: Band, lobe: int, x: float, height: int, log_cut: float) -> tuple[int, int]:
    """The bins [first, stop) of that row in which the lobe is above a cut."""
    middle, log_peak = _section(band, lobe, x)
    if log_peak <= log_cut:
        return height, -height
    half = math.sqrt(2 * (log_peak - log_cut) / band.yy)
    return math.ceil((middle - half) * height), math.floor((middle + half) * height) + 1


@lanewise
def _ramp(start: Vector, spacing: Vector) -> Vector:
    return Vector(start.builder, FLOATS(list(range(LANES)))).fma(spacing, start)


@lanewise
def _exp(power: Vector) -> Vector:
    """A Taylor series at a 16th of the power, squared four times. Good from -24 to 6."""
    constant = functools.partial(Vector.constant, power.builder)
    power, series = power.maximum(constant(-24)), constant(0)
    for order in reversed(range(10)):
        series = series.fma(power, constant(16.0**-order / math.factorial(order)))
    for _ in range(4):
        series = series * series
    return series
