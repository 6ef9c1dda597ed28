"""A table of file names and labels."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from omsfast.errors import InputError
from omsfast.tables.cells import Line, read_csv
from omsfast.tables.names import Directory

_LABEL_HEADINGS = {"label", "class", "category"}


def read_labels(path: Path, names: Sequence[str], complete: bool = True) -> dict[str, str]:
    """The label of each of `names`. Every row must match one; with `complete`, the reverse too."""
    lines, directory = read_csv(path), Directory(names)
    start, name_column = _first_name(lines, directory, path)
    label_column = _label_column(lines[:start], lines[start:], name_column, path)
    labels: dict[str, str] = {}
    for number, cells in lines[start:]:
        name, label = cells[name_column], _as_it_looks(cells[label_column])
        position = directory.find(name) if name else None
        if (
            position is None
            and sum(map(bool, cells)) == 1
            and number == lines[-1].number
            and " " in "".join(cells)
        ):
            continue  # a remark under the table
        if position is None and start and cells == lines[start - 1].cells:
            continue  # the heading again, where two tables were joined
        if position is None:
            raise InputError(f"{path}, line {number}: no image is called {name!r}")
        if label and labels.setdefault(names[position], label) != label:
            raise InputError(
                f"{path}, line {number}: "
                f"{name} is {label!r}, but was {labels[names[position]]!r} before"
            )
    if complete and (missing := [name for name in names if name not in labels]):
        others = f" or {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{path} has no label for {missing[0]}{others}")
    return labels


def _as_it_looks(label: str) -> str:
    """So that a no-break space, or an accent stored apart, does not make a class of its own."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def _first_name(lines: list[Line], directory: Directory, path: Path) -> tuple[int, int]:
    """The row and column of the first cell that names an image. Titles and headings come before."""
    for start, (_, cells) in enumerate(lines):
        for column, cell in enumerate(cells):
            if cell and directory.find(cell) is not None:
                suffix = Path(cell).suffix.lower()
                for number, above in lines[:start]:
                    if suffix and Path(above[column]).suffix.lower() == suffix:
                        raise InputError(
                            f"{path}, line {number}: no image is called {above[column]!r}"
                        )
                return start, column
    raise InputError(
        f"no row of {path} names one of the images, such as "
        f"{directory.names[0] if directory.names else 'any'}"
    )


def _label_column(above: list[Line], rows: list[Line], name_column: int, path: Path) -> int:
    others = [
        at
        for at in range(len(rows[0].cells))
        if at != name_column and any(row.cells[at] for row in rows)
    ]
    headed = [
        at for at in others if any(line.cells[at].lower() in _LABEL_HEADINGS for line in above)
    ]
    if len(headed or others) != 1:
        raise InputError(
            f"{path} needs one column of labels beside the names; of several, head one 'label'"
        )
    return (headed or others)[0]
