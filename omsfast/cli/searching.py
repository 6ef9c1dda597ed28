"""`omsfast search`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.queries import describe_queries, query_parts
from omsfast.cli.terminal import finish, print_table, printable
from omsfast.errors import ImageError, InputError

if TYPE_CHECKING:
    from omsfast.index.searcher import Hit
    from omsfast.index.settings import Settings
    from omsfast.report.cards import Card


def _feedback(name: str, verb: str) -> Any:
    def examples(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[int | str]:
        return [int(text) if text.isdecimal() else text for text in texts]

    help = f"A hit's id, or an image, that hits should {verb}. May be repeated."
    return click.option(name, metavar="ID|IMAGE", multiple=True, callback=examples, help=help)


_restrictions = options.together(
    click.option(
        "--label", "labels", multiple=True, help="Only rows with this label. May be repeated."
    ),
    click.option(
        "--under", metavar="FOLDER", multiple=True, help="Only files in it. May be repeated."
    ),
    click.option("--ids", type=options.INPUT, help="Only the rows that it lists, an id a line."),
    click.option(
        "--within",
        metavar="DISTANCE",
        type=click.FloatRange(0),
        help="Only rows so near; without -k, all of them.",
    ),
    click.option("--per-image", is_flag=True, help="Only the nearest tile of each file."),
)


@click.command()
@options.index_argument
@click.argument("images", metavar="[IMAGE|FOLDER]...", nargs=-1)
@click.option(
    "--id",
    "stored",
    type=click.IntRange(0),
    multiple=True,
    help="Search with this row of the index, in place of an image. May be repeated.",
)
@query_parts
@click.option("-k", type=options.POSITIVE, help="Hits for each query.  [default: 10]")
@_restrictions
@options.turns
@options.scale_shifts
@options.weights
@click.option(
    "--rerank/--no-rerank",
    default=None,
    help="Whether the hits' own neighbours refine their order.  [default: the preset's]",
)
@_feedback("--like", "resemble")
@_feedback("--unlike", "differ from")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each hit.")
@click.option("--html", type=options.OUTPUT, help="Also write a page that shows the hits.")
@options.overwrite
@options.jobs
@options.scheduler
def search(
    index_path: Path,
    stored: tuple[int, ...],
    k: int | None,
    as_json: bool,
    html: Path | None,
    overwrite: bool,
    **how: Any,
) -> None:
    """Find the indexed images nearest to each image, however they are turned."""
    _check_queries(stored, how)
    options.check_output(html, overwrite, *options.PAGE)
    index = omsfast.Index.open(index_path)
    page = how["page"] or 0
    box = how["box"]
    how["ids"] = how["ids"] and _read_ids(how["ids"], how["encoding"])
    queries = describe_queries(index, how)
    how["labels"] = how["labels"] or None
    how["under"] = how["under"] or None
    if stored:
        items = [index.item(id) for id in stored]
        sources = [(item.path, item.page, item.box) for item in items]
        answers = index.search_stored(stored, k, **options.given(how))
    else:
        sources = [(name, page, box) for name in queries.names]
        answers = (
            index.search_features(queries.features, k, **options.given(how)) if sources else []
        )
    if html:  # before printing, which a closed pipe ends
        from omsfast.report.cards import QUERY, Card, item_card

        cards = [item_card(item, QUERY) for item in items] if stored else []
        cards = cards or [Card(*source, QUERY) for source in sources]
        _write_sheet(html, cards, answers, queries.skipped, index.settings)
    for number, ((name, *_), hits) in enumerate(zip(sources, answers, strict=True)):
        if as_json:
            query = {"query": name} | ({"query_id": stored[number]} if stored else {})
            for rank, hit in enumerate(hits, 1):
                click.echo(json.dumps({**query, "rank": rank, **asdict(hit)}))
        else:
            _print_hits(name, hits, index.settings.recipe.tile is not None, how)
    finish(queries.skipped, bool(answers))


def _write_sheet(
    path: Path,
    queries: list["Card"],
    answers: list[list["Hit"]],
    skipped: list[ImageError],
    settings: "Settings",
) -> None:
    from omsfast.report.cards import hit_card, hits_key, skipped_notes
    from omsfast.report.gallery import write_gallery

    sections = [
        (
            query.path if hits else f"{query.path} has no hits",
            [query, *(hit_card(hit, settings) for hit in hits)],
        )
        for query, hits in zip(queries, answers, strict=True)
    ]
    key = hits_key(answers, settings) if answers else "No query could be used."
    write_gallery(path, "Search results", sections, settings.recipe, [key, *skipped_notes(skipped)])


def _check_queries(stored: tuple[int, ...], how: dict[str, Any]) -> None:
    if bool(stored) == bool(how["images"]):
        raise click.UsageError("give either images to search with, or --id")
    for name in ("box", "mask", "page", "vectors") if stored else ():
        if how[name] not in (None, ()):
            raise click.UsageError(f"--{name} is for an image, not for --id")


def _read_ids(path: Path, encoding: str | None) -> list[int]:
    from omsfast.tables.cells import read_csv

    lines = read_csv(path, encoding, ",")
    if lines[0].cells == ["id"]:
        del lines[0]
    for number, cells in lines:
        if len(cells) > 1 or not cells[0].isdecimal():
            raise InputError(f"{path}, line {number}: give one id a line, not {','.join(cells)}")
    return [int(line.cells[0]) for line in lines]


def _print_hits(query: str, hits: list["Hit"], tiled: bool, how: dict[str, Any]) -> None:
    parts = {name: None for hit in hits for name in hit.parts}
    columns = {
        "rank": range(1, len(hits) + 1),
        "distance": [f"{hit.distance:.4f}" for hit in hits],
        "angle": [f"{hit.angle:.1f}" for hit in hits],
        "mirrored": ["yes" if hit.mirrored else "no" for hit in hits] if how["mirror"] else None,
        "zoom": [f"{hit.zoom:.2f}" for hit in hits] if how["scale_shifts"] else None,
        **{name: [f"{hit.parts.get(name, 0):.3f}" for hit in hits] for name in parts},
        "id": [hit.id for hit in hits],
        "page": [hit.page for hit in hits] if any(hit.page for hit in hits) else None,
        "box": [",".join(map(str, hit.box or "-")) for hit in hits] if tiled else None,
        "path": [hit.path for hit in hits],
    }
    shown = options.given(columns)
    click.echo(printable(query))
    if hits:
        print_table(list(shown), zip(*shown.values(), strict=True))
    else:
        click.echo("no hits")
