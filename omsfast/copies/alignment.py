"""The ways in which one picture may lie on another, if they are copies."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates

from omsfast.copies.planes import Planes, disc
from omsfast.runtime.memory import Array

MOST_ZOOM = 4.2  # from a copy of half the size to one of twice the size

_GRID = 48  # the side of the thumbnails on which turns are tried
_ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)
_RADII = np.arange(3, _GRID / 2 - 1, 1.5)
_MOST_MISMATCH = 0.8  # of thumbnails, as a share of their contrast
_MOST_TURNS = 4  # tried in full, for a pattern that nearly repeats as it turns
_LATTICE = 40  # points along each side, at which an alignment is refined
_MOST_DRIFT = 2  # pixels between the centres of copies


class Pose(NamedTuple):
    """Takes (x, y) from the first picture's centre to (x, y) from the second's."""

    matrix: Array
    offset: Array

    @property
    def zoom(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.matrix))))

    def inverse(self) -> "Pose":
        matrix = np.linalg.inv(self.matrix)
        return Pose(matrix, -matrix @ self.offset)


def quarter_turns(first: Planes, second: Planes) -> Iterator[Array]:
    """The second's values under each quarter turn and mirror that may fit the first's frame."""
    target, source = (
        np.asarray(planes.thumbnail.resize((_GRID, _GRID), Image.Resampling.BILINEAR))
        for planes in (first, second)
    )
    fitting = []
    for quarters, step in itertools.product(range(4), (1, -1)):
        values = np.rot90(second.values[..., ::step], quarters, (1, 2))
        if _same_proportions(first.size, values.shape[:0:-1]):
            gaps = np.rot90(source[:, ::step], quarters) - target
            fitting.append((float(gaps.std()), values))
    fitting.sort(key=lambda fit: fit[0])
    for mismatch, values in fitting:
        if mismatch <= min(_MOST_MISMATCH * target.std(), 1.5 * fitting[0][0]):
            yield values


def _same_proportions(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether one size may be the other, resized and rounded to whole pixels."""
    return abs(first[0] * second[1] - first[1] * second[0]) <= max(*first, *second)


def any_turns(first: Planes, second: Planes, hints: Iterable[float]) -> Iterator[Pose]:
    """Turns about the centre, with or without a mirror, to a small fraction of a pixel."""
    zooms = [first.shrinkage / second.shrinkage]
    by_size = min(second.size) / min(first.size), second.breadth / first.breadth
    for zoom in [*by_size, *(hint * zooms[0] for hint in hints)]:
        if not np.isclose(zoom, zooms, rtol=0.01).any():
            zooms.append(zoom)
    guesses = [guess for zoom in zooms for guess in _guesses(first, second, zoom)]
    guesses.sort(key=lambda guess: guess[0])
    for mismatch, guess in guesses[:_MOST_TURNS]:
        if mismatch <= min(_MOST_MISMATCH, 2 * guesses[0][0] + 0.02):
            pose = _refined(first, second, guess)
            if pose and np.abs(pose.offset).max() <= _MOST_DRIFT * max(1, pose.zoom):
                yield pose


def _is_a_turn(first: Planes, second: Planes, pose: Pose) -> bool:
    """An upright pose is a crop or a shift, unless it is a quarter turn on the same canvas."""
    if not 1 / MOST_ZOOM < pose.zoom < MOST_ZOOM:
        return False
    along, across = np.abs(pose.matrix[0]) / pose.zoom
    if min(along, across) > np.radians(0.1):
        return True
    square = _same_proportions(first.size, first.size[::-1])
    return bool(along < across) and _same_proportions(first.size, second.size) and not square


