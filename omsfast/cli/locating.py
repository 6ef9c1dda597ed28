"""`omsfast locate`"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.cli.queries import region_options
from omsfast.cli.terminal import finish, print_table, printable, progress_bar, say
from omsfast.errors import ImageError

if TYPE_CHECKING:
    from PIL.Image import Image

    from omsfast.images.picture import Picture, SizeCheck
    from omsfast.location.locator import Location, Locator, Region

_PICTURED = 6  # images
_SAMPLE_SIDE = 192
_IMAGE_SIDE = 640


@click.command()
@click.argument("sample", type=options.INPUT)
@click.argument("images", metavar="IMAGE|FOLDER...", nargs=-1, required=True)
@region_options
@click.option("-k", default=5, show_default=True, help="The most regions in each image.")
@click.option(
    "--window", type=int, help="The side of a region.  [default: the sample's, up to 128]"
)
@click.option(
    "--shrink",
    default=1,
    show_default=True,
    help="First make everything this many times smaller, for coarse textures.",
)
@options.mirror
@click.option(
    "--max-pixels", type=options.POSITIVE, help="Skip a larger image.  [default: 250 million]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each region.")
@click.option(
    "--picture",
    type=options.OUTPUT,
    help=f"The heat maps of the best {_PICTURED} images.  [default: SAMPLE-located.png]",
)
@options.overwrite
@options.jobs
def locate(
    sample: Path,
    images: tuple[str, ...],
    page: int | None,
    box: tuple[int, ...] | None,
    mask: Path | None,
    max_pixels: int | None,
    as_json: bool,
    picture: Path | None,
    overwrite: bool,
    n_jobs: int | None,
    **how: Any,
) -> None:
    """Find where a sample's texture occurs in images, folders or patterns, at any angle."""
    picture = picture or Path(f"{sample.stem}-located.png")
    options.check_output(picture, overwrite, ".png")
    from omsfast.features.recipe import MAX_PIXELS
    from omsfast.location.drawing import preview
    from omsfast.location.locator import Locator, Search
    from omsfast.location.reading import admission, naming, read_sample
    from omsfast.runtime.blocks import thread_count

    with options.as_usage():
        search = Search(threads=thread_count(n_jobs), **how)
    check = admission(max_pixels or MAX_PIXELS)
    with naming(printable(sample)):
        wanted = read_sample(sample, page, box, mask, check)
        locator = Locator(wanted, search)

    rows: list[_Row] = []
    best: list[_Page] = []
    skipped: list[ImageError] = []
    for searched in _search_pages(locator, images, check, picture, skipped):
        rows += [_Row(searched.path, searched.page, region) for region in searched.found.regions]
        best = sorted([*best, searched], key=lambda page: page.found.regions[0].distance)
        del best[_PICTURED:]
    if not rows and not skipped:
        raise click.ClickException("there are no images in what was given")
    if rows:
        _print(sorted(rows, key=lambda row: row.region.distance), as_json, search.mirror)
        _write_picture(picture, preview(wanted, _SAMPLE_SIDE), best)
        say(f"Wrote {printable(picture)}.")
    finish(skipped, bool(rows))


@dataclass(frozen=True)
class _Row:
    path: str
    page: int
    region: "Region"


@dataclass(frozen=True)
class _Page:
    path: str
    page: int
    found: "Location"
    shown: "Image"
    width: int  # of the page itself


def _search_pages(
    locator: "Locator",
    sources: tuple[str, ...],
    check: "SizeCheck",
    output: Path,
    skipped: list[ImageError],
) -> Iterator[_Page]:
    """Every page of every file, but for the picture that an earlier run left among them."""
    from omsfast.images.find import absolute, find_images
    from omsfast.location.drawing import preview
    from omsfast.location.reading import every_page, naming

    def search(path: str, page: int, image: "Picture") -> _Page:
        found = locator.locate(image)
        return _Page(path, page, found, preview(image, _IMAGE_SIDE), image.shape[1])

    files = list(find_images(sources))
    skipped += [file for file in files if isinstance(file, ImageError)]
    paths = [file.path for file in files if not isinstance(file, ImageError)]
    with progress_bar(len(paths), "images") as bar:
        for path in paths:
            try:
                if path != absolute(output):
                    with naming(path):
                        for page, image in enumerate(every_page(path, check)):
                            yield search(path, page, image)
            except ImageError as error:
                skipped.append(error)
            bar.update()


def _print(rows: list[_Row], as_json: bool, mirror: bool) -> None:
    if as_json:
        for rank, row in enumerate(rows, 1):
            place = {"rank": rank, "path": row.path, "page": row.page}
            click.echo(json.dumps(place | asdict(row.region)))
        return
    regions = [row.region for row in rows]
    columns = {
        "rank": range(1, len(rows) + 1),
        "distance": [f"{region.distance:.3f}" for region in regions],
        "angle": [f"{region.angle:.1f}" for region in regions],
        "mirrored": ["yes" if region.mirrored else "no" for region in regions] if mirror else None,
        "page": [row.page for row in rows] if any(row.page for row in rows) else None,
        "box": [",".join(map(str, region.box)) for region in regions],
        "path": [row.path for row in rows],
    }
    shown = options.given(columns)
    print_table(list(shown), zip(*shown.values(), strict=True))


def _write_picture(path: Path, sample: "Image", pages: list[_Page]) -> None:
    import numpy as np

    from omsfast.location.drawing import KEY, heat_map, with_regions
    from omsfast.report.sheet import write_sheet

    rows = []
    for page in pages:
        name = printable(Path(page.path).name) + (f", page {page.page}" if page.page else "")
        caption = f"{name}: the best distance is {page.found.regions[0].distance:.2f}"
        panels = [
            (sample, "sample"),
            (with_regions(page.shown, page.found, page.width), caption),
            (heat_map(page.found, page.shown.size, page.width), KEY),
        ]
        rows.append([(np.asarray(image), text) for image, text in panels])
    write_sheet(path, rows)
