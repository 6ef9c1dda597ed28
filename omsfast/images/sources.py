"""What users pass as an image, and how it is read."""

import io
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sized
from typing import IO, Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from omsfast.errors import InputError
from omsfast.images.picture import Picture, SizeCheck
from omsfast.runtime.memory import Array

Source = str | bytes | os.PathLike[str] | IO[bytes] | Image.Image | Picture | ArrayLike
Sources = Source | Iterable[Source]

PATHS = str, bytes, os.PathLike

# Threads may be given the same file, as the mask of many images, and it has one position.
_file_locks: weakref.WeakKeyDictionary[IO[bytes], threading.Lock] = weakref.WeakKeyDictionary()


def each_source(images: Sources) -> Iterable[Any]:
    """One image as a list of one; many as they are."""
    if isinstance(images, (*PATHS, Image.Image, Picture)) or _is_file(images):
        return [images]
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OUS":
        # No bank fits an image four pixels wide, so such an axis holds channels.
        return [images] if images.ndim < 3 or images.shape[2:] <= (4,) else images
    if not isinstance(images, Iterable):
        raise InputError(
            f"images must be paths, binary files, arrays or PIL images, not {type(images).__name__}"
        )
    return images if isinstance(images, Sized) else _snapshots(images)


def _snapshots(images: Iterable[Any]) -> Iterator[Any]:
    """A generator may reuse its buffer, or close its file, while threads still read it."""
    for image in images:
        if isinstance(image, np.ndarray | Image.Image):
            yield image.copy()
        else:
            yield _in_memory(image) if _is_file(image) else image


def _is_file(source: object) -> TypeGuard[IO[bytes]]:
    return hasattr(source, "read")


def _in_memory(file: IO[bytes]) -> io.BytesIO:
    """A copy of the whole file, which decoders may seek in and close."""
    if isinstance(file, io.TextIOBase) or file.closed or not file.readable():
        raise InputError('a file must be open for reading in binary mode, "rb"')
    with _file_locks.setdefault(file, threading.Lock()):
        if file.seekable():
            file.seek(0)
        copy = io.BytesIO(file.read())
    copy.name = _own_name(file)
    return copy


def name_of(source: Source, position: int) -> str:
    if isinstance(source, PATHS):
        return os.fsdecode(source)
    return _own_name(source) or f"image {position}"


def _own_name(source: Source) -> str:
    """The path that a file or a PIL image was opened from, if any."""
    name = getattr(source, "name" if _is_file(source) else "filename", None)
    return os.fsdecode(name) if isinstance(name, PATHS) else ""


def pages_of(source: Source, check: SizeCheck, grey_from: int | None = None) -> Iterable[Picture]:
    """A JPEG file with a side of `grey_from` pixels or more may come in grey, which is quicker."""
    if isinstance(source, PATHS) or _is_file(source):
        from omsfast.images.decode import read_pages

        file = os.fsdecode(source) if isinstance(source, PATHS) else _in_memory(source)
        return read_pages(file, check, grey_from)
    if isinstance(source, Image.Image):
        from omsfast.images.decode import from_pil

        check(source.height, source.width)
        return [from_pil(source)]
    if isinstance(source, Picture):
        check(*source.shape)
        return [source]
    try:
        picture = Picture.from_samples(np.asarray(source))
    except ValueError as error:
        raise InputError(str(error)) from None
    check(*picture.shape)
    if isinstance(source, np.ndarray) and (hidden := getattr(source, "mask", None)) is not None:
        return [picture.within(~_in_any_channel(np.broadcast_to(hidden, source.shape)))]
    return [picture]


def read_mask(source: Source, check: SizeCheck) -> Array:
    """True where the mask is neither zero nor transparent."""
    try:
        picture = next(iter(pages_of(source, check)))
    except InputError as error:
        raise InputError(f"its mask cannot be used: {error}") from None
    mask = _in_any_channel(picture.samples)
    return mask if picture.inside is None else mask & picture.inside


def _in_any_channel(values: Array) -> Array:
    return np.asarray(np.atleast_3d(values).any(2))
