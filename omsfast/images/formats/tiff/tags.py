"""What a TIFF directory's optional tags say. A tag that makes no sense says nothing."""

import contextlib
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from omsfast.images.picture import channels_of
from omsfast.runtime.memory import Array

Directory = Any  # a `TiffPage`, or a `TiffFrame`, which borrows the tags of its `keyframe`

_ORIENTATION = 274
_MAX_SAMPLE_VALUE = 281
_GDAL_NODATA = 42113
_FEI = 34682, 34680
# Electron microscopes that give the height of their information bar: Tescan's, and the Phenom.
_BARS = {50431: rb"ImageStripSize=(\d+)", 34683: rb"<databarHeight>(\d+)"}


def orientation_of(header: Any) -> int:
    value = header.tags.valueof(_ORIENTATION)
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else 1


def is_mask(header: Any) -> bool:
    return header.is_mask or header.photometric == tifffile.PHOTOMETRIC.MASK


def white_of(header: Any, samples: Array, valid: Array | None) -> int | None:
    """The sample that stands for white, by the declared depth. `valid` is from `has_data`."""
    if samples.dtype.kind not in "bu":
        return None
    bits = _greatest(header.bitspersample)
    declared = header.tags.valueof(_MAX_SAMPLE_VALUE)
    if isinstance(declared, int | tuple):
        # Some writers note the brightest sample here, and some a depth that the samples exceed.
        most = _greatest(declared)
        is_depth = 255 <= most < 2**bits - 1 and (most + 1).bit_count() == 1
        if is_depth and (samples if valid is None else samples[valid]).max(initial=0) <= most:
            return most
    return 2**bits - 1 if bits <= 16 else None


def _greatest(per_channel: int | tuple[int, ...]) -> int:
    return max(per_channel) if isinstance(per_channel, tuple) else per_channel


def has_data(header: Any, samples: Array) -> Array | None:
    """(height, width), False where a GeoTIFF has no data; None if it has no value for that."""
    text = header.tags.valueof(_GDAL_NODATA)
    if not isinstance(text, str):
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    if samples.dtype.kind in "bu":  # a pure colour has channels at 0, and is data
        return channels_of(samples != value).max(0)
    if samples.dtype.kind == "i":
        return channels_of(samples != value).min(0)
    # The tag holds decimal digits, often fewer than the number has.
    with np.errstate(all="ignore"):
        absent = np.isclose(samples, np.float64(value), rtol=2e-6, atol=0, equal_nan=True)
    return np.logical_not(absent.all(2) if value == 0 else absent.any(2))


def scan_height(header: Any) -> int:
    """The rows above an electron microscope's information bar; of other images, all."""
    height = header.imagelength
    for code in _FEI:
        notes = header.tags.valueof(code)
        scan = notes.get("Image", {}) if isinstance(notes, dict) else {}
        # An editor that crops or resizes the image may keep the tag.
        if scan.get("ResolutionX") == header.imagewidth:
            return _plausible(scan.get("ResolutionY"), height)
    for code, pattern in _BARS.items():
        notes = header.tags.valueof(code)
        text = notes.encode() if isinstance(notes, str) else notes
        if isinstance(text, bytes) and (bar := re.search(pattern, text)):
            return _plausible(height - int(bar[1]), height)
    return height


def _plausible(rows: object, height: int) -> int:
    return rows if isinstance(rows, int) and height / 2 <= rows <= height else height


def ome_names(first: Any) -> dict[int, str]:
    """The names of an OME-TIFF's images, by the number of their first directory."""
    names = {}
    if first.is_ome:
        with contextlib.suppress(ElementTree.ParseError, ValueError):
            for image in ElementTree.fromstring(first.description).iterfind("{*}Image"):
                for data in image.iterfind("{*}Pixels/{*}TiffData"):
                    names[int(data.get("IFD", 0))] = image.get("Name", "")
    return names
