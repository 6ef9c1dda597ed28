"""Join indexes of equal settings, in one commit and without reading an image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from omsfast.errors import InputError, StorageError
from omsfast.features.records import as_records, is_present, record_type
from omsfast.index.ingest.file_ids import FileIds
from omsfast.index.normaliser import settled
from omsfast.index.settings import Settings
from omsfast.index.storage import lookup
from omsfast.index.storage.column_file import MissingFileError
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.manifest import read_manifest
from omsfast.index.storage.paths import Resolver
from omsfast.index.storage.rows import NEW_ID, NOT_A_FILE, FileFacts, Rows, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer
from omsfast.runtime.memory import Array

LEFT_OUT = -1


@dataclass(frozen=True)
class Merged:
    """What became of one index's rows.

    Attributes:
        old_ids: Of all its rows, sorted.
        new_ids: Each one's id in the merged index, or -1 if a newer version of its file won.
        shared: How many of its rows were there already.
        replaced: How many rows of older versions of its files it has pushed out.
    """

    old_ids: Array
    new_ids: Array
    shared: int
    replaced: int


def joined_settings(folders: Sequence[Path]) -> Settings:
    """Those that the indexes share, with the attached descriptors of all."""
    settings = read_manifest(folders[0]).settings
    for folder in folders[1:]:
        other = read_manifest(folder).settings
        if clashes := replace(other, attached={}).clashes(replace(settings, attached={})):
            raise StorageError(
                f"unlike {folders[0]}, {folder} was made with {clashes}. "
                "`omsfast convert` describes an index under other settings"
            )
        for name, (metric, size, weight) in other.attached.items():
            is_new = name not in settings.attached
            settings = settings.with_attached(name, size, metric, weight if is_new else None)
    return settings


def merge(writer: Writer, folders: Sequence[Path]) -> list[Merged]:
    """Add the indexes in these folders to the writer's, in order."""
    while True:
        others = [Snapshot(folder, read_manifest(folder)) for folder in folders]
        try:
            with writer.changing():
                writer.stage_fields(settings=joined_settings([writer.folder, *folders]))
                outcomes = [_stage(writer, other) for other in others]
                writer.stage_fields(normaliser=settled(writer.snapshot))
            break
        except MissingFileError:  # start again if an input's own writer has replaced the file
            if all(other.manifest == read_manifest(other.folder) for other in others):
                raise
    writer.settle()
    if any(outcome.replaced for outcome in outcomes):
        for outcome in outcomes:
            live = writer.snapshot.live_ids(outcome.new_ids)
            outcome.new_ids[~np.isin(outcome.new_ids, live)] = LEFT_OUT
    return outcomes


def _stage(writer: Writer, other: Snapshot) -> Merged:
    keeps_ids = writer.manifest.next_id == 0
    if keeps_ids:
        _adopt(writer, other)
    before = writer.snapshot
    held = FileIds(before, _segments_that_may_share(before, other))
    old_ids = [np.empty(0, np.int64)]
    new_ids = [np.empty(0, np.int64)]
    outdated: set[int] = set()
    shared = 0
    for rows in other.scan():
        overlap = _Overlap(before, rows, held.of(rows))
        if len(completed := overlap.completed()):
            writer.stage(completed)
        ids = overlap.ids
        added = rows[overlap.is_added]
        fresh = added.id if keeps_ids else np.full(len(added), NEW_ID)
        ids[overlap.is_added] = writer.stage(replace(added, id=fresh))
        old_ids.append(rows.id)
        new_ids.append(ids)
        outdated |= overlap.outdated
        shared += len(overlap.twins)
    writer.stage_removal(sorted(outdated))
    return Merged(np.concatenate(old_ids), np.concatenate(new_ids), shared, len(outdated))


def _adopt(writer: Writer, first: Snapshot) -> None:
    """A new index takes over the first one's ids, and measures as it did."""
    model = first.manifest.model
    if model is not None:
        model = replace(model, file=writer.store_bytes(first.read_file(model))[0])
    writer.stage_fields(
        next_id=first.manifest.next_id, normaliser=first.manifest.normaliser, model=model
    )


