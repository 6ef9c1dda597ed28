"""Write the distances between indexes to a file, block by block."""

import functools
import math
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from omsfast.embedding.base import SearchOptions
from omsfast.errors import InputError, TooLargeError
from omsfast.index.searcher import Searcher
from omsfast.index.storage import hdf5
from omsfast.index.storage.rows import to_bytes
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.tasks.export import all_names
from omsfast.runtime.dask import Client
from omsfast.runtime.files import replacing
from omsfast.runtime.memory import Array
from omsfast.tables.names import write_sidecars

_COLUMNS = 1 << 16  # compared at once


def write_distances(
    searcher: Searcher,
    other: Snapshot | None,
    path: Path,
    condensed: bool,
    memory: int,
    options: SearchOptions,
    client: Client | None = None,
    progress: Callable[[float], object] = lambda _: None,
) -> tuple[int, ...]:
    """The rows of one index against its own, or another's, under the first one's normaliser.

    Blocks take up to `memory` bytes. `progress` is told the share done. Returns the shape.
    """
    own = searcher.snapshot
    if other and other.manifest.settings.differs(own.manifest.settings):
        raise InputError(f"{own.folder} and {other.folder} were made with different features")
    count, width = own.manifest.count, (other or own).manifest.count
    shape = (math.comb(count, 2),) if condensed else (count, width)
    size = 4 * math.prod(shape)
    free = shutil.disk_usage(path.parent).free
    if size + 200 * (count + width) > free:
        raise TooLargeError(
            f"the matrix needs {size / 1e9:,.1f} GB, and {path.parent.resolve()} has "
            f"{free / 1e9:,.1f} GB free"
        )
    names = {kind: all_names(side) for kind, side in (("names", own), ("columns", other)) if side}
    embedding = searcher.embedding(options)
    first = searcher.points(embedding)
    second = searcher.points(embedding, other) if other else first
    matrix = functools.partial(embedding.matrix, client=client)
    done = 0
    with replacing(path) as partial:
        offset = (
            _start_npy(partial, shape)
            if path.suffix.lower() == ".npy"
            else _start_hdf5(partial, shape, names)
        )
        with partial.open("r+b") as file:
            file.seek(offset)
            for run in _runs(first, second, condensed, memory, matrix):
                done += file.write(run.data)
                progress(done / max(size, 1))
        write_sidecars(path, names["names"], names.get("columns"))
    return shape


def _runs(
    first: Array, second: Array, condensed: bool, memory: int, matrix: Callable[..., Array]
) -> Iterator[Array]:
    """The matrix in the file's order, in contiguous pieces."""
    height = min(max(1, memory // (8 * max(len(second), 1))), 1024)
    buffer = np.empty(min(height, len(first)) * len(second), np.float32)
    for top in range(0, len(first), height):
        band = first[top : top + height]
        columns = second[top:] if condensed else second
        block = buffer[: len(band) * len(columns)].reshape(len(band), len(columns))
        if len(columns) <= _COLUMNS:
            matrix(band, columns, out=block)
        else:
            for left in range(0, len(columns), _COLUMNS):
                block[:, left : left + _COLUMNS] = matrix(band, columns[left : left + _COLUMNS])
        yield from (row[i + 1 :] for i, row in enumerate(block)) if condensed else [block.ravel()]


def _start_npy(path: Path, shape: tuple[int, ...]) -> int:
    with path.open("wb") as file:
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        return file.tell()


def _start_hdf5(path: Path, shape: tuple[int, ...], names: dict[str, list[str]]) -> int:
    texts = {
        "column_names" if kind == "columns" else kind: np.array([*map(to_bytes, column)], bytes)
        for kind, column in names.items()
    }
    offsets = hdf5.reserve(
        path,
        {
            **{name: (a.shape, a.dtype) for name, a in texts.items()},
            "distances": (shape, np.float32),
        },
    )
    with path.open("r+b") as file:
        for name, array in texts.items():
            file.seek(offsets[name])
            file.write(array.tobytes())
    return offsets["distances"]
