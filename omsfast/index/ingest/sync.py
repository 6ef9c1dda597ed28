"""Bring an index up to date with image files."""

import collections
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from omsfast.errors import ImageError, InputError
from omsfast.features.extract import Described, Limits, describe
from omsfast.features.pieces import Request
from omsfast.features.records import as_records, by_name, record_type
from omsfast.images.find import File, absolute, find_images
from omsfast.index.ingest.indexed_files import Known, Stamp, known_files, vanished
from omsfast.index.ingest.listing import Listing
from omsfast.index.storage.rows import Rows, to_bytes
from omsfast.index.storage.writer import SEGMENT_ROWS, Writer
from omsfast.runtime.memory import Array

COMMIT_SECONDS = 4.0


@dataclass
class Report:
    """Counts of files. `total` is how many need reading, and `done` how many of those are read."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: list[ImageError] = field(default_factory=list)
    kept: int = 0  # vanished, but perhaps only unmounted
    rows: int = 0  # new in the index
    total: int = 0
    done: int = 0


@dataclass(frozen=True)
class Job:
    listing: Listing
    labels: Mapping[str, str] | None
    masks: str | None
    prune: bool
    limits: Limits
    progress: Callable[[Report], None]


class _Task(NamedTuple):
    file: File
    label: bytes
    mask: File | None
    old: Known | None

    @property
    def stamp(self) -> Stamp:
        mask = self.mask and repr((os.path.basename(self.mask.path), self.mask[1:3])).encode()
        return Stamp(self.file.size, self.file.time, zlib.crc32(mask or b""), self.label)


def update(writer: Writer, job: Job) -> Report:
    report, known = Report(skipped=[*job.listing.skipped]), known_files(writer.snapshot)
    tasks = list(_plan(job, known, report))
    report.total = len(tasks)
    job.progress(report)
    requests = (Request(t.file.path, t.file.path, t.mask and t.mask.path) for t in tasks)
    pending = _Pending(writer)
    recipe = writer.manifest.settings.recipe
    with closing(describe(requests, len(tasks), recipe, job.limits)) as results:
        try:
            for task, result in zip(tasks, results, strict=True):
                pending.add(task, result, report)
                job.progress(report)
        finally:  # on Ctrl-C too
            pending.commit()
    if job.prune:
        gone, report.kept = vanished(known, job.listing.sources)
        report.removed = len(gone)
        if gone:
            writer.stage_removal([id for old in gone for id in old.ids])
            writer.commit()
    writer.settle()
    return report


def _plan(job: Job, known: dict[bytes, Known], report: Report) -> Iterator[_Task]:
    """The new and changed files. Those that are found leave `known`."""
    masks = None if job.masks is None else _Masks(job.masks)
    for file in job.listing:
        if masks and file.path in masks.paths:
            continue
        old = known.pop(to_bytes(file.path), None)
        if job.labels is not None and file.path in job.labels:
            label = to_bytes(job.labels[file.path])
        elif old:
            label = old.stamp.label
        elif job.labels is None:
            label = to_bytes(os.path.basename(os.path.dirname(file.path)))
        else:
            label = b""
        task = _Task(file, label, masks.of(file.path) if masks else None, old)
        if masks and task.mask is None:
            report.skipped.append(ImageError(file.path, f"it has no mask in {job.masks}"))
        elif old and task.stamp == (old.stamp if masks else old.stamp._replace(mask=0)):
            report.unchanged += 1
        elif old and old.stamp.mask and masks is None:
            report.skipped.append(
                ImageError(file.path, "it was indexed with a mask; give the masks again")
            )
        else:
            yield task


class _Masks:
    """A folder that mirrors the sources: the same relative names, with any suffix."""

    def __init__(self, folder: str) -> None:
        if not os.path.isdir(folder):
            raise InputError(f"the masks' folder {folder} does not exist")
        root = absolute(folder)
        files = [file for file in find_images([root]) if isinstance(file, File)]
        self.paths = {file.path for file in files}
        self._by_stem = {os.path.splitext(os.path.relpath(f.path, root))[0]: f for f in files}

    def of(self, path: str) -> File | None:
        """The mask whose relative name is the longest ending of the image's path."""
        parts = os.path.splitext(path)[0].split(os.sep)
        endings = (os.sep.join(parts[start:]) for start in range(len(parts)))
        return next(filter(None, map(self._by_stem.get, endings)), None)


class _Pending:
    """Finished files that wait for the next commit. A file's rows are committed together."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.files: list[tuple[_Task, Described | None]] = []
        self.rows, self.due = 0, time.monotonic() + COMMIT_SECONDS

    def add(self, task: _Task, result: Described | ImageError, report: Report) -> None:
        report.done += 1
        if isinstance(result, ImageError):
            report.skipped.append(result)
            if task.old:  # its rows describe what is no longer there
                self.files.append((task, None))
        else:
            self.files.append((task, result))
            report.skipped += [ImageError(result.name, fault) for fault in result.faults]
            self.rows += len(result.features)
            report.rows += len(result.features)
            report.added += task.old is None
            report.updated += task.old is not None
        if self.rows >= SEGMENT_ROWS // 2 or time.monotonic() >= self.due:
            self.commit()
            self.writer.compact()

    def commit(self) -> None:
        files, self.files = self.files, []
        self.rows, self.due = 0, time.monotonic() + COMMIT_SECONDS
        if not files:
            return
        columns: dict[str, list[Any]] = collections.defaultdict(list)
        records: list[Array] = []
        for task, result in files:
            if result:
                for name, value in (
                    ("path", to_bytes(task.file.path)),
                    *task.stamp._asdict().items(),
                ):
                    columns[name] += [value] * len(result.features)
                columns["page"] += [page for page, _ in result.places]
                columns["box"] += [box for _, box in result.places]
                records += result.features
        settings = self.writer.manifest.settings
        extracted = np.fromiter(records, record_type(settings.recipe.shapes), len(records))
        features = as_records(by_name(extracted), len(records), settings.record_type)
        if settings.attached:
            self._keep_attached(files, features)
        replaced = [id for task, _ in files if task.old for id in task.old.ids]
        self.writer.stage(Rows.of(features, **columns))
        self.writer.stage_removal(replaced)
        self.writer.commit()

    def _keep_attached(self, files: list[tuple[_Task, Described | None]], features: Array) -> None:
        """A file that only has a new label or mask keeps the vectors that the user gave it."""
        places: list[int] = []
        ids: list[int] = []
        start = 0
        for task, result in files:
            count, old = len(result.features) if result else 0, task.old
            if old and old.stamp[:2] == task.stamp[:2] and len(old.ids) == count:
                places += range(start, start + count)
                ids += old.ids
            start += count
        before = self.writer.snapshot.rows_with(np.array(ids, np.int64)).features
        for name in self.writer.manifest.settings.attached:
            features[name][places] = before[name]
