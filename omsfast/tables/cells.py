"""CSV files as rows of text."""

import codecs
import collections
import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from omsfast.errors import InputError
from omsfast.runtime.files import replacing

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits
_DELIMITERS = "\t;,|"
_SNIFFED_LINES = 200
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Line(NamedTuple):
    number: int
    cells: list[str]


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        write_rows(file, rows)


def write_rows(file: BinaryIO, rows: Iterable[Sequence[object]]) -> None:
    """As UTF-8. Text stays text in a spreadsheet, and `read_csv` gives it back as it was."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "surrogateescape"))
    writer.writerows(
        [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in rows
    )


def read_csv(path: Path, delimiters: str = _DELIMITERS) -> list[Line]:
    """Rows of one width, without empty rows and columns, or the delimiter's announcement."""
    import charset_normalizer

    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook; save its sheet as CSV")
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text; save it as CSV UTF-8")
    lines = io.StringIO(re.sub(r"^sep=.", "", str(text).rstrip("\x1a")), newline="").readlines()
    try:
        delimiter = max(delimiters, key=lambda d: _regularity(_split(lines[:_SNIFFED_LINES], d)))
        rows = _split(lines, delimiter)
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from None
    if not rows:
        raise InputError(f"{path} is empty")
    used = sorted({at for row in rows for at, cell in enumerate(row.cells) if cell})
    return [
        Line(number, [cells[at] if at < len(cells) else "" for at in used])
        for number, cells in rows
    ]


def _split(lines: list[str], delimiter: str) -> list[Line]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [Line(reader.line_num, [_plain(cell) for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _plain(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _regularity(rows: list[Line]) -> int:
    """How many rows share the commonest width above one."""
    return max(
        collections.Counter(len(r.cells) for r in rows if len(r.cells) > 1).values(), default=0
    )
