"""`locate`: compare a sample with every window of an image, and pick the best regions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.features.recipe import MAX_PIXELS
from omsfast.images.levels import extremes
from omsfast.images.picture import Box, Picture
from omsfast.images.reading import only_page
from omsfast.images.shrinking import shrunk
from omsfast.images.sources import Source, name_of
from omsfast.location.reading import admission, naming, read_sample
from omsfast.location.windows import Windows, describe_windows, grid_for
from omsfast.matching.pairs import match
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.memory import Array
from omsfast.segmentation.cells import BANK

_LARGEST_DEFAULT_WINDOW = 128  # pixels: a larger one would miss small patches
_SUBSTEPS = 4
_LEAST_OPACITY = 0.5


@dataclass(frozen=True)
class Region:
    """A window that matches the sample better than any that overlaps it.

    Attributes:
        box: (x, y, width, height) in the image's pixels.
        distance: Typically 0.2 for the same texture and 0.7 for others, in any image.
        angle: Degrees in [0, 180), counter-clockwise, that turn the sample into this region.
        mirrored: Whether the sample is flipped left to right before that turn.
    """

    box: Box
    distance: float
    angle: float
    mirrored: bool


@dataclass(frozen=True, eq=False)
class Location:
    """Where a texture occurs in one image.

    Attributes:
        regions: The best ones first. They do not overlap.
        distance: A map with a value for each window. `distance[row, column]` is for the window
            whose top left corner is at x = column * step and y = row * step. It is NaN where
            most of the window is transparent.
        angle, mirrored: Maps of the same shape, with the meanings in `Region`.
        window, step: In the image's pixels.
    """

    regions: list[Region]
    distance: Array
    angle: Array
    mirrored: Array
    window: int
    step: int


def locate(
    sample: Source,
    image: Source,
    k: int = 5,
    *,
    box: Sequence[int] | None = None,
    mask: Source | None = None,
    window: int | None = None,
    shrink: int = 1,
    mirror: bool = False,
    max_pixels: int = MAX_PIXELS,
    n_jobs: int | None = None,
) -> Location:
    """Find where the texture of `sample` occurs in `image`, however it is turned.

    Args:
        sample, image: Paths, binary files, PIL images or arrays, at the same magnification.
        k: The most regions to give.
        box, mask: Use only this part of the sample: (x, y, width, height), or an image that is
            not zero where pixels count.
        window: The side of the squares that are compared, in pixels, rounded down to whole steps.
            By default it is the sample's shorter side, up to 128 times `shrink`.
        shrink: First make both this many times smaller, for textures with periods over 20 pixels.
        mirror: Also try flipping the sample left to right.
        max_pixels, n_jobs: As for `extract`.

    Raises:
        ImageError: The sample or the image cannot be used. It is named, with the cause.

    Example:
        >>> found = omsfast.locate("data/samples/grass.png", "data/samples/grass.png")
        >>> found.window, found.step
        (128, 16)
        >>> found.regions[0].distance < 0.3
        True
    """
    search = Search(k, window, shrink, mirror, thread_count(n_jobs))
    check = admission(max_pixels)
    with naming(name_of(sample, 0)):
        locator = Locator(read_sample(sample, None, box, mask, check), search)
    with naming(name_of(image, 1)):
        return locator.locate(only_page(image, check))


@dataclass(frozen=True)
class Search:
    """The checked options of `locate`."""

    k: int = 5
    window: int | None = None
    shrink: int = 1
    mirror: bool = False
    threads: int = 1

    def __post_init__(self) -> None:
        whole_number("k", self.k, 1)
        whole_number("shrink", self.shrink, 1)
        if self.window is not None:
            whole_number("window", self.window, BANK.least_side * self.shrink)


class Locator:
    """A sample, described once for any number of images."""

    def __init__(self, sample: Picture, search: Search) -> None:
        self.search = search
        sample = self._prepared(sample)
        self.window = min(*sample.shape, _LARGEST_DEFAULT_WINDOW)
        if search.window is not None:
            self.window = search.window // search.shrink
        self.grid = grid_for(self.window)
        low, high = extremes(Picture(sample.luma(), None, sample.inside))
        if low == high:
            raise InputError("it is blank, so it has no texture to look for")

        # A large sample stands for its typical window, so uneven light over it does not count.
        rings, invariants, weights = map(np.concatenate, zip(*self._windows(sample), strict=True))
        if not weights.any():
            raise InputError("too few of its pixels are left by its mask or transparency")
        self.rings = np.tensordot(weights, rings, 2)[None] / weights.sum()
        self.invariants = np.tensordot(weights, invariants, 2) / weights.sum()

    def locate(self, image: Picture) -> Location:
        image = self._prepared(image)
        bands = map(self._compare, self._windows(image))
        distance, angle, mirrored = map(np.concatenate, zip(*bands, strict=True))
        if np.isnan(distance).all():
            raise InputError("every window is mostly transparent; try a smaller window")
        span = self._span(image)
        step = self.grid.side * self.search.shrink
        regions = [
            Region(
                Box(column * step, row * step, span * step, span * step),
                float(distance[row, column]),
                float(angle[row, column]),
                bool(mirrored[row, column]),
            )
            for row, column in _best_apart(distance, span, self.search.k)
        ]
        return Location(regions, distance, angle, mirrored, span * step, step)

    def _prepared(self, picture: Picture) -> Picture:
        """Checked and shrunk, with no values hidden under its mask, and a white that suits it."""
        shrink = self.search.shrink
        height, width = picture.shape
        if min(height, width) < BANK.least_side * shrink:
            raise InputError(
                f"{width}x{height} is too small: locating needs "
                f"{BANK.least_side * shrink} pixels a side"
            )
        picture.require_inside()
        if picture.samples.dtype.kind not in "bu" or picture.white is None:
            low, high = extremes(picture)
            picture = replace(picture, white=max(-low, high))
        if shrink > 1:
            whole = picture.crop(Box(0, 0, width - width % shrink, height - height % shrink))
            picture = shrunk(whole, max(whole.shape) // shrink)
        return picture.filled()

    def _span(self, picture: Picture) -> int:
        """A window's side in cells. It shrinks to fit a small image."""
        return min(self.window, *picture.shape) // self.grid.side

    def _windows(self, picture: Picture) -> Iterator[Windows]:
        return describe_windows(picture, self.grid, self._span(picture), self.search.threads)

    def _compare(self, windows: Windows) -> tuple[Array, Array, Array]:
        shape = windows.opacity.shape
        turned = match(
            self.rings,
            windows.rings.reshape(-1, *self.rings.shape[1:]),
            substeps=_SUBSTEPS,
            mirror=self.search.mirror,
            squared=True,
            n_jobs=self.search.threads,
        )
        gaps = ((windows.invariants - self.invariants) ** 2).sum(2)
        distance = np.sqrt(turned.distance.reshape(shape) + gaps, dtype=np.float32)
        distance[windows.opacity < _LEAST_OPACITY] = np.nan
        angle = turned.angle.astype(np.float32)
        return distance, angle.reshape(shape), turned.mirrored.reshape(shape)


def _best_apart(distance: Array, span: int, count: int) -> list[tuple[int, int]]:
    """The places of the least local minima, such that their windows do not overlap."""
    from scipy.ndimage import minimum_filter

    scores = np.where(np.isnan(distance), np.inf, distance)
    minima = np.argwhere(distance == minimum_filter(scores, 2 * span - 1, mode="nearest"))
    free = np.ones(distance.shape, bool)  # minima overlap only where they tie
    places: list[tuple[int, int]] = []
    for row, column in minima[np.argsort(distance[*minima.T], kind="stable")]:
        if free[row, column]:
            places.append((int(row), int(column)))
            if len(places) == count:
                break
            free[max(0, row - span + 1) : row + span, max(0, column - span + 1) : column + span] = 0
    return places
