"""`omsfast duplicates`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, finish, printable, progress_bar, say

if TYPE_CHECKING:
    from omsfast.features.recipe import Recipe
    from omsfast.index.tasks.duplicates import Copy, Duplicates


@click.command()
@options.index_argument
@click.option(
    "--within",
    default=0.025,
    type=click.FloatRange(0),
    show_default=True,
    help="How much the fingerprints of a pair may differ for its pixels to be checked.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each group.")
@click.option("--html", type=options.OUTPUT, help="Also write a page that shows the groups.")
@options.overwrite
@options.jobs
def duplicates(
    index_path: Path,
    within: float,
    as_json: bool,
    html: Path | None,
    overwrite: bool,
    n_jobs: int | None,
) -> None:
    """Group turned, mirrored, resized or recompressed copies, proved on their pixels."""
    options.check_output(html, overwrite, *options.PAGE)
    from omsfast.index.tasks.duplicates import find_duplicates
    from omsfast.tables.names import row_name

    index = omsfast.Index.open(index_path)
    with progress_bar(2 * len(index), "steps") as bar:
        found = index.read(lambda s: find_duplicates(s.snapshot, within, n_jobs, bar.update))
    recipe = index.settings.recipe
    if html:
        _write_sheet(html, found, recipe)
    for number, group in enumerate(found.groups):
        if as_json:
            click.echo(json.dumps({"group": number, "items": [asdict(copy) for copy in group]}))
            continue
        for copy in group:
            name = row_name(copy.path, copy.page, copy.box if recipe.tile else None)
            click.echo(f"{_sizes(copy):>32}  {printable(name)}")
        click.echo()
    say(f"Found {counted(len(found.groups), 'group')} of copies. Each lists its best copy first.")
    if found.unchecked:
        say(f"{counted(found.unchecked, 'row')} could not be checked, with no pixels to read.")
    finish(found.skipped, anything_done=True)


def _sizes(copy: "Copy") -> str:
    return f"{copy.width}x{copy.height}, {counted(copy.size, 'byte')}"


def _write_sheet(path: Path, found: "Duplicates", recipe: "Recipe") -> None:
    from omsfast.report.cards import copies_notes, copy_card
    from omsfast.report.gallery import write_gallery

    sections = [
        (f"Group {number}: {len(group):,} copies", [*map(copy_card, group)])
        for number, group in enumerate(found.groups)
    ]
    write_gallery(path, "Duplicates", sections, recipe, copies_notes(found, len(sections)))
