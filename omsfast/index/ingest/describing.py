"""Describe files, and commit their rows: under the ids that they had, where those still fit."""

import collections
import contextlib
import itertools
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from omsfast.errors import ImageError
from omsfast.features.batch import Described
from omsfast.features.extract import describe
from omsfast.features.pieces import Request
from omsfast.features.records import as_records, by_name, record_type
from omsfast.images.checksums import checksum_of
from omsfast.index.ingest.job import Job, Report
from omsfast.index.ingest.labels import Labels
from omsfast.index.ingest.listing import Listed
from omsfast.index.storage.rows import READING, FileFacts, Rows, to_bytes
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import SEGMENT_ROWS, Writer
from omsfast.runtime.memory import Array

COMMIT_SECONDS = 4.0

_ROUNDING = 1e-4  # of the largest feature: the most that two descriptions of one picture differ by


class Task(NamedTuple):
    file: Listed
    mask: Listed | None = None
    mask_checksum: int = 0
    old_ids: Array | None = None
    is_changed: bool = False  # so its old rows go, even if it can no longer be read

    @classmethod
    def of(
        cls,
        file: Listed,
        mask: Listed | None,
        old_ids: Array | None = None,
        is_changed: bool = False,
    ) -> "Task":
        checksum = 0
        if mask is not None:
            with contextlib.suppress(OSError):  # describing the file will name the cause
                checksum = checksum_of(mask.path)
        return cls(file, mask, checksum, old_ids, is_changed)

    def request(self) -> Request:
        return Request(
            self.file.path, self.file.path, self.mask and self.mask.path, checksummed=True
        )


class Describer:
    """A file's rows are committed together, every few seconds and on Ctrl-C.

    Args:
        original: The index that holds the tasks' old ids, if it is not the one being written.
    """

    def __init__(
        self, writer: Writer, job: Job, labels: Labels, original: Snapshot | None = None
    ) -> None:
        self._writer = writer
        self._job = job
        self._labels = labels
        self._original = original
        self._finished: list[tuple[Task, Described]] = []
        self._spoilt: list[Array] = []  # the ids of changed files that cannot be read
        self._rows = 0
        self._due = time.monotonic() + COMMIT_SECONDS

    def run(self, tasks: Iterable[Task], report: Report) -> None:
        """Of `report.total` tasks."""
        tasks, ahead = itertools.tee(tasks)
        recipe = self._writer.manifest.settings.image_recipe()
        requests = map(Task.request, ahead)
        results = describe(requests, report.total, recipe, self._job.limits, files=True)
        self._job.progress(report)
        with contextlib.closing(results):
            try:
                for result, task in zip(results, tasks, strict=True):
                    self._take(task, result, report)
                    if self._rows >= SEGMENT_ROWS // 2 or time.monotonic() >= self._due:
                        self._commit()
                        self._writer.compact()
                    self._job.progress(report)
            finally:
                self._commit()

    def _take(self, task: Task, result: Described | ImageError, report: Report) -> None:
        report.done += 1
        if isinstance(result, ImageError):
            report.skipped.append(result)
            if task.is_changed and task.old_ids is not None:
                self._spoilt.append(task.old_ids)
            return
        report.skipped += [ImageError(result.name, fault) for fault in result.faults]
        self._finished.append((task, result))
        self._rows += len(result.features)
        report.rows += len(result.features)
        report.added += task.old_ids is None
        report.updated += task.old_ids is not None

    def _commit(self) -> None:
        finished, self._finished = self._finished, []
        spoilt, self._spoilt = self._spoilt, []
        self._rows = 0
        self._due = time.monotonic() + COMMIT_SECONDS
        if not finished and not spoilt:
            return
        writer = self._writer
        old_ids = [task.old_ids for task, _ in finished if task.old_ids is not None]
        ids = np.concatenate([np.empty(0, np.int64), *old_ids])
        rows = self._rows_of(finished, (self._original or writer.snapshot).rows_with(ids))
        with writer.changing():
            writer.stage(rows)
            if self._original is None:
                writer.stage_removal(np.concatenate([np.setdiff1d(ids, rows.id), *spoilt]))

    def _rows_of(self, finished: list[tuple[Task, Described]], old: Rows) -> Rows:
        """`old` holds the tasks' old rows, in the tasks' order."""
        settings = self._writer.manifest.settings
        records = [record for _, result in finished for record in result.features]
        places = [place for _, result in finished for place in result.places]
        computed = np.fromiter(records, record_type(settings.recipe.shapes), len(records))
        rows = Rows.of(
            as_records(by_name(computed), len(records), settings.record_type),
            page=[page for page, _ in places],
            box=[box for _, box in places],
        )
        facts = [self._facts(task, result) for task, result in finished]
        counts = [len(result.features) for _, result in finished]
        rows = replace(rows, **FileFacts.columns(facts, counts))
        if len(old) == 0:
            return rows
        rows = replace(rows, label=rows.label.astype(np.result_type(rows.label, old.label)))
        start = old_start = 0
        for (task, _), count in zip(finished, counts, strict=True):
            if task.old_ids is not None:
                before = old[old_start : old_start + len(task.old_ids)]
                self._inherit(rows[start : start + count], before)
                old_start += len(before)
            start += count
        return rows

    def _facts(self, task: Task, result: Described) -> FileFacts:
        path = to_bytes(task.file.path)
        return FileFacts(
            path=path,
            size=task.file.size,
            time=task.file.time,
            stamp=task.file.stamp,
            checksum=result.checksum,
            mask=task.mask.stamp if task.mask else 0,
            mask_checksum=task.mask_checksum,
            reading=READING,
            label=self._labels.of_new(path),
        )

    def _inherit(self, rows: Rows, before: Rows) -> None:
        """A file keeps its label. Unless its content is another, also its ids and vectors."""
        keeps_label = not self._labels.names(bytes(rows.path[0]))
        if keeps_label:
            rows.label[:] = before.label[0]
        if self._is_same_content(rows, before):
            own, theirs = _same_places(rows, before)
            rows.id[own] = before.id[theirs]
            if keeps_label:
                rows.label[own] = before.label[theirs]
            for name in self._writer.manifest.settings.attached:
                rows.features[name][own] = before.features[name][theirs]

    def _is_same_content(self, rows: Rows, before: Rows) -> bool:
        if before.checksum[0]:
            return bool(before.checksum[0] == rows.checksum[0])
        # Format 1 has no checksums. A file of its size whose time differs was copied or touched,
        # unless features that were taken in the same way say otherwise.
        if before.size[0] != rows.size[0]:
            return False
        is_comparable = not (self._original or rows.mask[0]) and np.array_equal(
            rows.box, before.box
        )
        if before.time[0] == rows.time[0] or not is_comparable:
            return True
        main = self._writer.manifest.settings.main
        new, old = rows.features[main], before.features[main]
        return bool(np.abs(new - old).max() <= _ROUNDING * np.abs(old).max())


def _same_places(first: Rows, second: Rows) -> tuple[list[int], list[int]]:
    """The positions of the rows that show the same part of one file, in two descriptions of it."""
    theirs = {place: at for at, place in enumerate(_places(second))}
    pairs = {at: theirs[place] for at, place in enumerate(_places(first)) if place in theirs}
    return list(pairs), list(pairs.values())


def _places(rows: Rows) -> list[tuple[int, ...]]:
    """A page that has one row is that row's place, even if its size has since been corrected."""
    pages = rows.page.tolist()
    counts = collections.Counter(pages)
    boxes = rows.box.tolist()
    return [(p,) if counts[p] == 1 else (p, *box) for p, box in zip(pages, boxes, strict=True)]
