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
    type=click.FloatRange(0, 1, min_open=True),
    help="The share of known images that are to get a label.  [default: from 0.8 to 0.97, "
    "as keeping strangers out allows]",
)
@options.turns
@options.scale_shifts
@options.weights
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each image.")
@options.jobs
def classify(index_path: Path, k: int, coverage: float | None, as_json: bool, **how: Any) -> None:
    """Label each image by a trained index or its labelled neighbours, or call it unknown."""
    index = omsfast.Index.open(index_path)
    queries = describe_queries(index, how)
    verdicts = (
        index.classify_features(queries.features, k, coverage, **options.given(how))
        if queries.names
        else []
    )
    for query, verdict in zip(queries.names, verdicts, strict=True):
        if as_json:
            click.echo(
                json.dumps({"query": query, **asdict(verdict), "known": bool(verdict.label)})
            )
        else:
            answer = verdict.label or "unknown, like no class"
            click.echo(printable(f"{query}: {answer}  (threshold {verdict.threshold:.4f})"))
            rows = [[f"{hit.distance:.4f}", hit.label, hit.path] for hit in verdict.neighbours]
            print_table(["distance", "label", "path"], rows)
    finish(queries.skipped, bool(verdicts))
