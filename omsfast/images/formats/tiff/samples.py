"""From the numbers in a TIFF image to grey or RGB, and the pixels that count."""

from typing import Any

import numpy as np
import tifffile

from omsfast.errors import InputError
from omsfast.images.formats.tiff.tags import has_data, white_of
from omsfast.images.picture import Picture
from omsfast.runtime.memory import Array

JPEG = tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG

_COLOURS = {"MINISWHITE": 1, "MINISBLACK": 1, "PALETTE": 1, "RGB": 3, "YCBCR": 3, "SEPARATED": 4}
_UNSPECIFIED = 0
_PREMULTIPLIED = 1
_MOST_CHANNELS = 8  # so that a limit on pixels also limits memory


def require_supported(header: Any) -> None:
    model = tifffile.PHOTOMETRIC(header.photometric).name
    if model not in _COLOURS:
        raise InputError(f"TIFF's {model} colours are not supported")
    if header.imagedepth > 1:
        raise InputError("TIFF volumes are not supported")
    if header.samplesperpixel > _MOST_CHANNELS:
        raise _too_many_channels(header)
    if header.dtype is None or not header.imagelength or not header.imagewidth:
        raise InputError("damaged or unsupported: its header gives no size or type of pixel")


def picture_of(samples: Array, header: Any, palette_values: bool) -> Picture:
    """`samples` is (height, width, channels)."""
    model = tifffile.PHOTOMETRIC(header.photometric).name
    colours, extra = samples[..., : _COLOURS[model]], samples[..., _COLOURS[model] :]
    valid = has_data(header, colours)
    white = white_of(header, colours, valid)
    full = white or 1
    kind = header.extrasamples[0] if header.extrasamples else _UNSPECIFIED
    alpha, unknown = (None, extra) if kind == _UNSPECIFIED else (extra[..., 0], extra[..., 1:])
    if unknown.size and (unknown != unknown[:1, :1]).any():
        raise _too_many_channels(header)
    if alpha is not None and kind == _PREMULTIPLIED and alpha.min() < full:
        colours = _unmultiplied(colours, alpha[..., None], full)
    if model == "PALETTE" and not palette_values:
        # The standard asks for 16 bits, but some writers store 8.
        palette = header.colormap.T
        palette_white = 255 if palette.max() < 256 else 65535
        picture = Picture.from_samples(palette[colours[..., 0].astype(np.uint16)], palette_white)
    else:
        picture = Picture.from_samples(_to_rgb(colours, model, full, header), white)
    if valid is not None:
        picture = picture.within(valid)
    return picture if alpha is None else picture.with_alpha(alpha)


def _unmultiplied(colours: Array, alpha: Array, full: int) -> Array:
    plain = np.zeros(colours.shape, np.float32)
    return np.divide(colours * np.float32(full), alpha, out=plain, where=alpha > 0)


def _too_many_channels(header: Any) -> InputError:
    return InputError(
        f"it has {header.samplesperpixel} channels; save the one to use, or grey or RGB"
    )


def _to_rgb(colours: Array, model: str, full: int, header: Any) -> Array:
    if model == "MINISWHITE":
        return ~colours if colours.dtype == bool else full - colours
    if model == "SEPARATED":
        paper = full - colours
        return paper[..., :3] * (paper[..., 3:] / np.float32(full))
    if model == "YCBCR" and header.compression not in JPEG:
        return colours[..., :1]  # the JPEG codec converts to RGB; otherwise Y is the luma
    return colours
