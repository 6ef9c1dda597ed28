"""What searches have made of an index's files, kept from query to query and commit to commit."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Literal

import cachetools

from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.manifest import Manifest
from omsfast.runtime.memory import fits_easily

Kind = Literal["rows", "points", "images", "layout", "model"]

_TEXTURE_SEGMENTS = 16  # of up to 6 MB: the rows that no layout covers, and recent hits' ones
_PHOTO_SEGMENTS = 2  # of up to 50 MB
_NUMBERED_SEGMENTS = 1024  # whose rows' images are numbered, in 16 bytes a row


class ReadCache:
    def __init__(self, manifest: Manifest, previous: "ReadCache | None") -> None:
        self._manifest = manifest
        self._lock = threading.Lock()
        segments = _TEXTURE_SEGMENTS
        if manifest.settings.scheme.always_fused:  # a query with other weights scans them all
            whole = fits_easily(2 * sum(entry.size for entry in manifest.segments))
            segments = max(len(manifest.segments) * whole, _PHOTO_SEGMENTS)
        room = {
            "rows": segments,
            "points": segments,
            "images": _NUMBERED_SEGMENTS,
            "layout": len(manifest.layouts),
            "model": 1,
        }
        self._kept: dict[str, cachetools.LRUCache[tuple[FileEntry, Hashable], Any]] = {
            kind: cachetools.LRUCache(max(size, 1)) for kind, size in room.items()
        }
        if previous and previous._manifest.settings == manifest.settings:
            self._inherit(previous)

    def peek(self, entry: FileEntry, kind: Kind, variant: Hashable = None) -> Any:
        """None unless it is kept."""
        with self._lock:
            return self._kept[kind].get((entry, variant))

    def get[Value](
        self, entry: FileEntry, kind: Kind, make: Callable[[], Value], variant: Hashable = None
    ) -> Value:
        value: Value | None = self.peek(entry, kind, variant)
        if value is None:
            value = make()
            with self._lock:
                self._kept[kind][entry, variant] = value
        return value

    def _inherit(self, previous: "ReadCache") -> None:
        entries = set(self._manifest.entries)
        normaliser = self._manifest.normaliser
        placed_alike = normaliser == previous._manifest.normaliser and (
            normaliser is not None or not self._manifest.settings.normalised
        )
        with previous._lock:
            for kind, kept in previous._kept.items():
                if kind != "points" or placed_alike:
                    self._kept[kind].update(each for each in kept.items() if each[0][0] in entries)
