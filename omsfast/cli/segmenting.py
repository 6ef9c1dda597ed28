"""`omsfast segment`"""

import warnings
from pathlib import Path
from typing import Any

import click

from omsfast.cli import options
from omsfast.cli.terminal import print_table, printable, say


@click.command()
@click.argument("image", type=options.INPUT)
@click.option(
    "-m",
    "--method",
    type=click.Choice(["texture", "prewitt", "threshold", "fuzzy"]),
    default="texture",
    show_default=True,
    help="Textures at any angle, Prewitt edges, a grey threshold, or fuzzy c-means on grey.",
)
@click.option(
    "-k", "clusters", type=int, help="Labels to find.  [default: 5 textures; 2 for fuzzy]"
)
@click.option(
    "--threshold", type=float, help="For edges or grey, with white at 255.  [default: 75]"
)
@click.option(
    "--max-side", type=options.POSITIVE, help="Find textures in a copy no longer than this."
)
@click.option(
    "--value-range", type=(float, float), metavar="BLACK WHITE", help="The scale of pixel values."
)
@click.option(
    "--max-pixels", type=options.POSITIVE, help="Refuse a larger image.  [default: 250 million]"
)
@click.option("--seed", "random_state", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT,
    help="The label image.  [default: NAME-METHOD-labels.png]",
)
@click.option(
    "--picture", type=options.OUTPUT, help="The side-by-side picture.  [default: NAME-METHOD.png]"
)
@options.overwrite
@options.jobs
def segment(
    image: Path,
    output: Path | None,
    picture: Path | None,
    value_range: tuple[float, float] | None,
    max_pixels: int | None,
    overwrite: bool,
    n_jobs: int | None,
    **how: Any,
) -> None:
    """Label an image's pixels by texture, edges or grey level."""
    name = f"{image.stem}-{how['method']}"
    output = output or Path(f"{name}-labels.png")
    picture = picture or Path(f"{name}.png")
    options.check_output(output, overwrite, ".png")
    options.check_output(picture, overwrite, ".png")
    from omsfast.features.recipe import MAX_PIXELS
    from omsfast.report.sheet import write_sheet
    from omsfast.runtime.blocks import thread_count
    from omsfast.segmentation.drawing import areas_of, panels_of, write_labels
    from omsfast.segmentation.methods import TRANSPARENT, Segmenter
    from omsfast.segmentation.reading import read_grey

    with options.as_usage():
        segmenter = Segmenter(threads=thread_count(n_jobs), **how)
    grey = read_grey(image, value_range, max_pixels or MAX_PIXELS)
    with warnings.catch_warnings(record=True, action="always") as caught:
        labels = segmenter.label(grey)
    for warning in caught:
        say(f"Warning: {warning.message}")
    write_labels(output, labels)
    write_sheet(picture, [panels_of(grey, labels, segmenter.method)])
    print_table(
        ["label", "pixels", "share"],
        (
            ["transparent" if label == TRANSPARENT else label, area, f"{area / labels.size:.1%}"]
            for label, area in areas_of(labels).items()
        ),
    )
    say(f"Wrote {printable(output)} and {printable(picture)}.")
