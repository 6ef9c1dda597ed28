"""Small JPEG copies of images, made by the decoder that describes them."""

import contextlib
import io
import threading
from collections.abc import Iterator, Sequence

import cachetools
import numpy as np
from PIL import Image

from omsfast.features.recipe import Recipe
from omsfast.images.levels import range_that_applies
from omsfast.images.pages import Decoding, Page
from omsfast.images.picture import Picture
from omsfast.images.reading import any_indexable, open_pages, read_part
from omsfast.runtime.memory import Array

_KEPT_BYTES = 128 << 20
_KEPT_SECONDS = 10
_OUTSIDE = 128  # the grey of pixels that do not count
_STRAY_PERCENT = 0.5  # of pixels may be hot or dead


class Thumbnails:
    """One page of hits often shows many tiles of one image, which is then decoded once."""

    def __init__(self, recipe: Recipe, side: int) -> None:
        self._recipe = recipe
        self._side = side
        self._lock = threading.Lock()
        self._decoded: cachetools.TTLCache[tuple[str, int], Picture] = cachetools.TTLCache(
            _KEPT_BYTES,
            _KEPT_SECONDS,
            getsizeof=lambda picture: min(picture.samples.nbytes, _KEPT_BYTES),
        )

    def of_file(self, path: str, number: int, box: Sequence[int] | None) -> bytes:
        with self.opened(path, number) as page:
            return self.of_page(page, box)

    @contextlib.contextmanager
    def opened(self, path: str, number: int) -> Iterator[Page]:
        with self._lock:
            picture = self._decoded.get((path, number))
        if picture is not None:
            yield Page.of(picture)
            return
        with open_pages(path, Decoding(any_indexable)) as pages:
            page = pages.at(number)
            yield page
        if (picture := page.resolutions[0].decoded) is not None:
            with self._lock:
                self._decoded[path, number] = picture

    def of_picture(self, picture: Picture, box: Sequence[int] | None) -> bytes:
        return self.of_page(Page.of(picture), box)

    def of_page(self, page: Page, box: Sequence[int] | None) -> bytes:
        picture = read_part(page, box or None, self._side)
        samples = picture.in_bytes(*_shown_range(picture, self._recipe)).samples
        if picture.inside is not None:
            samples = samples.copy()
            samples[~picture.inside] = _OUTSIDE
        data = io.BytesIO()
        Image.fromarray(samples).save(data, "JPEG", quality=85)
        return data.getvalue()


def _shown_range(picture: Picture, recipe: Recipe) -> tuple[float, float]:
    """Black and white as the index sees them, unless the picture would then be lost to the eye."""
    if given := range_that_applies(picture, recipe.value_range):
        return given
    white = picture.white
    if white is not None and 1 < white <= 255:
        return 0, white
    values: Array = picture.samples if picture.inside is None else picture.samples[picture.inside]
    values = values[np.isfinite(values)].astype(float)
    if not values.size:
        return 0, 1
    low, high = np.percentile(values, [_STRAY_PERCENT, 100 - _STRAY_PERCENT])
    if white is not None and white > 255:
        # Scanners put 10, 12 or 14 bits into files of 16, and seldom say so.
        return 0, min(white, 2 ** max(8, int(high).bit_length()) - 1)
    if white is not None and low > -0.5 and high < 1.5:
        return 0, 1
    return low, high if high > low else low + 1
