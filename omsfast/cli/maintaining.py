"""`omsfast info`, `verify`, `remove`, `relabel`, `merge`, `compact`, `refit` and `export`"""

import itertools
import json
from pathlib import Path

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, printable, say


@click.command()
@options.index_argument
@options.as_json
def info(index_path: Path, as_json: bool) -> None:
    """Show an index's size, settings and normaliser."""
    from omsfast.index.storage.manifest import summary

    facts = summary(index_path.resolve())
    if as_json:
        click.echo(json.dumps(facts))
        return
    for name, value in facts.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key}={item}" for key, item in value.items() if item is not None)
        click.echo(f"{name:<11}{printable(value)}")


@click.command()
@options.index_argument
def verify(index_path: Path) -> None:
    """Check every byte of an index against its checksums."""
    index = omsfast.Index.open(index_path)
    index.verify()
    click.echo(f"The index is whole: {counted(len(index), 'row')}.")


@click.command()
@options.index_argument
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--id", "ids", type=int, multiple=True, help="A row to remove. May be repeated.")
def remove(index_path: Path, paths: tuple[str, ...], ids: tuple[int, ...]) -> None:
    """Take files, folders or single rows out of an index. The images stay as they are."""
    if not paths and not ids:
        raise click.UsageError("name a file or folder, or give --id")
    click.echo(f"Removed {counted(omsfast.Index.open(index_path).remove([*paths, *ids]), 'row')}.")


@click.command()
@options.index_argument
@click.argument("table", type=options.INPUT)
@options.encoding
def relabel(index_path: Path, table: Path, encoding: str | None) -> None:
    """Give the files that a table names its labels. No image is read, or need be there."""
    from omsfast.index.storage.rows import to_text
    from omsfast.tables.labels import read_labels

    index = omsfast.Index.open(index_path)
    paths = index.read(
        lambda searcher: dict.fromkeys(
            to_text(path) for rows in searcher.snapshot.scan(features=False) for path in rows.path
        )
    )
    labels = read_labels(table, list(paths), complete=False, encoding=encoding)
    click.echo(f"Relabelled {counted(index.relabel(labels), 'row')}.")


@click.command()
@click.argument(
    "inputs", metavar="INDEX...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="A new index, or one to add the others to.",
)
@click.option("--id-map", type=options.OUTPUT, help="A .csv file for each row's old and new id.")
@options.overwrite
@options.jobs
def merge(
    inputs: tuple[Path, ...], output: Path, id_map: Path | None, overwrite: bool, n_jobs: int | None
) -> None:
    """Join indexes of equal settings, without reading an image. The first keeps its ids."""
    from omsfast.index.ingest import merge as merging
    from omsfast.index.storage.folder import create
    from omsfast.index.storage.manifest import NAME
    from omsfast.index.storage.writer import writing
    from omsfast.tables.cells import write_csv

    options.check_output(id_map, overwrite, ".csv")
    target = output.resolve()
    folders = [path.resolve() for path in inputs]
    if not (target / NAME).exists():
        create(target, merging.joined_settings(folders))
    with writing(target, n_jobs) as writer:
        outcomes = merging.merge(writer, folders)
    if id_map is not None:
        lines = (
            (str(path), int(old), None if new == merging.LEFT_OUT else int(new))
            for path, outcome in zip(inputs, outcomes, strict=True)
            for old, new in zip(outcome.old_ids, outcome.new_ids, strict=True)
        )
        write_csv(id_map, itertools.chain([("index", "old_id", "new_id")], lines))
    if any(each.replaced or (each.new_ids == merging.LEFT_OUT).any() for each in outcomes):
        say("Some paths held different files. Of each, the one that was modified last is kept.")
    twice = (each.shared for each, at in zip(outcomes, folders, strict=True) if at != target)
    shared = counted(sum(twice), "row")
    click.echo(f"The index holds {counted(writer.manifest.count, 'row')}; {shared} came twice.")


@click.command()
@options.index_argument
def compact(index_path: Path) -> None:
    """Merge small segments, free the space of removed rows, and make the search trees again."""
    index = omsfast.Index.open(index_path)
    index.compact()
    click.echo(f"The index has {counted(index.info()['segments'], 'segment')}.")


@click.command()
@options.index_argument
@click.option(
    "--use-labels", is_flag=True, help="Learn from the labels what varies within a class."
)
def refit(index_path: Path, use_labels: bool) -> None:
    """Fit the normaliser on the present rows. This changes every distance."""
    index = omsfast.Index.open(index_path)
    index.refit(use_labels)
    if sample := index.info()["normaliser"].get("sample"):
        click.echo(f"Fitted on {counted(sample, 'row')}.")
    else:
        click.echo("This index needs no normaliser, and has none; --use-labels would fit one.")


@click.command()
@options.index_argument
@click.option(
    "-o", "--output", required=True, type=options.OUTPUT, help="A .h5, .npz, .npy or .csv file."
)
@click.option(
    "--normalised", is_flag=True, help="Write the features as distances see them, not raw."
)
@options.overwrite
def export(index_path: Path, output: Path, normalised: bool, overwrite: bool) -> None:
    """Write every row to one plain file."""
    from omsfast.index.tasks.export import WRITERS
    from omsfast.tables.names import sidecars

    options.check_output(output, overwrite, *WRITERS)
    for path in sidecars(output):
        options.check_output(path, overwrite)
    count = omsfast.Index.open(index_path).export(output, normalised=normalised, overwrite=True)
    click.echo(f"Wrote {counted(count, 'row')} to {printable(output)}.")
