"""From one image to the pieces that get a descriptor each: its pages, or their tiles."""

import collections
import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.features.recipe import Recipe
from omsfast.images.levels import (
    black_and_white,
    extremes,
    range_that_applies,
    require_mostly_near,
    require_near,
)
from omsfast.images.masks import Mask, open_mask
from omsfast.images.pages import Decoding, Page
from omsfast.images.picture import Box, Picture, SizeCheck
from omsfast.images.reading import open_pages
from omsfast.images.shrinking import Shrinking, averaged_from, fitted
from omsfast.images.sources import Source
from omsfast.runtime.memory import require_memory

# Between these spans of pixel values, no square overflows or vanishes in float32.
_SAFE_SPAN = 1e-6, 1e6
_LARGEST_SAMPLE = 1e30  # features of larger ones could overflow float32
_BYTES_PER_TILE = 1000
_LEAST_PHOTO_SIDE = 16
_NAMED_PAGES = 5
_DRAFT_GAP = 2.5  # a draft is this many times the final size or more, so that it aliases little


class Request(NamedTuple):
    name: str
    source: Source
    mask: Source | None = None
    page: int | None = None  # None is every page, or the only one
    box: Box | None = None
    checksummed: bool = False  # also take the checksum of the source, which is a path
    one_page: bool = False  # without a `page`, refuse a file that has several


class Piece(NamedTuple):
    page: int
    box: Box  # in the page's own pixels, before any shrinking
    picture: Picture
    gain: float  # from its samples to grey values, on which 1 is black to white


class Cut(NamedTuple):
    """The pieces of one page."""

    pieces: list[Piece]
    position: int  # among the pages that are read
    pages: int


def pieces_of(
    request: Request, recipe: Recipe, check: SizeCheck, strict: bool, faults: list[str]
) -> Iterator[Cut]:
    """Page by page. A bad page costs only itself: `faults` gets the cause, unless all are bad.

    With `strict`, values far outside the value range are refused.
    """
    # The grey that a JPEG stores differs a little from that of its colours, until it is averaged.
    grey_from = None
    if recipe.max_side and not recipe.needs_colour:
        grey_from = averaged_from(recipe.max_side)
    # Drafts would move Gabor features by up to 2%, but surface rings hardly notice them.
    draft_side = _DRAFT_GAP * recipe.max_side if recipe.is_surface and recipe.max_side else None
    with (
        open_pages(request.source, Decoding(check, grey_from, draft_side)) as pages,
        _mask_of(request, pages.count, check) as mask,
    ):
        if request.page is None and request.one_page:
            pages.require_one()
        numbers = range(pages.count) if request.page is None else [request.page]
        bad_pages: dict[str, list[int]] = collections.defaultdict(list)
        for position, number in enumerate(numbers):
            try:
                pieces = _cut(pages.at(number), number, mask, request.box, recipe, strict)
            except InputError as error:
                bad_pages[str(error)].append(number)
            else:
                yield Cut(pieces, position, len(numbers))
    if bad_pages:
        if sum(map(len, bad_pages.values())) == len(numbers):
            raise InputError(next(iter(bad_pages)))
        faults += [f"{_page_list(bad)}: {cause}" for cause, bad in bad_pages.items()]
    if pages.lost and request.page is None:
        faults.append(f"after page {pages.count - 1}: {pages.lost}")


def _mask_of(
    request: Request, pages: int, check: SizeCheck
) -> contextlib.AbstractContextManager[Mask | None]:
    if request.mask is None:
        return contextlib.nullcontext()
    return open_mask(request.mask, pages, check)


def _page_list(numbers: list[int]) -> str:
    named = ", ".join(map(str, numbers[:_NAMED_PAGES]))
    more = f" and {len(numbers) - _NAMED_PAGES:,} more" if len(numbers) > _NAMED_PAGES else ""
    return f"page{'s' if len(numbers) > 1 else ''} {named}{more}"


