"""Full and condensed distance matrices."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from omsfast.errors import InputError
from omsfast.matching.kernels.matrix import fill, row_start
from omsfast.matching.options import Comparison, Measure, Options, compare
from omsfast.matching.zoom import Slide
from omsfast.runtime.dask import TASK_VALUES, Client, spread
from omsfast.runtime.memory import Array, aligned, frozen, require_memory

_TASK_SIDE = 2048


def cdist(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    out: Array | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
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
        float32 of shape (len(X), len(Y)), within 1e-4 relative of float64 arithmetic.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.cdist(X[:1], X, orientations=4)
        array([[0., 2., 6.]], dtype=float32)
    """
    comparison = compare(X, Y, ("X", "Y"), **options)
    return _matrix(comparison, (len(comparison.first), len(comparison.second)), out, client)


def pdist(
    X: ArrayLike,
    *,
    out: Array | None = None,
    client: Client | None = None,
    **options: Unpack[Options],
) -> Array:
    """The OMS distance of every pair i < j in `X`, condensed as in SciPy. Options as in `cdist`.

    Example:
        >>> X = [[1, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 7]]
        >>> omsfast.pdist(X, orientations=4)
        array([2., 6., 4.], dtype=float32)
    """
    comparison = compare(X, X, ("X", "X"), **options)
    return _matrix(comparison, (math.comb(len(comparison.first), 2),), out, client)


def _matrix(
    comparison: Comparison, shape: tuple[int, ...], out: Array | None, client: Client | None
) -> Array:
    result = _result(shape, out, comparison.first, comparison.second)
    if result.size:
        for number, slide in enumerate(comparison.slides):
            if client is None:
                fill(slide.first, slide.second, comparison.measure, result, keep_least=number > 0)
            else:
                _fill_with_dask(slide, comparison.measure, result, number > 0, client)
    return result


def _fill_with_dask(
    slide: Slide, measure: Measure, out: Array, keep_least: bool, client: Client
) -> None:
    count, condensed = len(slide.second), out.ndim == 1
    side = max(1, min(_TASK_SIDE, TASK_VALUES // slide.first[0].size))
    alone = replace(measure, threads=1)
    corners = [
        (top, left)
        for top in range(0, len(slide.first), side)
        for left in range(top if condensed else 0, count, side)
    ]
    tasks = (
        (slide.first[top : top + side], slide.second[left : left + side], alone)
        for top, left in corners
    )
    for (top, left), block in zip(corners, spread(client, _block, tasks), strict=True):
        for row, values in enumerate(block, top):
            first = max(left, row + 1) if condensed else left
            start = row_start(row, count, condensed) + first
            target = out.reshape(-1)[start : start + max(0, left + len(values) - first)]
            wanted = values[first - left :]
            target[:] = np.minimum(target, wanted) if keep_least else wanted


def _block(first: Array, second: Array, measure: Measure) -> Array:
    out = np.empty((len(first), len(second)), np.float32)
    fill(frozen(first), frozen(second), measure, out)
    return out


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
