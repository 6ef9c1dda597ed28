"""Describe an index's files afresh under other settings, in a new index with the same ids."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from omsfast.errors import ImageError, StorageError
from omsfast.images.find import File
from omsfast.index.ingest.describing import Describer, Task
from omsfast.index.ingest.file_ids import FileIds
from omsfast.index.ingest.job import Job, Report
from omsfast.index.ingest.labels import Labels
from omsfast.index.ingest.listing import Listed
from omsfast.index.ingest.masks import NEEDS_MASK, Masks
from omsfast.index.presets import implied_preset, new_settings
from omsfast.index.settings import Settings
from omsfast.index.storage.column_file import MissingFileError
from omsfast.index.storage.folder import create
from omsfast.index.storage.manifest import NAME, read_manifest
from omsfast.index.storage.rows import NOT_A_FILE, to_text
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import writing


def converted_settings(old: Settings, **options: Any) -> Settings:
    """The method is the new preset's. How files are read and cut up stays, unless it is given."""
    recipe = old.image_recipe()
    kept = {name: getattr(recipe, name) for name in ("tile", "value_range", "ignore_contrast")}
    if "tile" not in options:
        kept["stride"] = recipe.stride
    if old.weights is None:  # or else it is the old preset's
        kept["max_side"] = recipe.max_side
    kept = {name: value for name, value in kept.items() if value}
    if recipe.tile:  # tiles keep their ids only if they keep their places
        kept["max_side"] = recipe.max_side
    kept["preset"] = implied_preset(options)
    return replace(new_settings(**kept | options), attached=old.attached)


def convert(source: Path, target: Path, settings: Settings, job: Job) -> Report:
    """An interrupted conversion goes on where it stopped, if the source has not changed since."""
    masks = None if job.masks is None else Masks(job.masks)
    original = Snapshot(source, read_manifest(source))
    origin = f"{original.manifest.name}@{original.manifest.commit}"
    if not (target / NAME).exists():
        create(target, settings, origin=origin, next_id=original.manifest.next_id)
    elif (read_manifest(target).origin, read_manifest(target).settings) != (origin, settings):
        raise StorageError(f"{target} already holds another index; choose a new or empty folder")
    try:
        with writing(target, job.limits.threads) as writer:
            files, finished = FileIds(original), FileIds(writer.snapshot)
            report = Report(unchanged=len(finished), total=max(len(files) - len(finished), 0))
            tasks = _tasks(original, files, finished, masks, report)
            Describer(writer, job, Labels(None), original).run(tasks, report)
            writer.settle()
    except MissingFileError:
        if read_manifest(source) == original.manifest:
            raise
        raise StorageError(
            f"{source} changed while it was being converted; delete {target}, and start again"
        ) from None
    return report


def _tasks(
    original: Snapshot, files: FileIds, finished: FileIds, masks: Masks | None, report: Report
) -> Iterator[Task]:
    for rows in original.scan(features=False):
        done = finished.of(rows)
        for at, ids in files.of(rows).items():
            if rows.id[at] != ids[0] or at in done:
                continue
            path = to_text(rows.path[at])
            try:
                if rows.size[at] == NOT_A_FILE:
                    raise ImageError(path, "it is a name, and has no image to describe")
                yield Task.of(_listed(path), _mask_of(path, masks) if rows.mask[at] else None, ids)
            except ImageError as error:
                report.skipped.append(error)
                report.done += 1


def _listed(path: str) -> Listed:
    try:
        status = os.stat(path)
    except OSError as error:
        raise ImageError(path, str(error.strerror).lower()) from None
    return Listed.of(
        File(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)
    )


def _mask_of(path: str, masks: Masks | None) -> Listed:
    if masks is None:
        raise ImageError(path, NEEDS_MASK)
    if (mask := masks.of(path)) is None:
        raise ImageError(path, masks.lack)
    return mask
