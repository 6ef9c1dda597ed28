"""Find the listed files whose content the index already holds under another path."""

from collections.abc import Iterable

import numpy as np
import xxhash

from omsfast.index.ingest.job import Fate
from omsfast.index.ingest.listing import UNLISTED
from omsfast.index.ingest.survey import StoredFiles, Survey
from omsfast.index.ingest.vanished import is_absent
from omsfast.index.storage import lookup
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.paths import split
from omsfast.index.storage.rows import to_bytes
from omsfast.runtime.memory import Array

# With this many rows for each arrival, reading the arrivals costs less than looking for every
# indexed file on the disk.
_FEW_ARRIVALS = 16

_DEPARTURE = np.dtype([("key", "S16"), ("checksum", np.int64), ("name", np.int32)])


class Renames:
    """Pairs departures with arrivals of the same content, and marks those as moved.

    A departure is an indexed file whose path is gone, or now holds something else. An arrival is
    a listed file whose path is new, or held something else.
    """

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._keys = np.empty(0, "S16")  # of the departures that are paired, sorted
        self._destinations = np.empty(0, np.int64)
        self._is_destination = np.zeros(0, bool)
        departures, sizes = self._departures()
        if len(departures):
            survey.read_checksums(self._arrivals(_is_among(survey.listing.sizes, sizes)))
            self._record(departures["key"], self._paired(departures))

    def __bool__(self) -> bool:
        return len(self._keys) > 0

    def destinations(self, files: StoredFiles) -> Array:
        """The position in the listing to which each of these has moved, or UNLISTED."""
        if len(self._keys) == 0:
            return np.full(len(files.keys), UNLISTED)
        places = np.searchsorted(self._keys, files.keys).clip(max=len(self._keys) - 1)
        return np.where(self._keys[places] == files.keys, self._destinations[places], UNLISTED)

    def is_destination(self, positions: Array) -> Array:
        if len(self._keys) == 0:
            return np.zeros(len(positions), bool)
        return self._is_destination[positions] & (positions != UNLISTED)

    def _arrivals(self, among: Array | bool = True) -> Array:
        fates = self._survey.fates
        return np.flatnonzero(((fates == Fate.NEW) | (fates == Fate.CHANGED)) & among)

    def _departures(self) -> tuple[Array, Array]:
        """Those that could be an arrival, in order of id; and the sizes that they have."""
        survey = self._survey
        arrivals = self._arrivals()
        manifest = survey.snapshot.manifest
        if len(arrivals) == 0 or manifest.count == 0:
            return np.empty(0, _DEPARTURE), np.empty(0, np.int64)
        if len(arrivals) * _FEW_ARRIVALS < manifest.count:
            survey.read_checksums(arrivals)
            column = "checksum"
            wanted = np.sort(survey.checksums[arrivals])
            segments = lookup.segments_with_checksums(survey.snapshot, wanted)
        else:
            column = "size"
            wanted = np.sort(survey.listing.sizes[arrivals])
            segments = list(manifest.segments)
        del arrivals
        found = bytearray()
        sizes: set[int] = set()
        for entry in segments:
            departures, own_sizes = self._departures_in(entry, column, wanted)
            found += departures.tobytes()
            sizes.update(own_sizes.tolist())
        return np.frombuffer(found, _DEPARTURE), np.array(sorted(sizes), np.int64)

    def _departures_in(self, entry: FileEntry, column: str, wanted: Array) -> tuple[Array, Array]:
        survey = self._survey
        if not _is_among(survey.snapshot.column(entry, column), wanted).any():
            return np.empty(0, _DEPARTURE), np.empty(0, np.int64)
        files = survey.files_in(entry)
        is_alike = _is_among(getattr(files.heads, column), wanted) & (files.heads.checksum != 0)
        has_left = is_alike & (survey.fates_of(files) == Fate.CHANGED)
        unlisted = is_alike & (files.positions == UNLISTED)
        paths = files.heads.path[unlisted].tolist()
        has_left[unlisted] = [is_absent(path) or survey.sources.is_respelt(path) for path in paths]
        heads = files.heads[has_left]
        if len(heads):
            survey.unsettled.add(entry)
        departures = np.empty(len(heads), _DEPARTURE)
        departures["key"] = files.keys[has_left]
        departures["checksum"] = heads.checksum
        departures["name"] = _name_hashes(heads.path.tolist())
        return departures, heads.size

    def _paired(self, departures: Array) -> Array:
        """Each one's destination. Among copies, files of one name pair up first, in their order."""
        survey = self._survey
        arrivals = self._arrivals(survey.checksums != 0)
        names = _name_hashes(to_bytes(survey.listing[at].path) for at in map(int, arrivals))
        destinations = np.full(len(departures), UNLISTED)
        # A file with rows in several segments departs once.
        is_free = np.zeros(len(departures), bool)
        is_free[np.unique(departures["key"], return_index=True)[1]] = True
        for by_name in True, False:
            own, theirs = _pairs(
                departures["checksum"][is_free] ^ (departures["name"][is_free] * by_name),
                survey.checksums[arrivals] ^ (names * by_name),
            )
            paired = np.flatnonzero(is_free)[own]
            destinations[paired] = arrivals[theirs]
            is_free[paired] = False
            arrivals = np.delete(arrivals, theirs)
            names = np.delete(names, theirs)
        return destinations

    def _record(self, keys: Array, destinations: Array) -> None:
        survey = self._survey
        order = np.argsort(keys)
        order = order[destinations[order] != UNLISTED]
        self._keys = keys[order]
        self._destinations = destinations[order]
        vacated = survey.listing.positions_of(self._keys)
        vacated = vacated[vacated != UNLISTED]
        # Whatever lies where a file used to is new, unless it has moved there too.
        survey.fates[vacated[survey.fates[vacated] == Fate.CHANGED]] = Fate.NEW
        survey.fates[self._destinations] = Fate.MOVED
        self._is_destination = survey.fates == Fate.MOVED


def _is_among(values: Array, ordered: Array) -> Array:
    """`np.isin` would sort both arrays at every call."""
    return ordered.take(ordered.searchsorted(values), mode="clip") == values


def _name_hashes(paths: Iterable[bytes]) -> Array:
    return np.fromiter((xxhash.xxh32_intdigest(split(path)[1]) >> 1 for path in paths), np.int32)


def _pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """The positions of pairs of equal values, each in one pair at most. It sorts both arrays."""
    first_order = np.argsort(first, kind="stable")
    second_order = np.argsort(second, kind="stable")
    first.sort()
    second.sort()
    # The nth copy of a value in one array goes with its nth copy in the other.
    places = np.arange(len(first))
    places -= np.searchsorted(first, first)
    places += np.searchsorted(second, first)
    is_paired = places < np.searchsorted(second, first, "right")
    return first_order[is_paired], second_order[places[is_paired]]
