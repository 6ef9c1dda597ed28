"""Read chosen rows of chosen columns from an HDF5 file, and check only the bytes that are read.

A footer after HDF5's own bytes says where each chunk lies, and gives its CRC-32. With it, a row
costs a small part of what it would through h5py, whose lock also lets only one thread read.
"""

import json
import math
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from omsfast.errors import StorageError
from omsfast.index.storage.entries import StoredFile
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div

_FLETCHER_BYTES = 4  # HDF5's own checksum ends each chunk


class MissingFileError(StorageError):
    """Damage, unless a later commit has replaced the file."""


class Chunk(NamedTuple):
    offset: int
    size: int
    is_deflated: bool


class Column(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    chunk_rows: int
    chunks: list[Chunk]


def footer_for(data: memoryview, columns: dict[str, Column]) -> bytes:
    """A line of JSON that describes the columns, and then a table of all their chunks."""
    described = {}
    table: list[tuple[int, ...]] = []
    for name, column in columns.items():
        described[name] = column.dtype, column.shape, column.chunk_rows, len(table)
        for offset, size, is_deflated in column.chunks:
            content = data[offset : offset + size - _FLETCHER_BYTES]
            table.append((offset, len(content), is_deflated, zlib.crc32(content)))
    return json.dumps(described).encode() + b"\n" + np.array(table, "<i8").tobytes()


def damaged(path: Path, entry: StoredFile) -> StorageError:
    return StorageError(f"{path} is damaged: its checksum does not match{entry.remedy}")


class ColumnFile:
    """Reads from an open file, and closes it at the end of a `with` block."""

    def __init__(self, file: BinaryIO, entry: StoredFile) -> None:
        self._file = file
        self._entry = entry

    def __enter__(self) -> Self:
        size, checksum = self._entry.footer
        try:
            footer = self._bytes(self._entry.size - size, size, checksum)
        except BaseException:
            self._file.close()
            raise
        line, _, table = footer.partition(b"\n")
        self._columns = json.loads(line)
        self._chunks = np.frombuffer(table, "<i8").reshape(-1, 4)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def length(self, name: str) -> int:
        return int(self._columns[name][1][0])

    def read(self, name: str, positions: Array | None = None) -> Array:
        """A column, or its rows at these sorted positions."""
        dtype, shape, chunk_rows, first_chunk = self._columns[name]
        if positions is None:
            wanted = np.arange(ceil_div(shape[0], chunk_rows))
            return self._joined(first_chunk + wanted, dtype, chunk_rows, shape[1:])[: shape[0]]
        numbers, places = np.divmod(positions, chunk_rows)
        wanted = np.array(sorted(set(numbers.tolist())), np.int64)
        rows = self._joined(first_chunk + wanted, dtype, chunk_rows, shape[1:])
        return rows[wanted.searchsorted(numbers) * chunk_rows + places]

    def _joined(self, chunks: Array, dtype: str, chunk_rows: int, item: list[int]) -> Array:
        rows = np.empty((len(chunks) * chunk_rows, *item), dtype)
        memory = rows.reshape(-1).view(np.uint8).data
        step = chunk_rows * math.prod(item) * rows.itemsize
        for at, (offset, size, is_deflated, checksum) in enumerate(self._chunks[chunks].tolist()):
            data = self._bytes(offset, size, checksum)
            memory[at * step : (at + 1) * step] = zlib.decompress(data) if is_deflated else data
        return rows

    def _bytes(self, offset: int, size: int, checksum: int) -> bytes:
        self._file.seek(offset)
        data = self._file.read(size)
        if len(data) != size or zlib.crc32(data) != checksum:
            raise damaged(Path(self._file.name), self._entry)
        return data
