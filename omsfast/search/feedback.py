"""Rank items by examples of what a user likes and does not like."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from omsfast.runtime.memory import Array

Matrix = Callable[[Array, Array], Array]

CANDIDATES = 128  # that are taken from around each liked example

_NEAREST_COUNTS = 3  # the power in the mean distance to a set of examples


class Examples(NamedTuple):
    liked: Array
    unliked: Array


def feedback_distances(matrix: Matrix, examples: Examples, candidates: Array) -> Array:
    """The distance to the liked, stretched by how near it comes to that to the unliked.

    A copy of an unliked example is infinitely far.
    """
    near = _distance_to_set(matrix, examples.liked, candidates)
    if len(examples.unliked):
        far = _distance_to_set(matrix, examples.unliked, candidates)
        near = np.where(far > 0, near * (2 * near / (near + far + 1e-30)), np.inf)
    return near.astype(np.float32)


def _distance_to_set(matrix: Matrix, examples: Array, candidates: Array) -> Array:
    """A mean in which the nearest example counts most; 0 for a copy of one."""
    distances = matrix(examples, candidates).astype(float)
    with np.errstate(divide="ignore", over="ignore"):
        return (distances**-_NEAREST_COUNTS).mean(0) ** (-1 / _NEAREST_COUNTS)
