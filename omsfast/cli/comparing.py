"""`omsfast distances`"""

from pathlib import Path
from typing import Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import printable, progress_bar


@click.command()
@options.index_argument
@click.argument("other", required=False, type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=options.OUTPUT, help="A .h5 or .npy file.")
@click.option(
    "--condensed", is_flag=True, help="Only the pairs i < j, as SciPy's pdist orders them."
)
@click.option(
    "--memory",
    default=256,
    type=options.POSITIVE,
    show_default=True,
    metavar="MB",
    help="The most that blocks of distances take.",
)
@options.turns
@options.scale_shifts
@options.weights
@options.overwrite
@options.jobs
@options.scheduler
def distances(
    index_path: Path,
    other: Path | None,
    output: Path,
    condensed: bool,
    memory: int,
    overwrite: bool,
    client: Any,
    **how: Any,
) -> None:
    """Write the distances among an index's rows, or from them to OTHER's, with their names."""
    from omsfast.index.tasks.distances import write_distances
    from omsfast.tables.names import sidecars

    if condensed and other:
        raise click.UsageError("--condensed is for one index")
    options.check_output(output, overwrite, ".h5", ".hdf5", ".npy")
    for path in sidecars(output):
        options.check_output(path, overwrite)
    index = omsfast.Index.open(index_path)
    second = omsfast.Index.open(other) if other else None
    with progress_bar(100, "%") as bar:

        def write(searcher: Any) -> tuple[int, ...]:
            columns = second.read(lambda theirs: theirs.snapshot) if second else None
            keywords: Any = options.given(how)
            return write_distances(
                searcher,
                columns,
                output,
                condensed,
                memory << 20,
                keywords,
                client,
                lambda share: bar.update(int(100 * share) - bar.n),
            )

        shape = index.read(write)
    click.echo(
        f"Wrote {' x '.join(f'{side:,}' for side in shape)} distances to {printable(output)}."
    )
