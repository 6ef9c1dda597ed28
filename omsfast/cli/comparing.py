"""`omsfast distances` and `duplicates`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, printable, progress_bar, say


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
    index, second = omsfast.Index.open(index_path), omsfast.Index.open(other) if other else None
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


@click.command()
@options.index_argument
@click.option(
    "--within",
    default=0.025,
    type=click.FloatRange(0),
    show_default=True,
    help="How much the log responses of near-copies may differ.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each group.")
@click.option("--html", type=options.OUTPUT, help="Also write a page that shows the groups.")
@options.overwrite
@options.jobs
def duplicates(
    index_path: Path,
    within: float,
    as_json: bool,
    html: Path | None,
    overwrite: bool,
    n_jobs: int | None,
) -> None:
    """Group the images that are turned, mirrored or recompressed copies of each other."""
    options.check_output(html, overwrite, *options.PAGE)
    from omsfast.index.tasks.duplicates import find_duplicates
    from omsfast.tables.names import row_name

    index = omsfast.Index.open(index_path)
    groups = index.read(lambda searcher: find_duplicates(searcher.snapshot, within, n_jobs))
    recipe = index.settings.recipe
    if html:
        from omsfast.report.gallery import Card, write_gallery

        sections = [
            (f"Group {n}", [Card(i.path, i.page, i.box, f"id {i.id}") for i in group])
            for n, group in enumerate(groups)
        ]
        write_gallery(html, "Near-copies", sections, recipe)
    for number, group in enumerate(groups):
        if as_json:
            click.echo(json.dumps({"group": number, "items": [asdict(item) for item in group]}))
        else:
            names = (
                row_name(item.path, item.page, item.box if recipe.tile else None) for item in group
            )
            click.echo("\n".join(map(printable, names)) + "\n")
    say(f"Found {counted(len(groups), 'group')} of near-copies.")
