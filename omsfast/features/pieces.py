"""From one image to the pieces that get a descriptor each: its pages, or their tiles."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.features.recipe import Recipe
from omsfast.images.picture import Box, Picture, SizeCheck
from omsfast.images.sources import Source, pages_of, read_mask
from omsfast.runtime.memory import require_memory

# Between these spans of pixel values, no square overflows or vanishes in float32.
_SAFE_SPAN = 1e-6, 1e6
_BYTES_PER_TILE = 1000
_LEAST_PHOTO_SIDE = 16


class Request(NamedTuple):
    name: str
    source: Source
    mask: Source | None = None
    page: int | None = None  # None is every page
    box: Box | None = None


class Piece(NamedTuple):
    page: int
    box: Box  # in the page's own pixels, before any shrinking
    picture: Picture
    gain: float  # from its samples to grey values, on which 1 is black to white


def pieces_of(
    request: Request, recipe: Recipe, check: SizeCheck, strict: bool
) -> Iterator[list[Piece]]:
    """Page by page. With `strict`, floats far outside the value range are refused."""
    mask = None if request.mask is None else read_mask(request.mask, check)
    number = -1
    for number, picture in enumerate(pages_of(request.source, check)):
        if request.page in (None, number):
            whole = picture if mask is None else picture.within(mask)
            yield _cut(*_levelled(whole, recipe, strict), number, request.box, recipe)
            if request.page is not None:
                return
    if request.page is not None:
        raise InputError(f"it has no page {request.page}: its pages are 0 to {number}")


def _levelled(picture: Picture, recipe: Recipe, strict: bool) -> tuple[Picture, float]:
    """Check the samples' values, and bring them to where float32 holds them well."""
    samples, inside = picture.samples, picture.inside
    if samples.size == 0:
        raise InputError(recipe.bank.misfit(*picture.shape))
    if inside is not None and not inside.any():
        raise InputError("every pixel is masked or transparent")
    if recipe.value_range is None and picture.white is None:
        raise InputError(
            f"{samples.dtype} pixels have no fixed scale; give value_range=(black, white)"
        )
    black, white = recipe.value_range or (0, picture.white or 1)
    if samples.dtype.kind != "f" and samples.itemsize <= 2:
        low = high = 0.0
    else:
        low, high = _extremes(picture)
        in_range = 2 * black - white <= low <= high <= 2 * white - black
        if not in_range and (recipe.descriptors or (strict and not recipe.ignore_contrast)):
            raise InputError(
                f"its pixels run from {low:g} to {high:g}, far outside {black:g} to {white:g}; "
                "give value_range=(black, white)"
            )
    if recipe.descriptors:
        return picture.in_bytes(black, white), 1 / 255
    span = high - low
    if span == 0 or (_SAFE_SPAN[0] < span < _SAFE_SPAN[1] and abs(low) < 4 * span):
        return picture, 1 / (white - black)
    with np.errstate(all="ignore"):  # outside pixels may hold anything
        levelled = (np.subtract(samples, low, dtype=float) / span).astype(np.float32)
    return Picture(levelled, picture.white, inside), span / (white - black)


def _extremes(picture: Picture) -> tuple[float, float]:
    values = picture.samples if picture.inside is None else picture.samples[picture.inside]
    low, high = float(values.min()), float(values.max())
    if not max(-low, high) < 1e30:
        raise InputError("it has a pixel that is NaN, infinite or beyond 1e30")
    return low, high


def _cut(picture: Picture, gain: float, page: int, box: Box | None, recipe: Recipe) -> list[Piece]:
    height, width = picture.shape
    whole = Box(0, 0, width, height)
    if box is None and recipe.max_side is None and recipe.tile is None:
        return [_piece(page, whole, picture, gain, recipe)]
    small = (
        picture.shrunk(recipe.max_side, bool(recipe.descriptors)) if recipe.max_side else picture
    )
    down, across = small.shape[0] / height, small.shape[1] / width
    if box is not None and not (
        0 <= box.x < box.x + box.width <= width and 0 <= box.y < box.y + box.height <= height
    ):
        raise InputError(f"the box {','.join(map(str, box))} is not within {width}x{height} pixels")
    if box is not None or recipe.tile is None:
        return [
            _piece(
                page, box or whole, small.crop((box or whole).scaled(across, down)), gain, recipe
            )
        ]
    parts = (
        (tile, small.crop(tile)) for tile in _tiles(*small.shape, recipe.tile, recipe.stride or 1)
    )
    pieces = [
        _piece(page, tile.scaled(1 / across, 1 / down), part, gain, recipe)
        for tile, part in parts
        if part.inside is None or part.inside.mean() >= 0.5
    ]
    if not pieces:
        raise InputError("every tile is mostly masked or transparent")
    return pieces


def _piece(page: int, box: Box, picture: Picture, gain: float, recipe: Recipe) -> Piece:
    if misfit := recipe.bank.misfit(*picture.shape):
        raise InputError(misfit)
    if recipe.descriptors and min(picture.shape) < _LEAST_PHOTO_SIDE:
        raise InputError(f"photo descriptors need {_LEAST_PHOTO_SIDE} pixels a side")
    if picture.inside is not None and not picture.inside.any():
        raise InputError("every pixel is masked or transparent")
    return Piece(page, box, picture, gain)


def _tiles(height: int, width: int, side: int, stride: int) -> Iterator[Box]:
    """Row by row. The last of each row and column lies against the edge, so nothing is left out."""
    tops, lefts = (
        [*range(0, length - side, stride), max(0, length - side)] for length in (height, width)
    )
    require_memory(len(tops) * len(lefts) * _BYTES_PER_TILE, "tiling", "use a longer stride")
    for top, left in itertools.product(tops, lefts):
        yield Box(left, top, min(side, width), min(side, height))
