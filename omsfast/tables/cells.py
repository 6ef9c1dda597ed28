"""CSV files as rows of text."""

import codecs
import collections
import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from omsfast.errors import InputError
from omsfast.runtime.files import replacing

NAME_HEADINGS = {"file", "filename", "name", "path", "image"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits
# Nearly any bytes are valid Windows-1252, but no Western word is all accents, or holds "Ã©".
_MOJIBAKE = re.compile(r"[^\0-\x7f]{4}|(?<![A-Za-z¡-ÿ])[¡-ÿ]{2,}(?![A-Za-z¡-ÿ])|[ÂÃ][\xa0-¿]")
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Line(NamedTuple):
    number: int
    cells: list[str]


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        write_rows(file, rows)


def write_rows(file: BinaryIO, rows: Iterable[Sequence[object]]) -> None:
    """As valid UTF-8, with escapes for a name's other bytes. Text stays text in a spreadsheet."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
    writer.writerows(
        [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in rows
    )


def read_csv(path: Path, encoding: str | None = None, delimiter: str | None = None) -> list[Line]:
    """Rows of one width, without empty rows and columns, or the delimiter's announcement."""
    text = re.sub(r"^\ufeff?(sep=.)?", "", _text(path, encoding).rstrip("\x1a"))
    lines = [line.rstrip(" ") + "\n" for line in re.split("\r\n?|\n", text)]
    delimiter = delimiter or _delimiter(lines[:200])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [Line(reader.line_num, [*map(_plain, cells)]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: check its quotes ({error})") from None
    if not (rows := [row for row in rows if any(row.cells)]):
        raise InputError(f"{path} is empty")
    if delimiter == " " and len({len(row.cells) for row in rows} - {1}) > 1:
        # Names or classes hold spaces too, so only the one after the file's suffix separates.
        for _, cells in rows:
            parts = re.fullmatch(r"(.+?\.[a-zA-Z]\w{1,3}) (.+)", " ".join(cells))
            cells[:] = parts.groups() if parts else cells
    used = sorted({at for row in rows for at, cell in enumerate(row.cells) if cell})
    for _, cells in rows:
        cells[:] = [cells[at] if at < len(cells) else "" for at in used]
    return rows


def without_row_numbers(heading: list[str], rows: list[Line]) -> tuple[list[str], list[Line]]:
    """pandas and R number the rows in a first column without a heading. Those are no names."""
    first = [row.cells[0] for row in rows]
    if heading[0].lower() in ("", "unnamed: 0", "index") and all(map(str.isdecimal, first)):
        return heading[1:], [Line(number, cells[1:]) for number, cells in rows]
    return heading, rows


def _text(path: Path, encoding: str | None) -> str:
    import charset_normalizer

    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook; save its sheet as CSV")
    if encoding:
        return data.decode(encoding, "surrogateescape")  # a file's name may be in any encoding
    readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None or (text.encoding == "cp1252" and _MOJIBAKE.search(str(text))):
        raise InputError(
            f"{path} is not sound as UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8, "
            "or name its code page, as in --encoding cp1251 or --encoding gbk"
        )
    return str(text)


def _delimiter(lines: list[str]) -> str:
    """The one that most lines hold equally often. Cells hold spaces too, so those count half."""
    bare = re.sub(r'"[^"]*"', "", "".join(lines)).splitlines()

    def regularity(sign: str) -> float:
        counts = [line.count(sign) for line in bare if sign in line]
        if sign == " ":
            return len(counts) / 2
        return max(collections.Counter(counts).values(), default=0)

    return max("\t;,| ", key=regularity)


def _plain(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
