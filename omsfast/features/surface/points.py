"""Where the network looks: a bounded number of points, which a mirror or a quarter turn keeps."""

import functools
import math
from typing import NamedTuple

import numpy as np

from omsfast.features.gabor.filters import SampleGrid
from omsfast.features.surface.network import LEAST_SIDE
from omsfast.images.picture import Box, Picture
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.simd.vector import LANES

_STRIDE = 4  # pixels between points, unless that makes too many
_MOST_POINTS = 3500
_LEAST_POINTS = 16  # along a side
_LEAST_COVER = 1 / 8  # a mask that covers less makes the grid no denser


class Points(NamedTuple):
    """Some of a grid's points, padded to whole vectors with weights of 0."""

    places: Array  # counted row by row
    weights: Array  # they add up to 1


class Sampling(NamedTuple):
    grid: SampleGrid
    weights: Array  # of every point of the grid
    fine: Points  # for the finest octaves
    coarse: Points  # and for the others, which change more slowly from place to place


def trimmed(picture: Picture) -> Picture:
    """Only the box around its mask, so that the points fall where they count."""
    if picture.inside is None:
        return picture
    rows, columns = (np.flatnonzero(picture.inside.any(axis)) for axis in (1, 0))
    width, height = columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]
    part = picture.crop(Box(columns[0], rows[0], width, height))
    if min(part.shape) >= LEAST_SIDE:
        return part
    margins = [(max(LEAST_SIDE + 1 - side, 0) // 2,) * 2 for side in part.shape]
    inside = np.ones(part.shape, bool) if part.inside is None else part.inside
    samples = np.pad(part.samples, [*margins, (0, 0)][: part.samples.ndim])
    return Picture(samples, part.white, np.pad(inside, margins))


def sampling_for(picture: Picture) -> Sampling:
    if picture.inside is None:
        return _unmasked(_grid(*picture.shape, cover=1))
    grid = _grid(*picture.shape, cover=max(picture.inside.mean(), _LEAST_COVER))
    covers = _cell_means(_cell_means(picture.inside, grid.down).T, grid.across).T
    weights = _from_inner(covers**2)  # squared, since a point at the rim also sees the filling
    return Sampling(grid, weights, _points(weights), _points(weights))


@functools.lru_cache(256)
def _unmasked(grid: SampleGrid) -> Sampling:
    rows, columns = np.indices((grid.down - 1, grid.across - 1))
    weights = _from_inner(np.ones(rows.shape))
    chequers = _from_inner((rows + columns) % 2 == 0)
    return Sampling(grid, weights, _points(weights), _points(chequers))


def _grid(height: int, width: int, cover: float) -> SampleGrid:
    """Its sides are multiples of eight, which suit the FFT."""
    most = _MOST_POINTS / cover
    stride = max(_STRIDE, math.sqrt(height * width / most))
    down, across = (
        max(_LEAST_POINTS, 8 * round(min(side / stride, most / _LEAST_POINTS) / 8))
        for side in (height, width)
    )
    return SampleGrid(down, across, from_corner=True)


def _from_inner(weights: Array) -> Array:
    """Flat weights for a whole grid. Its first row and column lie on the border, and get none."""
    return frozen(np.pad(weights / weights.sum(), (1, 0)).ravel())


def _points(weights: Array) -> Points:
    places = np.flatnonzero(weights)
    padding = 0, -len(places) % LANES
    return Points(
        frozen(np.pad(places, padding), np.uint32), frozen(np.pad(weights[places], padding))
    )


def _cell_means(values: Array, points: int) -> Array:
    """Along the first axis, the mean of what is nearest to each inner one of so many points."""
    edges = (np.arange(points) + 0.5) * len(values) / points
    edges[[0, -1]] = 0, len(values)
    whole, fraction = np.divmod(edges[:-1], 1)
    starts = whole.astype(int)
    sums = np.add.reduceat(values, starts, dtype=np.float32)
    shared = fraction[:, None] * values[starts]  # an edge may run through a row
    sums -= shared
    sums[:-1] += shared[1:]
    return sums / np.diff(edges)[:, None]
