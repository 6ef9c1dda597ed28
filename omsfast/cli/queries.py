"""Describe the query images of a command, skipping those that cannot be used."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.errors import ImageError, InputError

if TYPE_CHECKING:
    from omsfast.index.index import Index
    from omsfast.runtime.memory import Array


def _box(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        x, y, width, height = map(int, text.split(",")) if text else (0, 0, 0, 0)
    except ValueError:
        raise click.BadParameter("give four whole numbers, as in 10,20,128,128") from None
    return (x, y, width, height) if text else None


region_options = options.together(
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
query_parts = options.together(
    region_options,
    click.option(
        "--vectors",
        type=(str, options.INPUT),
        metavar="NAME FILE",
        multiple=True,
        help="The queries' vectors for an attached descriptor.",
    ),
    options.encoding,
)
query_options = options.together(
    click.argument("images", metavar="IMAGE|FOLDER...", nargs=-1, required=True), query_parts
)


@dataclass
class Queries:
    names: list[str] = field(default_factory=list)
    features: dict[str, "Array"] = field(default_factory=dict)
    skipped: list[ImageError] = field(default_factory=list)


def describe_queries(index: "Index", arguments: dict[str, Any]) -> Queries:
    """Takes the query options out of a command's arguments."""
    import numpy as np

    from omsfast.features.extract import describe, only_row
    from omsfast.features.pieces import Request
    from omsfast.features.records import by_name, record_type
    from omsfast.images.picture import Box
    from omsfast.index.arguments import query_limits

    mask, page, box = (arguments.pop(name) for name in ("mask", "page", "box"))
    queries = Queries()
    records = []
    images = [*expanded(arguments.pop("images"), queries.skipped)]
    requests = [Request(i, i, mask, page, box and Box(*box), one_page=True) for i in images]
    recipe = index.settings.query_recipe()
    limits = query_limits(index.read, arguments["n_jobs"])
    for result in describe(requests, len(requests), recipe, limits):
        try:
            records.append(only_row(result))
            queries.names.append(result.name)
        except ImageError as error:
            queries.skipped.append(error)
    queries.features = by_name(np.fromiter(records, record_type(recipe.shapes)))
    encoding = arguments.pop("encoding")
    for name, path in arguments.pop("vectors"):
        queries.features[name] = _vectors_of(queries.names, path, encoding)
    return queries


def expanded(sources: Sequence[str], skipped: list[ImageError]) -> Iterator[str]:
    """A folder stands for the images in it and below it."""
    from omsfast.images.find import find_images

    for source in sources:
        if not os.path.isdir(source):
            yield source
            continue
        found = [*find_images([source])] or [ImageError(source, "it holds no images")]
        skipped += [each for each in found if isinstance(each, ImageError)]
        yield from (each.path for each in found if not isinstance(each, ImageError))


def _vectors_of(images: list[str], path: Path, encoding: str | None) -> "Array":
    from omsfast.tables.names import Directory
    from omsfast.tables.numbers import read_named

    table = read_named(path, matrix=False, encoding=encoding)
    rows = [*map(Directory(table.rows).find, images)]
    if None in rows:
        raise InputError(f"{path} has no row for {images[rows.index(None)]}")
    return table.values[[row for row in rows if row is not None]]
