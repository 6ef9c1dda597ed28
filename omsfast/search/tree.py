"""Lay a collection out in leaves of similar items, each with a box that bounds its distances.

No turn or flip changes the magnitudes of a ring's DFT, and their Euclidean distance is at most
the OMS distance. So is that of their leading principal components, which a k-d split divides.
"""

from typing import NamedTuple

import numpy as np

from omsfast.matching.invariants import magnitudes
from omsfast.matching.kernels.packing import LEAF, centre_of, pack
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.rounding import ceil_div

COMPONENTS = 16
CELLS = 256  # along each side of a box

_CHUNK = 4096
_AXES_SAMPLE, _SPREAD_SAMPLE = 8192, 256


class Tree(NamedTuple):
    """Plain arrays, so that it can be stored and mapped."""

    rings: Array  # in the leaves' order, as are the next two
    panels: Array
    rows: Array
    boxes: Array  # (leaves, 2, components): least and greatest coordinates
    cells: Array  # (leaves, components, 128) bytes: where in its leaf's box each item lies
    centre: Array
    axes: Array  # (magnitudes, components)


def build_tree(rings: Array, threads: int, rows: Array | None = None) -> Tree:
    """The items are reported as `rows`, or else by position."""
    centre = centre_of(rings)
    sample = magnitudes(rings[:: len(rings) // _AXES_SAMPLE + 1] - centre[:, None])
    sample -= sample.mean(0)
    leading = np.linalg.svd(sample, full_matrices=False)[2][:COMPONENTS]
    axes = np.pad(leading, [(0, COMPONENTS - len(leading)), (0, 0)]).T
    points = coordinates(rings, centre, axes)
    order = _split(points)
    starts, points = np.arange(0, len(order), LEAF), points[:, order]
    lows = np.nextafter(np.minimum.reduceat(points, starts, 1), np.float32(-np.inf))
    highs = np.nextafter(np.maximum.reduceat(points, starts, 1), np.float32(np.inf))
    ordered = frozen(rings.take(order, 0))
    return Tree(
        ordered,
        pack(ordered, centre, threads),
        frozen(order if rows is None else rows[order], np.int64),
        frozen(np.stack([lows.T, highs.T], 1)),
        _cells(points, lows, highs),
        frozen(centre, float),
        frozen(axes, float),
    )


def coordinates(rings: Array, centre: Array, axes: Array) -> Array:
    """(components, items), rounded to float32 only at the end."""
    points = np.empty((COMPONENTS, len(rings)), np.float32)
    for start in range(0, len(rings), _CHUNK):
        part = magnitudes(rings[start : start + _CHUNK] - centre[:, None]) @ axes
        points[:, start : start + _CHUNK] = part.clip(-1e38, 1e38).T
    return points


def _cells(points: Array, lows: Array, highs: Array) -> Array:
    cells = np.empty((lows.shape[1], COMPONENTS, LEAF), np.uint8)
    for component, (values, low, high) in enumerate(
        zip(points, lows.astype(float), highs, strict=True)
    ):
        by_leaf = np.pad(values, (0, -len(values) % LEAF), "edge").reshape(-1, LEAF)
        shares = (by_leaf - low[:, None]) / (high - low)[:, None]
        cells[:, component] = np.minimum(shares * CELLS, CELLS - 1)
    return frozen(cells, np.uint8)


def _split(points: Array) -> Array:
    """An order in which every leaf's worth of points is a cell of a k-d tree."""
    order, cells = np.arange(points.shape[1]), [(0, points.shape[1])]
    while cells:
        start, stop = cells.pop()
        if (leaves := ceil_div(stop - start, LEAF)) > 1:
            inside, half = order[start:stop], leaves // 2 * LEAF
            widest = points[:, inside[:: len(inside) // _SPREAD_SAMPLE + 1]].var(1, float).argmax()
            inside[:] = inside[np.argpartition(points[widest, inside], half)]
            cells += [(start, start + half), (start + half, stop)]
    return order
