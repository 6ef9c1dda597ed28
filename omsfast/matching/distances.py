"""Full and condensed distance matrices."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.kernels.matrix import fill
from omsfast.matching.options import compare
from omsfast.runtime.dask import Client, fill_by_blocks
from omsfast.runtime.memory import Array, aligned, require_memory


def cdist(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    out: Array | None = None,
    client: Client | None = None,
    **options: Any,
) -> Array:
    """The OMS distance from every item of `X` to every item of `Y`.

    Args:
        X, Y: Features of shape (items, ..., orientations), of any real dtype and layout.
        substeps: Try this many angles per orientation step, by interpolation; 1 by default.
        mirror: Also try flipping left to right before the turn.
        max_angle: Allow only turns within this many degrees; 0 is the Euclidean distance.
        period: Degrees that a ring spans: 180, or 360 for signed features.
        scale_shifts: Also slide raw Gabor features up to this many scales, and compare their logs.
        bank: The bank that made them, if its `low` and `high` are not the default ones.
        orientations: The ring size. Flat rows and the shape (items, 2, orientations) need it.
        squared: Return squared distances.
        out: A C-ordered float32 array to fill, such as a memory map.
        client: A Dask client, whose workers compute the blocks.
        n_jobs: The most threads to use; all by default.

    Returns:
        float32 of shape (len(X), len(Y)), within 1e-4 relative of float64 arithmetic. If `X`
        equals `Y`, it is exactly symmetric.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.cdist(X[:1], X, orientations=4)
        array([[0., 2., 6.]], dtype=float32)
    """
    return _matrix(X, Y, False, out, client, options)


def pdist(
    X: ArrayLike,
    *,
    out: Array | None = None,
    client: Client | None = None,
    **options: Any,
) -> Array:
    """The OMS distance of every pair i < j in `X`, condensed as in SciPy. Options as in `cdist`.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.pdist(X, orientations=4)
        array([2., 6., 4.], dtype=float32)
    """
    return _matrix(X, X, True, out, client, options)


def _matrix(
    X: ArrayLike,
    Y: ArrayLike,
    condensed: bool,
    out: Array | None,
    client: Client | None,
    options: dict[str, Any],
) -> Array:
    comparison = compare(X, Y, ("X", "Y"), **options)
    first, second = comparison.first, comparison.second
    shape = (math.comb(len(first), 2),) if condensed else (len(first), len(second))
    result = _result(shape, out, first, second)
    if result.size == 0:
        return result
    symmetric = first is second or (
        first.item(0) == second.item(0) and np.array_equal(first, second)
    )
    if client is None:
        for number, slide in enumerate(comparison.slides):
            fill(slide.first, slide.second, comparison.measure, result, number > 0, symmetric)
    else:
        rows, columns = (side.reshape(len(side), *np.shape(X)[1:]) for side in (first, second))
        alone: dict[str, Any] = options | {"n_jobs": 1}
        fill_by_blocks(result, partial(cdist, **alone), rows, columns, client, symmetric)
    return result


def _result(shape: tuple[int, ...], out: Array | None, *inputs: Array) -> Array:
    if out is None:
        on_disk = f"out=numpy.lib.format.open_memmap(path, 'w+', 'float32', {shape})"
        require_memory(4 * math.prod(shape), "the matrix", f"write it to disk with {on_disk}")
        return aligned(shape, np.float32)
    fits = isinstance(out, np.ndarray) and out.shape == shape and out.dtype == np.float32
    if not (fits and out.flags.carray):
        raise InputError(f"out must be a writable C-ordered float32 array of shape {shape}")
    if any(np.may_share_memory(out, rings) for rings in inputs):
        raise InputError("out must not overlap the features")
    return out
