"""Describe one batch of images on one thread, which idle threads may help."""

import io
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from omsfast.errors import ImageError, InputError, TooLargeError, whole_number
from omsfast.features.gabor.spectrum import PART_PIXELS
from omsfast.features.pieces import Cut, Piece, Request, pieces_of
from omsfast.features.recipe import MAX_PIXELS, Recipe
from omsfast.features.records import record_type
from omsfast.images.checksums import bytes_if_small, checksum_of
from omsfast.images.picture import Box, size_limit
from omsfast.images.reading import MOST_PIXELS
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.dask import Client
from omsfast.runtime.memory import Array, Budget
from omsfast.runtime.thread_pool import ThreadPool

_LARGE_PIXELS = 4_000_000  # from here on, an image takes long enough to report on
_BYTES_PER_PIXEL = 25  # at the peak of describing a large colour image


class Limits(NamedTuple):
    threads: int
    max_pixels: int
    strict: bool  # refuse floats far outside the value range
    client: Client | None = None
    # Asked only for an image over `max_pixels`, which is read if it is within the answer.
    allowance: Callable[[], int] | None = None
    # Told, from any thread, the name of a large image and the share of it that is described.
    progress: Callable[[str, float], None] | None = None

    @classmethod
    def checked(
        cls, n_jobs: int | None, max_pixels: int = MAX_PIXELS, strict: bool = False
    ) -> "Limits":
        pixels = whole_number("max_pixels", max_pixels, 1, MOST_PIXELS)
        return cls(thread_count(n_jobs), pixels, strict)


class Described(NamedTuple):
    """One image's rows."""

    name: str
    places: list[tuple[int, Box]]  # page and box
    features: list[Array]  # a record of descriptors for each
    checksum: int = 0  # of the file's bytes, if the request asked for it
    faults: tuple[str, ...] = ()  # why some of its pages have no rows


class Batch:
    """Gathers small pieces of one shape, so that each call of a kernel has enough to do."""

    def __init__(self, recipe: Recipe, limits: Limits, pool: ThreadPool, budget: Budget) -> None:
        self.recipe = recipe
        self.limits = limits
        self.pool = pool
        self.budget = budget
        self.record_type = record_type(recipe.shapes)
        self.extractors = {d.extractor: None for d in recipe.computed.values() if d.extractor}
        self.stacks: list[list[tuple[Piece, Array]]] = []

    def describe(self, requests: list[Request]) -> list[Described | ImageError]:
        results = [self._read(request) for request in requests]
        self._flush()
        return results

    def _read(self, request: Request) -> Described | ImageError:
        result = Described(request.name, [], [])
        faults: list[str] = []
        try:
            content = bytes_if_small(request.name) if request.checksummed else None
            if content is not None:
                request = request._replace(source=io.BytesIO(content))
            with self.budget.claim() as self.reserve:
                for cut in pieces_of(request, self.recipe, self._admit, self.limits.strict, faults):
                    for piece in cut.pieces:
                        result.places.append((piece.page, piece.box))
                        result.features.append(self._queue(piece))
                    if len(self.stacks) > 1 or not self._has_room(cut.pieces[-1]):
                        self._flush(self._watcher(request.name, cut))
            if request.checksummed:
                result = result._replace(checksum=checksum_of(content or request.name))
        except OSError as error:
            return ImageError(request.name, str(error.strerror).lower())
        # Not MemoryError: a failed flush also leaves earlier images' rows unwritten.
        except (InputError, TooLargeError) as error:
            return ImageError(request.name, str(error))
        return result._replace(faults=tuple(faults)) if faults else result

    def _admit(self, height: int, width: int) -> None:
        """Called with an image's size before it is decoded."""
        if height * width > self.limits.max_pixels:
            allowed = self.limits.allowance() if self.limits.allowance else 0
            size_limit(max(self.limits.max_pixels, min(allowed, MOST_PIXELS)))(height, width)
        self.reserve(height * width * _BYTES_PER_PIXEL)

    def _queue(self, piece: Piece) -> Array:
        """The record that the piece's descriptors will be written to."""
        row = np.empty((), self.record_type)
        if not self._has_room(piece):
            self.stacks.append([])
        self.stacks[-1].append((piece, row))
        return row

    def _has_room(self, piece: Piece) -> bool:
        if not self.stacks:
            return False
        stack = self.stacks[-1]
        picture = piece.picture
        first = stack[0][0].picture
        if first.inside is not None or picture.inside is not None:
            return False
        height, width = picture.shape
        return first.shape == (height, width) and (len(stack) + 1) * height * width <= PART_PIXELS

    def _watcher(self, name: str, cut: Cut) -> Callable[[float], None] | None:
        """What to tell how much of a page is done, if the file is worth reporting on."""
        progress = self.limits.progress
        pixels = math.prod(cut.pieces[0].picture.shape) * len(cut.pieces) * cut.pages
        if progress is None or pixels < _LARGE_PIXELS:
            return None
        return lambda share: progress(name, (cut.position + share) / cut.pages)

    def _flush(self, watcher: Callable[[float], None] | None = None) -> None:
        stacks, self.stacks = self.stacks, []
        watched = self.pool if watcher is None else self.pool.watched(watcher)
        if len(stacks) == 1:  # its own parts are then the only measure of progress
            self._describe_stack(stacks[0], watched)
        else:
            watched.share(lambda stack: self._describe_stack(stack, self.pool), stacks)

    def _describe_stack(self, stack: list[tuple[Piece, Array]], pool: ThreadPool) -> None:
        pictures = [piece.picture for piece, _ in stack]
        gains = np.array([piece.gain for piece, _ in stack])
        for extractor in self.extractors:
            for name, values in extractor(pictures, gains, pool).items():
                for (_, record), row in zip(stack, values, strict=True):
                    record[name] = row
