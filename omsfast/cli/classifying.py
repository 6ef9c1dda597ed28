"""`omsfast classify`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.queries import describe_queries, query_options
from omsfast.cli.terminal import finish, print_table, printable


@click.command()
@options.index_argument
@query_options
@click.option(
    "-k", default=5, type=options.POSITIVE, show_default=True, help="Neighbours that vote."
)
@click.option(
    "--coverage",
    default=0.97,
    type=click.FloatRange(0, 1, min_open=True),
    show_default=True,
    help="The share of the index's own images that would not be unknown.",
)
@options.turns
@options.scale_shifts
@options.weights
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each image.")
@options.jobs
def classify(index_path: Path, k: int, coverage: float, as_json: bool, **how: Any) -> None:
    """Label each image by a trained index or its labelled neighbours, or call it unknown."""
    index = omsfast.Index.open(index_path)
    queries = describe_queries(index, how)
    verdicts = (
        index.classify_features(queries.features, k, coverage, **options.given(how))
        if queries.names
        else []
    )
    for query, verdict in zip(queries.names, verdicts, strict=True):
        label, known = verdict.label or "unknown", verdict.label is not None
        if as_json:
            click.echo(
                json.dumps({"query": query, **asdict(verdict), "label": label, "known": known})
            )
        else:
            click.echo(printable(f"{query}: {label}  (threshold {verdict.threshold:.4f})"))
            rows = [[f"{hit.distance:.4f}", hit.label, hit.path] for hit in verdict.neighbours]
            print_table(["distance", "label", "path"], rows)
    finish(queries.skipped, bool(verdicts))
