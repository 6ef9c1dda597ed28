"""`omsfast demo`"""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from omsfast.cli import options
from omsfast.cli.terminal import print_table, printable, say

if TYPE_CHECKING:
    from omsfast.index.searcher import Hit

_TEXTURES, _CROPS, _SIDE = 12, 16, 128
_SHOWN_QUERIES, _SHOWN_HITS = 5, 7


@click.command()
@click.option(
    "-o",
    "--output",
    default="omsfast-demo.png",
    type=options.OUTPUT,
    show_default=True,
    help="The picture to write.",
)
@options.overwrite
@options.jobs
def demo(output: Path, overwrite: bool, n_jobs: int | None) -> None:
    """Draw textures, index rotated crops of them, and search with and without OMS."""
    options.check_output(output, overwrite, ".png")
    import numpy as np
    from PIL import Image

    from omsfast.evaluation.rotated import random_crops
    from omsfast.evaluation.textures import draw_textures
    from omsfast.index.index import Index
    from omsfast.report.sheet import write_sheet

    say(f"Drawing {_TEXTURES} textures, and indexing {_CROPS} rotated crops of each.")
    textures = draw_textures(_TEXTURES, side=320)
    crops, queries = (
        random_crops(textures, count, _SIDE, seed) for count, seed in ((_CROPS, 0), (4, 1))
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for number, (pixels, label) in enumerate(zip(crops.images, crops.labels, strict=True)):
            (folder / "crops" / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(
                folder / "crops" / label / f"{number}.png", compress_level=1
            )
        index = Index.create(folder / "index")
        index.add(folder / "crops", n_jobs=n_jobs)
        plain = index.search(queries.images, _CROPS, max_angle=0, n_jobs=n_jobs)
        turned = index.search(queries.images, _CROPS, n_jobs=n_jobs)

    def precision(answers: list[list["Hit"]]) -> str:
        found = np.array([[hit.label for hit in hits] for hits in answers])
        return f"{(found == queries.labels[:, None]).mean():.1%}"

    print_table(
        [f"{len(queries.images)} new crops as queries", f"precision at {_CROPS}"],
        [["without OMS", precision(plain)], ["with OMS", precision(turned)]],
    )
    rows = [
        [(queries.images[query], "query")]
        + [
            (crops.images[int(Path(hit.path).stem)], f"{hit.distance:.2f} at {hit.angle:.0f}°")
            for hit in turned[query][:_SHOWN_HITS]
        ]
        for query in range(0, 4 * _SHOWN_QUERIES, 4)
    ]
    write_sheet(output, rows)
    click.echo(f"The best hits of {_SHOWN_QUERIES} queries are in {printable(output)}.")
