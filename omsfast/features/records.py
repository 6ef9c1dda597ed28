"""Named descriptors side by side: a structured array with a record for each image.

A descriptor that an image lacks is all NaN.
"""

from collections.abc import Mapping

import numpy as np

from omsfast.runtime.memory import Array


def record_type(shapes: Mapping[str, tuple[int, ...]]) -> np.dtype[np.void]:
    return np.dtype([(name, np.float32, shape) for name, shape in shapes.items()])


def as_records(descriptors: Mapping[str, Array], count: int, dtype: np.dtype[np.void]) -> Array:
    """Those of the type's descriptors that are not given are missing."""
    records = np.empty(count, dtype)
    for name in dtype.names or ():
        records[name] = descriptors.get(name, np.nan)
    return records


def by_name(records: Array) -> dict[str, Array]:
    return {name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()}


def is_present(values: Array) -> Array:
    """Which rows have one descriptor."""
    while values.ndim > 1:
        values = values[:, 0]
    return ~np.isnan(values)


def present_names(records: Array) -> list[str]:
    """The descriptors that any of these records has."""
    return [name for name in records.dtype.names or () if is_present(records[name]).any()]
