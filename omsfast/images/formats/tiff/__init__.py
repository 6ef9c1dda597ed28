"""TIFF and its many dialects, through tifffile.

`contents` decides which of a file's images are pages, and which are their masks, labels or
`pyramids`. `segments` decodes the tiles or strips under a box, and `samples` turns the numbers into
a picture, by the tags that `tags` interprets.
"""

import functools
import io
from typing import BinaryIO

import tifffile

from omsfast.images.formats.tiff.contents import Contents, Stored
from omsfast.images.formats.tiff.samples import JPEG, picture_of, require_supported
from omsfast.images.formats.tiff.segments import read_samples
from omsfast.images.formats.tiff.tags import orientation_of, scan_height
from omsfast.images.pages import Decoding, Page, Pages, Resolution, decoder_errors
from omsfast.images.picture import Box, Picture

_LARGEST_SIGNED_OFFSET = 2**31 - 1


def pages(file: BinaryIO, decoding: Decoding) -> Pages:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    tiff = tifffile.TiffFile(
        file,
        # tifffile would guess where ScanImage's frames lie, and miss the last one. Only files
        # that have outgrown their offsets need the guess.
        is_scanimage=None if size > _LARGEST_SIGNED_OFFSET else False,
        # These would have it open other files, and lay out as many planes as the metadata claims.
        is_ome=False,
        is_mmstack=False,
        is_ndtiff=False,
    )
    contents = Contents(tiff, decoding.most_headers)

    def open_page(number: int) -> Page:
        levels = contents.levels_of(number)
        require_supported(levels[0].image.keyframe)
        orientation = orientation_of(levels[0].image.keyframe)
        return Page([_resolution(level, orientation, decoding) for level in levels])

    return Pages(contents.count, open_page, tiff.pages.first.compression in JPEG, contents.lost)


def _resolution(stored: Stored, orientation: int, decoding: Decoding) -> Resolution:
    header = stored.image.keyframe
    shape = scan_height(header), header.imagewidth
    upright_shape = (shape[1], shape[0]) if orientation > 4 else shape
    return Resolution(upright_shape, functools.partial(_read, stored, shape, orientation, decoding))


def _read(
    stored: Stored, shape: tuple[int, int], orientation: int, decoding: Decoding, box: Box
) -> Picture:
    area = box.as_stored(orientation, *shape)
    with decoder_errors():
        samples = read_samples(stored.image, area, decoding.check)
        picture = picture_of(samples, stored.image.keyframe, decoding.palette_values)
        if stored.mask is not None:
            picture = picture.within(read_samples(stored.mask, area, decoding.check)[..., 0] > 0)
    return picture.upright(orientation)
