"""`omsfast reproduce fusion`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.cli.terminal import finish, print_table, printable, say, tracked
from omsfast.runtime.files import MARK, write_whole

if TYPE_CHECKING:
    from omsfast.evaluation.fusion_paper import Experiment

_SHOWN_CLASSES = 10


@click.command()
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Photos, in a folder for each class.",
)
@options.experiment("omsfast-fusion", 5, "Random splits for each figure.")
def fusion(
    data: Path, output: Path, trials: int, seed: int, overwrite: bool, n_jobs: int | None
) -> None:
    """Shi and Shao's Tables I and II, an ablation, and a sheet of sample hits."""
    from omsfast.evaluation import fusion_paper as paper

    output.mkdir(parents=True, exist_ok=True)
    sheet, results = output / "hits.html", output / "results.json"
    for path in sheet, results:
        options.check_output(path, overwrite)
    experiment = paper.Experiment(data, trials, seed, n_jobs, tracked)
    labels = experiment.photos.items.labels
    say(f"Classifying {len(labels):,} photos of {len(set(labels)):,} classes.")
    tables = {size: experiment.table(size) for size in experiment.sizes}
    ablation = dict(experiment.ablation())
    _write_sample_hits(sheet, experiment)
    accuracy = {size: {n: a._asdict() for n, a in t.items()} for size, t in tables.items()}
    numbers = {"accuracy": accuracy, "ablation": {name: asdict(a) for name, a in ablation.items()}}
    write_whole(results, json.dumps({"generator": MARK, "seed": seed, **numbers}).encode())

    click.echo(f"Tables I and II: accuracy in per cent over {trials} trials (mean, deviation)")
    columns: dict[str, Any] = {"training images a class": experiment.training}
    for size, table in tables.items():
        columns[f"{size:,} images"] = [f"{a.mean:.1f} ({a.deviation:.1f})" for a in table.values()]
        if size in paper.PUBLISHED:
            columns[f"paper, {size:,}"] = paper.PUBLISHED[size]
    print_table(list(columns), zip(*columns.values(), strict=False))

    click.echo(f"\nAblation on {experiment.sizes[0]:,} images, in per cent")
    print_table(
        ["", f"P@{paper.DEPTH}", "re-ranked", *(f"n = {n}" for n in ablation["default"].accuracy)],
        [
            [name, *(f"{x:.1f}" for x in (a.precision, a.reranked_precision, *a.accuracy.values()))]
            for name, a in ablation.items()
        ],
    )
    click.echo(f"\nSample hits and the numbers are in {printable(output)}.")
    finish(experiment.skipped, True)


def _write_sample_hits(path: Path, experiment: "Experiment") -> None:
    from omsfast.report.cards import Card
    from omsfast.report.gallery import write_gallery
    from omsfast.tables.names import image_of

    sections = [
        (
            label,
            [Card(image_of(name), 0, None, caption) for name, caption in [(query, "query"), *hits]],
        )
        for (query, label), *hits in experiment.sample_hits(_SHOWN_CLASSES)
    ]
    write_gallery(path, "Sample hits", sections, experiment.settings.recipe)
