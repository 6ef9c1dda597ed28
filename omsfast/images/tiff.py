"""TIFF pages to pictures."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile

from omsfast.errors import InputError
from omsfast.images.picture import Picture, SizeCheck
from omsfast.runtime.memory import Array

_COLOURS = {"MINISWHITE": 1, "MINISBLACK": 1, "PALETTE": 1, "RGB": 3, "YCBCR": 3, "SEPARATED": 4}
_JPEG = tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG
_PREMULTIPLIED, _UNSPECIFIED = 1, 0
_MOST_CHANNELS = 8  # so that a limit on pixels also limits memory


def tiff_pages(file: BinaryIO, check: SizeCheck) -> Iterator[Picture]:
    with tifffile.TiffFile(file) as tiff:
        pages = list(tiff.pages)
        _require_whole(tiff, pages)
        for page in [page for page in pages if not page.is_reduced] or pages:  # no thumbnails
            # A tile is decoded whole, however little of it the image covers.
            check(max(page.imagelength, page.tilelength), max(page.imagewidth, page.tilewidth))
            yield _picture(page).upright(int(page.tags.valueof("Orientation", 1)))


def _require_whole(tiff: Any, pages: list[Any]) -> None:
    """tifffile would only log what is missing, and carry on without it."""
    handle = tiff.filehandle
    ends = [np.add(page.dataoffsets, page.databytecounts).max(initial=0) for page in pages]
    if pages and max(ends) <= handle.size:
        handle.seek(tiff.pages.next_page_offset)
        if not any(handle.read(tiff.tiff.offsetsize)):
            return
    raise InputError("damaged: the file is cut short")


def _picture(page: Any) -> Picture:
    model = tifffile.PHOTOMETRIC(page.photometric).name
    if model not in _COLOURS:
        raise InputError(f"TIFF's {model} colours are not supported")
    if page.imagedepth > 1:
        raise InputError("TIFF volumes are not supported")
    if page.samplesperpixel > _MOST_CHANNELS:
        raise _too_many_channels(page)
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    colours, extra = np.split(samples, [_COLOURS[model]], axis=2)
    depth = np.array(page.bitspersample).max()
    white = 2 ** int(depth) - 1 if samples.dtype.kind in "bu" and depth <= 16 else None
    full = white or 1
    kind = page.extrasamples[0] if page.extrasamples else _UNSPECIFIED
    alpha, unknown = (None, extra) if kind == _UNSPECIFIED else (extra[..., 0], extra[..., 1:])
    if (unknown != unknown[:1, :1]).any():
        raise _too_many_channels(page)
    if alpha is not None and kind == _PREMULTIPLIED and alpha.min() < full:
        colours = _unmultiplied(colours, alpha[..., None], full)
    if model == "PALETTE":
        # The standard asks for 16 bits, but some writers store 8.
        palette = page.colormap.T
        palette_white = 255 if palette.max() < 256 else 65535
        picture = Picture.from_samples(palette[colours[..., 0].astype(np.uint16)], palette_white)
    else:
        picture = Picture.from_samples(_to_rgb(colours, model, full, page), white)
    return picture if alpha is None else picture.with_alpha(alpha)


def _unmultiplied(colours: Array, alpha: Array, full: int) -> Array:
    plain = np.zeros(colours.shape, np.float32)
    return np.divide(colours * np.float32(full), alpha, out=plain, where=alpha > 0)


def _too_many_channels(page: Any) -> InputError:
    return InputError(
        f"it has {page.samplesperpixel} channels; save the one to use, or grey or RGB"
    )


def _to_rgb(colours: Array, model: str, full: int, page: Any) -> Array:
    if model == "MINISWHITE":
        return ~colours if colours.dtype == bool else full - colours
    if model == "SEPARATED":
        paper = full - colours
        return paper[..., :3] * (paper[..., 3:] / np.float32(full))
    if model == "YCBCR" and page.compression not in _JPEG:
        return colours[..., :1]  # the JPEG codec converts to RGB; otherwise Y is the luma
    return colours
