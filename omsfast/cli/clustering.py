"""`omsfast cluster`"""

import json
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, say
from omsfast.runtime.files import MARK, write_whole

if TYPE_CHECKING:
    from omsfast.clustering.hierarchy import Choice
    from omsfast.index.tasks.cluster import Grouping

_SHOWN = 12
_WEAK = 0.25  # a mean silhouette


@click.command()
@options.index_argument
@click.option(
    "-k",
    "clusters",
    type=options.POSITIVE,
    help="The number of clusters.  [default: the one with the best silhouette]",
)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT,
    help="A .csv or .json file.  [default: CSV on standard output]",
)
@options.as_json
@click.option(
    "--html", type=options.OUTPUT, help="Also write a sheet of each cluster's most typical members."
)
@click.option(
    "--update",
    type=click.Choice(["aligned", "paper"]),
    help="How centres are averaged.  [default: the preset's]",
)
@click.option(
    "--starts",
    "n_init",
    type=options.POSITIVE,
    help="Starts to try.  [default: 10; 1 for the paper preset]",
)
@click.option(
    "--max-iter", type=options.POSITIVE, help="The most updates of one start.  [default: 300]"
)
@click.option("--seed", "random_state", type=click.IntRange(0), help="[default: 0]")
@options.turns
@options.overwrite
@options.jobs
@options.scheduler
def cluster(
    index_path: Path,
    clusters: int | None,
    output: Path | None,
    as_json: bool,
    html: Path | None,
    overwrite: bool,
    **how: Any,
) -> None:
    """Group an index's rows by K-means, however they are turned."""
    options.check_output(output, overwrite, *([".json"] if as_json else [".csv", ".json"]))
    options.check_output(html, overwrite, *options.PAGE)
    from omsfast.index.tasks.cluster import group
    from omsfast.tables.cells import write_csv, write_rows

    index = omsfast.Index.open(index_path)
    with warnings.catch_warnings(record=True) as caught:
        grouping = index.read(lambda searcher: group(searcher, clusters, **options.given(how)))
    for warning in caught:
        say(f"Warning: {warning.message}")
    if grouping.choice:
        say(_explanation(grouping.choice))
    if html:
        _write_sheet(html, grouping, index)
    if output.suffix.lower() == ".json" if output else as_json:
        model = grouping.model
        facts = {"generator": MARK, "clusters": model.n_clusters, "inertia": model.inertia_}
        facts |= {"silhouettes": grouping.choice.silhouettes} if grouping.choice else {}
        text = json.dumps({**facts, "items": list(grouping.records())}) + "\n"
        write_whole(output, text.encode()) if output else click.echo(text, nl=False)
    elif output:
        write_csv(output, grouping.table())
    else:
        write_rows(sys.stdout.buffer, grouping.table())
    say(
        f"Grouped {counted(len(grouping.model.labels_), 'row')} in "
        f"{counted(grouping.model.n_iter_, 'iteration')}."
    )


def _explanation(choice: "Choice") -> str:
    number = len(choice.medoids)
    tried = choice.silhouettes
    if number == 1:
        return "Chose 1 cluster: the rows are too few, or too alike, to divide."
    doubt = " That is weak, so the rows may have no distinct groups." * (tried[number] < _WEAK)
    return (
        f"Chose {number} clusters, of {min(tried)} to {max(tried)} tried on "
        f"{counted(choice.items, 'row')}, by their mean silhouette: {tried[number]:.2f}.{doubt}"
    )


def _write_sheet(path: Path, grouping: "Grouping", index: "omsfast.Index") -> None:
    from omsfast.report.cards import CLUSTERS_KEY, member_card
    from omsfast.report.gallery import write_gallery

    sections = [
        (
            f"Cluster {number}: {counted(size, 'member')}",
            [member_card(*member) for member in typical],
        )
        for number, size, typical in grouping.typical(_SHOWN)
    ]
    notes = [CLUSTERS_KEY, f"Up to {_SHOWN} of each are shown. The command's table lists all."]
    write_gallery(path, "Clusters", sections, index.settings.recipe, notes)
