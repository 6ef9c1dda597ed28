"""Lower bounds on the distance from queries to a tree's leaves, and to the items in them."""

import math
from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.packing import LEAF, PANELS_PER_LEAF
from omsfast.runtime.jit import step
from omsfast.runtime.memory import Array
from omsfast.runtime.native import prefetch
from omsfast.runtime.rounding import round_up
from omsfast.runtime.simd.lanes import Lanes, bits_not_above, fma, load, maximum, splat, sqrt, store
from omsfast.runtime.simd.vector import LANES
from omsfast.search.tree import CELLS, COMPONENTS, Tree, coordinates

# Along later components, a box is so wide that few queries lie outside it.
_BOX_COMPONENTS = 8
_ROUNDING = 2e-7  # of coordinates, relative to their length


class Bounds(NamedTuple):
    boxes: Array
    cells: Array
    points: Array  # (components + 1, queries), in whole vectors; last, how far each may be off


def bounds_for(tree: Tree, queries: Array) -> Bounds:
    points = np.zeros((COMPONENTS + 1, round_up(len(queries), LANES)), np.float32)
    points[:-1, : len(queries)] = coordinates(queries, tree.centre, tree.axes)
    points[-1] = _ROUNDING * np.linalg.norm(points[:-1].astype(float), axis=0)
    return Bounds(tree.boxes, tree.cells, points)


@step
def to_box(bounds: Bounds, leaf: int, first: int) -> Lanes:
    """For 16 queries, the least squared distance that any item of a leaf can have."""
    zero, width = splat(np.float32(0)), bounds.points.shape[1]
    total = zero
    for component in range(_BOX_COMPONENTS):
        point = load(bounds.points, component * width + first)
        low, high = bounds.boxes[leaf, 0, component], bounds.boxes[leaf, 1, component]
        gap = maximum(maximum(splat(low) - point, point - splat(high)), zero)
        total = fma(gap, gap, total)
    distance = maximum(sqrt(total) - load(bounds.points, COMPONENTS * width + first), zero)
    return distance * distance


@step
def open_cells(bounds: Bounds, leaf: int, offsets: Array) -> float:
    """Write where each item lies from its box's low corner. Returns how far that may be off."""
    box, cells, diagonal = bounds.boxes[leaf], bounds.cells[leaf], 0.0
    prefetch(cells)
    for component in range(COMPONENTS):
        side = (np.float64(box[1, component]) - box[0, component]) / CELLS
        diagonal += side * side
        for at in range(component * LEAF, (component + 1) * LEAF, LANES):
            middle = fma(load(cells, at), splat(np.float32(side)), splat(np.float32(side / 2)))
            store(offsets, at, middle)
    return 0.51 * math.sqrt(diagonal)


@step
def near_items(
    bounds: Bounds, leaf: int, offsets: Array, blur: float, query: int, limit: float
) -> tuple[int, int]:
    """A bit for each item of an opened leaf that may be within a squared distance, in two words."""
    a = b = c = d = e = f = g = h = splat(np.float32(0))
    for component in range(COMPONENTS):
        point = splat(bounds.points[component, query] - bounds.boxes[leaf, 0, component])
        at = component * PANELS_PER_LEAF
        a, b = _add_gap(a, offsets, at, point), _add_gap(b, offsets, at + 1, point)
        c, d = _add_gap(c, offsets, at + 2, point), _add_gap(d, offsets, at + 3, point)
        e, f = _add_gap(e, offsets, at + 4, point), _add_gap(f, offsets, at + 5, point)
        g, h = _add_gap(g, offsets, at + 6, point), _add_gap(h, offsets, at + 7, point)
    reach = math.sqrt(limit) + bounds.points[COMPONENTS, query] + blur
    most = splat(np.float32(reach * reach + 1e-37))
    return _word(a, b, c, d, most), _word(e, f, g, h, most)


@step
def _add_gap(total: Lanes, offsets: Array, vector: int, point: Lanes) -> Lanes:
    gap = load(offsets, vector * LANES) - point
    return fma(gap, gap, total)


@step
def _word(a: Lanes, b: Lanes, c: Lanes, d: Lanes, most: Lanes) -> int:
    low = bits_not_above(a, most) | bits_not_above(b, most) << LANES
    return low | bits_not_above(c, most) << 2 * LANES | bits_not_above(d, most) << 3 * LANES
