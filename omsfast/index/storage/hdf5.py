"""Arrays to the bytes of an HDF5 file, and back. The only module that uses h5py.

Files are built in memory, because HDF5 itself does not survive a full disk. A search that reads
only through `column_file` never waits for h5py to load.
"""

import io
import math
import zlib
from pathlib import Path
from typing import Any

from omsfast.index.storage.column_file import Chunk, Column, footer_for
from omsfast.runtime.memory import Array

_CHUNK_BYTES = 1 << 14  # the least that is read to fetch one value


def to_hdf5(columns: dict[str, Array], **attributes: str) -> bytes:
    return _encoded(columns, attributes)[0].getvalue()


def with_footer(columns: dict[str, Array]) -> tuple[bytes, tuple[int, int]]:
    """A file that a `ColumnFile` can read, and its footer's size and checksum."""
    buffer, written = _encoded(columns, {})
    footer = footer_for(buffer.getbuffer(), written)
    return buffer.getvalue() + footer, (len(footer), zlib.crc32(footer))


def from_hdf5(data: bytes) -> tuple[dict[str, Array], dict[str, str]]:
    """What `to_hdf5` was given."""
    import h5py

    with h5py.File(io.BytesIO(data)) as file:
        names: list[str] = []
        file.visit(names.append)
        found = {name: file[name] for name in names}
        columns = {name: at[...] for name, at in found.items() if isinstance(at, h5py.Dataset)}
        return columns, dict(file.attrs)


def reserve(
    path: Path,
    arrays: dict[str, tuple[tuple[int, ...], Any]],
    alignment: int = 1,
    **attributes: str,
) -> dict[str, int]:
    """Make a file with room for arrays of these shapes and types, and say where each starts.

    The caller fills them by ordinary writes, so HDF5 itself writes only a small header.
    """
    import h5py

    offsets = {}
    with path.open("w+b") as raw, h5py.File(raw, "w", alignment_interval=alignment) as file:
        file.attrs.update(attributes)
        for name, (shape, dtype) in arrays.items():
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            dataset = file.create_dataset(name, shape, dtype, dcpl=early, fill_time="never")
            offsets[name] = dataset.id.get_offset() or 0
    return offsets


def _encoded(
    columns: dict[str, Array], attributes: dict[str, str]
) -> tuple[io.BytesIO, dict[str, Column]]:
    import h5py

    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        file.attrs.update(attributes)
        written = {name: _write(file, name, values) for name, values in columns.items()}
    return buffer, written


def _write(file: Any, name: str, values: Array) -> Column:
    if len(values) == 0:
        file.create_dataset(name, data=values)
        return Column(values.dtype.str, values.shape, 1, [])
    row_bytes = values.itemsize * math.prod(values.shape[1:])
    chunk_rows = min(max(_CHUNK_BYTES // row_bytes, 1), len(values))
    is_text = values.dtype.kind == "S"  # which is mostly padding and repeated folders
    dataset = file.create_dataset(
        name,
        data=values,
        chunks=(chunk_rows, *values.shape[1:]),
        fletcher32=True,
        compression=1 if is_text else None,
    )
    stored: list[Any] = []
    dataset.id.chunk_iter(stored.append)
    stored.sort(key=lambda chunk: chunk.chunk_offset)
    chunks = [Chunk(c.byte_offset, c.size, is_text and not c.filter_mask) for c in stored]
    return Column(values.dtype.str, values.shape, chunk_rows, chunks)
