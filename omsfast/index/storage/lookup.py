"""Find the segments that may hold a path, a folder or a checksum, without reading the others.

A lookup table is a sorted array of hashes, whose lowest bits number a segment. It speaks of
immutable files, so it is never out of date: a segment that no table covers is simply read.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
import xxhash

from omsfast.index.storage.column_file import ColumnFile
from omsfast.index.storage.entries import FileEntry, LookupEntry
from omsfast.index.storage.manifest import Manifest
from omsfast.index.storage.paths import Resolver, Selection, folders_above, split
from omsfast.index.storage.rows import NOT_A_FILE, Rows
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array

UNCOVERED_ROWS = 1 << 15  # fewer are quick to read

_MOST_SEGMENTS = 64  # in one table; a power of two
_SEGMENT_BITS = np.uint64(_MOST_SEGMENTS - 1)
_FENCE = 256  # every so many keys, one is repeated in a short array that is read whole


def is_worthwhile(snapshot: Snapshot, questions: int) -> bool:
    """Whether so few things are sought that most segments may hold none."""
    manifest = snapshot.manifest
    return bool(manifest.lookups) and questions < manifest.count // 64


def segments_with_paths(snapshot: Snapshot, paths: Collection[bytes]) -> list[FileEntry]:
    """Those that may hold one of these paths, or a file in one that ends in a separator."""
    if not paths:
        return []
    if not is_worthwhile(snapshot, len(paths)):
        return list(snapshot.manifest.segments)
    manifest = snapshot.manifest
    homes = {entry.home for entry in manifest.segments} | {each.home for each in manifest.lookups}
    moves = [snapshot.move_from(home) for home in homes - {str(snapshot.folder)}]
    earlier = [origin for move in moves for path in paths for origin in move.origins(path)]
    return _segments_with(snapshot, _hashes([*paths, *earlier]))


def segments_with_checksums(snapshot: Snapshot, checksums: Array) -> list[FileEntry]:
    if len(checksums) == 0:
        return []
    if not is_worthwhile(snapshot, len(checksums)):
        return list(snapshot.manifest.segments)
    return _segments_with(snapshot, checksums.view(np.uint64))


def selected_rows(snapshot: Snapshot, selection: Selection) -> Iterator[Rows]:
    """The rows that files, folders and names stand for, in order of id and without features."""
    for entry in segments_with_paths(snapshot, selection.spellings):
        rows = snapshot.located(entry, snapshot.read(entry, features=False))
        yield rows[selection.matches(rows)]


def next_table(manifest: Manifest) -> list[FileEntry]:
    """The segments that a new table should cover, if one is due.

    It takes over from tables that are no larger, so that there are never many.
    """
    live = {entry.file: entry for entry in manifest.segments}
    tables = [[live[name] for name in each.segments if name in live] for each in manifest.lookups]
    covered = {entry.file for table in tables for entry in table}
    chosen = [entry for entry in manifest.segments if entry.file not in covered]
    if sum(entry.rows for entry in chosen) < UNCOVERED_ROWS:
        return []
    for table in sorted(tables, key=len):
        if len(table) <= min(len(chosen), _MOST_SEGMENTS - len(chosen)):
            chosen += table
    return chosen[:_MOST_SEGMENTS]


def table_for(snapshot: Snapshot, segments: Sequence[FileEntry]) -> dict[str, Array]:
    resolver = Resolver()
    parts = []
    for number, entry in enumerate(segments):
        written = snapshot.read(entry, features=False)
        located = snapshot.located(entry, written)
        is_file = (written.size != NOT_A_FILE).tolist()
        paths: set[bytes] = set()
        for spelt in written.path.tolist(), located.path.tolist(), resolver.all(located):
            if not paths.issuperset(spelt):
                folders = {split(path)[0] for path, it in zip(spelt, is_file, strict=True) if it}
                paths.update(spelt, *map(folders_above, folders))
        checksums = np.unique(written.checksum[written.checksum != 0]).view(np.uint64)
        keys = np.concatenate([_hashes(paths), checksums])
        parts.append(keys & ~_SEGMENT_BITS | np.uint64(number))
    keys = np.sort(np.concatenate(parts))
    return {"keys": keys, "fences": keys[::_FENCE]}


def _hashes(paths: Iterable[bytes]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, paths), np.uint64)


def _segments_with(snapshot: Snapshot, hashes: Array) -> list[FileEntry]:
    wanted = np.unique(hashes & ~_SEGMENT_BITS)
    passed_over: set[str] = set()
    for table in snapshot.manifest.lookups:
        with snapshot.open(table) as file:
            passed_over |= set(table.segments) - _holders(file, table, wanted)
    return [entry for entry in snapshot.manifest.segments if entry.file not in passed_over]


def _holders(file: ColumnFile, table: LookupEntry, wanted: Array) -> set[str]:
    fences = file.read("fences")
    # The keys of one hash are too few to span more than two stretches between fences.
    ends = np.concatenate([wanted, wanted | _SEGMENT_BITS])
    stretches = np.array(sorted({*(fences[1:].searchsorted(ends, "right")).tolist()}))
    positions = (stretches[:, None] * _FENCE + np.arange(_FENCE)).ravel()
    keys = file.read("keys", positions[positions < file.length("keys")])
    starts = keys.searchsorted(wanted)
    stops = keys.searchsorted(wanted | _SEGMENT_BITS, "right")
    found = (keys[starts[at] : stops[at]] for at in np.flatnonzero(stops > starts))
    return {table.segments[number] for run in found for number in (run & _SEGMENT_BITS).tolist()}
