"""Lower bounds on the distance from queries to a tree's leaves, and to the items in them."""

import math
from typing import NamedTuple

import numpy as np

from omsfast.matching.kernels.packing import LEAF, PANELS_PER_LEAF
from omsfast.runtime.jit import allocating_step, step
from omsfast.runtime.memory import Array, frozen
from omsfast.runtime.native import address, empty_aligned, pointer, prefetch
from omsfast.runtime.simd.lanes import (
    Lanes,
    bits_not_above,
    fma,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from omsfast.runtime.simd.vector import LANES
from omsfast.search.tree import DIVISIONS, STAGE, Tree, coordinates

# Along later components, a box is so wide that few queries lie outside it.
_BOX_COMPONENTS = 8
_ROUNDING = 2e-7  # of coordinates, relative to their length
# An item's bound is |x|^2 - 2 q.x + |q|^2. Smaller energies leave room for float32's rounding
# where those terms cancel, and cannot overflow.
_ENERGY_SHARE = 1 - 2e-5
_GREATEST_ENERGY = 1e37
_LEAST_DISTANCE = 1e-37  # squared, for products that underflow


class Bounds(NamedTuple):
    boxes: Array
    cells: Array
    lanes: Array  # (box components + 1, queries) in whole vectors; last, how far each may be off
    points: Array  # (queries, components)
    energies: Array  # (queries, stages): of the components up to the end of each


class OpenLeaf(NamedTuple):
    """A leaf's cells as float32. Most queries need only the first stage."""

    middles: Array  # (components, items), times -2
    energies: Array  # (stages, items)
    blurs: Array  # up to each stage, how far an item may be from the middle of its cell


def bounds_for(tree: Tree, queries: Array) -> Bounds:
    points = coordinates(queries, tree.centre, tree.axes)
    energies = np.square(points, dtype=float).cumsum(0)[STAGE - 1 :: STAGE]
    lanes = np.vstack([points[:_BOX_COMPONENTS], _ROUNDING * np.sqrt(energies[-1])])
    return Bounds(
        tree.boxes,
        tree.cells,
        frozen(np.pad(lanes, [(0, 0), (0, -len(queries) % LANES)])),
        frozen(points.T),
        frozen(np.minimum(_ENERGY_SHARE * energies.T, _GREATEST_ENERGY)),
    )


@step
def to_box(bounds: Bounds, leaf: int, first: int) -> Lanes:
    """For 16 queries, the least squared distance that any item of a leaf can have."""
    width = bounds.lanes.shape[1]
    total = zero = splat(np.float32(0))
    for component in range(_BOX_COMPONENTS):
        point = load(bounds.lanes, component * width + first)
        low, high = bounds.boxes[leaf, 0, component], bounds.boxes[leaf, 1, component]
        gap = maximum(maximum(splat(low) - point, point - splat(high)), zero)
        total = fma(gap, gap, total)
    distance = maximum(sqrt(total) - load(bounds.lanes, _BOX_COMPONENTS * width + first), zero)
    return distance * distance


@allocating_step
def new_open_leaf(bounds: Bounds) -> OpenLeaf:
    components = bounds.points.shape[1]
    stages = components // STAGE
    middles = empty_aligned(components, LEAF, np.float32)
    return OpenLeaf(middles, empty_aligned(stages, LEAF, np.float32), np.empty(stages, np.float32))


@step
def near_items(
    bounds: Bounds, leaf: int, opened: OpenLeaf, stages: int, query: int, limit: float
) -> tuple[int, int, int]:
    """Two words, with a bit for each item of a leaf that may be within a squared distance.

    `stages` of the leaf are open already. The third result is how many are afterwards.
    """
    radius = np.sqrt(np.float32(limit))
    low, stages = _near_in_half(bounds, leaf, 0, opened, stages, query, radius)
    high, stages = _near_in_half(bounds, leaf, PANELS_PER_LEAF // 2, opened, stages, query, radius)
    return low, high, stages


@step
def _near_in_half(
    bounds: Bounds, leaf: int, first: int, opened: OpenLeaf, stages: int, query: int, radius: float
) -> tuple[int, int]:
    """Of four panels from the `first`. Their sums are all that AVX2's registers can hold."""
    a = b = c = d = splat(np.float32(0))
    word = 0
    for stage in range(len(opened.blurs)):
        if stage == stages:
            _open_stage(bounds, leaf, stage, opened)
            stages += 1
        point = pointer(address(bounds.points[query], stage * STAGE), np.float32)
        rows = opened.energies[stage]
        a, b = a + _panel(rows, first), b + _panel(rows, first + 1)
        c, d = c + _panel(rows, first + 2), d + _panel(rows, first + 3)
        rows = opened.middles[stage * STAGE]
        for component in range(STAGE):
            value = splat(point[component])
            at = component * PANELS_PER_LEAF + first
            a, b = fma(_panel(rows, at), value, a), fma(_panel(rows, at + 1), value, b)
            c, d = fma(_panel(rows, at + 2), value, c), fma(_panel(rows, at + 3), value, d)
        reach = radius + opened.blurs[stage]
        most = splat(reach * reach - bounds.energies[query, stage] + np.float32(_LEAST_DISTANCE))
        word = _word(a, b, c, d, most)
        if word == 0:
            break
    return word, stages


@step
def _open_stage(bounds: Bounds, leaf: int, stage: int, opened: OpenLeaf) -> None:
    box = bounds.boxes[leaf]
    cells = bounds.cells[leaf]
    energies = opened.energies[stage]
    first = stage * STAGE
    prefetch(cells[first : first + STAGE])
    for at in range(0, LEAF, LANES):
        store(energies, at, splat(np.float32(0)))
    blur = 0.0 if stage == 0 else np.float64(opened.blurs[stage - 1]) ** 2
    for component in range(first, first + STAGE):
        side = (np.float64(box[1, component]) - box[0, component]) / DIVISIONS
        blur += (0.51 * side) ** 2
        start = splat(np.float32(box[0, component] + side / 2))
        for at in range(0, LEAF, LANES):
            middle = fma(load(cells, component * LEAF + at), splat(np.float32(side)), start)
            store(opened.middles, component * LEAF + at, middle * splat(np.float32(-2)))
            energy = fma(middle, middle * splat(np.float32(_ENERGY_SHARE)), load(energies, at))
            store(energies, at, minimum(energy, splat(np.float32(_GREATEST_ENERGY))))
    opened.blurs[stage] = math.sqrt(blur)


@step
def _panel(values: Array, panel: int) -> Lanes:
    return load(values, panel * LANES)


@step
def _word(a: Lanes, b: Lanes, c: Lanes, d: Lanes, most: Lanes) -> int:
    low = bits_not_above(a, most) | bits_not_above(b, most) << LANES
    return low | bits_not_above(c, most) << 2 * LANES | bits_not_above(d, most) << 3 * LANES
