"""Bring an index up to date with image files."""

import time
from collections.abc import Iterator

import numpy as np

from omsfast.index.ingest import describing
from omsfast.index.ingest.describing import Describer, Task
from omsfast.index.ingest.job import Fate, Job, Report
from omsfast.index.ingest.listing import Listing
from omsfast.index.ingest.renames import Renames
from omsfast.index.ingest.revision import Revision
from omsfast.index.ingest.survey import Survey
from omsfast.index.storage.snapshot import Snapshot
from omsfast.index.storage.writer import Writer


def update(writer: Writer, listing: Listing, job: Job) -> Report:
    survey = _surveyed(writer.snapshot, listing, job)
    renames = Renames(survey)
    # Files may have swapped their paths, so moves are committed all at once.
    _apply(Revision(survey, renames), writer, at_once=bool(renames))
    _count(survey)
    Describer(writer, job, survey.labels).run(_tasks(survey, writer.snapshot), survey.report)
    writer.settle()
    return survey.report


def foresee(snapshot: Snapshot, listing: Listing, job: Job) -> Report:
    """What `update` would report, if every file that it describes could be read."""
    survey = _surveyed(snapshot, listing, job)
    for _ in Revision(survey, Renames(survey)).changes():
        pass
    _count(survey)
    survey.report.added = _files(survey, Fate.NEW)
    survey.report.updated = survey.report.total - survey.report.added
    return survey.report


def _surveyed(snapshot: Snapshot, listing: Listing, job: Job) -> Survey:
    snapshot.manifest.settings.image_recipe()  # which refuses an index that takes no images
    return Survey(snapshot, listing, job, Report(skipped=list(listing.skipped)))


def _apply(revision: Revision, writer: Writer, at_once: bool) -> None:
    due = time.monotonic() + describing.COMMIT_SECONDS
    with writer.changing():
        for rows, gone in revision.changes():
            writer.stage(rows)
            writer.stage_removal(gone)
            if not at_once and time.monotonic() >= due:
                writer.commit()
                writer.sweep()
                due = time.monotonic() + describing.COMMIT_SECONDS


def _count(survey: Survey) -> None:
    report = survey.report
    report.unchanged = _files(survey, Fate.UNCHANGED)
    report.relabelled = _files(survey, Fate.RELABELLED)
    report.moved = _files(survey, Fate.MOVED)
    report.total = sum(_files(survey, fate) for fate in (Fate.NEW, Fate.READ_AGAIN, Fate.CHANGED))


def _files(survey: Survey, fate: Fate) -> int:
    return int(np.count_nonzero(survey.fates == fate))


def _tasks(survey: Survey, revised: Snapshot) -> Iterator[Task]:
    masks = survey.masks
    for position, ids in survey.outdated(revised):
        file = survey.listing[position]
        is_changed = survey.fates[position] == Fate.CHANGED
        yield Task.of(file, masks.of(file.path) if masks else None, ids, is_changed)
    for position in map(int, np.flatnonzero(survey.fates == Fate.NEW)):
        file = survey.listing[position]
        yield Task.of(file, masks.of(file.path) if masks else None)
