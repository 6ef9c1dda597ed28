"""`omsfast index` and `convert`"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.cli.options import POSITIVE
from omsfast.cli.terminal import finish, say, tracked
from omsfast.errors import InputError, StorageError

if TYPE_CHECKING:
    from omsfast.features.batch import Limits
    from omsfast.index.settings import Settings

_settings = options.together(
    options.preset,
    click.option(
        "--colour", is_flag=True, default=None, help="For surfaces, compare their colours too."
    ),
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

_target = click.option(
    "-o",
    "--output",
    "target",
    required=True,
    type=click.Path(path_type=Path),
    help="The folder of the index to write.",
)
_reading = options.together(
    click.option(
        "--masks",
        type=click.Path(exists=True, file_okay=False),
        help="A folder with a mask for each image.",
    ),
    click.option("--max-pixels", type=POSITIVE, help="Skip larger images.  [default: 250 million]"),
    options.jobs,
    options.scheduler,
)


@click.command()
@click.argument("sources", metavar="FOLDER...", nargs=-1, required=True)
@_target
@click.option(
    "--labels",
    type=options.INPUT,
    help="A table of file names and labels.  [default: folder names]",
)
@options.encoding
@click.option(
    "--prune", is_flag=True, help="Remove the files that were deleted from these folders."
)
@click.option("--rehash", is_flag=True, help="Check every file's content, whatever its times say.")
@click.option("--dry-run", is_flag=True, help="Only report what would be done.")
@options.as_json
@_reading
@_settings
def index(
    sources: tuple[str, ...],
    target: Path,
    labels: Path | None,
    encoding: str | None,
    prune: bool,
    rehash: bool,
    dry_run: bool,
    as_json: bool,
    masks: str | None,
    max_pixels: int | None,
    n_jobs: int | None,
    client: Any,
    **asked: Any,
) -> None:
    """Index folders, files or glob patterns; - reads a list from standard input.

    Running it again describes only new and changed files, with the settings that the index has.
    A file that was renamed or moved keeps its ids.
    """
    from omsfast.cli.sync_display import conclude, with_progress
    from omsfast.index.ingest.job import Job
    from omsfast.index.ingest.listing import Listing
    from omsfast.index.ingest.sync import foresee, update
    from omsfast.index.storage.folder import create
    from omsfast.index.storage.manifest import NAME, Manifest, read_manifest
    from omsfast.index.storage.snapshot import Snapshot
    from omsfast.index.storage.writer import writing

    folder = target.resolve()
    is_new = not (folder / NAME).exists()
    settings = _settings_for(target, is_new, options.given(asked))
    limits = _limits(max_pixels, n_jobs, client)
    with Listing(list(_expanded(sources)), tracked) as listing:
        if is_new and not listing:
            finish(listing.skipped, False)
            raise InputError(f"found no images in {', '.join(sources)}")
        label_of = None
        if labels is not None:
            from omsfast.tables.labels import read_labels

            files = [file.path for file in listing]
            label_of = read_labels(labels, files, complete=False, encoding=encoding)
        with with_progress(Job(limits, label_of, masks, prune, rehash)) as job:
            if dry_run:
                manifest = Manifest("", settings) if is_new else read_manifest(folder)
                report = foresee(Snapshot(folder, manifest), listing, job)
            else:
                if is_new:
                    create(folder, settings)
                with writing(folder, n_jobs) as writer:
                    report = update(writer, listing, job)
                manifest = writer.manifest
    conclude(report, manifest.count, as_json, dry_run)


@click.command()
@options.index_argument
@_target
@options.as_json
@_reading
@_settings
def convert(
    index_path: Path,
    target: Path,
    as_json: bool,
    masks: str | None,
    max_pixels: int | None,
    n_jobs: int | None,
    client: Any,
    **asked: Any,
) -> None:
    """Describe an index's files afresh, into a new index with the same ids, labels and vectors.

    Tiles and the value range stay as they are, unless you give them.
    """
    from omsfast.cli.sync_display import conclude, with_progress
    from omsfast.index.ingest.convert import convert, converted_settings
    from omsfast.index.ingest.job import Job
    from omsfast.index.storage.manifest import read_manifest

    original = read_manifest(index_path.resolve())
    original.settings.image_recipe()  # which refuses an index that has no images
    with options.as_usage():
        settings = converted_settings(original.settings, **options.given(asked))
    with with_progress(Job(_limits(max_pixels, n_jobs, client), masks=masks)) as job:
        report = convert(index_path.resolve(), target.resolve(), settings, job)
    if original.model is not None:
        say("A trained model belongs to its features, so run `omsfast train` on the new index.")
    conclude(report, read_manifest(target.resolve()).count, as_json, dry_run=False)


def _limits(max_pixels: int | None, n_jobs: int | None, client: Any) -> "Limits":
    from omsfast.features.batch import Limits

    limits = Limits.checked(n_jobs, strict=True, **options.given({"max_pixels": max_pixels}))
    return limits._replace(client=client)


def _expanded(sources: tuple[str, ...]) -> Iterator[str]:
    for source in sources:
        if source == "-":
            data = sys.stdin.buffer.read().removeprefix(b"\xef\xbb\xbf")
            names = data.split(b"\0") if b"\0" in data else data.splitlines()
            yield from (os.fsdecode(name) for name in names if name.strip())
        else:
            yield source


def _settings_for(path: Path, is_new: bool, asked: dict[str, Any]) -> "Settings":
    """Those of a new index, or else the stored ones, which the options must not contradict."""
    from omsfast.index.presets import changed, new_settings
    from omsfast.index.storage.manifest import read_manifest

    if is_new:
        with options.as_usage():
            return new_settings(**asked)
    settings = read_manifest(path.resolve()).settings
    with options.as_usage():
        wanted = changed(settings, **asked)
    if clashes := settings.clashes(wanted):
        raise StorageError(
            f"{path} was made with {clashes}. Leave the option out, or make a new index; "
            "`omsfast convert` does that and keeps the ids"
        )
    return settings
