"""Results go to standard output; progress and warnings to standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from omsfast.errors import ImageError
from omsfast.report.plurals import counted as counted
from omsfast.runtime.text import in_columns
from omsfast.runtime.text import printable as printable

if TYPE_CHECKING:
    from tqdm import tqdm

_SKIPPED = 3


def say(message: str) -> None:
    click.echo(message, err=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([printable(cell) for cell in row] for row in rows)]
    for line in in_columns(lines):
        click.echo(line)


def progress_bar(total: int, unit: str) -> "tqdm[Any]":
    """Shows the rate and the time left: live on a terminal, and every 30 seconds in a log."""
    from tqdm import tqdm

    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        total=total,
        unit=f" {unit}",
        delay=1,
        mininterval=seconds,
        miniters=0,  # so that news from within one item shows too
        maxinterval=300,
        smoothing=0.05,
        nrows=20,  # tqdm shows nothing on a terminal that reports no size
    )


def tracked(
    items: Iterable[Any], stage: str, count: int | None, unit: str = "files"
) -> Iterator[Any]:
    """The items of one stage of the work, under a progress bar."""
    with progress_bar(count or 0, unit) as bar:
        bar.set_description(printable(stage), refresh=False)
        for item in items:
            yield item
            bar.update()


def finish(skipped: Sequence[ImageError], anything_done: bool) -> None:
    """Name what was skipped, and exit with the status that says so."""
    for error in skipped:
        say(f"Skipped {printable(error)}")
    if skipped:
        sys.exit(_SKIPPED if anything_done else 1)