def _segments_that_may_share(own: Snapshot, other: Snapshot) -> Sequence[FileEntry]:
    if not lookup.is_worthwhile(own, other.manifest.count):
        return own.manifest.segments
    resolver = Resolver()
    paths = {path for rows in other.scan(features=False) for path in resolver.all(rows)}
    return lookup.segments_with_paths(own, paths)


class _Overlap:
    """Sorts a segment's rows by what the index already holds under their paths.

    Attributes:
        is_added: The rows that it lacks, and those of a newer version of a file.
        ids: For each row that it has already, the id there.
        twins: Those rows' positions, with the positions of their twins in `_held`.
        outdated: The ids of older versions.
    """

    def __init__(self, snapshot: Snapshot, rows: Rows, files: dict[int, Array]) -> None:
        self._settings = snapshot.manifest.settings
        self._rows = rows
        distinct = {ids[0]: ids for ids in files.values()}
        self._held = snapshot.rows_with(np.concatenate([np.empty(0, np.int64), *distinct.values()]))
        self.is_added = np.ones(len(rows), bool)
        self.ids = np.full(len(rows), LEFT_OUT)
        self.twins: dict[int, int] = {}
        self.outdated: set[int] = set()
        if files:
            self._compare(files, distinct)

    def completed(self) -> Rows:
        """The held rows that gain a label or a vector, with only their attached descriptors."""
        held = self._held[np.array([*self.twins.values()], np.intp)]
        twins = self._rows[np.array([*self.twins], np.intp)]
        labels = np.where(held.label == b"", twins.label, held.label)
        gains = labels != held.label
        attached = {name: held.features[name] for name in self._settings.attached}
        for name in attached.keys() & (twins.features.dtype.names or ()):
            is_gained = is_present(twins.features[name]) & ~is_present(attached[name])
            attached[name][is_gained] = twins.features[name][is_gained]
            gains |= is_gained
        shapes = {name: values.shape[1:] for name, values in attached.items()}
        records = as_records(attached, len(held), record_type(shapes))
        completed = replace(held, label=labels, features=records)[gains]
        return completed[np.unique(completed.id, return_index=True)[1]]

    def _compare(self, files: dict[int, Array], distinct: dict[int, Array]) -> None:
        rows, held = self._rows, self._held
        first_ids = np.repeat([*distinct], [len(ids) for ids in distinct.values()]).tolist()
        places = zip(first_ids, held.page.tolist(), *held.box.T.tolist(), strict=True)
        by_place = {place: at for at, place in enumerate(places)}
        own_facts = FileFacts.in_rows(rows)
        held_facts = dict(zip(first_ids, FileFacts.in_rows(held), strict=True))
        replaced = set()
        for at, ids in files.items():
            new, old = own_facts[at], held_facts[ids[0]]
            twin = by_place.get((ids[0], rows.page[at], *rows.box[at].tolist()))
            if NOT_A_FILE in (new.size, old.size):
                self._require_equal(at, twin)
            elif not _is_same_file(new, old):
                self.is_added[at] = new.time > old.time
                if new.time > old.time:
                    replaced.add(ids[0])
                continue
            if twin is None:  # a part that this description of the file lacks
                is_read_alike = (new.mask_checksum, new.reading) == (old.mask_checksum, old.reading)
                self.is_added[at] = is_read_alike
            else:
                self.is_added[at] = False
                self.ids[at] = held.id[twin]
                self.twins[at] = twin
        self.outdated.update(*(distinct[first].tolist() for first in replaced))

    def _require_equal(self, at: int, twin: int | None) -> None:
        """A name has no time by which to choose, and shards may well number their rows alike."""
        main = self._settings.main
        own = self._rows.features[main][at]
        if twin is None or not np.array_equal(own, self._held.features[main][twin]):
            name = to_text(self._rows.path[at])
            raise InputError(
                f"two of the indexes hold different features called {name}; "
                "remove that name from one of them. Nothing was merged"
            )


def _is_same_file(first: FileFacts, second: FileFacts) -> bool:
    if first.checksum and second.checksum:
        return first.checksum == second.checksum
    return (first.size, first.time) == (second.size, second.time)
