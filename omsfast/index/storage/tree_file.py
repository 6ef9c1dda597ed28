"""A search tree on disk: mapped, not read, and checked leaf by leaf as searches touch it."""

import functools
import mmap
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from omsfast.errors import StorageError
from omsfast.index.storage import hdf5
from omsfast.index.storage.column_file import MissingFileError
from omsfast.index.storage.entries import FileEntry
from omsfast.matching.kernels.packing import LEAF, PANELS_PER_LEAF
from omsfast.runtime.files import replacing
from omsfast.runtime.memory import Array
from omsfast.search.pruning import BULK, search_tree
from omsfast.search.subset import Subset
from omsfast.search.top_k import Search
from omsfast.search.tree import Tree

_PER_LEAF = {"panels": PANELS_PER_LEAF, "rings": LEAF, "cells": 1}
_ALIGNMENT = 4096


def write_tree(path: Path, tree: Tree) -> tuple[int, int, dict[str, Any]]:
    """Returns the file's size, the checksum of its small arrays, and where each array lies."""
    arrays = tree._asdict()
    arrays["checksums"] = np.array(
        [[_leaf_checksum(arrays, name, leaf) for leaf in range(len(tree.boxes))] for name in BULK],
        np.uint32,
    )
    with replacing(path) as partial:
        offsets = hdf5.reserve(
            partial, {name: (a.shape, a.dtype) for name, a in arrays.items()}, _ALIGNMENT
        )
        with partial.open("r+b") as file:
            for name, array in arrays.items():
                file.seek(offsets[name])
                file.write(array.data)
    places = {
        name: [offsets[name], array.dtype.str, list(array.shape)] for name, array in arrays.items()
    }
    return path.stat().st_size, _small_checksum(arrays), places


class TreeFile:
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
        self._require(_small_checksum(self._arrays) == entry.crc32)
        self._tree = Tree(*(self._arrays[name] for name in Tree._fields))
        self._checked = np.zeros(self._arrays["checksums"].shape, bool)

    def search(self, search: Search, subset: Subset | None) -> None:
        self._check(search_tree(search, self._tree, subset or self._live))

    def subset(self, ids: Array) -> Subset:
        """The live rows among some distinct ids in this file's range."""
        positions = self._positions.take(ids - self._entry.first_id)
        return Subset(positions[positions >= 0], len(self._tree.rows))

    def points_with(self, ids: Array) -> Array:
        positions = self._positions.take(ids - self._entry.first_id)
        read = np.zeros_like(self._checked)
        read[BULK.index("rings"), positions // LEAF] = True
        self._check(read)
        return self._tree.rings.take(positions, 0)

    @functools.cached_property
    def _positions(self) -> Array:
        """For each id in this file's range, where its row lies; -1 if it is not live."""
        entry, ids = self._entry, self._tree.rows
        positions = np.full(entry.stop_id - entry.first_id, -1, np.int32)
        positions[ids - entry.first_id] = np.arange(len(ids), dtype=np.int32)
        positions[entry.removed_ids - entry.first_id] = -1
        return positions

    @functools.cached_property
    def _live(self) -> Subset | None:
        if not self._entry.removed:
            return None
        return Subset(self._positions[self._positions >= 0], len(self._tree.rows))

    def verify(self) -> None:
        self._check(np.ones_like(self._checked))

    def _check(self, read: Array) -> None:
        fresh = np.argwhere(read & ~self._checked).tolist()
        for kind, leaf in fresh:
            self._require(
                _leaf_checksum(self._arrays, BULK[kind], leaf)
                == self._arrays["checksums"][kind, leaf]
            )
        self._checked |= read
        if fresh and hasattr(mmap, "MADV_DONTNEED"):
            # The system keeps these pages cached, but a one-off search need not hold them all.
            self._map.madvise(mmap.MADV_DONTNEED)

    def _require(self, whole: bool) -> None:
        if not whole:
            raise StorageError(f"{self._path} is damaged; `omsfast compact` makes it again")


def _leaf_checksum(arrays: dict[str, Array], name: str, leaf: int) -> int:
    return zlib.crc32(arrays[name][leaf * _PER_LEAF[name] : (leaf + 1) * _PER_LEAF[name]].data)


def _small_checksum(arrays: dict[str, Array]) -> int:
    checksum = 0
    for name in sorted(arrays.keys() - set(BULK)):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return checksum
