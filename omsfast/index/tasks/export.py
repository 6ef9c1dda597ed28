"""All of an index's rows as one plain file."""

import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from omsfast.errors import InputError
from omsfast.index.searcher import Searcher
from omsfast.index.settings import Settings
from omsfast.index.storage import hdf5
from omsfast.index.storage.rows import Rows, items_of, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.files import replacing, write_whole
from omsfast.runtime.memory import Array
from omsfast.tables.cells import write_csv
from omsfast.tables.names import row_name, sidecars, write_sidecars

_CSV_CHUNK = 4096


class _Table(NamedTuple):
    rows: Rows
    descriptors: dict[str, Array]
    settings: Settings

    @property
    def lone(self) -> Array | None:
        """The features, where an index can have only one descriptor."""
        features = self.settings.as_features(self.descriptors)
        return None if isinstance(features, dict) else features

    def arrays(self) -> dict[str, Any]:
        """A photo's descriptors each have an array of their own."""
        places = {name: getattr(self.rows, name) for name in ("id", "page", "box")}
        if self.lone is not None:
            return places | {"features": self.lone}
        return places | {f"features_{name}": values for name, values in self.descriptors.items()}

    def flat(self, part: slice) -> Array:
        """The descriptors end to end."""
        chunks = [values[part] for values in self.descriptors.values()]
        return np.hstack([chunk.reshape(len(chunk), _size(chunk)) for chunk in chunks])


def export(searcher: Searcher, path: Path, normalised: bool, overwrite: bool) -> int:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} must end in {' or '.join(WRITERS)}")
    for target in path, *sidecars(path):
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists; choose another name, or pass overwrite=True")
    table = _Table(searcher.rows, searcher.descriptors(normalised), searcher.settings)
    WRITERS[path.suffix.lower()](path, table)
    return len(table.rows)


def names_of(rows: Rows, settings: Settings) -> list[str]:
    """A name for each row that no other has."""
    columns = rows.path.tolist(), rows.page.tolist(), rows.box.tolist()
    return [
        row_name(to_text(path), page, box if settings.recipe.tile and box[2] else None)
        for path, page, box in zip(*columns, strict=True)
    ]


def all_names(snapshot: Snapshot) -> list[str]:
    return [name for rows in snapshot.scan() for name in names_of(rows, snapshot.manifest.settings)]


def _hdf5(path: Path, table: _Table) -> None:
    columns = table.arrays() | {"path": table.rows.path, "label": table.rows.label}
    write_whole(path, hdf5.to_hdf5(columns, settings=json.dumps(table.settings.as_dict())))


def _npz(path: Path, table: _Table) -> None:
    texts = {
        name: [*map(to_text, getattr(table.rows, name).tolist())] for name in ("path", "label")
    }
    texts["names"] = names_of(table.rows, table.settings)
    columns: dict[str, Any] = table.arrays() | {
        name: np.array(column, str) for name, column in texts.items()
    }
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **columns)


def _npy(path: Path, table: _Table) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, table.flat(slice(None)) if table.lone is None else table.lone)
        write_sidecars(path, names_of(table.rows, table.settings))


def _csv(path: Path, table: _Table) -> None:
    header = ["id", "path", "page", "x", "y", "width", "height", "label"]
    own_names = table.settings.descriptors[table.settings.main].value_names
    if table.lone is not None and own_names:
        header += own_names
    else:
        header += [f"{name}_{n}" for name, a in table.descriptors.items() for n in range(_size(a))]
    write_csv(path, itertools.chain([header], _lines(table)))


def _lines(table: _Table) -> Iterator[list[object]]:
    for start in range(0, len(table.rows), _CSV_CHUNK):
        part = slice(start, start + _CSV_CHUNK)
        for item, values in zip(items_of(table.rows[part]), table.flat(part), strict=True):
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
