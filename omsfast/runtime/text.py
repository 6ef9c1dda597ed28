"""Users' text, laid out for a terminal."""

from collections.abc import Iterator, Sequence


def printable(text: object) -> str:
    """A file's name can hold anything, but must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def in_columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in rows)
