"""Compare a listing with an index: which files it holds, and whose content has changed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from omsfast.errors import ImageError
from omsfast.images.checksums import checksum_of
from omsfast.index.ingest.job import Fate, Job, Report
from omsfast.index.ingest.labels import Labels
from omsfast.index.ingest.listing import UNLISTED, Listing, keys_of
from omsfast.index.ingest.masks import Masks
from omsfast.index.ingest.vanished import SourceFolders
from omsfast.index.storage import lookup
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.paths import Resolver
from omsfast.index.storage.rows import NOT_A_FILE, READING, FileFacts, Rows, to_bytes
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array
from omsfast.runtime.thread_pool import ThreadPool


class StoredFiles(NamedTuple):
    """The files of one segment. Each is a run of rows, and can have further runs."""

    rows: Rows  # without features
    lengths: Array  # of the runs
    heads: Rows  # the first row of each run
    keys: Array
    positions: Array  # in the listing

    def ids_of(self, chosen: Array) -> Array:
        """Of all the rows of the files that a mask chooses."""
        return self.rows.id[np.repeat(chosen, self.lengths)]


class Survey:
    """Reads the index and some files' bytes, and changes nothing.

    Attributes:
        fates: Of each listed file, so far as they are known.
        checksums: Of each listed file that was read; otherwise 0.
        unsettled: The segments that may need a change.
    """

    def __init__(self, snapshot: Snapshot, listing: Listing, job: Job, report: Report) -> None:
        self.snapshot = snapshot
        self.listing = listing
        self.job = job
        self.report = report
        self.labels = Labels(job.labels)
        self.masks = None if job.masks is None else Masks(job.masks)
        self.sources = SourceFolders(listing.sources)
        self.fates = np.zeros(len(listing), np.int8)
        self.checksums = np.zeros(len(listing), np.int64)
        self.unsettled: set[FileEntry] = set()
        self._resolver = Resolver()
        self._leave_out()
        self._compare()

    def files_in(self, entry: FileEntry, snapshot: Snapshot | None = None) -> StoredFiles:
        """Of the surveyed commit, or of a later one."""
        snapshot = snapshot or self.snapshot
        rows = snapshot.located(entry, snapshot.read(entry, features=False))
        rows = rows[rows.size != NOT_A_FILE]
        is_head = np.arange(len(rows)) == 0
        for column in (getattr(rows, name) for name in FileFacts._fields):
            is_head[1:] |= column[1:] != column[:-1]
        starts = np.flatnonzero(is_head)
        heads = rows[starts]
        keys = keys_of(self._resolver.all(heads))
        lengths = np.diff(starts, append=len(rows))
        return StoredFiles(rows, lengths, heads, keys, self.listing.positions_of(keys))

    def fates_of(self, files: StoredFiles) -> Array:
        """NEW stands for a file that is not listed."""
        is_listed = files.positions != UNLISTED
        fates = np.zeros(len(is_listed), np.int8)
        fates[is_listed] = self.fates[files.positions[is_listed]]
        return fates

    def needs_revision(self, files: StoredFiles) -> Array:
        """Which of these files are listed, and not quite as the index has them."""
        chosen = np.flatnonzero(~np.isin(self.fates_of(files), [Fate.NEW, Fate.LEFT_OUT]))
        heads = files.heads[chosen]
        positions = files.positions[chosen]
        differs = heads.stamp != self.listing.stamps[positions]
        differs |= self.fates[positions] == Fate.CHANGED
        differs |= (heads.reading < READING) & ((heads.mask == 0) | (self.masks is not None))
        if self.labels.has_table:
            labels = map(
                self.labels.of_indexed, heads.path.tolist(), heads.label.tolist(), strict=True
            )
            differs |= heads.label != np.array([*labels], bytes)
        if self.masks is not None:
            masks = (self.masks.of(self.listing[at].path) for at in positions.tolist())
            differs |= heads.mask != [mask.stamp if mask else 0 for mask in masks]
        result = np.zeros(len(files.heads), bool)
        result[chosen] = differs
        return result

    def outdated(self, revised: Snapshot) -> Iterator[tuple[int, Array]]:
        """The position and ids of each file that must be read again, in order of its first id."""
        wanted = [Fate.READ_AGAIN, Fate.CHANGED]
        if not any((self.fates == fate).any() for fate in wanted):
            return
        settled = set(self.snapshot.manifest.segments) - self.unsettled
        parts = []
        for entry in revised.manifest.segments:
            if entry not in settled:
                files = self.files_in(entry, revised)
                chosen = np.isin(self.fates_of(files), wanted)
                positions = np.repeat(files.positions[chosen], files.lengths[chosen])
                parts.append(np.array([positions, files.ids_of(chosen)], np.uint32))
        positions, ids = np.concatenate(parts, 1)
        parts.clear()
        order = np.argsort(positions, kind="stable")
        positions, starts, counts = np.unique(
            positions[order], return_index=True, return_counts=True
        )
        for at in np.argsort(ids[order[starts]]):
            own = order[starts[at] : starts[at] + counts[at]]
            yield int(positions[at]), ids[own].astype(np.int64)

    def read_checksums(self, positions: Array) -> None:
        """A file that cannot be read is skipped, and its rows stay as they are."""
        unread = positions[self.checksums[positions] == 0]
        files = ((at, self.listing[at].path) for at in map(int, unread))
        with ThreadPool(self.job.limits.threads) as pool:
            batches = pool.stream(lambda batch: [*map(_checksum, batch)], files, len(unread))
            results = (result for batch in batches for result in batch)
            for position, result in self.job.track(results, "Checking", len(unread)):
                if isinstance(result, str):
                    self.skip(position, result)
                else:
                    self.checksums[position] = result

    def skip(self, position: int, cause: str) -> None:
        if self.fates[position] != Fate.LEFT_OUT:
            self.fates[position] = Fate.LEFT_OUT
            self.report.skipped.append(ImageError(self.listing[position].path, cause))

    def _leave_out(self) -> None:
        for positions in self.listing.repeats():
            self.fates[positions] = Fate.LEFT_OUT
        if self.masks is not None:
            for position, file in enumerate(self.listing):
                if file.path in self.masks.paths:
                    self.fates[position] = Fate.LEFT_OUT
                elif self.masks.of(file.path) is None:
                    self.skip(position, self.masks.lack)

    def _compare(self) -> None:
        in_doubt = np.zeros(len(self.listing), bool)
        old_checksums = np.zeros(len(self.listing), np.int64)
        for entry in self._segments():
            files = self.files_in(entry)
            is_listed = files.positions != UNLISTED
            heads = files.heads[is_listed]
            positions = files.positions[is_listed]
            is_resized = heads.size != self.listing.sizes[positions]
            np.maximum.at(self.fates, positions, np.where(is_resized, Fate.CHANGED, Fate.UNCHANGED))
            doubted = (heads.stamp != self.listing.stamps[positions]) | self.job.rehash
            in_doubt[positions[doubted]] = True
            old_checksums[positions[doubted]] = heads.checksum[doubted]
            if (
                doubted.any()
                or (is_listed.any() and entry.home != str(self.snapshot.folder))
                or any(map(self.sources.hold, files.heads.path[~is_listed].tolist()))
                or self.needs_revision(files).any()
            ):
                self.unsettled.add(entry)
        in_doubt &= self.fates == Fate.UNCHANGED
        self.read_checksums(np.flatnonzero(in_doubt))
        is_changed = in_doubt & (old_checksums != 0) & (old_checksums != self.checksums)
        self.fates[is_changed & (self.fates != Fate.LEFT_OUT)] = Fate.CHANGED

    def _segments(self) -> list[FileEntry]:
        """Those that may hold a listed file, or a missing one under the sources."""
        if not lookup.is_worthwhile(self.snapshot, len(self.listing)):
            return list(self.snapshot.manifest.segments)
        return lookup.segments_with_paths(self.snapshot, {*self._spellings()})

    def _spellings(self) -> Iterator[bytes]:
        yield from self.sources.selection.spellings
        for file in self.listing:
            path = to_bytes(file.path)
            yield from (path, self._resolver(path))


def _checksum(file: tuple[int, str]) -> tuple[int, int | str]:
    """A file's position, and its checksum or why it has none."""
    position, path = file
    try:
        return position, checksum_of(path)
    except OSError as error:
        return position, str(error.strerror).lower()
