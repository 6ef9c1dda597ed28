"""The decoders. Each module's `pages` takes an open file, and gives its `Pages`.

`jpeg`, `png` and `jpeg_xl` read the few header fields that they need, and hand the rest to
imagecodecs. That is quicker than Pillow, keeps 16-bit colour, and leaves no way for faulty
metadata to cost good pixels. `tiff/` rests on tifffile, and `pillow` reads everything else.
"""

import functools
import importlib
from collections.abc import Callable
from typing import BinaryIO

from omsfast.errors import InputError
from omsfast.images.pages import Decoding, Pages
from omsfast.images.signatures import HEAD_BYTES, format_of, is_readable

_MODULES = {"JPEG": "jpeg", "PNG": "png", "TIFF": "tiff", "JPEGXL": "jpeg_xl"}


def pages_in(file: BinaryIO, decoding: Decoding) -> Pages:
    head = file.read(HEAD_BYTES)
    file.seek(0)
    name = format_of(head)
    if not head:
        raise InputError("the file is empty")
    if name is None:
        raise InputError("not a PNG, JPEG or TIFF file, nor any other known picture")
    if not is_readable(name):
        raise InputError(f"{name.replace('_', ' ')} is not supported; convert it to PNG or TIFF")
    return _decoder(name)(file, decoding)


@functools.cache
def _decoder(name: str) -> Callable[[BinaryIO, Decoding], Pages]:
    """It is loaded with the first file that needs it."""
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{_MODULES[name]}").pages
    from omsfast.images.formats import pillow

    return functools.partial(pillow.pages, name)
