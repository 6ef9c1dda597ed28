"""A layout on disk: mapped, not read, and checked block by block as searches touch it.

A *layout* holds the points of a run of rows, arranged for searching: a tree of rings, or the
sketch of fused points. It is derived from the segments, so it can always be made again.
"""

import functools
import mmap
import zlib
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from omsfast.embedding.base import Layout
from omsfast.embedding.sketch import Sketch
from omsfast.errors import StorageError
from omsfast.index.storage import hdf5
from omsfast.index.storage.column_file import MissingFileError
from omsfast.index.storage.entries import FileEntry
from omsfast.matching.kernels.packing import LEAF, PANELS_PER_LEAF
from omsfast.runtime.files import replacing
from omsfast.runtime.memory import Array
from omsfast.runtime.rounding import ceil_div
from omsfast.search.pruning import search_tree
from omsfast.search.subset import Subset
from omsfast.search.tree import BULK, Tree

_ALIGNMENT = 4096
_RELEASED_FROM = 1 << 22  # bytes that one search has read for the first time


class LayoutFile:
    """Its bulky arrays have a checksum for each block. One more covers all the other arrays."""

    FIELDS: ClassVar[Any]  # the kind of named tuple that it holds
    BULK: ClassVar[dict[str, int]]  # the length of a block in each of those arrays
    POINTS: ClassVar[str]  # the one that has a point for each row

    @classmethod
    def write(cls, path: Path, layout: Layout) -> tuple[int, int, dict[str, Any]]:
        """Returns the file's size, the checksum of its small arrays, and where each array lies."""
        arrays = layout._asdict()
        blocks = range(ceil_div(len(layout.rows), cls.BULK[cls.POINTS]))
        checksums = [[cls._checksum(arrays, name, block) for block in blocks] for name in cls.BULK]
        arrays["checksums"] = np.array(checksums, np.uint32)
        with replacing(path) as partial:
            shapes = {name: (array.shape, array.dtype) for name, array in arrays.items()}
            offsets = hdf5.reserve(partial, shapes, _ALIGNMENT)
            with partial.open("r+b") as file:
                for name, array in arrays.items():
                    file.seek(offsets[name])
                    file.write(array.data)
        places = {name: [offsets[name], a.dtype.str, list(a.shape)] for name, a in arrays.items()}
        return path.stat().st_size, cls._small_checksum(arrays), places

    def __init__(self, folder: Path, entry: FileEntry) -> None:
        self._path = folder / entry.file
        self._entry = entry
        try:
            with self._path.open("rb") as file:
                self._require(file.seek(0, 2) == entry.size)
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            raise MissingFileError(
                f"{self._path} is missing; `omsfast compact` makes it again"
            ) from None
        self._arrays = {
            name: np.ndarray(shape, dtype, self._map, offset)
            for name, (offset, dtype, shape) in entry.arrays.items()
        }
        self._require(self._small_checksum(self._arrays) == entry.crc32)
        self._layout = self.FIELDS(*(self._arrays[name] for name in self.FIELDS._fields))
        self._checked = np.zeros(self._arrays["checksums"].shape, bool)

    def search(self, search: Any, subset: Subset | None) -> None:
        """Add its hits to a search of the kind that its embedding makes."""
        raise NotImplementedError

    def subset(self, ids: Array) -> Subset:
        """The live rows among some distinct ids in this file's range."""
        positions = self._positions.take(ids - self._entry.first_id)
        return Subset(positions[positions >= 0], len(self._layout.rows))

    def points_with(self, ids: Array) -> Array:
        return self._points_at(self._positions.take(ids - self._entry.first_id))

    def verify(self) -> None:
        self._check(np.ones_like(self._checked))

    def _points_at(self, positions: Array) -> Array:
        read = np.zeros_like(self._checked)
        read[list(self.BULK).index(self.POINTS), positions // self.BULK[self.POINTS]] = True
        self._check(read)
        return self._arrays[self.POINTS].take(positions, 0)

    @functools.cached_property
    def _positions(self) -> Array:
        """For each id in this file's range, where its row lies; -1 if it is not live."""
        entry = self._entry
        positions = np.full(entry.stop_id - entry.first_id, -1, np.int32)
        positions[self._layout.rows - entry.first_id] = np.arange(entry.rows, dtype=np.int32)
        positions[entry.removed_ids - entry.first_id] = -1
        return positions

    @functools.cached_property
    def _live(self) -> Subset | None:
        if not self._entry.removed:
            return None
        return Subset(self._positions[self._positions >= 0], self._entry.rows)

    def _check(self, read: Array) -> None:
        """`read` flags blocks, as the checksums are arranged."""
        fresh = read & ~self._checked
        if not fresh.any():
            return
        size = 0
        for name, flags, checksums in zip(self.BULK, fresh, self._arrays["checksums"], strict=True):
            blocks = np.flatnonzero(flags)
            found = [self._checksum(self._arrays, name, block) for block in blocks.tolist()]
            self._require(found == checksums[blocks].tolist())
            size += self._arrays[name].nbytes * len(blocks) // len(flags)
        self._checked |= read
        if size > _RELEASED_FROM and hasattr(mmap, "MADV_DONTNEED"):
            # The system keeps these pages cached, but a one-off search need not hold them all.
            self._map.madvise(mmap.MADV_DONTNEED)

    def _require(self, is_whole: bool) -> None:
        if not is_whole:
            raise StorageError(f"{self._path} is damaged; `omsfast compact` makes it again")

    @classmethod
    def _checksum(cls, arrays: dict[str, Array], name: str, block: int) -> int:
        length = cls.BULK[name]
        return zlib.crc32(arrays[name][block * length : (block + 1) * length].data)

    @classmethod
    def _small_checksum(cls, arrays: dict[str, Array]) -> int:
        checksum = 0
        for name in sorted(arrays.keys() - cls.BULK.keys()):
            checksum = zlib.crc32(arrays[name].data, checksum)
        return checksum


class TreeFile(LayoutFile):
    FIELDS = Tree
    BULK: ClassVar = dict(zip(BULK, [PANELS_PER_LEAF, LEAF, 1], strict=True))
    POINTS = "rings"

    def search(self, search: Any, subset: Subset | None) -> None:
        self._check(search_tree(search, self._layout, subset or self._live))


class SketchFile(LayoutFile):
    FIELDS = Sketch
    BULK: ClassVar = {"points": 1}
    POINTS = "points"

    def search(self, search: Any, subset: Subset | None) -> None:
        search.scan_sketch(self._layout, subset or self._live, self._points_at)


def write_layout(path: Path, layout: Layout) -> tuple[int, int, dict[str, Any]]:
    return (TreeFile if isinstance(layout, Tree) else SketchFile).write(path, layout)


def open_layout(folder: Path, entry: FileEntry) -> LayoutFile:
    return (TreeFile if TreeFile.POINTS in entry.arrays else SketchFile)(folder, entry)
