"""Read as much of one page as is needed."""

import itertools
from collections.abc import Sequence

from omsfast.errors import InputError
from omsfast.images.picture import Box, Picture, SizeCheck, size_limit
from omsfast.images.shrinking import shrunk
from omsfast.images.sources import Source, pages_of

_ANY_INDEXABLE = size_limit(2 * 10**9)


def read_page(
    source: Source,
    page: int = 0,
    box: Sequence[int] | None = None,
    max_side: int | None = None,
    *,
    colour: bool = True,
    check: SizeCheck = _ANY_INDEXABLE,
) -> Picture:
    """One upright page, or its `box`, shrunk if it is longer than `max_side`.

    Args:
        box: (x, y, width, height) in the page's own pixels.
        colour: False gives grey, which is quicker to shrink.
        check: Sees the size of what is to be decoded. The default admits all that an index can
            hold, whatever limit it was built under.

    Raises:
        InputError: The file cannot be read, or has no such page or box.
    """
    picture = next(itertools.islice(pages_of(source, check), page, None), None)
    if picture is None:
        raise InputError(f"it has no page {page}")
    if box is not None:
        Box(*box).require_within(*picture.shape)
        picture = picture.crop(Box(*box))
    if max_side is not None:
        picture = shrunk(picture, max_side, colour)
    if colour or picture.samples.ndim == 2:
        return picture
    return Picture(picture.luma(), picture.white, picture.inside)
