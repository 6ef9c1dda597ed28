"""Continue the light on a picture across the pixels that do not count.

Filters see past a mask's edge, so any step there would be taken for texture. The fill is the plane
that fits the inside best, plus ever finer corrections that follow shadows and vignettes. All of it
is computed on a coarse grid of nodes, between which it is bilinear. The grid runs from the first
pixel to the last, so the fill turns and mirrors with the picture.
"""

import functools
import math

import numpy as np

from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, frozen

_SPACING = 12  # pixels between nodes, at most: light changes slowly, and texture must not show
_MOST_INTERVALS = 256
# A correction fades where less than this share of a node's surroundings is inside.
_LEAST_COVER = 0.02


def fill_outside(plane: Array, inside: Array) -> None:
    """Overwrite what is not `inside` in a C-ordered plane of floats."""
    inside = frozen(inside, bool)
    if not inside.any():
        plane[...] = 0
        return
    down, across = (min(math.ceil(side / _SPACING), _MOST_INTERVALS) for side in plane.shape)
    sums = np.zeros((4, down + 1, across + 1))
    _gather(plane, inside, sums, np.empty((3, across + 1)))
    _spread(_light(sums, plane.shape), inside, plane)


def _light(sums: Array, shape: tuple[int, ...]) -> Array:
    """The fill at each node, from `_gather`'s sums."""
    weights = sums[0]
    rows, columns, means = sums[1:] / np.maximum(weights, 1e-9)  # many weights are 0
    centre_row, centre_column, level = sums[1:].sum((1, 2)) / weights.sum()
    offsets = np.stack([rows - centre_row, columns - centre_column]).reshape(2, -1)
    weighted = offsets * weights.ravel()
    # As if the inside were a little wider, so that a thin one gives no slope across itself.
    spread = weighted @ offsets.T + np.eye(2) * weights.sum() / 4
    slopes = np.linalg.solve(spread, weighted @ (means - level).ravel())
    unexplained = means - level - (slopes @ offsets).reshape(means.shape)

    correction = np.zeros(means.shape)
    pixels_per_node = math.prod(shape) / ((means.shape[0] - 1) * (means.shape[1] - 1))
    for halvings in reversed(range((max(means.shape) - 2).bit_length())):
        down, across = (_hats(nodes, halvings) for nodes in means.shape)
        cover = down.T @ weights @ across + _LEAST_COVER * pixels_per_node * 4**halvings
        residue = down.T @ (weights * (unexplained - correction)) @ across
        correction += down @ (residue / cover) @ across.T

    node_rows = np.linspace(0, shape[0] - 1, means.shape[0])[:, None] - centre_row
    node_columns = np.linspace(0, shape[1] - 1, means.shape[1]) - centre_column
    return level + slopes[0] * node_rows + slopes[1] * node_columns + correction


@functools.lru_cache(256)
def _hats(nodes: int, halvings: int) -> Array:
    """(nodes, fewer): interpolates linearly from a grid that is coarser by so many halvings."""
    intervals = math.ceil((nodes - 1) / 2**halvings)
    places = np.linspace(0, intervals, nodes)
    return np.maximum(0, 1 - abs(places[:, None] - np.arange(intervals + 1)))


@kernel
def _gather(plane: Array, inside: Array, sums: Array, line: Array) -> None:
    """Share each pixel among the four nodes around it: its weight, row, column and value."""
    height, width = plane.shape
    _, rows, columns = sums.shape
    for y in range(height):
        for column in range(columns):
            line[0, column] = line[1, column] = line[2, column] = 0
        for column in range(columns - 1):
            first, stop, pitch = _interval(column, columns, width)
            count = count_right = place = place_right = value = value_right = 0.0
            for x in range(first, stop):
                right = x * pitch - column
                counts = 1.0 if inside[y, x] else 0.0
                sample = np.float64(plane[y, x]) if inside[y, x] else 0.0
                count += counts
                count_right += counts * right
                place += counts * x
                place_right += counts * x * right
                value += sample
                value_right += sample * right
            _share(line[0], column, count, count_right)
            _share(line[1], column, place, place_right)
            _share(line[2], column, value, value_right)
        row, lower = _between(y, rows, height)
        for offset, share in ((0, 1 - lower), (1, lower)):
            for column in range(columns):
                sums[0, row + offset, column] += share * line[0, column]
                sums[1, row + offset, column] += share * line[0, column] * y
                sums[2, row + offset, column] += share * line[1, column]
                sums[3, row + offset, column] += share * line[2, column]


@kernel
def _spread(light: Array, inside: Array, plane: Array) -> None:
    height, width = plane.shape
    rows, columns = light.shape
    for y in range(height):
        row, lower = _between(y, rows, height)
        for column in range(columns - 1):
            first, stop, pitch = _interval(column, columns, width)
            left = (1 - lower) * light[row, column] + lower * light[row + 1, column]
            right = (1 - lower) * light[row, column + 1] + lower * light[row + 1, column + 1]
            for x in range(first, stop):
                if not inside[y, x]:
                    plane[y, x] = left + (right - left) * (x * pitch - column)


@step
def _share(nodes: Array, left: int, total: float, to_right: float) -> None:
    nodes[left] += total - to_right
    nodes[left + 1] += to_right


@step
def _between(pixel: int, nodes: int, pixels: int) -> tuple[int, float]:
    """The node before a pixel, and how far the pixel lies towards the next."""
    place = pixel * (nodes - 1) / max(pixels - 1, 1)
    node = min(int(place), nodes - 2)
    return node, place - node


@step
def _interval(node: int, nodes: int, pixels: int) -> tuple[int, int, float]:
    """The pixels from one node up to the next, and how many nodes one pixel advances."""
    last = max(pixels - 1, 1)
    first = (node * last + nodes - 2) // (nodes - 1)
    stop = pixels if node == nodes - 2 else ((node + 1) * last + nodes - 2) // (nodes - 1)
    return first, stop, (nodes - 1) / last
