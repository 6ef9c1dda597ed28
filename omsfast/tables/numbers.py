"""A user's own features or matrix, with the names of its rows."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.runtime.memory import Array
from omsfast.tables.cells import Line, read_csv
from omsfast.tables.names import Directory, sidecar

_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|nan)", re.IGNORECASE
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Named(NamedTuple):
    path: Path
    values: Array
    rows: list[str]
    columns: list[str] | None

    def positions(self, groups: Sequence[Sequence[str]], columns: bool = False) -> list[Array]:
        """Where each name of each group is. Every row, or column, must be used by just one name."""
        own = (self.columns or self.rows) if columns else self.rows
        kind, directory = "column" if columns else "row", Directory(own)
        users: dict[int, str] = {}
        found = {name: directory.find(name) for group in groups for name in group}
        for name, position in found.items():
            if position is None:
                raise InputError(f"{self.path} has no {kind} for {name}")
            if users.setdefault(position, name) != name:
                raise InputError(
                    f"{own[position]} in {self.path} could be {users[position]} or {name}"
                )
        if len(users) < len(own):
            spare = own[min(set(range(len(own))) - users.keys())]
            raise InputError(
                f"{self.path} has a {kind} {spare} that is repeated, or is not among the items"
            )
        return [np.array([found[name] for name in group], np.intp) for group in groups]


def read_named(path: Path, matrix: bool) -> Named:
    """From .npz, from .npy and its list of names, or from a table with a name in each row."""
    suffix = path.suffix.lower()
    named = (
        _arrays(path, "matrix" if matrix else "features")
        if suffix in (".npy", ".npz")
        else _table(path, matrix)
    )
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


def _arrays(path: Path, key: str) -> Named:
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
    across = sidecar(path, "columns")
    return Named(path, loaded, _names(sidecar(path)), _names(across) if across.exists() else None)


def _texts(names: Array) -> list[str]:
    return (
        np.strings.decode(names, errors="surrogateescape").tolist()
        if names.dtype.kind == "S"
        else names.astype(str).tolist()
    )


def _names(path: Path) -> list[str]:
    return [line.cells[0] for line in read_csv(path, delimiters="\t")]


def _table(path: Path, matrix: bool) -> Named:
    lines = read_csv(path) if matrix else _names_first(read_csv(path))
    is_data = [bool(cells[0]) and any(map(_NUMBER.fullmatch, cells[1:])) for _, cells in lines]
    if not any(is_data):
        raise InputError(f"no row of {path} is a name followed by numbers")
    start = is_data.index(True)
    if lines[start].cells[1:] == [str(n) for n in range(len(lines[start].cells) - 1)] and not start:
        start += 1  # pandas heads columns with their numbers
    rows = lines[start:]
    columns = (
        lines[start - 1].cells[1:] if matrix and start and all(lines[start - 1].cells[1:]) else None
    )
    return Named(path, _numbers(rows, path), [cells[0] for _, cells in rows], columns)


def _names_first(lines: list[Line]) -> list[Line]:
    """They may come last. A first column of whole numbers without a heading is pandas' index."""
    *values, last = lines[-1].cells
    if not (values and last and all(map(_NUMBER.fullmatch, values))) or _NUMBER.fullmatch(last):
        return lines
    heading, *below = (cells[0] for _, cells in lines if cells[-1])  # a title ends sooner
    start = 1 if not heading and all(map(str.isdecimal, below)) else 0
    return [Line(number, [cells[-1], *cells[start:-1]]) for number, cells in lines]


def _numbers(rows: list[Line], path: Path) -> Array:
    for number, cells in rows:
        for cell in cells[1:]:
            if not _NUMBER.fullmatch(cell):
                raise InputError(
                    f"{path}, line {number}: {cell!r} is not a plain number; "
                    "a row must be a name followed by numbers"
                )
    with_commas = [(number, cell) for number, cells in rows for cell in cells[1:] if "," in cell]
    with_points = any("." in cell for _, cells in rows for cell in cells[1:])
    if with_commas and (with_points or all(_THOUSANDS.fullmatch(cell) for _, cell in with_commas)):
        number, cell = with_commas[0]
        raise InputError(
            f"{path}, line {number}: the comma in {cell} is ambiguous; "
            "save it with decimal points only"
        )
    plain = str.maketrans(",\N{MINUS SIGN}", ".-")
    return np.array([[float(cell.translate(plain)) for cell in cells[1:]] for _, cells in rows])
