"""`omsfast search`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.queries import describe_queries, query_options
from omsfast.cli.terminal import finish, print_table, printable

if TYPE_CHECKING:
    from omsfast.index.searcher import Hit


def _feedback(name: str, verb: str) -> Any:
    def examples(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[int | str]:
        return [int(text) if text.isdecimal() else text for text in texts]

    help = f"A hit's id, or an image, that hits should {verb}. May be repeated."
    return click.option(name, metavar="ID|IMAGE", multiple=True, callback=examples, help=help)


@click.command()
@options.index_argument
@query_options
@click.option(
    "-k", default=10, type=options.POSITIVE, show_default=True, help="Hits for each query."
)
@options.turns
@options.scale_shifts
@options.weights
@click.option(
    "--no-rerank",
    "rerank",
    flag_value=False,
    default=None,
    help="For photos, rank by the fused distance alone.",
)
@_feedback("--like", "resemble")
@_feedback("--unlike", "differ from")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each hit.")
@click.option("--html", type=options.OUTPUT, help="Also write a page that shows the hits.")
@options.overwrite
@options.jobs
@options.scheduler
def search(
    index_path: Path, k: int, as_json: bool, html: Path | None, overwrite: bool, **how: Any
) -> None:
    """Find the indexed images nearest to each image, however they are turned."""
    options.check_output(html, overwrite, *options.PAGE)
    index = omsfast.Index.open(index_path)
    page, box = how["page"] or 0, how["box"]
    queries = describe_queries(index, how)
    answers = (
        index.search_features(queries.features, k, **options.given(how)) if queries.names else []
    )
    if html and answers:  # before printing, which a closed pipe ends
        from omsfast.report.gallery import Card, hit_card, write_gallery

        sections = [
            (query, [Card(query, page, box, "query"), *map(hit_card, hits)])
            for query, hits in zip(queries.names, answers, strict=True)
        ]
        write_gallery(html, "Search results", sections, index.settings.recipe)
    for query, hits in zip(queries.names, answers, strict=True):
        if as_json:
            for rank, hit in enumerate(hits, 1):
                click.echo(json.dumps({"query": query, "rank": rank, **asdict(hit)}))
        else:
            _print_hits(query, hits, index.settings.recipe.tile is not None, how)
    finish(queries.skipped, bool(answers))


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
    print_table(list(shown), zip(*shown.values(), strict=True))
