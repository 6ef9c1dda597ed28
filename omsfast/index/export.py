"""All of an index's rows as one plain file."""

import itertools
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from omsfast.errors import InputError
from omsfast.index import segment
from omsfast.index.rows import Rows, items_of, to_text
from omsfast.index.searching import Searcher
from omsfast.index.settings import Settings
from omsfast.runtime.files import replacing, write_whole
from omsfast.tables.cells import write_csv
from omsfast.tables.names import row_name, sidecar

_STATISTICS = "mean", "deviation", "polarity"
_CSV_CHUNK = 4096


def export(searcher: Searcher, path: Path, normalised: bool, overwrite: bool) -> int:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path} must end in {' or '.join(WRITERS)}")
    for target in [path, sidecar(path)] if path.suffix.lower() == ".npy" else [path]:
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists; choose another name, or pass overwrite=True")
    rows = (
        replace(searcher.rows, gabor=searcher.features(searcher.snapshot, {}))
        if normalised
        else searcher.rows
    )
    WRITERS[path.suffix.lower()](path, rows, searcher.settings)
    return len(rows)


def names_of(rows: Rows, settings: Settings) -> list[str]:
    """A name for each row that no other has."""
    columns = rows.path.tolist(), rows.page.tolist(), rows.box.tolist()
    return [
        row_name(to_text(path), page, box if settings.recipe.tile and box[2] else None)
        for path, page, box in zip(*columns, strict=True)
    ]


def _hdf5(path: Path, rows: Rows, settings: Settings) -> None:
    columns = {name: getattr(rows, name) for name in ("id", "path", "page", "box", "label")}
    data = segment.to_hdf5(
        {**columns, "features": rows.gabor}, settings=json.dumps(settings.as_dict())
    )
    write_whole(path, data)


def _npz(path: Path, rows: Rows, settings: Settings) -> None:
    texts = {
        name: np.array([*map(to_text, getattr(rows, name).tolist())], str)
        for name in ("path", "label")
    }
    names = np.array(names_of(rows, settings), str)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            features=rows.gabor,
            names=names,
            id=rows.id,
            page=rows.page,
            box=rows.box,
            path=texts["path"],
            label=texts["label"],
        )


def _npy(path: Path, rows: Rows, settings: Settings) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.save(file, rows.gabor)
        write_csv(sidecar(path), ([name] for name in names_of(rows, settings)))


def _csv(path: Path, rows: Rows, settings: Settings) -> None:
    values = [
        f"scale{s}_{_STATISTICS[n]}_{r}" for s, n, r in np.ndindex(settings.recipe.bank.shape)
    ]
    header = ["id", "path", "page", "x", "y", "width", "height", "label", *values]
    write_csv(path, itertools.chain([header], _lines(rows)))


def _lines(rows: Rows) -> Iterator[list[object]]:
    for start in range(0, len(rows), _CSV_CHUNK):
        part = rows[start : start + _CSV_CHUNK]
        for item, values in zip(items_of(part), part.gabor, strict=True):
            yield [
                item.id,
                item.path,
                item.page,
                *(item.box or [None] * 4),
                item.label,
                *values.flat,
            ]


WRITERS: dict[str, Callable[[Path, Rows, Settings], None]] = {
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".npz": _npz,
    ".npy": _npy,
    ".csv": _csv,
}
