"""Which rows need a new layout, and the making of it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from omsfast.embedding.base import Embedding
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.layout_file import write_layout
from omsfast.index.storage.manifest import Manifest
from omsfast.index.storage.snapshot import Snapshot
from omsfast.runtime.memory import Array


class Span(NamedTuple):
    """Of ids."""

    first_id: int
    stop_id: int


def next_span(manifest: Manifest, least: int, most: int) -> Span | None:
    """That of a layout which has lost a quarter of its rows; else of new rows, once they are many.

    New rows take over the last layouts that are no larger, so that small ones do not pile up.
    """
    for entry in manifest.layouts:
        if 4 * entry.count < 3 * entry.rows:
            return Span(entry.first_id, entry.stop_id)
    kept = list(manifest.layouts)
    count = manifest.count - sum(entry.count for entry in kept)
    if count < least:
        return None
    while kept and kept[-1].count <= min(count, most - count):
        count += kept.pop().count
    return Span(kept[-1].stop_id if kept else 0, manifest.next_id)


def with_new_layout(
    snapshot: Snapshot, embedding: Embedding, span: Span, most: int, path: Path
) -> tuple[FileEntry, ...]:
    """Write one for a span, or for about `most` of its first rows. Returns all the layouts."""
    ids, points = _placed(snapshot, embedding, span, most)
    size, checksum, arrays = write_layout(path, embedding.lay_out(points, ids))
    extent = len(ids), int(ids[0]), int(ids[-1]) + 1
    new = FileEntry(path.name, size, checksum, *extent, home="", arrays=arrays)
    layouts = snapshot.manifest.layouts
    before = (entry for entry in layouts if entry.stop_id <= span.first_id)
    after = (entry for entry in layouts if entry.first_id >= span.stop_id)
    return *before, new, *after


def _placed(snapshot: Snapshot, embedding: Embedding, span: Span, most: int) -> tuple[Array, Array]:
    """A span that ends before the last row is taken whole, or else a gap would open."""
    is_open_ended = span.stop_id == snapshot.manifest.next_id
    ids: list[Array] = []
    points = []
    for entry in snapshot.manifest.segments:
        if entry.stop_id > span.first_id and entry.first_id < span.stop_id:
            rows = snapshot.read(entry)
            rows = rows[slice(*rows.id.searchsorted(span))]
            ids.append(rows.id)
            points.append(embedding.place(rows.features))
            if is_open_ended and sum(map(len, ids)) >= most:
                break
    return np.concatenate(ids), np.concatenate(points)
