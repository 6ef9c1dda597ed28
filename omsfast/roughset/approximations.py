"""Indiscernibility, approximations, the positive region and dependency.

Every function takes `attributes`, the positions of the columns to look at (all by default), and
`missing`, a value that marks a missing cell as None and NaN do.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.roughset.coding import MISSING, Attributes, Column, Table, code_table
from omsfast.roughset.equivalence import partition
from omsfast.roughset.pairs import differ
from omsfast.roughset.relation import relation_of, unrivalled
from omsfast.runtime.memory import Array

_SIDES: list[Any] = [object(), object()]  # as classes, these can equal no marker of missing values


def classes(
    table: Table, attributes: Attributes | None = None, *, missing: Hashable = None
) -> list[Array]:
    """The indiscernibility classes of a complete table: row numbers, in order of appearance.

    >>> classes([["a"], ["b"], ["a"]])
    [array([0, 2]), array([1])]
    """
    codes = code_table(table, missing, attributes)
    if (incomplete := (codes == MISSING).any(0)).any():
        raise InputError(
            f"row {incomplete.argmax()} has a missing value, so the rows fall into no classes; "
            "ask for a row's tolerance_class"
        )
    labels, _ = partition(codes, list(range(len(codes))), (codes.max(1) + 1).tolist())
    ends = np.bincount(labels.view(np.int64)).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def tolerance_class(
    table: Table, row: int, attributes: Attributes | None = None, *, missing: Hashable = None
) -> Array:
    """The numbers of the rows that no known value tells from `row`, itself included.

    >>> tolerance_class([["a"], ["b"], [None]], 0)
    array([0, 2])
    """
    codes = code_table(table, missing, attributes)
    row = whole_number("row", row, 0, codes.shape[1] - 1)
    return np.flatnonzero(~differ(codes, codes[:, [row]]).any(0))


def positive_region(
    table: Table,
    decision: Column,
    attributes: Attributes | None = None,
    *,
    missing: Hashable = None,
    n_jobs: int | None = None,
) -> Array:
    """A mask of the rows that can be told from every row of another class.

    >>> positive_region([["a"], ["a"], ["b"]], ["yes", "no", "no"])
    array([False, False,  True])
    """
    return unrivalled(relation_of(table, decision, missing, n_jobs, attributes))


def dependency(
    table: Table,
    decision: Column,
    attributes: Attributes | None = None,
    *,
    missing: Hashable = None,
    n_jobs: int | None = None,
) -> float:
    """The share of the rows that lie in the positive region, from 0 to 1.

    >>> dependency([["a"], ["a"], ["b"], ["c"]], ["yes", "no", "no", "yes"])
    0.5
    """
    region = positive_region(table, decision, attributes, missing=missing, n_jobs=n_jobs)
    return float(region.mean())


def lower_approximation(
    table: Table,
    concept: Column,
    attributes: Attributes | None = None,
    *,
    missing: Hashable = None,
    n_jobs: int | None = None,
) -> Array:
    """A mask of the rows that surely belong to `concept`, which is a mask of rows too.

    >>> lower_approximation([["a"], ["a"], ["b"]], [True, False, True])
    array([False, False,  True])
    """
    inside = _as_mask(concept)
    sides = np.where(inside, *_SIDES)
    return inside & positive_region(table, sides, attributes, missing=missing, n_jobs=n_jobs)


def upper_approximation(
    table: Table,
    concept: Column,
    attributes: Attributes | None = None,
    *,
    missing: Hashable = None,
    n_jobs: int | None = None,
) -> Array:
    """A mask of the rows that may belong to `concept`, which is a mask of rows too.

    >>> upper_approximation([["a"], ["a"], ["b"]], [True, False, False])
    array([ True,  True, False])
    """
    outside = ~_as_mask(concept)
    return ~lower_approximation(table, outside, attributes, missing=missing, n_jobs=n_jobs)


def _as_mask(concept: Column) -> Array:
    mask = np.asarray(concept)
    if mask.dtype != bool:
        raise InputError(f"a concept must be True or False for each row, not {mask.dtype}")
    return mask
