"""Describe the query images of a command, skipping those that cannot be used."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.errors import ImageError

if TYPE_CHECKING:
    from omsfast.index.index import Index
    from omsfast.runtime.memory import Array


def _box(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        x, y, width, height = map(int, text.split(",")) if text else (0, 0, 0, 0)
    except ValueError:
        raise click.BadParameter("give four whole numbers, as in 10,20,128,128") from None
    return (x, y, width, height) if text else None


query_options = options.together(
    click.argument("images", metavar="IMAGE...", nargs=-1, required=True),
    click.option(
        "--box", metavar="X,Y,W,H", callback=_box, help="Use only this part of each query."
    ),
    click.option(
        "--mask", type=options.INPUT, help="Use only the pixels where this image is not black."
    ),
    click.option(
        "--page", type=click.IntRange(0), help="The page of a query that has several, from 0."
    ),
)


@dataclass
class Queries:
    names: list[str] = field(default_factory=list)
    features: list["Array"] = field(default_factory=list)
    skipped: list[ImageError] = field(default_factory=list)


def describe_queries(
    index: "Index",
    images: tuple[str, ...],
    mask: Any,
    page: int | None,
    box: Any,
    n_jobs: int | None,
) -> Queries:
    from omsfast.features.extract import Limits, describe, only_row
    from omsfast.features.pieces import Request
    from omsfast.images.picture import Box

    requests = [Request(image, image, mask, page, box and Box(*box)) for image in images]
    queries = Queries()
    for result in describe(
        requests, len(requests), index.query_recipe, Limits.checked(n_jobs, strict=True)
    ):
        try:
            queries.features.append(only_row(result))
            queries.names.append(result.name)
        except ImageError as error:
            queries.skipped.append(error)
    return queries
