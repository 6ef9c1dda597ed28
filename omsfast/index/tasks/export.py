"""All of an index's rows as one plain file, written a segment at a time."""

import contextlib
import itertools
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.features.records import by_name
from omsfast.index.searcher import Searcher
from omsfast.index.settings import Settings
from omsfast.index.storage import hdf5
from omsfast.index.storage.rows import Rows, items_of, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.files import replacing
from omsfast.runtime.memory import Array
from omsfast.tables.cells import write_csv
from omsfast.tables.names import row_name, sidecars, write_sidecars


class _Part(NamedTuple):
    """One segment's rows, and their descriptors as they are to be written."""

    rows: Rows
    descriptors: dict[str, Array]
    settings: Settings

    @property
    def lone(self) -> Array | None:
        """The features, where an index can have only one descriptor."""
        features = self.settings.as_features(self.descriptors)
        return None if isinstance(features, dict) else features

    def arrays(self) -> dict[str, Array]:
        """Several descriptors each have an array of their own."""
        places = {name: getattr(self.rows, name) for name in ("id", "page", "box")}
        if self.lone is not None:
            return places | {"features": self.lone}
        return places | {f"features_{name}": values for name, values in self.descriptors.items()}

    def flat(self) -> Array:
        """The descriptors end to end."""
        return np.hstack([a.reshape(len(a), _size(a)) for a in self.descriptors.values()])


class _Table:
    def __init__(self, searcher: Searcher, normalised: bool) -> None:
        self.snapshot = searcher.snapshot
        self.count = self.snapshot.manifest.count
        self._embedding = searcher.embedding({}) if normalised else None
        self.empty = self._part(self.snapshot.no_rows())  # which shows each array's type

    def __iter__(self) -> Iterator[_Part]:
        return map(self._part, self.snapshot.scan())

    def shape_of(self, part: Array) -> tuple[int, ...]:
        return self.count, *part.shape[1:]

    def widths(self) -> dict[str, int]:
        """Enough bytes for any path, label and name."""
        widths = dict.fromkeys(("path", "label", "names"), 1)
        for rows in self.snapshot.scan(features=False):
            box = rows.box.max(0).tolist() if self.empty.settings.recipe.tile else None
            own = {"path": rows.path.itemsize, "label": rows.label.itemsize}
            own["names"] = own["path"] + len(row_name("", rows.page.max(), box))
            widths = {name: max(width, own[name]) for name, width in widths.items()}
        return widths

    def _part(self, rows: Rows) -> _Part:
        if (embedding := self._embedding) is None:
            descriptors = by_name(rows.features)
        else:
            descriptors = embedding.by_descriptor(embedding.place(rows.features))
        return _Part(rows, descriptors, self.snapshot.manifest.settings)


def export(searcher: Searcher, path: Path, normalised: bool, overwrite: bool) -> int:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} must end in {' or '.join(WRITERS)}")
    for target in path, *sidecars(path):
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists; choose another name, or pass overwrite=True")
    table = _Table(searcher, normalised)
    WRITERS[path.suffix.lower()](path, table)
    return table.count


def names_of(rows: Rows, settings: Settings) -> list[str]:
    """A name for each row that no other has."""
    columns = rows.path.tolist(), rows.page.tolist(), rows.box.tolist()
    return [
        row_name(to_text(path), page, box if settings.recipe.tile and box[2] else None)
        for path, page, box in zip(*columns, strict=True)
    ]


def all_names(snapshot: Snapshot) -> list[str]:
    return list(_each_name(snapshot))


def _each_name(snapshot: Snapshot) -> Iterator[str]:
    for rows in snapshot.scan(features=False):
        yield from names_of(rows, snapshot.manifest.settings)


def _hdf5(path: Path, table: _Table) -> None:
    widths = table.widths()

    def arrays(part: _Part) -> dict[str, Array]:
        texts = {n: getattr(part.rows, n).astype(f"S{widths[n]}") for n in ("path", "label")}
        return part.arrays() | texts

    types = {name: (table.shape_of(a), a.dtype) for name, a in arrays(table.empty).items()}
    with replacing(path) as partial:
        offsets = hdf5.reserve(partial, types, settings=json.dumps(table.empty.settings.as_dict()))
        with partial.open("r+b") as file:
            for part in table:
                for name, values in arrays(part).items():
                    file.seek(offsets[name])
                    offsets[name] += file.write(values.tobytes())


def _npz(path: Path, table: _Table) -> None:
    widths = table.widths()

    def arrays(part: _Part) -> dict[str, Array]:
        texts = {n: [*map(to_text, getattr(part.rows, n).tolist())] for n in ("path", "label")}
        texts["names"] = names_of(part.rows, part.settings)
        return part.arrays() | {n: np.array(text, f"U{widths[n]}") for n, text in texts.items()}

    # An archive takes one member at a time, so each array first grows in a file of its own.
    with replacing(path) as partial, contextlib.ExitStack() as stack:
        members = {}
        for name, values in arrays(table.empty).items():
            members[name] = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
            _start_npy(members[name], table.shape_of(values), values.dtype)
        for part in table:
            for name, values in arrays(part).items():
                members[name].write(values.tobytes())
        with zipfile.ZipFile(partial, "w") as archive:
            for name, member in members.items():
                with member, archive.open(f"{name}.npy", "w", force_zip64=True) as stored:
                    member.seek(0)
                    shutil.copyfileobj(member, stored)


def _npy(path: Path, table: _Table) -> None:
    def features(part: _Part) -> Array:
        return part.flat() if part.lone is None else part.lone

    with replacing(path) as partial, partial.open("wb") as file:
        empty = features(table.empty)
        _start_npy(file, table.shape_of(empty), empty.dtype)
        for part in table:
            file.write(features(part).tobytes())
        write_sidecars(path, _each_name(table.snapshot))


def _start_npy(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def _csv(path: Path, table: _Table) -> None:
    header = ["id", "path", "page", "x", "y", "width", "height", "label"]
    _, descriptors, settings = table.empty
    own_names = settings.descriptors[settings.main].value_names
    if table.empty.lone is not None and own_names:
        header += own_names
    else:
        header += [f"{name}_{n}" for name, a in descriptors.items() for n in range(_size(a))]
    write_csv(path, itertools.chain([header], _lines(table)))


def _lines(table: _Table) -> Iterator[list[object]]:
    for part in table:
        for item, values in zip(items_of(part.rows), part.flat(), strict=True):
            yield [item.id, item.path, item.page, *(item.box or [None] * 4), item.label, *values]


def _size(values: Array) -> int:
    return int(np.prod(values.shape[1:]))


WRITERS: dict[str, Callable[[Path, _Table], None]] = {
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".npz": _npz,
    ".npy": _npy,
    ".csv": _csv,
}
