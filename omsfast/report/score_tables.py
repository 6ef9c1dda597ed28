"""An evaluation's tables as text, Markdown, LaTeX, CSV or JSON."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from omsfast.evaluation.results import TABLES, Record, Results, title
from omsfast.runtime.files import MARK
from omsfast.runtime.text import in_columns, printable
from omsfast.tables.cells import write_rows

HEADINGS = {
    "r_precision": "R-precision",
    "mean_average_precision": "mAP",
    "nearest_neighbour": "1-NN",
    "classifier": "classifier",
    "clustering_accuracy": "clustering",
    "per_class": "train a class",
    "fitted_on": "fitted on",
    "images_per_second": "images/s",
    "bytes_per_item": "bytes",
    "queries_per_second": "queries/s",
    "other": "minus",
}
_SHARES = re.compile(r".*(precision|recall|neighbour|classifier|accuracy).*|difference|low|high")
_LATEX = {
    **{ord(sign): f"\\{sign}" for sign in "#$%&_{}"},
    **{ord(sign): f"{{{sign}}}" for sign in "[]*"},  # after \\, they would be its arguments
    ord("\\"): r"\textbackslash{}",
    ord("^"): r"\textasciicircum{}",
    ord("~"): r"\textasciitilde{}",
    ord("<"): r"\textless{}",
    ord(">"): r"\textgreater{}",
    ord("|"): r"\textbar{}",
    ord("±"): r"$\pm$",
}


class Grid(NamedTuple):
    caption: str
    rows: list[list[str]]  # the first is the heading


def formatted(results: Results, tables: Sequence[str], form: str) -> str:
    """JSON always holds every table. CSV has a column that says which table a row belongs to."""
    if form == "json":
        retrieval = {"methods": results.rankings} if results.rankings else {}
        head = {"generator": MARK, "gallery": results.run["items"], **retrieval}
        body = {name: results.table(name) for name in TABLES}
        return json.dumps(head | body | {"notes": results.notes, "run": results.run}) + "\n"
    if form == "csv":
        records = [{"table": name} | record for name in tables for record in results.table(name)]
        columns, file = _columns(records), io.BytesIO()
        write_rows(file, [columns, *([*map(record.get, columns)] for record in records)])
        return file.getvalue().decode()
    write = {"text": as_text, "markdown": as_markdown, "latex": as_latex}[form]
    return "\n".join(write(grid) for name in tables for grid in _grids(results, name))


def as_text(grid: Grid) -> str:
    return "\n".join([grid.caption, *in_columns(grid.rows), ""])


def as_markdown(grid: Grid) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", text)

    heading, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in grid.rows)
    return "\n".join(
        [escaped(grid.caption), "", heading, "|---" * len(grid.rows[0]) + "|", *rows, ""]
    )


def as_latex(grid: Grid) -> str:
    """It needs the package booktabs."""
    heading, *rows = (" & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in grid.rows)
    return "\n".join(
        [
            r"\begin{table}\centering",
            rf"\caption{{{grid.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(grid.rows[0]) - 1)}}}",
            *(r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}\end{table}" + "\n",
        ]
    )


def heading(column: str) -> str:
    return HEADINGS.get(column) or re.sub(r"^(p|r)\w+_at_", lambda m: f"{m[1].upper()}@", column)


def _grids(results: Results, table: str) -> Iterator[Grid]:
    records = results.table(table)
    run = results.run
    if table == "confusion":
        yield from _confusion_grids(records)
        return
    if table == "differences":  # the others' differences among themselves are in CSV and JSON
        best: dict[tuple[Any, ...], str] = {}
        records = [
            r
            for r in records
            if best.setdefault((r["per_class"], r["by"]), r["method"]) == r["method"]
        ]
    captions = {
        "scores": f"{run['items']:,} items in {run['classes']:,} classes, {run['protocol']}",
        "splits": "Each split",
        "differences": "The best method's lead, with a paired 95% interval",
        "classes": "Each class",
        "robustness": "Perturbed queries",
    }
    hidden = {"reranked", *(["queries"] if table != "classes" else [])}
    columns = [c for c in _columns(records) if c not in hidden and not c.endswith("_deviation")]
    if records:
        rows = [[_cell(record, column) for column in columns] for record in records]
        yield Grid(f"{captions[table]}; scores in per cent", [[*map(heading, columns)], *rows])


def confusion_matrices(records: list[Record]) -> Iterator[tuple[str, list[str], list[list[int]]]]:
    """For each row of scores: its name, the classes, and counts by true and predicted class."""
    classes = sorted({record[side] for record in records for side in ("class", "predicted")})
    counts: dict[str, dict[tuple[str, str], int]] = {}
    for record in records:
        if not record.get("reranked"):  # re-ranking keeps the first hit
            name = f"{_series(record)}, {heading(record.get('by', 'nearest_neighbour'))}"
            counts.setdefault(name, {})[record["class"], record["predicted"]] = record["count"]
    for name, own in counts.items():
        yield name, classes, [[own.get((true, guess), 0) for guess in classes] for true in classes]


def _series(record: Record) -> str:
    size = record.get("per_class")
    return title(record) + (f", {size} a class" if size else "")


def _confusion_grids(records: list[Record]) -> Iterator[Grid]:
    for name, classes, matrix in confusion_matrices(records):
        names = [*map(printable, classes)]
        rows = [[label, *map(str, counts)] for label, counts in zip(names, matrix, strict=True)]
        caption = f"{printable(name)}: each row's class, taken for each column's"
        yield Grid(caption, [["class", *names], *rows])


def _columns(records: list[Record]) -> list[str]:
    """Those in which any record has a value."""
    filled = {name for record in records for name, value in record.items() if value is not None}
    return [name for name in {name: None for each in records for name in each} if name in filled]


def _cell(record: Record, column: str) -> str:
    value = title(record) if column == "method" else record.get(column)
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return heading(value) if column == "by" else printable(value)
    if _SHARES.fullmatch(column):
        deviation = record.get(f"{column}_deviation")
        return f"{100 * value:.1f}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
