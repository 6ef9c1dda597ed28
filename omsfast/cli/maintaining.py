"""`omsfast info`, `verify`, `remove`, `compact`, `refit` and `export`"""

import json
from pathlib import Path

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, printable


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
def compact(index_path: Path) -> None:
    """Merge small segments, free the space of removed rows, and make the layouts again."""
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
    click.echo(f"Fitted on {counted(index.info()['normaliser']['sample'], 'row')}.")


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
