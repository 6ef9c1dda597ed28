"""The changes to indexed files that need no picture: paths, stamps, labels and pruning."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from omsfast.images.checksums import checksum_of
from omsfast.images.revisions import is_read_differently
from omsfast.index.ingest.job import NAMED_MISSING, Fate
from omsfast.index.ingest.listing import UNLISTED, Listed
from omsfast.index.ingest.masks import NEEDS_MASK
from omsfast.index.ingest.renames import Renames
from omsfast.index.ingest.survey import StoredFiles, Survey
from omsfast.index.ingest.vanished import is_absent
from omsfast.index.storage.entries import FileEntry
from omsfast.index.storage.rows import READING, FileFacts, Rows, to_bytes, to_text
from omsfast.runtime.memory import Array


class Revision:
    """Goes through a survey's unsettled segments, and decides the fate of their files."""

    def __init__(self, survey: Survey, renames: Renames) -> None:
        self._survey = survey
        self._renames = renames
        self._deleted = bytearray()  # the keys of files, which can recur in later segments
        self._doubtful = bytearray()

    def changes(self) -> Iterator[tuple[Rows, Array]]:
        """For each segment, the rows to put in their place, and the ids to remove."""
        survey = self._survey
        for entry in survey.snapshot.manifest.segments:
            if entry in survey.unsettled:
                yield self._revise(entry)
        report = survey.report
        deleted, report.kept = (
            len(np.unique(np.frombuffer(keys, "S16"))) for keys in (self._deleted, self._doubtful)
        )
        report.removed = deleted * survey.job.prune
        report.missing = deleted - report.removed
        report.missing_files = list(dict.fromkeys(report.missing_files))

    def _revise(self, entry: FileEntry) -> tuple[Rows, Array]:
        survey = self._survey
        files = survey.files_in(entry)
        destinations = self._renames.destinations(files)
        has_moved = destinations != UNLISTED
        # Another file has moved onto these paths, and what they held has gone nowhere.
        is_displaced = self._renames.is_destination(files.positions) & ~has_moved
        chosen = (survey.needs_revision(files) & ~is_displaced) | has_moved
        positions = np.where(has_moved, destinations, files.positions)

        before = FileFacts.in_rows(files.heads[chosen])
        after = [
            *map(self._revised, before, positions[chosen].tolist(), has_moved[chosen], strict=True)
        ]
        is_deleted = self._deleted_among(files, (files.positions == UNLISTED) & ~has_moved)
        gone = files.ids_of(is_displaced | (is_deleted & survey.job.prune))
        if after != before:
            rows = files.rows[np.repeat(chosen, files.lengths)]
            return replace(rows, **FileFacts.columns(after, files.lengths[chosen])), gone
        # Written again, a segment holds its files' present paths, wherever the index goes next.
        has_old_paths = entry.home != str(survey.snapshot.folder)
        return files.rows[: int(has_old_paths)], gone

    def _revised(self, old: FileFacts, position: int, has_moved: bool) -> FileFacts:
        """What is said of a file now. Whatever awaits a new description is left as it was."""
        survey = self._survey
        file = survey.listing[position]
        checksum = survey.checksums.item(position) or old.checksum
        if not has_moved and survey.fates[position] == Fate.CHANGED:
            return self._await_description(old, position, Fate.CHANGED)
        if old.checksum == 0 and old.time != file.time:  # only its features can vouch for it
            return self._await_description(old, position, Fate.READ_AGAIN)
        if has_moved:
            path = to_bytes(file.path)
            label = survey.labels.of_moved(path, old.label, old.path)
        else:
            path = old.path
            label = survey.labels.of_indexed(path, old.label)
        new = old._replace(
            path=path, time=file.time, stamp=file.stamp, checksum=checksum, label=label
        )
        if label != old.label:
            survey.fates[position] = max(survey.fates[position], Fate.RELABELLED)
        if survey.masks is not None:
            mask = survey.masks.of(file.path)
            if mask is None or not _is_same_mask(mask, old):
                return self._await_description(new, position, Fate.READ_AGAIN)
            new = new._replace(mask=mask.stamp)
        if old.reading < READING and not old.mask:
            recipe = survey.snapshot.manifest.settings.recipe
            if is_read_differently(file.path, ranged=recipe.value_range is not None):
                return self._await_description(new, position, Fate.READ_AGAIN)
            new = new._replace(reading=READING)
        return new

    def _await_description(self, facts: FileFacts, position: int, fate: Fate) -> FileFacts:
        survey = self._survey
        if facts.mask and survey.masks is None:
            survey.skip(position, NEEDS_MASK)
        survey.fates[position] = max(survey.fates[position], fate)
        return facts

    def _deleted_among(self, files: StoredFiles, unlisted: Array) -> Array:
        sources = self._survey.sources
        named = self._survey.report.missing_files
        is_deleted = np.zeros_like(unlisted)
        for at in np.flatnonzero(unlisted).tolist():
            path = bytes(files.heads.path[at])
            if sources.hold(path) and is_absent(path):
                is_deleted[at] = sources.is_deleted(path)
                keys = self._deleted if is_deleted[at] else self._doubtful
                keys += files.keys[at : at + 1].tobytes()
                if is_deleted[at] and len(named) < NAMED_MISSING:
                    named.append(to_text(path))
        return is_deleted


def _is_same_mask(mask: Listed, old: FileFacts) -> bool:
    if old.mask_checksum == 0:  # it had none, or format 1 stored it
        return False
    try:
        return mask.stamp == old.mask or checksum_of(mask.path) == old.mask_checksum
    except OSError:
        return False  # describing the file will name the cause
