"""Score rows, or new images, by how unlike an index's rows they are.

A score is the mean distance to the nearest rows, divided by what is usual: the geometric mean of
that distance in the whole index, and among those nearest rows. So neither a varied texture nor a
uniform one takes all the attention.
"""

import heapq
import itertools
import operator
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omsfast.embedding.base import SearchOptions
from omsfast.errors import ImageError, InputError, whole_number
from omsfast.features.batch import Described, Limits
from omsfast.features.extract import describe, requests_for
from omsfast.features.records import by_name
from omsfast.images.picture import Box
from omsfast.images.sources import Sources, each_source
from omsfast.index.arguments import checked_records
from omsfast.index.searcher import Searcher
from omsfast.index.storage.rows import Item, Rows, items_of
from omsfast.runtime.memory import Array

_NEIGHBOURS = 10  # enough that a few odd rows of one kind cannot vouch for each other
_REFERENCE_ROWS = 4096
_BLOCK_ROWS = 512
LEAST_ROWS = 3
_NEW = -1  # the id of a row that is not in the index
_LEAST_LOCAL = 0.25  # of the usual distance, for neighbours that are copies of each other
_DEVIATIONS = 3.5  # of the logs of the index's own scores, past which one is unusual
_LEAST_THRESHOLD = 1.2
_GREATEST_THRESHOLD = 3.0  # for an index so flawed that even its upper quartile is odd
# Images have peers if the tiles of others are usually within so many times the distance of any.
_PEER_RATIO = 1.6


@dataclass(frozen=True)
class Tile:
    box: Box
    score: float


@dataclass(frozen=True)
class Outlier:
    """An image or page, with the `id`, `box` and `score` of its oddest row.

    Attributes:
        id: None for a new image.
        score: About 1 for a usual image, and greater for an odd one.
        unusual: Whether the score lies past `threshold`, and so beyond the index's own spread.
        tiles: All of them, if the index has tiles.
    """

    id: int | None
    path: str
    page: int
    box: Box | None
    label: str | None
    score: float
    threshold: float
    unusual: bool
    tiles: list[Tile]


class _Places(NamedTuple):
    """Where rows lie, so that none is compared with its own pixels."""

    ids: Array
    images: Array  # a hash of the path and page
    boxes: Array

    @classmethod
    def of(cls, rows: Rows) -> "_Places":
        images = map(hash, zip(rows.path.tolist(), rows.page.tolist(), strict=True))
        return cls(rows.id, np.fromiter(images, np.int64), rows.box)