def _cut(
    page: Page, number: int, mask: Mask | None, box: Box | None, recipe: Recipe, strict: bool
) -> list[Piece]:
    """The page, its tiles or one box of it. Only what they need is decoded."""
    height, width = page.shape
    if not height or not width:
        raise InputError(recipe.misfit(height, width))
    final = fitted(page.shape, recipe.max_side)
    down, across = final[0] / height, final[1] / width
    part = None
    if box is not None:
        box.require_within(height, width)
        part = box.scaled(across, down)
        _require_room(part.shape, recipe)

    stored = page.coarsest_for(max(final))
    shrinking = Shrinking(stored.shape, final, part)
    picture = stored.read(shrinking.window)
    if mask is not None:
        selected = mask.for_page(number, page.shape, stored.shape)
        picture = picture.within(selected[shrinking.window.slices])
    picture, gain = _levelled(picture, recipe, strict)
    small = shrinking.apply(picture, colour=recipe.needs_colour)

    if box is not None or recipe.tile is None:
        _require_room(small.shape, recipe)
        small.require_inside()
        return [Piece(number, box or Box.whole(page.shape), small, gain)]
    tiles = _tiles(*small.shape, recipe.tile, recipe.stride or recipe.tile)
    parts = ((tile, small.crop(tile)) for tile in tiles)
    kept = [
        Piece(number, tile.scaled(1 / across, 1 / down), part, gain)
        for tile, part in parts
        if part.inside is None or part.inside.mean() >= 0.5
    ]
    if not kept:
        raise InputError("every tile is mostly masked or transparent")
    _require_room(kept[0].picture.shape, recipe)
    return kept


def _levelled(picture: Picture, recipe: Recipe, strict: bool) -> tuple[Picture, float]:
    """Check the samples' values, and bring them to where float32 holds them well."""
    samples = picture.samples
    picture.require_inside()
    wide = samples.dtype.kind == "f" or samples.itemsize > 2
    low, high = extremes(picture) if wide else (0.0, 0.0)
    if max(-low, high) >= _LARGEST_SAMPLE:
        raise InputError(f"it has a pixel beyond {_LARGEST_SAMPLE:g}")
    if recipe.is_surface:  # surface rings need no white, and no gain
        if recipe.colour and samples.ndim == 3:
            return _from_black(picture, recipe, max(-low, high)), 1
        return _in_safe_span(picture, low, high)[0], 1
    black, white = black_and_white(picture, recipe.value_range)
    if wide:
        if recipe.descriptors or (strict and not recipe.ignore_contrast):
            require_near(low, high, black, white)
    elif strict and recipe.value_range and (recipe.descriptors or not recipe.ignore_contrast):
        require_mostly_near(picture, black, white)
    if recipe.descriptors:
        return picture.in_bytes(black, white), 1 / 255
    levelled, unit = _in_safe_span(picture, low, high)
    return levelled, unit / (white - black)


def _in_safe_span(picture: Picture, low: float, high: float) -> tuple[Picture, float]:
    """Also how many of its former units make one now."""
    span = high - low
    if span == 0 or (_SAFE_SPAN[0] < span < _SAFE_SPAN[1] and abs(low) < 4 * span):
        return picture, 1
    return _rescaled(picture, low, span), span


def _from_black(picture: Picture, recipe: Recipe, largest: float) -> Picture:
    """Colours are ratios of samples, so black must be 0."""
    black, _ = range_that_applies(picture, recipe.value_range) or (0, 0)
    if black == 0 and (largest == 0 or _SAFE_SPAN[0] < largest < _SAFE_SPAN[1]):
        return picture
    return _rescaled(picture, black, max(largest, abs(black)))


def _rescaled(picture: Picture, zero: float, unit: float) -> Picture:
    with np.errstate(all="ignore"):  # outside pixels may hold anything
        samples = (np.subtract(picture.samples, zero, dtype=float) / unit).astype(np.float32)
    return Picture(samples, picture.white, picture.inside)


def _require_room(shape: tuple[int, int], recipe: Recipe) -> None:
    if misfit := recipe.misfit(*shape):
        raise InputError(misfit)
    if recipe.descriptors and min(shape) < _LEAST_PHOTO_SIDE:
        raise InputError(f"photo descriptors need {_LEAST_PHOTO_SIDE} pixels a side")


def _tiles(height: int, width: int, side: int, stride: int) -> Iterator[Box]:
    """Row by row. The last of each row and column lies against the edge, so nothing is left out."""
    tops = [*range(0, height - side, stride), max(0, height - side)]
    lefts = [*range(0, width - side, stride), max(0, width - side)]
    require_memory(len(tops) * len(lefts) * _BYTES_PER_TILE, "tiling", "use a longer stride")
    for top, left in itertools.product(tops, lefts):
        yield Box(left, top, min(side, width), min(side, height))
