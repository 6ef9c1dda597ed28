"""`omsfast evaluate`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omsfast.cli import options
from omsfast.cli.terminal import counted, finish, print_table, progress_bar, say

if TYPE_CHECKING:
    from omsfast.evaluation.protocol import Result

_METRICS = (
    "oms",
    "euclidean",
    "cosine",
    "cityblock",
    "chebyshev",
    "correlation",
    "hamming",
    "jensenshannon",
)


@click.command()
@click.argument(
    "source", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--labels", type=options.INPUT, help="A table of names and classes.  [default: folder names]"
)
@click.option(
    "--queries",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A separate index or folder of queries.",
)
@click.option(
    "--query-labels", type=options.INPUT, help="A table of the queries' names and classes."
)
@options.encoding
@click.option(
    "--method",
    "chosen",
    multiple=True,
    type=click.Choice(["plain", "paper", "fused", "default", "zoom"]),
    help="Score only these of omsfast's methods.",
)
@click.option(
    "--features",
    multiple=True,
    type=options.INPUT,
    help="Your own features: .npz, .npy or a table.",
)
@click.option(
    "--metric",
    multiple=True,
    type=click.Choice(_METRICS),
    help="How to compare them; one for each file, or for all.",
)
@click.option(
    "--orientations", type=int, help="Their ring size, for flat rows under the oms metric."
)
@click.option(
    "--matrix", multiple=True, type=options.INPUT, help="Your own matrix: .npz, .npy or a table."
)
@click.option(
    "--holds",
    multiple=True,
    type=click.Choice(["distances", "similarities"]),
    help="What it holds; one for each file, or for all.",
)
@click.option(
    "-k",
    "ks",
    multiple=True,
    default=[10],
    type=options.POSITIVE,
    show_default=True,
    help="A depth for precision and recall. May be repeated.",
)
@click.option("--cluster/--no-cluster", default=True, help="Also score K-means.  [default: yes]")
@options.turns
@options.scale_shifts
@options.preset
@options.weights
@options.as_json
@click.option("--plot", type=options.OUTPUT, help="Also write a .png of the scores.")
@options.overwrite
@options.jobs
def evaluate(
    ks: tuple[int, ...],
    cluster: bool,
    as_json: bool,
    plot: Path | None,
    overwrite: bool,
    **what: Any,
) -> None:
    """Score methods side by side on labelled images.

    SOURCE is an index, or a folder with a folder for each class. With your own features or
    matrix it may be left out.
    """
    options.check_output(plot, overwrite, ".png")
    features = _paired(what.pop("features"), what.pop("metric"), "--features", "--metric")
    matrices = _paired(what.pop("matrix"), what.pop("holds"), "--matrix", "--holds")
    if what["source"] is None and (what["queries"] or not (features or matrices)):
        raise click.UsageError("give an index or a folder, or else only --features or --matrix")
    if "zoom" in what["chosen"] and not what["scale_shifts"]:
        raise click.UsageError("--method zoom needs --scale-shifts")
    if what["query_labels"] and not (what["queries"] or (what["labels"] and not what["source"])):
        raise click.UsageError("--query-labels needs --queries, or --labels and no SOURCE")
    from omsfast.evaluation.protocol import prepare, score_methods

    trial = prepare(features=features, matrices=matrices, **options.given(what))
    if trial.has_seen_labels:
        say("This index has learnt from labels, so its scores on the same images are too high.")
    with progress_bar(len(trial.methods) * len(trial.queries.names), "queries") as bar:
        results = list(score_methods(trial, sorted(set(ks)), cluster, what["n_jobs"], bar.update))
    if lonely := len(trial.queries.names) - results[0].retrieval.queries:
        say(
            f"Left out {lonely:,} of the queries, which have no other image of their class to find."
        )
    if plot:
        from omsfast.report.score_plots import plot_scores

        plot_scores(plot, results)
    if as_json:
        methods = {
            r.method: {**asdict(r.retrieval), "clustering_accuracy": r.clustering_accuracy}
            for r in results
        }
        click.echo(json.dumps({"gallery": len(trial.gallery.names), "methods": methods}))
    else:
        click.echo(
            f"{counted(len(trial.gallery.names), 'item')} in {len(set(trial.gallery.labels)):,} "
            "classes; scores in per cent"
        )
        _print(results)
    finish(trial.skipped, True)


def _paired(
    files: tuple[Path, ...], kinds: tuple[str, ...], option: str, partner: str
) -> list[tuple[Path, str]]:
    if len(kinds) != len(files) and not (files and len(kinds) == 1):
        raise click.UsageError(f"{option} needs {partner}: one for each file, or one for all")
    return list(zip(files, kinds * len(files), strict=False))


def _print(results: list["Result"]) -> None:
    at_k = [f"{kind}@{k}" for k in results[0].retrieval.precision for kind in "PR"]
    rows = []
    for result in results:
        scores = result.retrieval
        shares = [share[k] for k in scores.precision for share in (scores.precision, scores.recall)]
        overall = (
            scores.r_precision,
            scores.mean_average_precision,
            scores.nearest_neighbour,
            result.clustering_accuracy,
        )
        rows.append(
            [result.method, *("-" if s is None else f"{100 * s:.1f}" for s in (*shares, *overall))]
        )
    print_table(["method", *at_k, "R-precision", "mAP", "1-NN", "clustering"], rows)
