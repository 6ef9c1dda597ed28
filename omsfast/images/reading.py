"""Open any source, and read as much of one page as is needed."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from omsfast.errors import InputError
from omsfast.images.formats import pages_in
from omsfast.images.pages import MOST_PAGES, Decoding, Page, Pages, decoder_errors
from omsfast.images.picture import Box, Picture, SizeCheck, channels_of, size_limit
from omsfast.images.shrinking import Shrinking, fitted
from omsfast.images.sources import Source, in_memory, is_encoded, is_path
from omsfast.runtime.memory import require_memory

# Filters address a spectrum with 32 bits, so no limit on pixels can be higher.
MOST_PIXELS = 2 * 10**9
_DECODED_BYTES_PER_PIXEL = 8


def any_indexable(height: int, width: int) -> None:
    """Admits all that an index can hold, whatever limit it was built under, if memory allows."""
    size_limit(MOST_PIXELS)(height, width)
    size = height * width * _DECODED_BYTES_PER_PIXEL
    require_memory(size, f"reading {width}x{height} pixels", "save it as a tiled TIFF")


def read_page(
    source: Source,
    page: int = 0,
    box: Sequence[int] | None = None,
    max_side: int | None = None,
    *,
    colour: bool = True,
    check: SizeCheck = any_indexable,
    most_headers: int = MOST_PAGES,
) -> Picture:
    """One upright page, or its `box`, shrunk if it is longer than `max_side`.

    Of a TIFF, only the tiles and the pyramid level that this needs are decoded.

    Args:
        box: (x, y, width, height) in the page's own pixels.
        colour: False gives grey, which is quicker to shrink.
        check: Sees the size of what is to be decoded.
        most_headers: Refuse a file in which more would have to be parsed to find a page.

    Raises:
        InputError: The file cannot be read, or has no such page or box.
    """
    with open_pages(source, Decoding(check, most_headers=most_headers)) as pages:
        return read_part(pages.at(page), box, max_side, colour)


def only_page(source: Source, check: SizeCheck) -> Picture:
    """All of a source that must not have several pages."""
    with open_pages(source, Decoding(check)) as pages:
        pages.require_one()
        return read_part(pages.at(0), None, None)


def read_part(
    page: Page, box: Sequence[int] | None, max_side: int | None, colour: bool = True
) -> Picture:
    """As `read_page`, of a page that is open."""
    height, width = page.shape
    area = Box.whole(page.shape) if box is None else Box(*box)
    if box is not None:
        area.require_within(height, width)
    shape = fitted(area.shape, max_side)
    stored = page.coarsest_for(max(page.shape) * max(shape) / max(*area.shape, 1))
    if stored.shape != page.shape:
        area = area.scaled(stored.shape[1] / width, stored.shape[0] / height)
    picture = Shrinking(area.shape, shape).apply(stored.read(area), colour)
    if colour or picture.samples.ndim == 2:
        return picture
    return Picture(picture.luma(), picture.white, picture.inside)


@contextlib.contextmanager
def open_pages(source: Source, decoding: Decoding) -> Iterator[Pages]:
    """The pages can be read until the block ends."""
    if is_path(source) or is_encoded(source):
        with decoder_errors():
            file = open(os.fsdecode(source), "rb") if is_path(source) else in_memory(source)  # noqa: SIM115
        with file:
            with decoder_errors():
                pages = pages_in(file, decoding)
            yield pages
    elif isinstance(source, Image.Image):
        from omsfast.images.formats.pillow import pages_of_image

        yield pages_of_image(source, decoding)
    else:
        picture = source if isinstance(source, Picture) else _from_array(source)
        decoding.check(*picture.shape)
        yield Pages.of(picture)


def _from_array(source: Source) -> Picture:
    try:
        picture = Picture.from_samples(np.asarray(source))
    except ValueError as error:
        raise InputError(str(error)) from None
    if isinstance(source, np.ndarray) and (hidden := getattr(source, "mask", None)) is not None:
        return picture.within(~channels_of(np.broadcast_to(hidden, source.shape)).max(0))
    return picture
