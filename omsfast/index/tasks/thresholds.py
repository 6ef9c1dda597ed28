"""How far from its nearest example an image may lie, and still belong to that one's class.

Examples stand in for both kinds of query. The distance to the nearest other example of its class
is that of a known image; the distance to the nearest other class is that of a stranger.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omsfast.embedding.ridge import evenly
from omsfast.runtime.memory import Array

_MOST_PROBES = 1000
_BLOCK_PROBES = 256

# By default, a threshold refuses three strangers in four, so far as these shares of known images
# allow. With classes of one example, which tell nothing of known images, it refuses half.
_LEAST_KEPT, _MOST_KEPT = 0.8, 0.97
_ADMITTED, _ADMITTED_ALONE = 0.25, 0.5

# A copy is nearer than this share of the distance to another class, and of its class's extent.
_COPY_SHARE = 0.25
# The extent of a class this small may be only that of copies, so the other classes decide alone.
_SMALL_CLASS, _COPY_SHARE_IF_SMALL = 3, 0.15
_ROUNDING = 1e-3

# More examples leave smaller gaps, so classes share a threshold only with those of a similar size.
_SIZE_BANDS = [1.5, 4.5, 16.5, 64.5]


class Examples(NamedTuple):
    points: Array
    labels: Array
    images: Array  # equal for the tiles and pages of one file


@dataclass(frozen=True)
class Thresholds:
    by_label: dict[str, float]
    usual: float  # for a class that a sample has left out

    def of(self, label: str | None) -> float:
        return self.by_label.get(label or "", self.usual)


def calibrate(
    matrix: Callable[[Array, Array], Array], examples: Examples, coverage: float | None
) -> Thresholds:
    """Each class counts alike, whatever its size, and an image alike, however many its copies.

    Args:
        coverage: The share of known images to keep, whatever that means for strangers.
    """
    names, classes = np.unique(examples.labels, return_inverse=True)
    probes = evenly(classes, np.random.default_rng(0).random(len(classes)))[:_MOST_PROBES]
    blocks = np.array_split(probes, len(probes) // _BLOCK_PROBES + 1)
    own, other, alike = np.hstack([_probe(matrix, examples, classes, block) for block in blocks])

    probed, of_probe, counts = np.unique(classes[probes], return_inverse=True, return_counts=True)
    distinct = np.bincount(of_probe, 1 / alike)
    weights = 1 / (alike * distinct[of_probe])
    sizes = np.bincount(classes)[probed] * distinct / counts
    bands = np.digitize(sizes, _SIZE_BANDS)

    strangers, alone = _quantiles(other, weights, [_ADMITTED, _ADMITTED_ALONE])
    thresholds = np.full(len(probed), alone)
    for band in np.unique(bands):
        known = (bands[of_probe] == band) & np.isfinite(own)
        if band == 0 or not known.any():
            continue
        if coverage is not None:
            thresholds[bands == band] = _quantiles(own[known], weights[known], coverage)
            continue
        # A query has one more example to be near than an example has.
        least = 1 - (1 - _LEAST_KEPT) ** (1 - 1 / np.median(sizes[bands == band]))
        threshold = np.clip(strangers, *_quantiles(own[known], weights[known], [least, _MOST_KEPT]))
        # A few distances understate how far the next one may be.
        doubt = 1 / (1 + np.sum(1 / alike[known]))
        thresholds[bands == band] = threshold + doubt * max(0, strangers - threshold)
    by_label = dict(zip(names[probed].tolist(), thresholds.tolist(), strict=True))
    return Thresholds(by_label, float(np.median(thresholds)))


def _probe(
    matrix: Callable[[Array, Array], Array], examples: Examples, classes: Array, probes: Array
) -> Array:
    """Rows of the distance to its own class, that to another, and its count with its copies."""
    distances = matrix(examples.points[probes], examples.points)
    same_class = classes[probes, None] == classes
    # A copy that was filed under another label says nothing of strangers.
    is_apart = distances > _ROUNDING * distances.mean(1, keepdims=True)
    other = distances.min(1, where=~same_class & is_apart, initial=distances.max())
    extent = distances.max(1, where=same_class, initial=0)
    floor = np.where(same_class.sum(1) <= _SMALL_CLASS, _COPY_SHARE_IF_SMALL, _ROUNDING) * other
    is_copy = distances <= np.maximum(floor, _COPY_SHARE * np.minimum(other, extent))[:, None]
    alike = same_class & (is_copy | (examples.images[probes, None] == examples.images))
    own = distances.min(1, where=same_class & ~alike, initial=np.inf)
    return np.array([own, other, alike.sum(1)], float)


def _quantiles(values: Array, weights: Array, shares: ArrayLike) -> Array:
    return np.asarray(
        np.quantile(values, np.asarray(shares, float), weights=weights, method="inverted_cdf")
    )
