"""Describe many images on many threads, so that decoding overlaps extraction."""

import functools
import itertools
import operator
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from omsfast.errors import ImageError, InputError
from omsfast.features.batch import Batch, Described, Limits
from omsfast.features.dask_workers import describe_with_dask
from omsfast.features.descriptors import GABOR, SURFACE
from omsfast.features.gabor.bank import GaborBank
from omsfast.features.pieces import Request
from omsfast.features.processes import BATCH_SECONDS, Processes
from omsfast.features.recipe import MAX_PIXELS, Recipe
from omsfast.features.records import record_type
from omsfast.features.surface.network import Network
from omsfast.images.sources import Source, Sources, each_mask, each_source, name_of
from omsfast.runtime.memory import Array, Budget
from omsfast.runtime.thread_pool import ThreadPool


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


def _records_of(sources: Iterable[Any], masks: Any, recipe: Recipe, limits: Limits) -> Array:
    return one_each(requests_for(sources, masks), operator.length_hint(sources), recipe, limits)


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
    requests: Iterable[Request], count: int, recipe: Recipe, limits: Limits, *, files: bool = False
) -> Generator[Described | ImageError]:
    """The outcome of each of about `count` requests, in order. Close it to stop the threads.

    With `files`, every request is for absolute paths, so other processes can read them too.
    """
    if limits.client is not None:
        yield from describe_with_dask(requests, count, recipe, limits)
        return
    budget = Budget()
    with ExitStack() as stack:
        pool = ThreadPool(limits.threads)

        def work(batch: list[Request]) -> list[Described | ImageError]:
            return Batch(recipe, limits, pool, budget).describe(batch)

        stream = functools.partial(pool.stream, work)
        if files and Processes.are_worthwhile(count, limits.threads):
            processes = stack.enter_context(closing(Processes(work, recipe, limits)))
            stream = functools.partial(pool.stream, processes.describe, seconds=BATCH_SECONDS)
        with pool:
            for results in stream(requests, count):
                yield from results
