"""Rows to the bytes of an HDF5 file, and back. The only module that uses h5py.

Segments are built in memory, because HDF5 itself does not survive a full disk.
"""

import io
from dataclasses import fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from omsfast.features.records import as_records, by_name, is_present
from omsfast.index.storage.rows import Rows
from omsfast.runtime.memory import Array

_CHUNK_ROWS = 1024


def encode(rows: Rows) -> bytes:
    columns = {name: column for name, column in vars(rows).items() if name != "features"}
    for name, values in by_name(rows.features).items():
        columns[f"descriptors/{name}/values"] = values
        columns[f"descriptors/{name}/present"] = is_present(values).astype(np.uint8)
    return to_hdf5(columns)


def to_hdf5(columns: dict[str, Array], **attributes: str) -> bytes:
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs.update(attributes)
        for name, column in columns.items():
            chunked = {
                "chunks": (min(len(column), _CHUNK_ROWS), *column.shape[1:]),
                "fletcher32": True,
                "compression": "gzip" if column.dtype.kind == "S" else None,  # mostly padding
            }
            file.create_dataset(name, data=column, **(chunked if len(column) else {}))
    return buffer.getvalue()


def reserve(
    path: Path, arrays: dict[str, tuple[tuple[int, ...], Any]], alignment: int = 1
) -> dict[str, int]:
    """Make a file with room for arrays of these shapes and types, and say where each starts.

    The caller fills them by ordinary writes, so HDF5 itself writes only a small header.
    """
    offsets = {}
    with path.open("w+b") as raw, h5py.File(raw, "w", alignment_interval=alignment) as file:
        for name, (shape, dtype) in arrays.items():
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            dataset = file.create_dataset(name, shape, dtype, dcpl=early, fill_time="never")
            offsets[name] = dataset.id.get_offset() or 0
    return offsets


def decode(data: bytes, record_type: np.dtype[np.void]) -> Rows:
    """A descriptor that was attached after the segment was written is missing from its rows."""
    with h5py.File(io.BytesIO(data)) as file:
        columns = {f.name: file[f.name][...] for f in fields(Rows) if f.name != "features"}
        stored = {name: group["values"][...] for name, group in file["descriptors"].items()}
    return Rows(**columns, features=as_records(stored, len(columns["id"]), record_type))


def from_hdf5(data: bytes) -> tuple[dict[str, Array], dict[str, str]]:
    """What `to_hdf5` was given."""
    with h5py.File(io.BytesIO(data)) as file:
        return {name: dataset[...] for name, dataset in file.items()}, dict(file.attrs)
