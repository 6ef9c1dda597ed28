"""Features between JSON and arrays. JSON has no NaN, so a missing value is null."""

from typing import Any

import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.memory import Array

Batch = Any  # features as `Index.extract` gives them: an array, or arrays by descriptor

_LARGEST = 1e12  # far above any real feature, and no squared distance overflows


def to_batch(rows: list[Any]) -> Batch:
    """From each image's features."""
    if not isinstance(rows[0], dict):
        return _to_array(rows)
    names = rows[0].keys()
    if any(not isinstance(row, dict) or row.keys() != names for row in rows):
        raise InputError("all features must name the same descriptors")
    return {name: _to_array([row[name] for row in rows]) for name in names}


def first_of(batch: Batch) -> Any:
    """The first image's features."""
    if isinstance(batch, dict):
        return {name: to_lists(values[0]) for name, values in batch.items()}
    return to_lists(batch[0])


def to_lists(values: Array) -> list[Any]:
    lists = values.astype(object)
    lists[np.isnan(values)] = None
    return lists.tolist()


def _to_array(rows: list[Any]) -> Array:
    try:
        values = np.array(rows, float)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"features must be arrays of numbers, of one shape: {error}") from None
    if (abs(values) > _LARGEST).any():
        raise InputError(f"features hold a number beyond {_LARGEST:g}")
    return values
