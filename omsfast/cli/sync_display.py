"""What `index` and `convert` show while they work, and when they end."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from omsfast.cli.terminal import counted, finish, printable, progress_bar, say, tracked
from omsfast.index.ingest.job import Job, Report

_NAMED_IN_TEXT = 10  # missing files


@contextlib.contextmanager
def with_progress(job: Job) -> Iterator[Job]:
    """The job, showing how many files are described, and how much of a large one."""
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []  # one, as soon as the count of files is known

        def progress(report: Report) -> None:
            if not bars:
                bars.append(stack.enter_context(progress_bar(report.total, "files")))
            bars[0].set_postfix_str("", refresh=False)
            bars[0].update(report.done - bars[0].n)

        def within_image(name: str, share: float) -> None:
            bars[0].set_postfix_str(f"{printable(Path(name).name)} {share:.0%}", refresh=False)
            bars[0].update(0)

        limits = job.limits._replace(progress=within_image)
        yield replace(job, limits=limits, progress=progress, track=tracked)


def conclude(report: Report, count: int, as_json: bool, dry_run: bool) -> None:
    """Show the report, and exit with the status that fits it."""
    files = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "removed")}
    rarer = {name: getattr(report, name) for name in ("moved", "relabelled", "missing")}
    _name_missing(report)
    try:
        usable = report.added, report.updated, report.unchanged, report.moved, report.relabelled
        finish(report.skipped, any(usable))
    finally:
        if as_json:
            skipped = [{"name": error.name, "cause": error.cause} for error in report.skipped]
            lists = {"skipped": skipped, "missing_files": report.missing_files}
            others = {"kept": report.kept, "count": count, "dry_run": dry_run}
            click.echo(json.dumps(files | rarer | others | lists))
        else:
            files |= {"skipped": len(report.skipped)} | {name: n for name, n in rarer.items() if n}
            counts = ", ".join(f"{n:,} {name}" for name, n in files.items())
            end = "Nothing was changed" if dry_run else f"The index holds {counted(count, 'row')}"
            click.echo(f"Files: {counts}. {end}.")


def _name_missing(report: Report) -> None:
    for path in report.missing_files[:_NAMED_IN_TEXT]:
        say(f"Gone: {printable(path)}")
    if (others := report.missing + report.removed - _NAMED_IN_TEXT) > 0:
        say(f"Gone: {counted(others, 'other file')}")
    if report.missing:
        say(f"The index still holds {counted(report.missing, 'deleted file')}; see --prune.")
    if report.kept:
        say(
            f"Kept {counted(report.kept, 'missing file')} whose folder may only be unmounted; "
            "`omsfast remove` takes them out."
        )
