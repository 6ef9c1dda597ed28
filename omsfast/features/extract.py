"""Describe many images on many threads, so that decoding overlaps extraction."""

import io
import itertools
import math
import operator
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from omsfast.errors import ImageError, InputError, TooLargeError, whole_number
from omsfast.features.descriptors import GABOR, SURFACE
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.gabor.spectrum import PART_PIXELS
from omsfast.features.pieces import Cut, Piece, Request, pieces_of
from omsfast.features.recipe import MAX_PIXELS, Recipe
from omsfast.features.records import record_type
from omsfast.features.surface.network import Network
from omsfast.images.checksums import bytes_if_small, checksum_of
from omsfast.images.picture import Box, size_limit
from omsfast.images.reading import MOST_PIXELS
from omsfast.images.sources import Source, Sources, each_mask, each_source, is_path, name_of
from omsfast.runtime.blocks import thread_count
from omsfast.runtime.dask import Client, spread, unseen
from omsfast.runtime.memory import Array, Budget
from omsfast.runtime.thread_pool import ThreadPool

_TASK_IMAGES = 256
_LARGE_PIXELS = 4_000_000  # from here on, an image takes long enough to report on
_BYTES_PER_PIXEL = 25  # at the peak of describing a large colour image


def extract(
    images: Sources,
    bank: GaborBank | None = None,
    masks: Source | Iterable[Source | None] | None = None,
    exact: bool = False,
    *,
    value_range: tuple[float, float] | None = None,
    ignore_contrast: bool = False,
    max_side: int | None = None,
    max_pixels: int = MAX_PIXELS,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The mean and deviation of every Gabor response's magnitude.

    Args:
        images: Paths, binary files or their bytes, PIL images, or arrays of shape (height, width)
            with or without a last axis of 1 to 4 channels; or just one of these. uint8 and uint16
            scale to 0..1.
        bank: The filters; `GaborBank()` by default.
        masks: One for each image, or None: an image that is not zero where pixels count.
        exact: Sample every response at every pixel, for 1e-4 of the largest value in place of
            0.3% in norm.
        value_range: The values that stand for black and white. Wider integers need it.
        ignore_contrast: Divide each descriptor by its mean.
        max_side: First shrink images that are longer than this.
        max_pixels: Refuse larger images, from their header.
        channel_axis: For arrays with their channels first, as PyTorch's are: 0, or 1 in a batch.
        n_jobs: The most threads to use; all by default.

    Returns:
        float32 of shape (images, scales, 2, orientations), or 3 with polarity. Scale 0 is finest.

    Raises:
        ImageError: An image cannot be described. It is named, with the cause.

    Example:
        >>> omsfast.extract("data/samples/brick.png").shape
        (1, 3, 2, 8)
    """
    recipe = Recipe(bank or GaborBank(), exact, value_range, ignore_contrast, max_side)
    limits = Limits.checked(n_jobs, max_pixels)
    return _records_of(each_source(images, channel_axis), masks, recipe, limits)[GABOR]


def embed(
    images: Sources,
    masks: Source | Iterable[Source | None] | None = None,
    colour: bool = False,
    *,
    network: Network | None = None,
    value_range: tuple[float, float] | None = None,
    max_side: int | None = None,
    max_pixels: int = MAX_PIXELS,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Learned rings that tell materials apart, whatever their brightness and contrast.

    They are ready for `cdist`, `knn` and `KMeans`, and compare best with `substeps=2`.

    Args:
        images, masks, max_side, max_pixels, channel_axis, n_jobs: As in `extract`. Images need 40
            pixels a side.
        colour: Add rings of colour statistics, which are 0 for a grey image.
        network: The weights; by default those of this release.
        value_range: The values that stand for black and white. Only colour needs it, and only if
            black is not 0.

    Returns:
        float32 of shape (images, rings, 8).

    Raises:
        ImageError: An image cannot be described. It is named, with the cause.

    Example:
        >>> omsfast.embed("data/samples/brick.png").shape
        (1, 16, 8)
    """
    network = network or Network.shipped()
    recipe = Recipe(value_range=value_range, max_side=max_side, network=network, colour=colour)
    limits = Limits.checked(n_jobs, max_pixels)
    return _records_of(each_source(images, channel_axis), masks, recipe, limits)[SURFACE]


def _records_of(sources: Iterable[Any], masks: Any, recipe: Recipe, limits: "Limits") -> Array:
    return one_each(requests_for(sources, masks), operator.length_hint(sources), recipe, limits)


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


def requests_for(sources: Iterable[Any], masks: Any = None) -> Iterator[Request]:
    missing = object()
    pairs: Iterable[tuple[Any, Any]] = zip(sources, itertools.repeat(None))
    if masks is not None:
        pairs = itertools.zip_longest(sources, each_mask(masks), fillvalue=missing)
    for position, (source, mask) in enumerate(pairs):
        if source is missing or mask is missing:
            raise InputError("masks must hold one mask, or None, for each image")
        yield Request(name_of(source, position), source, mask, one_page=True)


def one_each(requests: Iterable[Request], count: int, recipe: Recipe, limits: Limits) -> Array:
    """One record for each request, or the first error."""
    with closing(describe(requests, count, recipe, limits)) as results:
        return np.fromiter(map(only_row, results), record_type(recipe.shapes))


def only_row(result: Described | ImageError) -> Array:
    """Of a request for one page, under a recipe without tiles."""
    if isinstance(result, ImageError):
        raise result
    (row,) = result.features
    return row


def describe(
    requests: Iterable[Request], count: int, recipe: Recipe, limits: Limits
) -> Generator[Described | ImageError, None, None]:
    """The outcome of each of about `count` requests, in order. Close it to stop the threads."""
    if limits.client is not None:
        yield from _describe_with_dask(requests, count, recipe, limits)
        return
    budget = Budget()
    with ThreadPool(limits.threads) as pool:

        def work(batch: list[Request]) -> list[Described | ImageError]:
            return _Batch(recipe, limits, pool, budget).describe(batch)

        for results in pool.stream(work, requests, count):
            yield from results


def _describe_with_dask(
    requests: Iterable[Request], count: int, recipe: Recipe, limits: Limits
) -> Iterator[Described | ImageError]:
    source, size = iter(requests), max(1, min(_TASK_IMAGES, count // 32))
    batches = iter(lambda: list(itertools.islice(source, size)), [])
    tasks = ((batch, recipe, limits._replace(client=None, progress=None)) for batch in batches)
    for results, absent in spread(limits.client, _describe_on_worker, tasks):
        for path in absent:
            if os.path.exists(path):  # a file that only a worker lacks is no bad file
                raise unseen(path)
        yield from results


def _describe_on_worker(
    requests: list[Request], recipe: Recipe, limits: Limits
) -> tuple[list[Described | ImageError], list[str]]:
    """The outcomes, and the files behind failures that this worker cannot see."""
    with ThreadPool(1) as pool:
        results = _Batch(recipe, limits, pool, Budget()).describe(requests)
    absent = [
        os.fsdecode(file)
        for request, result in zip(requests, results, strict=True)
        if isinstance(result, ImageError)
        for file in (request.source, request.mask)
        if is_path(file) and not os.path.exists(file)
    ]
    return results, absent


class _Batch:
    """Gathers small pieces of one shape, so that each call of a kernel has enough to do."""

    def __init__(self, recipe: Recipe, limits: Limits, pool: ThreadPool, budget: Budget) -> None:
        self.recipe, self.limits, self.pool, self.budget = recipe, limits, pool, budget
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
        stack, picture = self.stacks[-1], piece.picture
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
