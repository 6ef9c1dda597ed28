"""Edges and clusters of grey levels from 0 to 255, for `segment` and the photo descriptors."""

import numpy as np

from omsfast.runtime.jit import allocating_kernel, step
from omsfast.runtime.memory import Array, frozen

THRESHOLD = 75  # the paper's, for edges and for grey alike
LEVELS = 256

_MOST_ROUNDS = 300
_SETTLED = 1e-3  # grey levels


@allocating_kernel
def prewitt(grey: Array) -> Array:
    """Of float32, (2, height, width): Prewitt's sums of differences, rightwards and upwards.

    Border pixels stand in for those beyond them. A step of one grey level gives 3.
    """
    height, width = grey.shape
    gradients = np.empty((2, height, width), np.float32)
    for y in range(height):
        rows = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
        across, up = gradients[0, y], gradients[1, y]
        for x in range(width - 2):
            across[x + 1], up[x + 1] = _gradient(rows, x, x + 1, x + 2)
        for x in (0, width - 1):
            across[x], up[x] = _gradient(rows, max(x - 1, 0), x, min(x + 1, width - 1))
    return gradients


def prewitt_edges(grey: Array, threshold: float = THRESHOLD) -> Array:
    """Where the gradient's length is above the threshold."""
    across, up = prewitt(frozen(grey))
    return across * across + up * up > np.float32(threshold) ** 2


def fuzzy_cmeans(grey: Array, clusters: int = 2) -> Array:
    """uint8 labels from 0, the darkest: the cluster in which each pixel has most membership."""
    levels = np.rint(grey).clip(0, LEVELS - 1).astype(np.uint8)
    centres = fuzzy_centres(np.bincount(levels.ravel(), minlength=LEVELS).astype(float), clusters)
    borders = (centres[:-1] + centres[1:]) / 2
    return np.searchsorted(borders, np.arange(LEVELS)).astype(np.uint8)[levels]


@allocating_kernel
def fuzzy_centres(histogram: Array, clusters: int) -> Array:
    """The rising centres of fuzzy c-means, with the exponent 2, on the counts of grey levels."""
    darkest = 0
    brightest = len(histogram) - 1
    while darkest < brightest and histogram[darkest] == 0:
        darkest += 1
    while darkest < brightest and histogram[brightest] == 0:
        brightest -= 1
    centres = np.empty(clusters)
    spans = np.empty(len(histogram))
    for cluster in range(clusters):
        centres[cluster] = darkest + (brightest - darkest) * (cluster + 0.5) / clusters
    for _ in range(_MOST_ROUNDS):
        if _move_centres(histogram, centres, spans) < _SETTLED:
            break
    return centres


@step
def _move_centres(histogram: Array, centres: Array, totals: Array) -> float:
    """One round. Membership is a level's nearness to a centre, over its total nearness to all."""
    for level in range(len(histogram)):
        totals[level] = 0
    for centre in centres:
        for level in range(len(histogram)):
            totals[level] += _nearness(level, centre)
    longest = 0.0
    for cluster in range(len(centres)):
        centre = centres[cluster]
        mass = 1e-300
        moment = 0.0
        for level in range(len(histogram)):
            weight = histogram[level] * (_nearness(level, centre) / totals[level]) ** 2
            mass += weight
            moment += weight * (level - centre)
        centres[cluster] += moment / mass
        longest = max(longest, abs(moment / mass))
    return longest


@step
def _nearness(level: int, centre: float) -> float:
    return 1 / ((level - centre) ** 2 + 1e-12)


@step
def _gradient(
    rows: tuple[Array, Array, Array], left: int, middle: int, right: int
) -> tuple[float, float]:
    above, level, below = rows
    rising, falling = above[right] - below[left], below[right] - above[left]
    return (
        rising + falling + (level[right] - level[left]),
        rising - falling + (above[middle] - below[middle]),
    )
