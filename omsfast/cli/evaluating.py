"""`omsfast evaluate`"""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import finish, printable, say, tracked
from omsfast.runtime.files import write_whole

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FORMATS = {".txt": "text", ".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex"}
_METRICS = "oms, euclidean, cosine, chi2, cityblock, chebyshev, correlation, hamming, jensenshannon"


def _split_commas(_: click.Context, __: click.Parameter, texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _counts(context: click.Context, parameter: click.Parameter, texts: Iterable[str]) -> list[int]:
    parts = _split_commas(context, parameter, texts)
    return [options.POSITIVE(part, parameter, context) for part in parts]


_items = options.together(
    click.argument("source", required=False, type=_FOLDER),
    click.option(
        "--labels",
        type=options.INPUT,
        help="A table of names and classes.  [default: folder names]",
    ),
    click.option(
        "--groups",
        metavar="TABLE|folders",
        help="Each image's physical sample, whose images stay on one side.",
    ),
    click.option("--queries", type=_FOLDER, help="A separate index or folder of queries."),
    click.option(
        "--query-labels", type=options.INPUT, help="A table of the queries' names and classes."
    ),
    options.encoding,
)
_protocol = options.together(
    click.option(
        "--train",
        type=options.INPUT,
        multiple=True,
        help="A list of images to train on; one for each --test, or for all.",
    ),
    click.option(
        "--test", type=options.INPUT, multiple=True, help="A list to classify. May be repeated."
    ),
    click.option(
        "--per-class",
        metavar="N,...",
        multiple=True,
        callback=_counts,
        help="Train on this many random images of each class, and classify the rest.",
    ),
    click.option(
        "--trials", type=options.POSITIVE, help="Random splits for each N.  [default: 10]"
    ),
    click.option(
        "--seed", type=click.IntRange(0), help="Of the splits and the noise.  [default: 0]"
    ),
    click.option(
        "--perturb",
        metavar="NAME,...",
        multiple=True,
        callback=_split_commas,
        help="Also score changed queries: turn, zoom, contrast, blur, noise, jpeg.",
    ),
    click.option(
        "-k",
        metavar="K,...",
        multiple=True,
        default=["10"],
        callback=_counts,
        help="Depths for precision and recall.  [default: 10]",
    ),
    click.option("--rerank/--no-rerank", default=True, help="Also re-rank.  [default: yes]"),
    click.option(
        "--cluster/--no-cluster", default=True, help="Also score K-means.  [default: yes]"
    ),
)
_methods = options.together(
    click.option(
        "--method",
        "methods",
        metavar="NAME,...",
        multiple=True,
        callback=_split_commas,
        help="Presets, plain, lbp, zoom, or all.  [default: plain,paper,default]",
    ),
    options.preset,
    click.option("--colour", is_flag=True, help="Add colour to the surface preset."),
    click.option(
        "--features",
        multiple=True,
        type=options.INPUT,
        help="Your own features: .npz, .npy or a table.",
    ),
    click.option(
        "--metric",
        multiple=True,
        type=click.Choice(_METRICS.split(", ")),
        help="How to compare them; one for each file, or for all.",
    ),
    click.option(
        "--orientations", type=int, help="Their ring size, for flat rows under the oms metric."
    ),
    click.option(
        "--matrix",
        multiple=True,
        type=options.INPUT,
        help="Your own matrix: .npz, .npy or a table.",
    ),
    click.option(
        "--holds",
        multiple=True,
        type=click.Choice(["distances", "similarities"]),
        help="What it holds; one for each file, or for all.",
    ),
    options.turns,
    options.scale_shifts,
    options.weights,
)
_output = options.together(
    click.option(
        "--show",
        multiple=True,
        type=click.Choice(["splits", "classes", "confusion"]),
        help="A further table. May be repeated.",
    ),
    click.option(
        "--format",
        "form",
        type=click.Choice([*_FORMATS.values()]),
        help="Of standard output.  [default: text]",
    ),
    options.as_json,
    click.option(
        "-o",
        "--output",
        "outputs",
        type=options.OUTPUT,
        multiple=True,
        help=f"Also write a {', '.join(_FORMATS)} file. May be repeated.",
    ),
    click.option(
        "--plot",
        "plots",
        type=options.OUTPUT,
        multiple=True,
        help="Also draw a .png, .svg or .pdf file. May be repeated.",
    ),
    options.overwrite,
)


@click.command()
@_items
@_protocol
@_methods
@_output
@options.jobs
def evaluate(
    show: tuple[str, ...],
    form: str | None,
    as_json: bool,
    outputs: tuple[Path, ...],
    plots: tuple[Path, ...],
    overwrite: bool,
    **what: Any,
) -> None:
    """Score methods side by side on labelled images: retrieval, or classification of splits.

    SOURCE is an index, or a folder with a folder for each class. With your own features or
    matrix it may be left out.
    """
    for path in outputs:
        options.check_output(path, overwrite, *_FORMATS)
    for path in plots:
        options.check_output(path, overwrite, ".png", ".svg", ".pdf")
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json contradicts --format {form}")
    what["features"] = _paired(what["features"], what.pop("metric"), "--features", "--metric")
    what["matrices"] = _paired(what.pop("matrix"), what.pop("holds"), "--matrix", "--holds")
    what["methods"] = what["methods"] or None
    _check_usage(what)
    from omsfast.report.score_tables import formatted

    if plots:  # now, so that a missing extra is reported before the work
        from omsfast.report.score_plots import plot_results
    results = omsfast.evaluate(track=partial(tracked, unit="items"), **options.given(what))
    shown = {*show, *["splits"] * (len(what["test"]) > 1)}
    further = [name for name in ("splits", "classes", "confusion") if name in shown]
    tables = ["scores", "differences", "robustness", *further]
    for path in outputs:
        write_whole(path, formatted(results, tables, _FORMATS[path.suffix.lower()]).encode())
    for path in plots:
        plot_results(path, results, "confusion" in show)
    for note in results.notes:
        say(printable(note))
    click.echo(formatted(results, tables, "json" if as_json else form or "text"), nl=False)
    finish(results.skipped, True)


def _check_usage(what: dict[str, Any]) -> None:
    if what["source"] is None and (what["queries"] or not (what["features"] or what["matrices"])):
        raise click.UsageError("give an index or a folder, or else only --features or --matrix")
    if "zoom" in (what["methods"] or ()) and not what["scale_shifts"]:
        raise click.UsageError("--method zoom needs --scale-shifts")
    if what["query_labels"] and not (what["queries"] or (what["labels"] and not what["source"])):
        raise click.UsageError("--query-labels needs --queries, or --labels and no SOURCE")
    if what["trials"] and not what["per_class"]:
        raise click.UsageError("--trials needs --per-class")


def _paired(
    files: tuple[Path, ...], kinds: tuple[str, ...], option: str, partner: str
) -> list[tuple[Path, str]]:
    if len(kinds) != len(files) and not (files and len(kinds) == 1):
        raise click.UsageError(f"{option} needs {partner}: one for each file, or one for all")
    return list(zip(files, kinds * len(files), strict=False))
