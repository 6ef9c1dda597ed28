"""Continue the light on a picture across the pixels that do not count.

Filters see past a mask's edge, so any step there would be taken for texture. The fill is the plane
that fits the inside best, plus ever finer corrections that follow shadows and vignettes. All of it
is computed on a coarse grid of nodes, between which it is bilinear. The grid runs from the first
pixel to the last, so the fill turns and mirrors with the picture.
"""

import math

import numpy as np

from omsfast.runtime.jit import kernel, step
from omsfast.runtime.memory import Array, frozen

_SPACING = 12  # pixels between nodes, at most: light changes slowly, and texture must not show
_MOST_INTERVALS = 256
# A correction fades where less than this share of a node's surroundings is inside.
_LEAST_COVER = 0.02
# What is summed over the inside pixels around each node.
_WEIGHT, _ROW, _COLUMN, _VALUE = range(4)


def fill_outside(plane: Array, inside: Array) -> None:
    """Overwrite what is not `inside` in a C-ordered plane of floats."""
    inside = frozen(inside, bool)
    if not inside.any():
        plane[...] = 0
        return
    down, across = (min(math.ceil(side / _SPACING), _MOST_INTERVALS) for side in plane.shape)
    sums = np.zeros((4, down + 1, across + 1))
    _gather(plane, inside, sums, np.empty((3, across + 1)))
    light, correction = np.zeros((2, down + 1, across + 1))
    weights, unexplained = sums[_WEIGHT], sums[_VALUE]
    _fit_plane(sums, plane.shape[0], plane.shape[1], light)
    for halvings in reversed(range((max(down, across) - 1).bit_length())):
        stride = 2**halvings
        coarse = np.zeros((2, math.ceil(down / stride) + 1, math.ceil(across / stride) + 1))
        coarse[0] = _LEAST_COVER * stride**2 * plane.size / (down * across)
        _correct(weights, unexplained, coarse, correction)
    _spread(light + correction, inside, plane)


@kernel
def _fit_plane(sums: Array, height: int, width: int, light: Array) -> None:
    """Write the least-squares plane to `light`, and take it out of the sums of values."""
    weights, ys, xs, values = sums[_WEIGHT], sums[_ROW], sums[_COLUMN], sums[_VALUE]
    rows, columns = weights.shape
    total = _sum(weights)
    centre_y, centre_x, level = _sum(ys) / total, _sum(xs) / total, _sum(values) / total
    # As if the inside were a little wider, so that a thin one gives no slope across itself.
    yy = xx = total / 4
    xy = y_trend = x_trend = 0.0
    for row in range(rows):
        for column in range(columns):
            weight = weights[row, column]
            ys[row, column] -= weight * centre_y
            xs[row, column] -= weight * centre_x
            values[row, column] -= weight * level
            if weight > 1e-9:
                y, x = ys[row, column] / weight, xs[row, column] / weight
                yy += weight * y * y
                xx += weight * x * x
                xy += weight * x * y
                y_trend += y * values[row, column]
                x_trend += x * values[row, column]
    slope_y = (xx * y_trend - xy * x_trend) / (xx * yy - xy * xy)
    slope_x = (yy * x_trend - xy * y_trend) / (xx * yy - xy * xy)
    for row in range(rows):
        for column in range(columns):
            values[row, column] -= slope_y * ys[row, column] + slope_x * xs[row, column]
            y = row * (height - 1) / (rows - 1) - centre_y
            x = column * (width - 1) / (columns - 1) - centre_x
            light[row, column] = level + slope_y * y + slope_x * x


@kernel
def _correct(weights: Array, unexplained: Array, coarse: Array, correction: Array) -> None:
    """Add the local means of what is still unexplained, taken on a coarser grid."""
    rows, columns = weights.shape
    cover, residue = coarse[0], coarse[1]
    for collecting in (True, False):
        for row in range(rows):
            top, lower = _between(row, cover.shape[0], rows)
            for column in range(columns):
                left, right = _between(column, cover.shape[1], columns)
                weight = weights[row, column]
                rest = unexplained[row, column] - weight * correction[row, column]
                for corner in range(4):
                    down, across = corner // 2, corner % 2
                    share = (lower if down else 1 - lower) * (right if across else 1 - right)
                    node = top + down, left + across
                    if collecting:
                        cover[node] += share * weight
                        residue[node] += share * rest
                    else:
                        correction[row, column] += share * residue[node] / cover[node]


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
                sums[_WEIGHT, row + offset, column] += share * line[0, column]
                sums[_ROW, row + offset, column] += share * line[0, column] * y
                sums[_COLUMN, row + offset, column] += share * line[1, column]
                sums[_VALUE, row + offset, column] += share * line[2, column]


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
def _sum(nodes: Array) -> float:
    total = 0.0
    for row in nodes:
        for value in row:
            total += value
    return total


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
