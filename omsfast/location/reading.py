"""Read the sample and the images, and name the one that is at fault."""

import contextlib
from collections.abc import Iterator, Sequence

from omsfast.errors import ImageError, InputError, TooLargeError, whole_number
from omsfast.images.masks import open_mask
from omsfast.images.pages import Decoding
from omsfast.images.picture import Box, Picture, SizeCheck, size_limit
from omsfast.images.reading import any_indexable, open_pages, read_part
from omsfast.images.sources import Source


def admission(max_pixels: int) -> SizeCheck:
    """Refuses an image that is over the limit, or that the machine cannot hold."""
    check_limit = size_limit(whole_number("max_pixels", max_pixels, 1))

    def admit(height: int, width: int) -> None:
        check_limit(height, width)
        any_indexable(height, width)

    return admit


def every_page(source: Source, check: SizeCheck) -> Iterator[Picture]:
    with open_pages(source, Decoding(check)) as pages:
        for number in range(pages.count):
            yield read_part(pages.at(number), None, None)
        if pages.lost:
            raise InputError(pages.lost)


def read_sample(
    sample: Source,
    page: int | None,
    box: Sequence[int] | None,
    mask: Source | None,
    check: SizeCheck,
) -> Picture:
    """The mask covers the whole page, as it does for a query."""
    with open_pages(sample, Decoding(check)) as pages:
        if page is None:
            pages.require_one()
        whole = pages.at(page or 0)
        part = Box.whole(whole.shape) if box is None else _as_box(box)
        picture = read_part(whole, None if box is None else part, None)
        if mask is None:
            return picture
        with open_mask(mask, pages.count, check) as masks:
            return picture.within(masks.for_page(page or 0, whole.shape, whole.shape)[part.slices])


def _as_box(box: Sequence[int]) -> Box:
    if len(box) != len(Box._fields):
        raise InputError(f"box must be (x, y, width, height), not {box!r}")
    return Box(*(whole_number("each number of box", number, 0) for number in box))


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, TooLargeError) as error:
        raise ImageError(name, str(error)) from None
