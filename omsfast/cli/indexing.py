"""`omsfast index`"""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.cli.options import POSITIVE
from omsfast.cli.terminal import counted, finish, printable, progress_bar, say
from omsfast.errors import InputError, StorageError

if TYPE_CHECKING:
    from omsfast.index.index import Index
    from omsfast.index.ingest.sync import Report

_settings = options.together(
    options.preset,
    click.option(
        "--descriptor",
        "descriptors",
        metavar="NAME",
        multiple=True,
        callback=lambda _, __, names: names or None,
        help="For photos, take only this descriptor. May be repeated.",
    ),
    options.weights,
    click.option("--tile", type=POSITIVE, help="Index squares of this side, not whole images."),
    click.option("--stride", type=POSITIVE, help="The step between tiles.  [default: their side]"),
    click.option(
        "--max-side", type=POSITIVE, help="First shrink images that are longer than this."
    ),
    click.option(
        "--value-range",
        type=(float, float),
        metavar="BLACK WHITE",
        help="The scale of pixel values.",
    ),
    click.option(
        "--ignore-contrast", is_flag=True, default=None, help="Divide out each image's contrast."
    ),
    click.option("--exact", is_flag=True, default=None, help="Sample responses at every pixel."),
    click.option("--scales", type=int, help="The bank's scales.  [default: 3]"),
    click.option("--orientations", type=int, help="The bank's orientations.  [default: 8]"),
    click.option(
        "--low", type=float, help="The lowest frequency, in cycles per pixel.  [default: 0.05]"
    ),
    click.option("--high", type=float, help="The highest frequency.  [default: 0.4]"),
    click.option(
        "--polarity/--no-polarity",
        default=None,
        help="Tell bright detail from dark.  [default: the preset's]",
    ),
)


@click.command()
@click.argument("sources", metavar="FOLDER...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "index_path",
    required=True,
    type=click.Path(path_type=Path),
    help="The index's folder.",
)
@click.option(
    "--labels",
    type=options.INPUT,
    help="A table of file names and labels.  [default: folder names]",
)
@options.encoding
@click.option(
    "--masks",
    type=click.Path(exists=True, file_okay=False),
    help="A folder with a mask for each image.",
)
@click.option(
    "--prune", is_flag=True, help="Remove the files that were deleted from these folders."
)
@click.option("--max-pixels", type=POSITIVE, help="Skip larger images.  [default: 250 million]")
@options.jobs
@options.scheduler
@_settings
def index(
    sources: tuple[str, ...],
    index_path: Path,
    labels: Path | None,
    encoding: str | None,
    masks: str | None,
    prune: bool,
    max_pixels: int | None,
    n_jobs: int | None,
    client: Any,
    **settings: Any,
) -> None:
    """Index folders, files or glob patterns; - reads a list from standard input.

    Running it again reads only new and changed files, with the settings that the index has.
    """
    from omsfast.features.extract import Limits
    from omsfast.index.ingest.listing import Listing
    from omsfast.index.ingest.sync import Job, update
    from omsfast.index.storage.manifest import NAME
    from omsfast.index.storage.writer import writing

    listing = Listing(list(_expanded(sources)), _tracked)
    is_new = not (index_path / NAME).exists()
    if is_new and not listing:
        finish(listing.skipped, False)
        raise InputError(f"found no images in {', '.join(sources)}")
    label_of = None
    if labels is not None:
        from omsfast.tables.labels import read_labels

        files = [file.path for file in listing]
        label_of = read_labels(labels, files, complete=False, encoding=encoding)
    target = _open_or_create(index_path, is_new, options.given(settings))
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def progress(report: "Report") -> None:
            if not bars:
                bars.append(stack.enter_context(progress_bar(report.total, "files")))
            bars[0].set_postfix_str("", refresh=False)
            bars[0].update(report.done - bars[0].n)

        def within_image(name: str, share: float) -> None:
            bars[0].set_postfix_str(f"{printable(Path(name).name)} {share:.0%}", refresh=False)
            bars[0].update(0)

        limits = Limits.checked(n_jobs, strict=True, **options.given({"max_pixels": max_pixels}))
        limits = limits._replace(client=client, progress=within_image)
        job = Job(listing, label_of, masks, prune, limits, progress)
        with writing(target.path, n_jobs) as writer:
            report = update(writer, job)
    try:
        finish(report.skipped, report.added + report.updated + report.unchanged > 0)
    finally:
        _summarise(report, len(target))


def _tracked(items: Iterable[Any], stage: str, count: int | None) -> Iterator[Any]:
    with progress_bar(count or 0, "files") as bar:
        bar.set_description(stage, refresh=False)
        for item in items:
            yield item
            bar.update()


def _expanded(sources: tuple[str, ...]) -> Iterator[str]:
    for source in sources:
        if source == "-":
            data = sys.stdin.buffer.read().removeprefix(b"\xef\xbb\xbf")
            names = data.split(b"\0") if b"\0" in data else data.splitlines()
            yield from (os.fsdecode(name) for name in names if name.strip())
        else:
            yield source


def _open_or_create(path: Path, is_new: bool, asked: dict[str, Any]) -> "Index":
    from omsfast.index.index import Index
    from omsfast.index.presets import changed, new_settings

    if is_new:
        with options.as_usage():
            new_settings(**asked)
        return Index.create(path, **asked)
    existing = Index.open(path)
    with options.as_usage():
        stored, wanted = existing.settings.as_dict(), changed(existing.settings, **asked).as_dict()
    if clashes := [
        f"{name}={stored[name]}, not {wanted[name]}"
        for name in stored
        if stored[name] != wanted[name]
    ]:
        raise StorageError(
            f"{path} was made with {'; '.join(clashes)}. Leave the option out, or make a new index"
        )
    return existing


def _summarise(report: "Report", count: int) -> None:
    if report.kept:
        say(
            f"Kept {counted(report.kept, 'missing file')} whose folder may only be unmounted; "
            "`omsfast remove` takes them out."
        )
    counts = {name: getattr(report, name) for name in ("added", "updated", "unchanged", "removed")}
    files = ", ".join(
        f"{n:,} {name}" for name, n in {**counts, "skipped": len(report.skipped)}.items()
    )
    click.echo(f"Files: {files}. The index holds {counted(count, 'row')}.")