class Scorer:
    """It compares with a seeded sample of the index's rows, so memory does not grow with it."""

    def __init__(self, searcher: Searcher, options: SearchOptions) -> None:
        self._snapshot = searcher.snapshot
        self._settings = searcher.settings
        count = self._snapshot.manifest.count
        if count < LEAST_ROWS:
            raise InputError(f"finding outliers takes at least {LEAST_ROWS} rows, not {count}")
        chosen = np.random.default_rng(0).choice(count, min(count, _REFERENCE_ROWS), replace=False)
        rows = self._snapshot.rows_at(np.sort(chosen))
        self._embedding = searcher.embedding(options | {"rerank": False})
        self._points = self._embedding.place(rows.features)
        self._places = _Places.of(rows)
        self._count = max(1, min(_NEIGHBOURS, len(rows) // 3))

        # A foreign image's tiles would vouch for each other, so others' tiles are the better
        # judges. But if every image has a texture of its own, only its own tiles can judge.
        self._own_tiles_count = True
        gaps, nearest = self._nearest(self._points, self._places)
        if 1 < len(np.unique(self._places.images)) < len(rows):
            self._own_tiles_count = False
            across = self._nearest(self._points, self._places)
            self._own_tiles_count = bool(_usual(across[0]) > _PEER_RATIO * _usual(gaps))
            gaps, nearest = (gaps, nearest) if self._own_tiles_count else across
        self._usual = _usual(gaps)
        self._local = np.maximum(gaps, _LEAST_LOCAL * self._usual)
        self.threshold = _threshold(self._scores(gaps, nearest))

    def oddest(
        self, k: int | None, progress: Callable[[int], object] = lambda _: None
    ) -> list[Outlier]:
        """The index's `k` oddest images, or all of them, the oddest first."""
        pages = itertools.groupby(
            self._scored_rows(progress), lambda row: (row[0].path, row[0].page)
        )
        most = self._snapshot.manifest.count if k is None else whole_number("k", k, 1)
        return heapq.nlargest(
            most, (self._outlier(list(rows)) for _, rows in pages), lambda each: each.score
        )

    def of_images(self, images: Sources, limits: Limits) -> list[Outlier]:
        """One for each page. The first image that cannot be read is an error."""
        sources = each_source(images)
        outliers = []
        count = operator.length_hint(sources)
        recipe = self._settings.recipe
        with closing(describe(requests_for(sources), count, recipe, limits)) as results:
            for image in results:
                if isinstance(image, ImageError):
                    raise image
                if image.faults:
                    raise ImageError(image.name, image.faults[0])
                outliers += self.of_image(image)
        return outliers

    def of_image(self, image: Described) -> list[Outlier]:
        """One for each page of an image that was described as the index's are."""
        records = checked_records(by_name(np.array(image.features)), self._settings)
        scores = self._scores(*self._nearest(self._embedding.place(records), None)).tolist()
        items = (Item(_NEW, image.name, page, box, None) for page, box in image.places)
        pages = itertools.groupby(zip(items, scores, strict=True), lambda row: row[0].page)
        return [self._outlier(list(rows)) for _, rows in pages]

    def _scored_rows(self, progress: Callable[[int], object]) -> Iterator[tuple[Item, float]]:
        for rows in self._snapshot.scan():
            found = self._nearest(self._embedding.place(rows.features), _Places.of(rows))
            progress(len(rows))
            yield from zip(items_of(rows), self._scores(*found).tolist(), strict=True)

    def _outlier(self, rows: list[tuple[Item, float]]) -> Outlier:
        item, score = max(rows, key=lambda row: row[1])
        is_tiled = self._settings.recipe.tile is not None
        return Outlier(
            None if item.id == _NEW else item.id,
            item.path,
            item.page,
            item.box,
            item.label,
            score=score,
            threshold=self.threshold,
            unusual=score > self.threshold,
            tiles=[Tile(tile.box, value) for tile, value in rows if is_tiled and tile.box],
        )

    def _scores(self, gaps: Array, nearest: Array) -> Array:
        return np.asarray(gaps / np.sqrt(self._usual * self._local[nearest].mean(1)))

    def _nearest(self, points: Array, places: _Places | None) -> tuple[Array, Array]:
        """Each point's mean distance to its nearest rows of the sample, and their positions."""
        gaps, nearest = np.empty(len(points)), np.empty((len(points), self._count), np.intp)
        for top in range(0, len(points), _BLOCK_ROWS):
            block = slice(top, top + _BLOCK_ROWS)
            distances = self._embedding.matrix(points[block], self._points)
            if places is not None:
                distances[self._barred(_Places(*(column[block] for column in places)))] = np.inf
            nearest[block] = np.argpartition(distances, self._count - 1)[:, : self._count]
            near = np.take_along_axis(distances, nearest[block], 1)
            found = np.isfinite(near)
            gaps[block] = near.sum(1, where=found) / np.maximum(found.sum(1), 1)
        return gaps, nearest

    def _barred(self, places: _Places) -> tuple[Array, Array]:
        """The pairs of a row and a row of the sample that share pixels, or else an image."""
        rows, others = np.nonzero(places.images[:, None] == self._places.images)
        if not self._own_tiles_count:
            return rows, others
        first, second = places.boxes[rows], self._places.boxes[others]
        starts = np.maximum(first[:, :2], second[:, :2])
        ends = np.minimum(first[:, :2] + first[:, 2:], second[:, :2] + second[:, 2:])
        barred = (starts < ends).all(1) | (places.ids[rows] == self._places.ids[others])
        return rows[barred], others[barred]


def _usual(gaps: Array) -> float:
    """Blank tiles are all 0 apart, which says nothing of the others."""
    return float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0


def _threshold(scores: Array) -> float:
    """By quartiles, which the outliers among the scores do not move."""
    if not scores.any():
        return _LEAST_THRESHOLD
    middle, upper = np.log(np.quantile(scores[scores > 0], [0.5, 0.75]))
    deviation = (upper - middle) / 0.6745  # as for a normal distribution
    threshold = np.exp(middle + _DEVIATIONS * deviation)
    return float(threshold.clip(_LEAST_THRESHOLD, _GREATEST_THRESHOLD))
