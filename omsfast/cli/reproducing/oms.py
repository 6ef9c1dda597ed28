"""`omsfast reproduce oms`"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from omsfast.cli import options
from omsfast.cli.terminal import print_table, printable, say, tracked
from omsfast.runtime.files import MARK, write_whole


@click.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The Brodatz album.  [default: drawn textures]",
)
@options.experiment("omsfast-oms", 10, "K-means runs at each epoch limit.")
def oms(
    data: Path | None, output: Path, trials: int, seed: int, overwrite: bool, n_jobs: int | None
) -> None:
    """Hai, Kim and Park's Table 1, Figure 4 and Figure 5."""
    from omsfast.evaluation import oms_paper as paper
    from omsfast.evaluation.textures import draw_textures
    from omsfast.report import paper_plots as plots

    textures = (
        paper.read_album(data, paper.TEXTURES) if data else draw_textures(len(paper.TEXTURES), 640)
    )
    source = "Brodatz textures" if data else "drawn textures"
    output.mkdir(parents=True, exist_ok=True)
    figure4, figure5, results = (
        output / name for name in ("figure4.png", "figure5.png", "results.json")
    )
    for path in figure4, figure5, results:
        options.check_output(path, overwrite)
    say(f"Clustering and searching 640 rotated crops of {len(textures)} {source}.")
    outcomes = paper.reproduce(textures, trials, seed, n_jobs, tracked)
    plots.plot_clustering(figure4, outcomes, source)
    plots.plot_retrieval(figure5, outcomes, source)
    methods = {name: asdict(outcome) for name, outcome in outcomes.items()}
    write_whole(
        results,
        json.dumps({"generator": MARK, "data": source, "seed": seed, "methods": methods}).encode(),
    )

    def cell(spread: paper.Spread) -> str:
        return " ".join(f"{value:5.1f}" for value in spread)

    if not data:
        click.echo(
            "Without --data this ran on drawn textures, so it is no match for the paper's figures."
        )
    click.echo(
        f"Table 1: K-means accuracy in per cent over {trials} trials (least, greatest, mean)"
    )
    rows = [
        [
            epochs,
            *(cell(outcome.by_epochs[epochs]) for outcome in outcomes.values()),
            "",
            cell(published),
        ]
        for epochs, published in paper.PUBLISHED_OMS.items()
    ]
    averages = [
        *(outcome.average for outcome in outcomes.values()),
        paper.PUBLISHED_PLAIN,
        paper.PUBLISHED_AVERAGE,
    ]
    titles = [plots.TITLES[name] for name in outcomes]
    print_table(
        ["epochs", *titles, "plain, in the paper", "OMS, in the paper"],
        [*rows, ["average", *map(cell, averages)]],
    )
    click.echo("\nRetrieval, in per cent")
    print_table(
        ["method", f"precision of 20 queries' top {paper.DEPTH}", "R-precision of all"],
        [
            [plots.TITLES[name], f"{o.precision_by_rank[-1]:.1f}", f"{o.r_precision:.1f}"]
            for name, o in outcomes.items()
        ],
    )
    click.echo(f"\nFigures 4 and 5 and the numbers are in {printable(output)}.")
