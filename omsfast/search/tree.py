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

STAGE = 16  # components that a search takes at a time; a tree has a whole number of stages
DIVISIONS = 256  # cells along each side of a box

BULK = "panels", "rings", "cells"  # the arrays that a search reads only in part
PANELS, RINGS, CELLS = range(len(BULK))

_CHUNK = 4096
_MOST_COMPONENTS = 3 * STAGE
_AXES_SAMPLE = 8192
_SPREAD_SAMPLE = 256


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
    leading = np.linalg.svd(sample, full_matrices=False)[2][:_MOST_COMPONENTS]
    axes = np.pad(leading, [(0, -len(leading) % STAGE), (0, 0)]).T
    points = coordinates(rings, centre, axes)
    order = _split(points[:STAGE])
    points = points.take(order, 1)
    starts = np.arange(0, len(order), LEAF)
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
    points = np.empty((axes.shape[1], len(rings)), np.float32)
    for start in range(0, len(rings), _CHUNK):
        invariants = magnitudes(rings[start : start + _CHUNK] - centre[:, None])
        # Item by item, since one large product would leave BLAS's threads spinning on our cores.
        part = (invariants[:, None] @ axes)[:, 0]
        points[:, start : start + _CHUNK] = part.clip(-1e38, 1e38).T
    return points


def _cells(points: Array, lows: Array, highs: Array) -> Array:
    cells = np.empty((lows.shape[1], len(points), LEAF), np.uint8)
    for component, (values, low, high) in enumerate(
        zip(points, lows.astype(float), highs, strict=True)
    ):
        by_leaf = np.pad(values, (0, -len(values) % LEAF), "edge").reshape(-1, LEAF)
        shares = (by_leaf - low[:, None]) / (high - low)[:, None]
        cells[:, component] = np.minimum(shares * DIVISIONS, DIVISIONS - 1)
    return frozen(cells, np.uint8)


def _split(points: Array) -> Array:
    """An order in which every leaf's worth of points is a cell of a k-d tree."""
    order = np.arange(points.shape[1])
    waiting = [(0, len(order))]
    while waiting:
        start, stop = waiting.pop()
        if (leaves := ceil_div(stop - start, LEAF)) > 1:
            items = order[start:stop]
            half = leaves // 2 * LEAF
            sample = points[:, items[:: len(items) // _SPREAD_SAMPLE + 1]]
            widest = sample.var(1, float).argmax()
            items[:] = items[np.argpartition(points[widest, items], half)]
            waiting += [(start, start + half), (start + half, stop)]
    return order
