"""From the images, features, names and ids that users hand to an index, to its own forms."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError, whole_number
from omsfast.features.batch import Limits
from omsfast.features.descriptors import Descriptor
from omsfast.features.extract import one_each, requests_for
from omsfast.features.recipe import Recipe
from omsfast.features.records import as_records, is_present
from omsfast.images.picture import Box
from omsfast.images.sources import Sources, each_source
from omsfast.index.searcher import Searcher
from omsfast.index.settings import Settings
from omsfast.index.storage.rows import NOT_A_FILE, Rows, to_bytes
from omsfast.matching.kernels.divergence import as_histograms
from omsfast.matching.rings import as_numbers, as_rings
from omsfast.runtime.memory import Array

Features = ArrayLike | Mapping[str, ArrayLike]

_GREATEST = 1e12  # so that no sum of squares overflows


def query_limits(read: Callable[[Callable[[Searcher], int]], int], n_jobs: int | None) -> Limits:
    """A query may be as large as any image in the index, whose `read` method is given."""

    def largest(searcher: Searcher) -> int:
        boxes = (rows.box.astype(np.int64) for rows in searcher.snapshot.scan(features=False))
        return max((int((b[:, :2] + b[:, 2:]).prod(1).max(initial=0)) for b in boxes), default=0)

    return Limits.checked(n_jobs, strict=True)._replace(allowance=lambda: read(largest))


def described(
    images: Sources,
    recipe: Recipe,
    masks: Any,
    box: Sequence[int] | None,
    page: int | None,
    channel_axis: int | None,
    limits: Limits,
) -> Array:
    """A record for each image, or for its box."""
    if box is not None and not (len(box) == 4 and all(isinstance(n, Integral) for n in box)):
        raise InputError(f"box must be four whole numbers (x, y, width, height), not {box!r}")
    sources = each_source(images, channel_axis)
    area = None if box is None else Box(*box)
    requests = (r._replace(page=page, box=area) for r in requests_for(sources, masks))
    return one_each(requests, operator.length_hint(sources), recipe, limits)


def named_rows(
    features: Features, names: Sequence[str], labels: Sequence[Any] | None, settings: Settings
) -> Rows:
    records = checked_records(features, settings)
    if not is_present(records[settings.main]).all():
        raise InputError(f"every row of an index needs its {settings.main} features")
    paths = [to_bytes(str(name)) for name in names]
    classes = [b""] * len(records) if labels is None else [to_bytes(str(each)) for each in labels]
    if isinstance(names, str) or not len(paths) == len(classes) == len(records):
        raise InputError(f"{len(records)} descriptors need a list of as many names, and labels")
    if len(set(paths)) < len(paths) or not all(paths):
        raise InputError("names must not be empty, and must differ from each other")
    return Rows.of(records, path=paths, label=classes, size=np.full(len(paths), NOT_A_FILE))


def checked_records(features: Features, settings: Settings) -> Array:
    """A plain array is the main descriptor. In any other, a row of NaN is a missing one."""
    descriptors = settings.descriptors
    named = features if isinstance(features, Mapping) else {settings.main: features}
    if not named or named.keys() - descriptors.keys():
        raise InputError(
            f"this index takes features called {', '.join(descriptors)}, not {list(named)}"
        )
    columns = {
        name: _checked_rings(values, descriptors[name])
        if name == settings.main
        else checked_vectors(values, name, descriptors[name])
        for name, values in named.items()
    }
    counts = {len(column) for column in columns.values()}
    if len(counts) > 1:
        raise InputError(f"one descriptor has {min(counts)} rows, and another {max(counts)}")
    return as_records(columns, counts.pop(), settings.record_type)


def checked_vectors(vectors: ArrayLike, name: str, descriptor: Descriptor) -> Array:
    values = as_numbers(vectors, name)
    if values.shape[1:] != descriptor.shape:
        raise InputError(
            f"{name} must have the shape {_batch_shape(descriptor)}, not {values.shape}"
        )
    present = np.where(np.isnan(values).all(1, keepdims=True), 0, values)
    if not (usable := (np.abs(present) <= _GREATEST).all(1)).all():
        raise InputError(
            f"row {usable.argmin()} of {name} holds NaN, or a number beyond {_GREATEST:g}"
        )
    if descriptor.metric == "jeffrey":
        as_histograms(present, name)
    return values


def checked_ids(ids: Iterable[int]) -> Array:
    return np.array([whole_number("an id", id, 0, 2**63 - 1) for id in ids], np.int64)


def _checked_rings(features: ArrayLike, descriptor: Descriptor) -> Array:
    given = as_numbers(features, "features").shape
    if given[1:] not in (descriptor.shape, (math.prod(descriptor.shape),)):
        raise InputError(
            f"this index takes features of shape {_batch_shape(descriptor)}, not {given}; "
            f"{descriptor.advice}"
        )
    rings = as_rings(features, "features", descriptor.shape[-1])
    if descriptor.metric == "oms" and rings.min(initial=0) < 0:
        raise InputError(
            "this index takes raw magnitudes, and these features are negative, as whitened ones are"
        )
    return rings.reshape(len(rings), *descriptor.shape)


def _batch_shape(descriptor: Descriptor) -> str:
    return f"(items, {', '.join(map(str, descriptor.shape))})"
