"""Turn the tables that users have into small whole numbers."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from omsfast.errors import InputError, whole_number
from omsfast.runtime.memory import Array, frozen

Table = Any  # a 2-D array, a list of rows, or a pandas frame
Column = Any  # a 1-D array, a list, or a pandas series
Attributes = Sequence[int] | Array

MISSING = 0  # known values are coded from 1

_MOST_FRACTIONS = 32  # a column of fractions with more values than this is a measurement
_WIDEST_RANGE = 256  # whole numbers in such a range are their own codes, with no sorting


def code_table(table: Table, missing: Hashable, attributes: Attributes | None = None) -> Array:
    """int32 of shape (attributes, rows). Within an attribute, equal cells have equal codes."""
    if isinstance(missing, Collection) and not isinstance(missing, str | bytes):
        raise InputError(f"missing must be one value, not {missing!r}")
    is_frame = hasattr(table, "iloc")
    cells = table if is_frame else _as_array(table)
    if cells.ndim != 2 or len(cells) == 0:
        raise InputError(
            f"a table needs one or more rows of equal length, not the shape {cells.shape}"
        )
    rows, width = cells.shape
    positions = range(width) if attributes is None else _checked(attributes, width)
    if is_frame or not _is_numeric(cells):
        codes = np.empty((len(positions), rows), np.int32)
        coded = np.zeros(len(positions), bool)
    else:
        numbers = cells if attributes is None else cells[:, positions]
        codes, coded = _code_small_numbers(numbers, missing)
    for at in np.flatnonzero(~coded):
        position = positions[at]
        column = table.iloc[:, position].to_numpy() if is_frame else cells[:, position]
        name = repr(table.columns[position]) if is_frame else position
        codes[at] = _code_column(column, missing, f"column {name}")
    return frozen(codes, np.int32)


def code_decision(decision: Column, rows: int, missing: Hashable) -> Array:
    """int32 of shape (rows,)."""
    column = _as_array(decision)
    if column.shape != (rows,):
        raise InputError(
            f"the decision must hold one class for each of the {rows:,} rows, "
            f"not have the shape {column.shape}"
        )
    codes = _code_column(column, missing, "the decision")
    if codes.min() == MISSING:
        raise InputError(f"the decision of row {codes.argmin()} is missing; leave that row out")
    return frozen(codes, np.int32)


def _as_array(values: Any) -> Array:
    """Lists stay objects, because NumPy would turn a NaN among text into "nan"."""
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)  # masked cells become None
    return np.asarray(values, None if hasattr(values, "dtype") else object)


def _is_numeric(values: Array) -> bool:
    return values.dtype.kind in "buif"


def _checked(attributes: Attributes, width: int) -> list[int]:
    if np.ndim(attributes) != 1:
        raise InputError(f"attributes must be a list of column positions, not {attributes!r}")
    return [whole_number("an attribute's position", at, 0, width - 1) for at in attributes]


def _code_small_numbers(numbers: Array, missing: Hashable) -> tuple[Array, Array]:
    """All columns at once. Returns the codes, and the columns for which they are right."""
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int32)
    absent = np.isnan(numbers)
    if isinstance(missing, int | float | np.number):
        absent |= numbers == missing
    exact = ((whole == numbers) | absent).all(0)
    whole *= ~absent
    lowest = whole.min(0)
    narrow = whole.max(0).astype(np.int64) - lowest < _WIDEST_RANGE
    whole -= lowest - 1
    whole *= ~absent
    return np.ascontiguousarray(whole.T), exact & narrow


def _code_column(column: Array, missing: Hashable, name: str) -> Array:
    values, places = _distinct(column, name)
    known = np.array([not _is_missing(value, missing) for value in values])
    count = int(known.sum())
    cells = int(known[places].sum())
    if count > min(_MOST_FRACTIONS, max(2, cells // 2)) and any(
        _is_fraction(value) for value, is_known in zip(values, known, strict=True) if is_known
    ):
        raise InputError(
            f"{name} looks continuous ({count:,} values in {cells:,} cells), so it would tell "
            "rows apart by chance; pass it through discretise, or as text if it holds categories"
        )
    return np.where(known, known.cumsum(), MISSING)[places]


def _distinct(column: Array, name: str) -> tuple[list[Any], Array]:
    """The column's values, and each cell's place among them."""
    if _is_numeric(column):
        values, places = np.unique(column, return_inverse=True)
        return values.tolist(), places
    cells = column.tolist()
    try:
        place_of = {value: place for place, value in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise InputError(f"{name} must hold single values: {error}") from None
    return list(place_of), np.fromiter(map(place_of.__getitem__, cells), np.intp, len(cells))


def _is_missing(value: Any, missing: Hashable) -> bool:
    try:
        return bool(value is None or value != value or value == missing)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself
        return True


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and not value.is_integer()
