"""A user's own features or matrix, with the names of its rows."""

import itertools
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.memory import Array
from omsfast.tables.cells import NAME_HEADINGS, Line, read_csv, without_row_numbers
from omsfast.tables.names import Directory, report_unmatched, sidecar, sidecars

_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|nan)", re.IGNORECASE
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Named(NamedTuple):
    path: Path
    values: Array
    rows: list[str]
    columns: list[str] | None

    def among(self, names: Sequence[str]) -> "Named":
        """Only the rows that stand for one of these names."""
        directory = Directory(names)
        found = np.array([directory.find(row) is not None for row in self.rows])
        if not found.any():
            raise InputError(f"no row of {self.path} names one of the images")
        report_unmatched(self.path, [*itertools.compress(self.rows, ~found)])
        return self._replace(
            values=self.values[found], rows=[*itertools.compress(self.rows, found)]
        )

    def positions(
        self, groups: Sequence[Sequence[str]], columns: bool = False, whole: bool = True
    ) -> list[Array]:
        """Where each name of each group is. With `whole`, every row or column must be used."""
        own = (self.columns or self.rows) if columns else self.rows
        kind = "column" if columns else "row"
        directory = Directory(own)
        users: dict[int, str] = {}
        found = {name: directory.find(name) for group in groups for name in group}
        for name, position in found.items():
            if position is None:
                raise InputError(f"{self.path} has no {kind} for {name}")
            if users.setdefault(position, name) != name:
                raise InputError(
                    f"{own[position]} in {self.path} could be {users[position]} or {name}"
                )
        if whole and len(users) < len(own):
            spare = own[min(set(range(len(own))) - users.keys())]
            raise InputError(
                f"{self.path} has a {kind} {spare} that is repeated, or is not among the items"
            )
        return [np.array([found[name] for name in group], np.intp) for group in groups]


def read_named(path: Path, matrix: bool, encoding: str | None = None) -> Named:
    """From .npz, from .npy and its list of names, or from a table with a name in each row."""
    if path.suffix.lower() in (".npy", ".npz"):
        named = _arrays(path, "matrix" if matrix else "features", encoding)
    else:
        named = _table(path, matrix, read_csv(path, encoding))
    shape = named.values.shape
    if named.values.dtype.kind not in "buif" or len(shape) < 2 or shape[0] != len(named.rows):
        raise InputError(
            f"{path} must hold a row of numbers for each of its {len(named.rows):,} names, not "
            f"{shape}"
        )
    if matrix and shape[1:] != (len(named.columns or named.rows),):
        raise InputError(
            f"{path} has the shape {shape}, but {len(named.columns or named.rows):,} names for "
            "its columns"
        )
    if not matrix and not (finite := np.isfinite(named.values).reshape(shape[0], -1).all(1)).all():
        raise InputError(f"{path}: the row of {named.rows[finite.argmin()]} holds NaN or infinity")
    return named


def _arrays(path: Path, key: str, encoding: str | None) -> Named:
    try:
        loaded = np.load(path, mmap_mode="r")
        if not isinstance(loaded, np.ndarray):
            with loaded:
                columns = _texts(loaded["column_names"]) if "column_names" in loaded else None
                return Named(path, loaded[key], _texts(loaded["names"]), columns)
    except KeyError:
        raise InputError(f"{path} must hold the arrays 'names' and {key!r}") from None
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as plain arrays: {error}") from None
    if not sidecar(path).exists():
        raise InputError(f"{path} needs its rows' names in {sidecar(path)}, one on each line")
    rows, columns = (
        [line.cells[0] for line in read_csv(each, encoding, "\t")] if each.exists() else []
        for each in sidecars(path)
    )
    return Named(path, loaded, rows, columns or None)


def _texts(names: Array) -> list[str]:
    return [os.fsdecode(name) if isinstance(name, bytes) else str(name) for name in names.tolist()]


def _table(path: Path, matrix: bool, lines: list[Line]) -> Named:
    start = next((at for at, line in enumerate(lines) if _is_data(line.cells, at, matrix)), None)
    if start is None:
        raise InputError(f"no row of {path} is a name followed by numbers")
    heading = lines[start - 1].cells if start else ["?"] * len(lines[0].cells)
    rows = lines[start:]
    if not matrix or rows[-1].cells[0] in (str(len(rows) - 1), str(len(rows))):
        heading, rows = without_row_numbers(heading, rows)
    # Only a word or a heading tells names from numbers, unless the user has put them first.
    named = [
        at
        for at in (0, -1)
        if heading[at].lower() in NAME_HEADINGS
        or sum(not _NUMBER.fullmatch(row.cells[at]) for row in rows) > len(rows) / 2
    ]
    if not named and (len(heading) < len(lines[0].cells) or NAME_HEADINGS & {*heading}):
        raise InputError(f"{path} numbers its rows; put the names first, and head them 'file'")
    names = [row.cells.pop(named[0] if named else 0) for row in rows]
    columns = heading[1:] if matrix and start and all(heading[1:]) else None
    return Named(path, _numbers(rows, path), names, columns)


def _is_data(cells: list[str], at: int, matrix: bool) -> bool:
    """A heading can hold numbers too: pandas' 0, 1, 2, or a matrix's names after a blank corner."""
    numbers = [*filter(_NUMBER.fullmatch, cells)]
    counts = numbers == [*map(str, range(len(numbers)))] and not at and "." not in cells[0]
    return bool(numbers and any(cells[1:]) and not counts and (cells[0] or not (matrix or at)))


def _numbers(rows: list[Line], path: Path) -> Array:
    values = np.empty((len(rows), len(rows[0].cells)))
    for row, (number, cells) in zip(values, rows, strict=True):
        try:
            row[:] = "\0".join(cells).replace(",", ".").replace("\N{MINUS SIGN}", "-").split("\0")
        except ValueError:
            cell = next((cell for cell in cells if not _NUMBER.fullmatch(cell)), "")
            raise InputError(
                f"{path}, line {number}: {cell!r} is not a plain number; "
                "a row must be a name followed by numbers"
            ) from None
    with_commas = [(number, cell) for number, cells in rows for cell in cells if "," in cell]
    with_points = any("." in cell for _, cells in rows for cell in cells)
    if with_commas and (with_points or all(_THOUSANDS.fullmatch(cell) for _, cell in with_commas)):
        number, cell = with_commas[0]
        raise InputError(
            f"{path}, line {number}: the comma in {cell} is ambiguous; "
            "save it with decimal points only"
        )
    return values
