"""The ids of each file of an index, in 24 bytes a row."""

from collections.abc import Iterable

import numpy as np

from omsfast.index.ingest.listing import keys_of
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.paths import Resolver
from omsfast.index.storage.rows import Rows
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array


class FileIds:
    """A file's rows need not be neighbours. Features under a name count as a file here."""

    def __init__(self, snapshot: Snapshot, segments: Iterable[FileEntry] | None = None) -> None:
        self._resolver = Resolver()
        keys = [keys_of([])]
        ids = [np.empty(0, np.int64)]
        for entry in snapshot.manifest.segments if segments is None else segments:
            rows = snapshot.located(entry, snapshot.read(entry, features=False))
            keys.append(keys_of(self._resolver.all(rows)))
            ids.append(rows.id)
        joined = np.concatenate(keys)
        keys.clear()
        order = np.argsort(joined, kind="stable")
        self._keys = joined[order]
        self._ids = np.concatenate(ids)[order]

    def __len__(self) -> int:
        """How many files there are."""
        return int(np.count_nonzero(self._keys[1:] != self._keys[:-1])) + bool(len(self._keys))

    def of(self, rows: Rows) -> dict[int, Array]:
        """For each of some rows whose file is here, by position, that file's sorted ids."""
        keys = keys_of(self._resolver.all(rows))
        starts = np.searchsorted(self._keys, keys)
        stops = np.searchsorted(self._keys, keys, "right")
        held = np.flatnonzero(stops > starts).tolist()
        return {at: self._ids[starts[at] : stops[at]] for at in held}
