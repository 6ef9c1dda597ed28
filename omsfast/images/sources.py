"""What users pass as an image, or as many."""

import copy
import io
import operator
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from omsfast.errors import ImageError, InputError
from omsfast.images.pages import decoder_errors
from omsfast.images.picture import Picture

Source = str | bytes | os.PathLike[str] | IO[bytes] | Image.Image | Picture | ArrayLike
Sources = Source | Iterable[Source]

PATHS = str, bytes, os.PathLike

_BYTES = bytes, bytearray
_LONGEST_PATH = 4096
_MOST_CHANNELS = 4  # no bank fits an image that narrow, so such a last axis holds channels
_COLOUR_CHANNELS = 3, 4
_CHANNELS_FIRST = 0, 1, -3  # 1 is PyTorch's, which counts the axis of a batch
_CHANNELS_LAST = 2, 3, -1

# Threads may be given the same file, as the mask of many images, and it has one position.
_file_locks: weakref.WeakKeyDictionary[IO[bytes], threading.Lock] = weakref.WeakKeyDictionary()


def each_source(images: Sources, channel_axis: int | None = None) -> Iterable[Any]:
    """One image as a list of one, and many in turn. Arrays come with their channels last."""
    if channel_axis is not None and channel_axis not in _CHANNELS_FIRST + _CHANNELS_LAST:
        raise InputError(
            f"channel_axis must be 0, 1 or -3 for channels first, or -1 for channels last, "
            f"not {channel_axis!r}"
        )
    sources: Any = [images] if _is_one_image(images, channel_axis) else images
    if not isinstance(sources, Iterable):
        raise InputError(
            f"images must be paths, binary files, arrays or PIL images, not {type(images).__name__}"
        )
    if not isinstance(sources, list | tuple | np.ndarray):
        return _Snapshots(sources, channel_axis)
    if channel_axis in _CHANNELS_FIRST:
        return [_channels_last(source) for source in sources]
    return sources


def each_mask(masks: Sources) -> Iterable[Any]:
    """As `each_source`. Masks have no colours, so three planes are three masks."""
    is_stack = _is_array(masks) and len(masks.shape) == 3 and masks.shape[2] > _MOST_CHANNELS
    return list(masks) if is_stack else each_source(masks)  # type: ignore[arg-type]


def _is_one_image(images: Any, channel_axis: int | None) -> bool:
    if not _is_array(images):
        return isinstance(images, (*PATHS, Image.Image, Picture)) or is_encoded(images)
    shape = tuple(images.shape)
    if len(shape) == 1:  # a column of a table holds many things; a flat array is one bad image
        return isinstance(images, np.ndarray)
    if len(shape) != 3:
        return len(shape) < 3
    if channel_axis is not None or shape[2] <= _MOST_CHANNELS:
        return True
    if shape[0] in _COLOUR_CHANNELS:
        raise InputError(
            f"an array of shape {shape} could be one colour image or {shape[0]} grey ones; "
            "pass channel_axis=0 for one, or list(array) for several"
        )
    return False


def _is_array(source: object) -> TypeGuard[Any]:
    """Of numbers: NumPy's, or one that converts to it, such as a tensor or an HDF5 dataset."""
    dtype = getattr(source, "dtype", None)
    if dtype is None or not hasattr(source, "__array__"):
        return False
    return getattr(dtype, "kind", "f") not in "OUST"


def _channels_last(source: Any) -> Any:
    if _is_array(source) and len(source.shape) == 3:
        return np.moveaxis(np.asanyarray(source), 0, -1)
    return source


class _Snapshots:
    """An iterator may reuse its buffer, or close its file, while threads still read it."""

    def __init__(self, images: Iterable[Any], channel_axis: int | None) -> None:
        self._images = images
        self._channels_first = channel_axis in _CHANNELS_FIRST

    def __length_hint__(self) -> int:
        return operator.length_hint(self._images)

    def __iter__(self) -> Iterator[Any]:
        for position, image in enumerate(self._images):
            try:
                snapshot = _snapshot(image)
            except InputError as error:
                raise ImageError(name_of(image, position), str(error)) from None
            yield _channels_last(snapshot) if self._channels_first else snapshot


def _snapshot(image: Any) -> Any:
    if is_encoded(image):
        return in_memory(image)
    if isinstance(image, Image.Image):
        with decoder_errors():
            return image.copy()
    if _is_array(image) and len(image.shape):
        return np.asanyarray(image).copy()
    if isinstance(image, memoryview):
        return np.array(image)
    return copy.deepcopy(image) if isinstance(image, list | Picture) else image


def is_path(source: object) -> TypeGuard[str | bytes | os.PathLike[str]]:
    return isinstance(source, PATHS) and not is_encoded(source)


def is_encoded(source: object) -> bool:
    """Whether it is an open file, or the bytes of one."""
    if isinstance(source, bytes):  # every picture format has a zero or a line break in its header
        return len(source) > _LONGEST_PATH or b"\0" in source or b"\n" in source or not source
    is_flat_view = isinstance(source, memoryview) and source.ndim == 1
    return is_flat_view or isinstance(source, _BYTES) or hasattr(source, "read")


def in_memory(source: Any) -> io.BytesIO:
    """A copy of all the encoded bytes, which decoders may seek in and close."""
    if not hasattr(source, "read"):
        return io.BytesIO(source)
    if isinstance(source, io.TextIOBase) or source.closed or not source.readable():
        raise InputError('a file must be open for reading in binary mode, "rb"')
    whole = io.BytesIO(source.getvalue() if isinstance(source, io.BytesIO) else _all_of(source))
    whole.name = _own_name(source)
    return whole


def _all_of(file: IO[bytes]) -> bytes:
    with _file_locks.setdefault(file, threading.Lock()):
        if file.seekable():
            file.seek(0)
        return file.read()


def name_of(source: Source, position: int) -> str:
    name = os.fsdecode(source) if is_path(source) else _own_name(source)
    return name or f"image {position}"


def _own_name(source: Source) -> str:
    """The path that a file or a PIL image was opened from, if any."""
    name = getattr(source, "name" if hasattr(source, "read") else "filename", None)
    return os.fsdecode(name) if isinstance(name, PATHS) else ""
