"""What users pass as an image, and how it is read."""

import os
from collections.abc import Iterable, Iterator, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from omsfast.errors import InputError
from omsfast.images.picture import Picture, SizeCheck
from omsfast.runtime.memory import Array

Source = str | bytes | os.PathLike[str] | Image.Image | ArrayLike
Sources = Source | Iterable[Source]

PATHS = str, bytes, os.PathLike


def each_source(images: Sources) -> Iterable[Any]:
    """One image as a list of one; many as they are."""
    if isinstance(images, (*PATHS, Image.Image)):
        return [images]
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OUS":
        # No bank fits an image four pixels wide, so such an axis holds channels.
        return [images] if images.ndim < 3 or images.shape[2:] <= (4,) else images
    if not isinstance(images, Iterable):
        raise InputError(f"images must be paths, arrays or PIL images, not {type(images).__name__}")
    return images if isinstance(images, Sized) else _snapshots(images)


def _snapshots(images: Iterable[Any]) -> Iterator[Any]:
    """A generator may reuse its buffer while threads still read it."""
    for image in images:
        yield image.copy() if isinstance(image, np.ndarray | Image.Image) else image


def name_of(source: Source, position: int) -> str:
    if isinstance(source, PATHS):
        return os.fsdecode(source)
    return getattr(source, "filename", None) or f"image {position}"


def pages_of(source: Source, check: SizeCheck) -> Iterable[Picture]:
    if isinstance(source, (*PATHS, Image.Image)):
        from omsfast.images.decode import from_pil, read_pages

        if not isinstance(source, Image.Image):
            return read_pages(os.fsdecode(source), check)
        check(source.height, source.width)
        return [from_pil(source)]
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
