"""From one image to the pieces that get a descriptor each: its pages, or their tiles."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.features.recipe import Recipe
from omsfast.images.levels import black_and_white, extremes, require_near
from omsfast.images.picture import Box, Picture, SizeCheck
from omsfast.images.shrinking import averaged_from, shrunk
from omsfast.images.sources import Source, pages_of, read_mask
from omsfast.runtime.memory import require_memory

# Between these spans of pixel values, no square overflows or vanishes in float32.
_SAFE_SPAN = 1e-6, 1e6
_LARGEST_SAMPLE = 1e30  # features of larger ones could overflow float32
_BYTES_PER_TILE = 1000
_LEAST_PHOTO_SIDE = 16


class Request(NamedTuple):
    name: str
    source: Source
    mask: Source | None = None
    page: int | None = None  # None is every page
    box: Box | None = None
    checksummed: bool = False  # also take the checksum of the source, which is a path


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
    # The grey that a JPEG stores differs a little from that of its colours, until it is averaged.
    grey_from = None
    if recipe.max_side and not recipe.descriptors:
        grey_from = averaged_from(recipe.max_side)
    number = -1
    for number, picture in enumerate(pages_of(request.source, check, grey_from)):
        if request.page in (None, number):
            masked = picture if mask is None else picture.within(mask)
            levelled, gain = _levelled(masked, recipe, strict)
            parts = _cut(levelled, request.box, recipe)
            yield [Piece(number, box, _checked(part, recipe), gain) for box, part in parts]
            if request.page is not None:
                return
    if request.page is not None:
        raise InputError(f"it has no page {request.page}: its pages are 0 to {number}")


def _levelled(picture: Picture, recipe: Recipe, strict: bool) -> tuple[Picture, float]:
    """Check the samples' values, and bring them to where float32 holds them well."""
    samples = picture.samples
    if samples.size == 0:
        raise InputError(recipe.bank.misfit(*picture.shape))
    picture.require_inside()
    black, white = black_and_white(picture, recipe.value_range)
    low = high = 0.0
    if samples.dtype.kind == "f" or samples.itemsize > 2:
        low, high = extremes(picture)
        if max(-low, high) >= _LARGEST_SAMPLE:
            raise InputError(f"it has a pixel beyond {_LARGEST_SAMPLE:g}")
        if recipe.descriptors or (strict and not recipe.ignore_contrast):
            require_near(low, high, black, white)
    if recipe.descriptors:
        return picture.in_bytes(black, white), 1 / 255
    span = high - low
    if span == 0 or (_SAFE_SPAN[0] < span < _SAFE_SPAN[1] and abs(low) < 4 * span):
        return picture, 1 / (white - black)
    with np.errstate(all="ignore"):  # outside pixels may hold anything
        levelled = (np.subtract(samples, low, dtype=float) / span).astype(np.float32)
    return Picture(levelled, picture.white, picture.inside), span / (white - black)


def _cut(picture: Picture, box: Box | None, recipe: Recipe) -> list[tuple[Box, Picture]]:
    """The page, its tiles or one box of it: where each lies, and its pixels after shrinking."""
    height, width = picture.shape
    small = picture
    if recipe.max_side:
        small = shrunk(picture, recipe.max_side, colour=bool(recipe.descriptors))
    down, across = small.shape[0] / height, small.shape[1] / width
    if box is not None:
        box.require_within(height, width)
        return [(box, small.crop(box.scaled(across, down)))]
    if recipe.tile is None:
        return [(Box(0, 0, width, height), small)]
    tiles = _tiles(*small.shape, recipe.tile, recipe.stride or recipe.tile)
    parts = ((tile, small.crop(tile)) for tile in tiles)
    kept = [
        (tile.scaled(1 / across, 1 / down), part)
        for tile, part in parts
        if part.inside is None or part.inside.mean() >= 0.5
    ]
    if not kept:
        raise InputError("every tile is mostly masked or transparent")
    return kept


def _checked(picture: Picture, recipe: Recipe) -> Picture:
    if misfit := recipe.bank.misfit(*picture.shape):
        raise InputError(misfit)
    if recipe.descriptors and min(picture.shape) < _LEAST_PHOTO_SIDE:
        raise InputError(f"photo descriptors need {_LEAST_PHOTO_SIDE} pixels a side")
    picture.require_inside()
    return picture


def _tiles(height: int, width: int, side: int, stride: int) -> Iterator[Box]:
    """Row by row. The last of each row and column lies against the edge, so nothing is left out."""
    tops = [*range(0, height - side, stride), max(0, height - side)]
    lefts = [*range(0, width - side, stride), max(0, width - side)]
    require_memory(len(tops) * len(lefts) * _BYTES_PER_TILE, "tiling", "use a longer stride")
    for top, left in itertools.product(tops, lefts):
        yield Box(left, top, min(side, width), min(side, height))
