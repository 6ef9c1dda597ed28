"""What no turn or flip changes: the magnitudes of each ring's DFT."""

import numpy as np
from numpy.typing import ArrayLike

from omsfast.matching.kernels.packing import basis
from omsfast.matching.rings import as_rings
from omsfast.runtime.memory import Array, require_memory

_CHUNK = 4096


def invariants(X: ArrayLike, *, orientations: int | None = None) -> Array:
    """Flat vectors whose Euclidean distance is at most the OMS distance, for any vector index.

    That holds for every `substeps`, `mirror`, `max_angle` and `period`, up to float32's rounding
    of the vectors. So an item that is far from a query here is at least as far under OMS.

    Args:
        X, orientations: As in `cdist`.

    Returns:
        float32 of shape (items, rings * (orientations // 2 + 1)). A turned or mirrored item gets
        the same vector, and a vector is as long as its item.

    Example:
        >>> omsfast.invariants([[3, 1, 1, 1], [1, 1, 3, 1]], orientations=4).round(2)
        array([[3.  , 1.  , 1.41],
               [3.  , 1.  , 1.41]], dtype=float32)
    """
    rings = as_rings(X, "X", orientations)
    count, channels, size = rings.shape
    width = channels * (size // 2 + 1)
    require_memory(4 * count * width, "the result", "take the items in batches")
    vectors = np.empty((count, width), np.float32)
    for start in range(0, count, _CHUNK):
        vectors[start : start + _CHUNK] = magnitudes(rings[start : start + _CHUNK])
    return vectors


def magnitudes(rings: Array) -> Array:
    """float64 of shape (items, values). Bin 0 keeps its sign, which no turn changes either."""
    size = rings.shape[2]
    bins = (rings @ np.ascontiguousarray(basis(size, triples=False).T)).transpose(0, 2, 1)
    real = 2 - size % 2  # bin 0, and the Nyquist bin if there is one
    waves = np.sqrt(bins[:, real::2] ** 2 + bins[:, real + 1 :: 2] ** 2)
    values = np.hstack([bins[:, :1], np.abs(bins[:, 1:real]), waves])
    return values.transpose(0, 2, 1).reshape(len(rings), -1)
