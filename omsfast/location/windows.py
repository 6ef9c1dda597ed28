"""Describe every window of an image from one filtering of it.

The image is cut into cells, and a window is a square of cells. Each of its features follows from
sums over its pixels, so it is pooled from its cells' sums, however many other windows share them.
No feature changes with the image's gain: exposure and unused bits do not matter.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array
from omsfast.segmentation.cells import BANK, FILTERS, Grid, sum_magnitudes

_SAMPLES_ALONG_CELL = 4
_FLOOR = 0.004  # of a window's brightness: anything weaker is noise
_UNEVENNESS_FLOOR = 0.05

# How much each feature counts. They were chosen on the odd-numbered Brodatz plates, with samples at
# the mosaic's exposure and at another, and on drawn textures.
_SHAPE_WEIGHT = 2
_BALANCE_WEIGHT = 2.2
_CONTRAST_WEIGHT = 0.45
_UNEVENNESS_WEIGHT = 0.8
_SKEW_WEIGHT = 0.55


class Windows(NamedTuple):
    """The squared gaps of all features add up to the squared distance of two windows."""

    rings: Array  # (..., scales, orientations), which turn with the texture
    invariants: Array  # (..., scales + 1), which do not
    opacity: Array  # (...): the share of the pixels that count


def grid_for(window: int) -> Grid:
    """Cells of about an eighth of a window, and never larger than the smallest image."""
    side = 8 if window < 128 else 16 if window < 256 else 32
    return Grid(side, side // _SAMPLES_ALONG_CELL)


def describe_windows(picture: Picture, grid: Grid, span: int, threads: int) -> Iterator[Windows]:
    """All windows of `span` by `span` whole cells, a band of rows at a time."""
    waiting = None  # the rows of cells that later windows still need
    for band in _cell_sums(picture, grid, threads):
        cells = band if waiting is None else np.concatenate([waiting, band])
        if len(cells) >= span:
            pooled = _moving_sums(_moving_sums(cells, span).swapaxes(0, 1), span).swapaxes(0, 1)
            yield _features(pooled, (span * _SAMPLES_ALONG_CELL) ** 2)
        waiting = cells[max(0, len(cells) - span + 1) :]


def _cell_sums(picture: Picture, grid: Grid, threads: int) -> Iterator[Array]:
    """Bands of whole cells, each with its sums: of magnitudes, of their energy at each scale, and
    of grey to the powers 0 to 3.
    """
    down, across = (length // grid.side for length in picture.shape)
    top = 0
    for band in sum_magnitudes(picture, grid, threads):
        magnitudes = band[: down - top, :across].astype(float)
        rows = slice(top * grid.side, (top + len(magnitudes)) * grid.side, grid.stride)
        powers = _grey_powers(picture, rows, slice(0, across * grid.side, grid.stride))
        by_scale = _as_rings(magnitudes).mean(-1)
        energies = by_scale**2 / np.maximum(powers[..., :1], 1)
        yield np.dstack([magnitudes, energies, powers])
        top += len(magnitudes)


def _grey_powers(picture: Picture, rows: slice, columns: slice) -> Array:
    grey = Picture(picture.samples[rows, columns], None).luma() / np.float64(picture.white or 1)
    counted = np.ones(grey.shape) if picture.inside is None else picture.inside[rows, columns]
    size = _SAMPLES_ALONG_CELL
    powers = np.stack([counted, counted * grey, counted * grey**2, counted * grey**2 * grey], -1)
    return powers.reshape(len(grey) // size, size, grey.shape[1] // size, size, 4).sum(1).sum(2)


def _moving_sums(values: Array, span: int) -> Array:
    """Along the first axis. A running total would leave its rounding errors in black areas."""
    count = len(values) - span + 1
    sums = values[:count].copy()
    for start in range(1, span):
        sums += values[start : start + count]
    return sums


def _features(sums: Array, samples: int) -> Windows:
    counts = sums[..., -4]
    means = sums / np.maximum(counts, 1)[..., None]
    magnitudes = _as_rings(means[..., :FILTERS])
    energies = means[..., FILTERS:-4]
    grey, squares, cubes = np.moveaxis(means[..., -3:], -1, 0)
    brightness = np.sqrt(np.where(squares > 0, squares, 1))
    by_scale = magnitudes.mean(-1, keepdims=True) + _FLOOR * brightness[..., None, None]

    # A plain log would stress a ring's weakest directions, which are mostly leakage and noise.
    shapes = np.log1p(magnitudes / by_scale, dtype=np.float32)
    shapes -= shapes.mean(-1, keepdims=True)
    levels = np.log(by_scale / brightness[..., None, None], dtype=np.float32)
    contrast = levels.mean(-2, keepdims=True)
    balance = levels - contrast
    rings = _SHAPE_WEIGHT * shapes + _BALANCE_WEIGHT * balance + _CONTRAST_WEIGHT * contrast

    # Unevenness is how much a scale's response varies from cell to cell.
    deviations = np.sqrt(np.maximum(energies - magnitudes.mean(-1) ** 2, 0))
    unevenness = deviations / by_scale[..., 0]
    # Skew tells bright detail on dark from dark detail on bright, which magnitudes cannot.
    variance = squares - grey**2 + (_FLOOR * brightness) ** 2
    skew = (cubes - 3 * grey * squares + 2 * grey**3) / variance**1.5
    invariants = [
        _UNEVENNESS_WEIGHT * np.log(unevenness + _UNEVENNESS_FLOOR) / BANK.scales**0.5,
        _SKEW_WEIGHT * np.arcsinh(skew),
    ]
    return Windows(rings / FILTERS**0.5, np.dstack(invariants), counts / samples)


def _as_rings(magnitudes: Array) -> Array:
    return magnitudes.reshape(*magnitudes.shape[:-1], BANK.scales, BANK.orientations)
