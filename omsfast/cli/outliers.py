"""`omsfast outliers`"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.queries import expanded
from omsfast.cli.terminal import counted, finish, print_table, printable, progress_bar, say
from omsfast.errors import ImageError

if TYPE_CHECKING:
    from omsfast.index.tasks.outliers import Outlier, Scorer

_LISTED = 20
_PICTURED = 12


@click.command()
@options.index_argument
@click.argument("images", metavar="[IMAGE|FOLDER]...", nargs=-1)
@click.option(
    "-k",
    type=options.POSITIVE,
    help=f"How many to list.  [default: {_LISTED} of the index's, or all the new images]",
)
@options.turns
@options.weights
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each image.")
@click.option(
    "--picture",
    type=options.OUTPUT,
    help=f"A .png file that shows the oddest {_PICTURED}, and where.",
)
@options.overwrite
@options.jobs
def outliers(
    index_path: Path,
    images: tuple[str, ...],
    k: int | None,
    as_json: bool,
    picture: Path | None,
    overwrite: bool,
    **how: Any,
) -> None:
    """List an index's images, or new ones, that are least like its rows. It needs no labels."""
    options.check_output(picture, overwrite, ".png")
    from omsfast.index.tasks.outliers import Scorer

    index = omsfast.Index.open(index_path)
    keywords: Any = options.given(how)
    skipped: list[ImageError] = []
    if images:
        scorer = index.read(lambda searcher: Scorer(searcher, keywords))
        scored = _score_images(index, scorer, images, how["n_jobs"], skipped)
        found = sorted(scored, key=lambda outlier: -outlier.score)[:k]
    else:
        with progress_bar(len(index), "rows") as bar:
            found = index.read(lambda s: Scorer(s, keywords).oddest(k or _LISTED, bar.update))
    if picture and found:
        from omsfast.report.outliers import write_outliers

        shown = found[:_PICTURED]
        names = [printable(Path(_name(outlier)).name) for outlier in shown]
        write_outliers(picture, shown, names, index.settings.recipe)
    if as_json:
        for rank, outlier in enumerate(found, 1):
            click.echo(json.dumps({"rank": rank, **asdict(outlier)}))
    elif found:
        _print(found)
    if found:
        say(
            f"Unusual: {sum(outlier.unusual for outlier in found):,} of "
            f"{counted(len(found), 'image')} listed. A usual score is 1, and an unusual one is "
            f"over {found[0].threshold:.2f}."
        )
    finish(skipped, bool(found))


def _score_images(
    index: "omsfast.Index",
    scorer: "Scorer",
    sources: Sequence[str],
    n_jobs: int | None,
    skipped: list[ImageError],
) -> Iterator["Outlier"]:
    from omsfast.features.extract import describe, requests_for
    from omsfast.index.arguments import query_limits

    paths = list(expanded(sources, skipped))
    limits = query_limits(index.read, n_jobs)
    with progress_bar(len(paths), "images") as bar:
        for image in describe(requests_for(paths), len(paths), index.settings.recipe, limits):
            if isinstance(image, ImageError):
                skipped.append(image)
            else:
                skipped += [ImageError(image.name, fault) for fault in image.faults]
                yield from scorer.of_image(image)
            bar.update()


def _name(outlier: "Outlier") -> str:
    from omsfast.tables.names import row_name

    return row_name(outlier.path, outlier.page, None)


def _print(found: list["Outlier"]) -> None:
    boxes = [",".join(map(str, outlier.box or ())) for outlier in found]
    columns = {
        "rank": range(1, len(found) + 1),
        "score": [f"{outlier.score:.2f}" for outlier in found],
        "unusual": ["yes" if outlier.unusual else "no" for outlier in found],
        "oddest tile": boxes if any(outlier.tiles for outlier in found) else None,
        "path": [_name(outlier) for outlier in found],
    }
    shown = options.given(columns)
    print_table(list(shown), zip(*shown.values(), strict=True))
