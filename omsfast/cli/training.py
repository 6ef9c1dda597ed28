"""`omsfast train` and `attach`"""

from pathlib import Path
from typing import Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, print_table


@click.command()
@options.index_argument
@click.option(
    "--labels", type=options.INPUT, help="A table of file names and labels.  [default: the index's]"
)
@options.encoding
@click.option(
    "--keep",
    type=click.FloatRange(0, 1, min_open=True),
    help="For photos, the share of attributes to keep.  [default: 0.5; 1 with few images]",
)
@click.option("--forget", is_flag=True, help="Undo the training instead.")
@options.jobs
def train(
    index_path: Path,
    labels: Path | None,
    encoding: str | None,
    keep: float | None,
    forget: bool,
    n_jobs: int | None,
) -> None:
    """Learn from an index's labelled images, for `search` and `classify`."""
    index = omsfast.Index.open(index_path)
    if forget:
        if labels or keep:
            raise click.UsageError("--forget takes neither --labels nor --keep")
        index.untrain()
        click.echo("The index is no longer trained.")
        return
    label_of = None
    if labels:
        from omsfast.index.storage.rows import to_text
        from omsfast.tables.labels import read_labels

        paths = index.read(
            lambda s: {to_text(path): None for rows in s.snapshot.scan() for path in rows.path}
        )
        label_of = read_labels(labels, list(paths), complete=False, encoding=encoding)
    training = index.train(label_of, keep=keep, n_jobs=n_jobs)
    click.echo(f"Trained on {counted(training.examples, 'image')} in {training.classes:,} classes.")
    rows = [[name, *counts] for name, counts in training.attributes.items()]
    print_table(["descriptor", "attributes kept", "of"], rows)


@click.command()
@options.index_argument
@click.argument("name")
@click.argument("vectors", metavar="FILE", type=options.INPUT)
@click.option(
    "--metric",
    type=click.Choice(["cosine", "euclidean", "jeffrey"]),
    help="How they are compared.  [default: cosine]",
)
@click.option("--weight", type=float, help="[default: that of all built-in descriptors together]")
@options.encoding
def attach(index_path: Path, name: str, vectors: Path, encoding: str | None, **how: Any) -> None:
    """Give an index's images vectors of your own, as the descriptor NAME.

    FILE is .npz, .npy or a table, with the name of an image for each row.
    """
    from omsfast.index.tasks.export import all_names
    from omsfast.tables.numbers import read_named

    index = omsfast.Index.open(index_path)
    names = index.read(lambda searcher: all_names(searcher.snapshot))
    table = read_named(vectors, matrix=False, encoding=encoding).among(names)
    index.attach(name, table.values, table.rows, **how)
    click.echo(f"Attached {name} to {counted(len(table.rows), 'row')}.")
