"""A table of file names and labels."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from omsfast.errors import InputError
from omsfast.tables.cells import NAME_HEADINGS, Line, read_csv, without_row_numbers
from omsfast.tables.names import Directory, report_unmatched

LABEL_HEADINGS = "label", "class", "category"
GROUP_HEADINGS = "group", "sample", "specimen"


def read_labels(
    path: Path,
    names: Sequence[str],
    complete: bool = True,
    encoding: str | None = None,
    headings: Sequence[str] = LABEL_HEADINGS,
    on_unmatched: Callable[[Path, Sequence[str]], None] = report_unmatched,
) -> dict[str, str]:
    """The label of each of `names` that the table lists. With `complete`, it must list all."""
    directory = Directory(names)
    heading, rows = without_row_numbers(*_under_heading(read_csv(path, encoding), directory))
    name_column, *copies = _name_columns(path, heading, rows, directory)
    positions = [directory.find(cells[name_column]) for _, cells in rows]
    matched = [(names[at], row) for at, row in zip(positions, rows, strict=True) if at is not None]
    others = {at for _, row in matched for at, cell in enumerate(row.cells) if cell} - {name_column}
    columns = {at for at in others if heading[at] in headings} or others - {*copies}
    if len(columns) != 1:
        raise InputError(
            f"{path} needs one column of {headings[0]}s beside the names; "
            f"of several, head one {headings[0]!r}"
        )
    label_column = columns.pop()
    labels: dict[str, str] = {}
    for name, (number, cells) in matched:
        # A no-break space, or an accent stored apart, must not make a class of its own.
        label = " ".join(unicodedata.normalize("NFC", cells[label_column]).split())
        if re.search("[\udc80-\udcff]", label):
            raise InputError(f"{path}, line {number}: {label!a} is not {encoding} text")
        if label and labels.setdefault(name, label) != label:
            raise InputError(
                f"{path}, line {number}: {name} is {label!r}, but was {labels[name]!r} before"
            )
    if complete and (missing := [name for name in names if name not in labels]):
        more = f" or {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{path} has no label for {missing[0]}{more}")
    spare = (row.cells for at, row in zip(positions, rows, strict=True) if at is None)
    on_unmatched(path, [cells[name_column] for cells in spare if cells[label_column]])
    return labels


def _under_heading(lines: list[Line], directory: Directory) -> tuple[list[str], list[Line]]:
    """The heading is the last line before the files that has a known word, or else the first."""
    start = 0
    for at, (_, cells) in enumerate(lines[:20]):
        if any(map(directory.has_suffix, cells)):
            break
        if {*map(str.lower, cells)} & {*NAME_HEADINGS, *LABEL_HEADINGS, *GROUP_HEADINGS}:
            start = at + 1
        elif at == 0 and not (cells[0] and any(map(directory.matches, cells))):
            start = 1
    heading = lines[start - 1].cells if start else ["?"] * len(lines[0].cells)
    return [*map(str.lower, heading)], lines[start:]


def _name_columns(
    path: Path, heading: list[str], rows: list[Line], directory: Directory
) -> list[int]:
    """The column with the best evidence of naming the images, then any that say the same."""
    found = [[directory.matches(row.cells[at]) for row in rows] for at in range(len(heading))]

    def evidence(at: int) -> tuple[int, ...]:
        """Any column of numbers can match numbered files, so how many do is no evidence."""
        cells = [row.cells[at] for row in rows]
        hits = {cell for cell, match in zip(cells, found[at], strict=True) if match}
        return (
            sum(map(directory.has_suffix, hits)),
            bool(hits) and heading[at] in NAME_HEADINGS,
            any(map(directory.has_suffix, cells)),
            heading[at] not in LABEL_HEADINGS and sum(not cell.isdecimal() for cell in hits),
            heading[at] not in LABEL_HEADINGS and bool(hits),
            len(hits) == sum(map(bool, found[at])),
        )

    scores = [*map(evidence, range(len(heading)))]
    best, *tied = (at for at, score in enumerate(scores) if score == max(scores))
    if not any(found[best]):
        raise InputError(
            f"no row of {path} names one of the images, such as {''.join(directory.names[:1])}; "
            "if a column does, head it 'file'"
        )
    if any(found[at] != found[best] for at in tied):
        raise InputError(f"several columns of {path} could name the images; head one 'file'")
    return [best, *(at for at in range(len(heading)) if at != best and found[at] == found[best])]
