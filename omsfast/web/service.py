"""What the server does with an index, at a bounded cost. It knows nothing of HTTP."""

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from omsfast.clustering.kmeans import KMeans
from omsfast.errors import ImageError, InputError
from omsfast.images.pages import Page
from omsfast.images.picture import Box, Picture, SizeCheck
from omsfast.images.reading import read_page
from omsfast.index.index import Index
from omsfast.index.searcher import Hit, Searcher
from omsfast.index.storage.rows import Item, items_of
from omsfast.report.thumbnails import Thumbnails
from omsfast.search.full_scan import knn
from omsfast.search.tree_search import NearestNeighbors
from omsfast.web import surveys
from omsfast.web.vectors import Batch

_THUMBNAIL_SIDE = 320
_MOST_HEADERS = 1000  # of a TIFF whose pages differ, so that all must be parsed to find one

Group = tuple[int, int, list[tuple[Item, float]]]  # as `Grouping.typical` gives them


class UploadLimits(NamedTuple):
    max_upload_bytes: int
    max_pixels: int


class NotFoundError(InputError):
    """No item has this id, or the item has no image."""


class Service:
    def __init__(self, index: Index, limits: UploadLimits) -> None:
        self.index = index
        self.limits = limits
        self.thumbnails = Thumbnails(index.settings.recipe, _THUMBNAIL_SIDE)

    def warm_up(self) -> None:
        """Load the kernels and read the index, so that the first request waits for neither."""
        rng = np.random.default_rng(0)
        settings = self.index.settings
        shape = settings.descriptors[settings.main].shape
        features = rng.random((1, *shape))
        if settings.shape is None:
            side = max(256, settings.recipe.bank.least_side)
            upload = io.BytesIO()
            Image.fromarray(rng.integers(256, size=(side, side, 3), dtype="u1")).save(
                upload, "JPEG"
            )
            features = self.index.extract(upload)
        for mirror in False, True:
            self.index.search_features(features, mirror=mirror)
        self.index.distances(features, features)
        # An index that is empty or small now does not reach the kernels that it will grow into.
        rows = rng.random((1024, *shape))
        turns: Any = asdict(settings.turns)
        knn(rows, rows, 1, **turns)
        NearestNeighbors(**turns).fit(rows).kneighbors(rows[:1], 1)
        KMeans(2, n_init=1, **turns).fit(rows)

    def decode(self, upload: bytes, page: int) -> Picture:
        with _failing_as(InputError, "the upload: "):
            check = _pixel_budget(self.limits.max_pixels)
            return read_page(io.BytesIO(upload), page, check=check, most_headers=_MOST_HEADERS)

    def describe(self, picture: Picture, box: Sequence[int] | None) -> Batch:
        with _failing_as(InputError, "the upload: "):
            return self.index.extract(picture, box=box)

    def describe_region(self, item: Item, region: Box) -> Batch:
        """Of the page that an item lies on. The region may be as large as an upload."""
        with _failing_as(InputError, "the region: "):
            _pixel_budget(self.limits.max_pixels)(*region.shape)
            return self.index.extract(item.path, box=region, page=item.page)

    def search(self, features: Batch, **arguments: Any) -> list[Hit]:
        return self.index.search_features(features, **arguments)[0]

    def similar(self, id: int, **arguments: Any) -> list[Hit]:
        """The nearest items to one, other than itself."""
        self.item(id)  # so that an unknown id is told from a bad argument
        return self.index.search_stored(id, **arguments)[0]

    def item(self, id: int) -> Item:
        with _failing_as(NotFoundError):
            return self.index.item(id)

    def stored_features(self, ids: list[int]) -> Batch:
        with _failing_as(NotFoundError):
            return self.index.stored_features(ids)

    def sample(self, count: int) -> list[Item]:
        """Items from all over the index."""

        def read(searcher: Searcher) -> list[Item]:
            rows = searcher.snapshot.manifest.count
            positions = np.linspace(0, rows, min(count, rows), endpoint=False, dtype=int)
            return items_of(searcher.snapshot.rows_at(positions, features=False))

        return self.index.read(read)

    def groups(self, clusters: int | None, members: int) -> list[Group]:
        return self.index.read(
            lambda _: list(surveys.grouping(self.index, clusters).typical(members))
        )

    def thumbnail(self, picture: Picture, box: Sequence[int] | None) -> bytes:
        return self.thumbnails.of_picture(picture, box)

    def item_thumbnail(self, id: int) -> bytes:
        item = self.item(id)
        with self.page_of(item) as page:
            return self.thumbnails.of_page(page, item.box)

    @contextlib.contextmanager
    def page_of(self, item: Item) -> Iterator[Page]:
        if item.box is None:  # its name may be a path, but that file was never indexed
            raise NotFoundError(f"item {item.id} was added as features, and has no image")
        with (
            _failing_as(NotFoundError, f"{item.path}: "),
            self.thumbnails.opened(item.path, item.page) as page,
        ):
            yield page


@contextlib.contextmanager
def _failing_as(kind: type[InputError], prefix: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise kind(
            prefix + (error.cause if isinstance(error, ImageError) else str(error))
        ) from None


def _pixel_budget(pixels: int) -> SizeCheck:
    """For all that is decoded of one file, which includes an animation's earlier frames."""
    longest = 2 * math.isqrt(pixels)  # FFT plans are kept, and grow with a side's length
    left = pixels

    def check(height: int, width: int) -> None:
        nonlocal left
        left -= height * width
        if left < 0 or max(height, width) > longest:
            raise InputError(
                f"a page of {width}x{height} takes it over the limit of {pixels:,} pixels in all, "
                f"and {longest:,} a side"
            )

    return check
