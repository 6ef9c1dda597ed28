"""`segment`: check the options, read the image, and apply one method."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.features.recipe import MAX_PIXELS
from omsfast.images.grey import THRESHOLD, fuzzy_cmeans, prewitt_edges
from omsfast.images.picture import Picture
from omsfast.images.sources import Source
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.segmentation.reading import read_grey

Method = Literal["texture", "prewitt", "threshold", "fuzzy"]

TRANSPARENT = 255  # the label of pixels that do not count

_OPTIONS = {
    "texture": {"clusters", "max_side"},
    "prewitt": {"threshold"},
    "threshold": {"threshold"},
    "fuzzy": {"clusters"},
}
_DEFAULT_TEXTURES = 5
_DEFAULT_GREY_CLUSTERS = 2
_MOST_CLUSTERS = 64
# Grey is rounded to this share of a level, so that a level that lies on the threshold does so in
# 8-bit, 16-bit and RGB copies alike.
_GRAIN = 1 / 1024


def segment(
    image: Source,
    method: Method = "texture",
    *,
    clusters: int | None = None,
    threshold: float | None = None,
    max_side: int | None = None,
    value_range: tuple[float, float] | None = None,
    max_pixels: int = MAX_PIXELS,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Array:
    """Label every pixel of an image.

    Args:
        image: A path, a PIL image or an array, as for `extract`.
        method: "texture" gives one label to a texture at any angle, about in order of falling area.
            "prewitt" gives 1 to edges, and "threshold" to bright pixels. "fuzzy" is fuzzy
            c-means on grey, with 0 for the darkest cluster.
        clusters: How many labels to find: 5 textures, or 2 fuzzy clusters, by default.
        threshold: For "prewitt" and "threshold", with grey from 0 to 255; 75 by default.
        max_side: For "texture": look at a copy no longer than this. Labels keep the full size.
        value_range, max_pixels, n_jobs: As for `extract`.
        random_state: For the K-means of "texture".

    Returns:
        uint8 of shape (height, width). Transparent pixels are 255.

    >>> omsfast.segment(np.array([[0, 75, 76]], np.uint8), "threshold")
    array([[0, 0, 1]], dtype=uint8)
    """
    segmenter = Segmenter(method, clusters, threshold, max_side, random_state, thread_count(n_jobs))
    return segmenter.label(read_grey(image, value_range, max_pixels))


@dataclass(frozen=True)
class Segmenter:
    """A method and its checked options, as in `segment`."""

    method: Method
    clusters: int | None
    threshold: float | None
    max_side: int | None
    random_state: int | np.random.Generator | None
    threads: int

    def __post_init__(self) -> None:
        if self.method not in _OPTIONS:
            raise InputError(f"method must be one of {', '.join(_OPTIONS)}, not {self.method!r}")
        for name in "clusters", "threshold", "max_side":
            if getattr(self, name) is not None and name not in _OPTIONS[self.method]:
                raise InputError(f"the method {self.method!r} takes no {name}")
        if self.clusters is not None:
            whole_number("clusters", self.clusters, 2, _MOST_CLUSTERS)
        if self.max_side is not None:
            whole_number("max_side", self.max_side, 1)
        threshold: object = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and float(threshold) >= 0):
            raise InputError(f"threshold must be a number of at least 0, not {threshold!r}")

    def label(self, picture: Picture) -> Array:
        """`picture` is as `read_grey` gives it."""
        if self.method == "texture":
            from omsfast.segmentation.texture import texture_map  # SciPy takes long to import

            clusters = self.clusters or _DEFAULT_TEXTURES
            labels = texture_map(picture, clusters, self.max_side, self.random_state, self.threads)
        elif self.method == "fuzzy":
            labels = _fuzzy(picture, self.clusters or _DEFAULT_GREY_CLUSTERS)
        else:
            mark = _edges if self.method == "prewitt" else _bright
            threshold = THRESHOLD if self.threshold is None else self.threshold
            labels = mark(picture, threshold).view(np.uint8)
        if picture.inside is not None:
            labels[~picture.inside] = TRANSPARENT
        return labels


def _bright(picture: Picture, threshold: float) -> Array:
    return _rounded(picture) > threshold


def _edges(picture: Picture, threshold: float) -> Array:
    edges = prewitt_edges(_rounded(picture), threshold)
    if picture.inside is not None:  # beside a transparent pixel, a gradient would be made up
        from scipy.ndimage import minimum_filter

        edges &= minimum_filter(picture.inside, 3)
    return edges


def _fuzzy(picture: Picture, clusters: int) -> Array:
    counted = ... if picture.inside is None else picture.inside
    labels = np.empty(picture.shape, np.uint8)
    labels[counted] = fuzzy_cmeans(_rounded(picture)[counted], clusters)
    return labels


def _rounded(picture: Picture) -> Array:
    return np.rint(picture.samples / _GRAIN) * _GRAIN
