"""Read one commit of an index."""

import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from omsfast.errors import StorageError
from omsfast.index import segment
from omsfast.index.manifest import Manifest, SegmentEntry
from omsfast.index.paths import relocated
from omsfast.index.rows import Rows
from omsfast.runtime.memory import Array

MERGE_AT = 4  # a writer merges this many small segments


class MissingFileError(StorageError):
    """Damage, unless a later commit has replaced the file."""


class Snapshot:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    def read(self, entry: SegmentEntry) -> Rows:
        """A segment's live rows, with their paths as they were written."""
        path = self.folder / entry.file
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            raise MissingFileError(
                f"{path} is missing, with {entry.count:,} rows of the index"
            ) from None
        if (len(data), zlib.crc32(data)) != (entry.size, entry.crc32):
            raise StorageError(f"{path} is damaged: its checksum does not match")
        rows = segment.decode(data)
        return rows[~np.isin(rows.id, entry.removed_ids)] if entry.removed else rows

    def located(self, entry: SegmentEntry, rows: Rows) -> Rows:
        return relocated(rows, entry.home, str(self.folder))

    def scan(self, locate: bool = True) -> Iterator[Rows]:
        """All live rows in order of id, a segment at a time."""
        entries = self.manifest.segments
        # A writer keeps replacing the last few, so take them before a long scan lets it.
        last = {entry.file: self.read(entry) for entry in entries[-MERGE_AT:]}
        for entry in entries:
            rows = last.pop(entry.file) if entry.file in last else self.read(entry)
            yield self.located(entry, rows) if locate else rows

    def verify(self, verify_layout: Callable[[SegmentEntry], None]) -> None:
        faults = []
        for entry in self.manifest.segments + self.manifest.layouts:
            try:
                verify_layout(entry) if entry.arrays else self.read(entry)
            except StorageError as fault:
                faults.append(fault)
        if faults:
            missing = any(isinstance(fault, MissingFileError) for fault in faults)
            raise (MissingFileError if missing else StorageError)("\n".join(map(str, faults)))

    def all_rows(self) -> Rows:
        return Rows.joined([*self.scan()] or [self.no_rows()])

    def no_rows(self) -> Rows:
        return Rows.of(self.manifest.settings.recipe.bank.shape)

    def rows_at(self, positions: Array) -> Rows:
        """The rows at these sorted positions among the live ones. Only their segments are read."""
        parts, start = [self.no_rows()], 0
        for entry in self.manifest.segments:
            first, stop = np.searchsorted(positions, [start, start + entry.count])
            if stop > first:
                parts.append(self.located(entry, self.read(entry)[positions[first:stop] - start]))
            start += entry.count
        return Rows.joined(parts)
