"""Read one commit of an index."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from omsfast.errors import InputError, StorageError
from omsfast.index.storage import hdf5
from omsfast.index.storage.manifest import FileEntry, Manifest
from omsfast.index.storage.paths import relocated
from omsfast.index.storage.rows import Rows
from omsfast.runtime.memory import Array

MERGE_AT = 4  # a writer merges this many small segments


class MissingFileError(StorageError):
    """Damage, unless a later commit has replaced the file."""


class Snapshot:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    def read(self, entry: FileEntry) -> Rows:
        """A segment's live rows, with their paths as they were written."""
        rows = hdf5.decode(self.read_file(entry), self.manifest.settings.record_type)
        return rows[~np.isin(rows.id, entry.removed_ids)] if entry.removed else rows

    def read_file(self, entry: FileEntry) -> bytes:
        path = self.folder / entry.file
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            lost = "the trained model" if entry == self.manifest.model else f"{entry.count:,} rows"
            raise MissingFileError(f"{path} is missing, with {lost} of the index") from None
        if (len(data), zlib.crc32(data)) != (entry.size, entry.crc32):
            raise StorageError(f"{path} is damaged: its checksum does not match")
        return data

    def located(self, entry: FileEntry, rows: Rows) -> Rows:
        return relocated(rows, entry.home, str(self.folder))

    def scan(self, locate: bool = True) -> Iterator[Rows]:
        """All live rows in order of id, a segment at a time."""
        entries = self.manifest.segments
        # A writer keeps replacing the last few, so take them before a long scan lets it.
        last = {entry.file: self.read(entry) for entry in entries[-MERGE_AT:]}
        for entry in entries:
            rows = last.pop(entry.file) if entry.file in last else self.read(entry)
            yield self.located(entry, rows) if locate else rows

    def verify(self, verify_layout: Callable[[FileEntry], None]) -> None:
        faults = []
        for entry in self.manifest.entries:
            try:
                verify_layout(entry) if entry.arrays else self.read_file(entry)
            except StorageError as fault:
                faults.append(fault)
        if faults:
            missing = any(isinstance(fault, MissingFileError) for fault in faults)
            raise (MissingFileError if missing else StorageError)("\n".join(map(str, faults)))

    def all_rows(self) -> Rows:
        return Rows.joined([*self.scan()] or [self.no_rows()])

    def no_rows(self) -> Rows:
        return Rows.of(np.empty(0, self.manifest.settings.record_type))

    def rows_with(self, ids: Array, read: Callable[[FileEntry], Rows] | None = None) -> Rows:
        """The rows with these ids, in that order. `read` stands in for this snapshot's own."""
        distinct, parts = np.unique(ids), [self.no_rows()]
        for entry in self.manifest.segments:
            if len(own := entry.own(distinct)):
                rows = (read or self.read)(entry)
                places = np.searchsorted(rows.id, own).clip(max=len(rows) - 1)
                parts.append(self.located(entry, rows[places[rows.id[places] == own]]))
        found = Rows.joined(parts)
        if len(found) < len(distinct):
            raise InputError(f"the index has no row with the id {np.setdiff1d(ids, found.id)[0]}")
        return found[np.searchsorted(distinct, ids)]

    def rows_at(self, positions: Array) -> Rows:
        """The rows at these sorted positions among the live ones. Only their segments are read."""
        parts, start = [self.no_rows()], 0
        for entry in self.manifest.segments:
            first, stop = np.searchsorted(positions, [start, start + entry.count])
            if stop > first:
                parts.append(self.located(entry, self.read(entry)[positions[first:stop] - start]))
            start += entry.count
        return Rows.joined(parts)
