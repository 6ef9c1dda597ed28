"""Describe files on Dask's workers."""

import itertools
import os
from collections.abc import Iterable, Iterator

from omsfast.errors import ImageError
from omsfast.features.batch import Batch, Described, Limits
from omsfast.features.pieces import Request
from omsfast.features.recipe import Recipe
from omsfast.images.sources import is_path
from omsfast.runtime.dask import spread, unseen
from omsfast.runtime.memory import Budget
from omsfast.runtime.thread_pool import ThreadPool

_TASK_IMAGES = 256


def describe_with_dask(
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
        results = Batch(recipe, limits, pool, Budget()).describe(requests)
    absent = [
        os.fsdecode(file)
        for request, result in zip(requests, results, strict=True)
        if isinstance(result, ImageError)
        for file in (request.source, request.mask)
        if is_path(file) and not os.path.exists(file)
    ]
    return results, absent
