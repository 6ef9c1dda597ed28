"""Read one commit of an index."""

import functools
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from omsfast.errors import InputError, StorageError
from omsfast.features.records import as_records
from omsfast.index.storage import hdf5
from omsfast.index.storage.column_file import ColumnFile, MissingFileError, damaged
from omsfast.index.storage.entries import FileEntry, StoredFile
from omsfast.index.storage.manifest import Manifest
from omsfast.index.storage.paths import Move
from omsfast.index.storage.rows import COLUMNS, NO_FEATURES, Rows, dataset_of
from omsfast.runtime.memory import Array

MERGE_AT = 4  # a writer merges this many small segments

_WITNESSES = 8, 32  # segments, and rows of each


class Snapshot:
    """With `features=False`, rows come without their descriptors, which are then not read."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.moves: dict[str, Move] = {}  # by the index's earlier place

    def scan(self, locate: bool = True, features: bool = True) -> Iterator[Rows]:
        """All live rows in order of id, a segment at a time."""
        entries = self.manifest.segments
        # A writer keeps replacing the last few, so take them before a long scan lets it.
        last = {entry.file: self.read(entry, features) for entry in entries[-MERGE_AT:]}
        for entry in entries:
            rows = last.pop(entry.file) if entry.file in last else self.read(entry, features)
            yield self.located(entry, rows) if locate else rows

    def all_rows(self) -> Rows:
        return Rows.joined([*self.scan()] or [self.no_rows()])

    def no_rows(self, features: bool = True) -> Rows:
        return Rows.of(np.empty(0, self.manifest.settings.record_type if features else NO_FEATURES))

    def rows_with(
        self,
        ids: Array,
        read: Callable[[FileEntry], Rows | None] | None = None,
        features: bool = True,
    ) -> Rows:
        """The rows with these ids, in that order. Only their own parts of segments are read.

        Args:
            read: Gives whole segments to take the rows from instead, as from a cache, or None.
        """
        distinct = np.unique(ids)
        parts = []
        for entry, own in self.segments_of(distinct):
            whole = read(entry) if read else None
            if whole is None and entry.footer:
                rows = self._fetch(entry, self._positions(entry, own), features)
            else:
                rows = self.read(entry, features) if whole is None else whole
                rows = rows[_places(rows.id, own)]
            parts.append(self.located(entry, rows))
        found = Rows.joined(parts or [self.no_rows(features)])
        if len(found) < len(distinct):
            raise InputError(f"the index has no row with the id {np.setdiff1d(ids, found.id)[0]}")
        return found[np.searchsorted(distinct, ids)]

    def rows_at(self, positions: Array, features: bool = True) -> Rows:
        """The rows at these sorted positions among the live ones."""
        segments = self.manifest.segments
        starts = np.cumsum([0, *(entry.count for entry in segments)])
        bounds = np.searchsorted(positions, starts)
        parts = [self.no_rows(features)]
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            entry = segments[number]
            own = positions[bounds[number] : bounds[number + 1]] - starts[number]
            live = self._live_positions(entry)
            rows = self._fetch(entry, own if live is None else live[own], features)
            parts.append(self.located(entry, rows))
        return Rows.joined(parts)

    def live_ids(self, ids: Iterable[int]) -> Array:
        """Those of some ids that the index holds, sorted."""
        possible = np.array([id for id in ids if 0 <= id < self.manifest.next_id], np.int64)
        held = (
            own[np.isin(own, self.column(entry, "id"))]
            for entry, own in self.segments_of(np.unique(possible))
        )
        return np.concatenate([np.empty(0, np.int64), *held])

    def segments_of(self, ids: Array) -> Iterator[tuple[FileEntry, Array]]:
        """Each segment in whose range some of these sorted ids lie, and those ids."""
        firsts, stops = np.searchsorted(ids, self._id_ranges)
        for number in np.flatnonzero(stops > firsts).tolist():
            yield self.manifest.segments[number], ids[firsts[number] : stops[number]]

    def read(self, entry: FileEntry, features: bool = True) -> Rows:
        """A segment's live rows, with their paths as they were written."""
        rows = self._fetch(entry, None, features)
        return rows[~np.isin(rows.id, entry.removed_ids)] if entry.removed else rows

    def column(self, entry: FileEntry, name: str) -> Array:
        """One field of `Rows` other than the features, for a segment's live rows."""
        if not entry.footer:
            return vars(self.read(entry, features=False))[name]
        with self.open(entry) as file:
            return file.read(name, self._live_positions(entry))

    def located(self, entry: FileEntry, rows: Rows) -> Rows:
        """Rows of a segment, with their paths where the files lie now."""
        if entry.home == str(self.folder):
            return rows
        return self.move_from(entry.home).located(rows)

    def move_from(self, home: str) -> Move:
        if home not in self.moves:
            self.moves[home] = Move(home, str(self.folder), lambda: self._witnesses(home))
        return self.moves[home]

    def open(self, entry: StoredFile) -> ColumnFile:
        return ColumnFile(self._opened(entry), entry)

    def read_file(self, entry: StoredFile) -> bytes:
        with self._opened(entry) as file:
            data = file.read()
        if (len(data), zlib.crc32(data)) != (entry.size, entry.crc32):
            raise damaged(self.folder / entry.file, entry)
        return data

    def verify(self, verify_tree: Callable[[FileEntry], None]) -> None:
        faults = []
        for entry in self.manifest.entries:
            try:
                if isinstance(entry, FileEntry) and entry.arrays:
                    verify_tree(entry)
                else:
                    self.read_file(entry)
            except StorageError as fault:
                faults.append(fault)
        if faults:
            missing = any(isinstance(fault, MissingFileError) for fault in faults)
            raise (MissingFileError if missing else StorageError)("\n".join(map(str, faults)))

    @functools.cached_property
    def _id_ranges(self) -> Array:
        ranges = [(entry.first_id, entry.stop_id) for entry in self.manifest.segments]
        return np.array(ranges, np.int64).reshape(-1, 2).T

    def _fetch(self, entry: FileEntry, positions: Array | None, features: bool) -> Rows:
        """Stored rows, removed or not. A descriptor that was attached later is missing."""
        record_type = self.manifest.settings.record_type if features else NO_FEATURES
        descriptors = {dataset_of(name): name for name in record_type.names or ()}
        wanted = [*COLUMNS, *descriptors]
        if entry.footer:
            with self.open(entry) as file:
                stored = {name: file.read(name, positions) for name in wanted if name in file}
        else:  # as format 1 wrote it
            whole = hdf5.from_hdf5(self.read_file(entry))[0]
            chosen = slice(None) if positions is None else positions
            stored = {name: whole[name][chosen] for name in wanted if name in whole}
        values = {name: stored.pop(path) for path, name in descriptors.items() if path in stored}
        return Rows.of(as_records(values, len(stored["id"]), record_type), **stored)

    def _stored_ids(self, entry: FileEntry) -> Array:
        if entry.stop_id - entry.first_id == entry.rows:
            return np.arange(entry.first_id, entry.stop_id)
        if not entry.footer:
            return self._fetch(entry, None, features=False).id
        with self.open(entry) as file:
            return file.read("id")

    def _positions(self, entry: FileEntry, ids: Array) -> Array:
        """Where in a segment's file the live ones of these sorted ids are."""
        live = ids[~np.isin(ids, entry.removed_ids)] if entry.removed else ids
        return _places(self._stored_ids(entry), live)

    def _live_positions(self, entry: FileEntry) -> Array | None:
        if not entry.removed:
            return None
        return np.flatnonzero(~np.isin(self._stored_ids(entry), entry.removed_ids))

    def _witnesses(self, home: str) -> Rows:
        """Rows spread over the segments that were written there."""
        entries = [entry for entry in self.manifest.segments if entry.home == home]
        parts = [
            self._fetch(entries[at], _spread(entries[at].rows, _WITNESSES[1]), features=False)
            for at in _spread(len(entries), _WITNESSES[0])
        ]
        return Rows.joined(parts or [self.no_rows(features=False)])

    def _opened(self, entry: StoredFile) -> BinaryIO:
        path = self.folder / entry.file
        try:
            return path.open("rb")
        except FileNotFoundError:
            lost = [each.count for each in self.manifest.segments if each.file == entry.file]
            loss = f", with {lost[0]:,} rows of the index" if lost else entry.remedy
            raise MissingFileError(f"{path} is missing{loss}") from None


def _places(among: Array, ids: Array) -> Array:
    """The positions of those ids that are among some sorted ones."""
    places = np.searchsorted(among, ids).clip(max=len(among) - 1)
    return places[among[places] == ids]


def _spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)
