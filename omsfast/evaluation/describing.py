"""Turn a collection's images into each method's records, and time that."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import ImageError, InputError
from omsfast.evaluation.collection import Collection
from omsfast.evaluation.perturbations import PERTURBATIONS, perturbed
from omsfast.evaluation.results import Record
from omsfast.features.batch import Described, Limits
from omsfast.features.extract import describe, only_row
from omsfast.features.pieces import Request
from omsfast.features.recipe import MAX_PIXELS, Recipe
from omsfast.images.pages import Decoding, decoder_errors
from omsfast.images.picture import Box, Picture, size_limit
from omsfast.images.reading import open_pages
from omsfast.index.ingest.listing import Track
from omsfast.matching.rings import as_numbers
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool
from omsfast.tables.names import row_name

# The outcome of each of so many requests, in order.
Describer = Callable[[Iterable[Request], int], Iterator[Described | ImageError]]
Function = Callable[[list[Array]], ArrayLike]

_BATCH = 32  # images for one call of a user's function
_LBP_CIRCLES = (8, 1), (16, 2), (24, 3)  # points and radius, as Ojala and others (2002) have them


class Description(NamedTuple):
    records: Array
    images_per_second: float


def by_recipe(recipe: Recipe, n_jobs: int | None) -> Describer:
    limits = Limits.checked(n_jobs, strict=True)
    return lambda requests, count: describe(requests, count, recipe, limits)


def by_function(function: Function, name: str, threads: int = 1) -> Describer:
    """With one thread, a user's function is called only from the caller's."""

    def work(requests: Sequence[Request]) -> list[Described | ImageError]:
        files = [*map(_pages, requests)]
        images = [p.filled().samples for f in files if not isinstance(f, ImageError) for p in f]
        features = as_numbers(function(images), f"what {name} gives") if images else np.ones((0, 1))
        if features.ndim < 2 or len(features) != len(images) or not np.isfinite(features).all():
            raise InputError(
                f"{name} must take a list of images, and give a row of finite numbers for each; "
                f"for {len(images)} it gave the shape {features.shape}"
            )
        rows = iter(features.astype(np.float32))
        return [
            pages
            if isinstance(pages, ImageError)
            else Described(
                request.name,
                [(number, Box.whole(page.shape)) for number, page in enumerate(pages)],
                [*itertools.islice(rows, len(pages))],
            )
            for request, pages in zip(requests, files, strict=True)
        ]

    def describer(requests: Iterable[Request], count: int) -> Iterator[Described | ImageError]:
        source = iter(requests)
        with ThreadPool(threads) as pool:
            batches = iter(lambda: [*itertools.islice(source, _BATCH)], [])
            for results in pool.stream(work, source, count) if threads > 1 else map(work, batches):
                yield from results

    return describer


def lbp_histograms(images: list[Array]) -> ArrayLike:
    """Rotation-invariant uniform local binary patterns, on three circles."""
    from skimage.feature import local_binary_pattern

    def histogram(grey: Array, points: int, radius: int) -> Array:
        patterns = local_binary_pattern(grey, points, radius, "uniform")
        inner = patterns[radius:-radius, radius:-radius].astype(np.intp)
        return np.bincount(inner.ravel(), minlength=points + 2) / max(inner.size, 1)

    def levels(image: Array) -> Array:
        """scikit-image wants whole numbers."""
        grey = Picture.from_samples(image).luma()
        scale = 65535 / (np.abs(grey).max() or 1) if image.dtype.kind == "f" else 1
        return np.rint(grey * scale).astype(np.int64)

    return [np.hstack([histogram(grey, *c) for c in _LBP_CIRCLES]) for grey in map(levels, images)]


def described(
    collection: Collection, describers: dict[Describer, str], track: Track
) -> tuple[Collection, dict[Describer, Description]]:
    """An item for each page or tile. An image that any method cannot use is left out for all."""
    requests = collection.requests
    if requests is None or not describers:
        return collection, {}
    outcomes, speeds = {}, {}
    for describer, name in describers.items():
        [*describer(requests[:1], 1)]  # compiling and loading are not timed
        start = time.perf_counter()
        outcomes[describer] = [*track(describer(requests, len(requests)), name, len(requests))]
        speeds[describer] = len(requests) / (time.perf_counter() - start)
    skipped, rows = [*collection.skipped], []
    records: dict[Describer, list[Array]] = {describer: [] for describer in describers}
    for at, results in enumerate(zip(*outcomes.values(), strict=True)):
        if errors := [result for result in results if isinstance(result, ImageError)]:
            skipped.append(errors[0])
            continue
        by_place = [*map(_by_place, results)]
        shared = [place for place in by_place[0] if all(place in each for each in by_place)]
        rows += [(at, *place) for place in shared]
        for own, found in zip(records.values(), by_place, strict=True):
            own += map(found.__getitem__, shared)
        faults = dict.fromkeys(fault for result in results for fault in result.faults)
        skipped += [ImageError(requests[at].name, fault) for fault in faults]
    if not rows:
        raise skipped[-1]
    expanded = collection[np.array([at for at, _, _ in rows])]
    names = [row_name(collection.items.names[at], page, box) for at, page, box in rows]
    parts = [requests[at]._replace(page=page, box=box) for at, page, box in rows]
    return replace(expanded.with_items(names=names), requests=parts, skipped=skipped), {
        describer: Description(np.array(own), speeds[describer])
        for describer, own in records.items()
    }


@dataclass
class ChangedQueries:
    """The queries after each perturbation at each strength. Every method gets the same noise."""

    queries: Collection
    changes: Sequence[str]
    seed: int
    notes: list[str]  # where to say what could not be described
    track: Track
    _found: dict[Describer, list[tuple[Record, Array]]] = field(default_factory=dict)

    def by(self, describer: Describer | None) -> list[tuple[Record, Array]]:
        """A user's file holds no features of changed images."""
        if describer and describer not in self._found:
            self._found[describer] = [*self._each(describer)]
        return self._found[describer] if describer else []

    def _each(self, describer: Describer) -> Iterator[tuple[Record, Array]]:
        count = len(self.queries.items.names)
        steps = [(name, s) for name in self.changes for s in PERTURBATIONS[name].strengths]
        for name, strength in self.track(dict.fromkeys(steps), "Perturbing", len(steps)):
            try:
                records = [*map(only_row, describer(self._requests(name, strength), count))]
                yield {"perturbation": name, "strength": strength}, np.array(records)
            except ImageError as error:  # such as an image that has become too small
                if not any(note.startswith(f"Some scores of {name} ") for note in self.notes):
                    self.notes.append(f"Some scores of {name} are missing. At {strength}, {error}")

    def _requests(self, name: str, strength: float) -> Iterator[Request]:
        for at, request in enumerate(self.queries.requests or ()):
            if request.box:
                raise InputError("queries that are cut into tiles cannot be perturbed")
            if isinstance(pages := _pages(request), ImageError):
                raise pages
            (picture,) = pages
            yield Request(request.name, perturbed(picture, name, strength, [self.seed, at]))


def _by_place(result: Described) -> dict[tuple[int, Box | None], Array]:
    """Its records by page, and by box if there are tiles."""
    is_tiled = len({page for page, _ in result.places}) < len(result.places)
    places = [(page, box if is_tiled else None) for page, box in result.places]
    return dict(zip(places, result.features, strict=True))


def _pages(request: Request) -> list[Picture] | ImageError:
    try:
        with open_pages(request.source, Decoding(size_limit(MAX_PIXELS))) as pages:
            numbers = range(pages.count) if request.page is None else [request.page]
            with decoder_errors():
                full = [pages.at(number).resolutions[0] for number in numbers]
                return [page.read(Box.whole(page.shape)) for page in full]
    except InputError as error:
        return ImageError(request.name, str(error))