def _guesses(first: Planes, second: Planes, zoom: float) -> Iterator[tuple[float, Pose]]:
    """The angles at which rings about the centres correlate best, each with its mismatch."""
    diameter = min(first.breadth, second.breadth / zoom)
    target, source = _rings(first, diameter), _rings(second, diameter * zoom)
    energy = np.square(target).sum() + np.square(source).sum()
    for sign in (1, -1) if energy else ():
        spectrum = np.fft.rfft(target)
        products = (spectrum.conj() if sign > 0 else spectrum) * np.fft.rfft(source)
        correlation = np.fft.irfft(products.sum(0))
        peaks = (correlation >= np.roll(correlation, 1)) & (correlation > np.roll(correlation, -1))
        for angle, peak in zip(_ANGLES[peaks], correlation[peaks], strict=True):
            cos, sin = np.cos(angle), np.sin(angle)
            matrix = zoom * np.array([[cos, -sign * sin], [sin, sign * cos]])
            yield np.sqrt(max(0, 2 - 4 * peak / energy)), Pose(matrix, np.zeros(2))


def _rings(planes: Planes, diameter: float) -> Array:
    """(radii, angles), about their mean, and weighted by the area that each stands for."""
    points = np.array([np.outer(_RADII, np.sin(_ANGLES)), np.outer(_RADII, np.cos(_ANGLES))])
    rings = map_coordinates(disc(planes, diameter, _GRID), points + (_GRID - 1) / 2, float, 1)
    weighted: Array = (rings - rings.mean()) * np.sqrt(_RADII)[:, None]
    return weighted


def _refined(first: Planes, second: Planes, pose: Pose) -> Pose | None:
    """Lucas and Kanade's method, from coarse to fine, within the shared disc."""
    diameter = min(first.breadth, second.breadth / pose.zoom)
    finest = max(1, 1 / pose.zoom)
    pixel = max(finest, diameter / _GRID)
    while True:
        target, source = _Sampler(first, pixel), _Sampler(second, pixel * pose.zoom)
        points = target.steepest(diameter / 2 - 4 * pixel)
        wanted = target(points)
        across, down = (target(points + step) - target(points - step) for step in np.eye(2) / 2)
        x, y = points.T
        effects = np.column_stack([across * x + down * y, down * x - across * y, across, down])
        solver = np.linalg.pinv(effects, 1e-5)
        for _ in range(4):
            gaps = wanted - source(points @ pose.matrix.T + pose.offset)
            growth, turn, *shift = solver @ gaps
            change = np.array([[1 + growth, -turn], [turn, 1 + growth]])
            pose = Pose(pose.matrix @ change, pose.offset + pose.matrix @ shift)
        if not _is_a_turn(first, second, pose):
            return None
        if pixel == finest:
            return pose
        pixel = max(finest, pixel / 3)


class _Sampler:
    """A picture's shade, blurred to a size of pixel, at points (x, y) from its centre."""

    def __init__(self, planes: Planes, pixel: float) -> None:
        width, height = (max(1, round(side / pixel)) for side in planes.size)
        small = planes.shade.resize((width, height), Image.Resampling.BICUBIC)
        self._shade = gaussian_filter(np.asarray(small), 1)
        self._scale = np.divide(small.size, planes.size)
        self._centre = (np.array(small.size) - 1) / 2

    def __call__(self, points: Array) -> Array:
        places = (points * self._scale + self._centre).T[::-1]
        values: Array = map_coordinates(self._shade, places, float, order=1, mode="nearest")
        return values

    def steepest(self, radius: float) -> Array:
        """The steepest point of each cell of a lattice, so that sparse drawings have some too."""
        cell = max(1, min(self._shade.shape) // _LATTICE)
        down, across = (side // cell for side in self._shade.shape)
        slopes = np.hypot(*np.gradient(self._shade))[: down * cell, : across * cell]
        best = slopes.reshape(down, cell, across, cell).swapaxes(1, 2).reshape(down, across, -1)
        places = np.indices((down, across)) * cell + np.divmod(best.argmax(2), cell)
        points: Array = (places.reshape(2, -1).T[:, ::-1] - self._centre) / self._scale
        return points[np.hypot(*points.T) <= radius]
