"""Arguments and options that several commands share."""

import codecs
import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from omsfast.errors import InputError
from omsfast.runtime.dask import connect
from omsfast.runtime.files import MARK

POSITIVE = click.IntRange(1)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
PAGE = (".html", ".htm", "")  # the suffixes that do not contradict a web page


def together[Function: Callable[..., Any]](
    *decorators: Callable[[Any], Any],
) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _noted(context: click.Context, option: click.Parameter, value: Any) -> Any:
    """Let the whole program see an option's value, and not only its command."""
    context.meta[str(option.name)] = value
    return value


index_argument = click.argument("index_path", metavar="INDEX", type=click.Path(path_type=Path))
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs = click.option(
    "-j", "--jobs", "n_jobs", type=POSITIVE, callback=_noted, help="Threads to use.  [default: all]"
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an output file that exists.")
substeps = click.option(
    "--substeps",
    type=click.IntRange(1, 16),
    help="Angles to try per orientation step.  [default: the index's]",
)
mirror = click.option("--mirror", is_flag=True, help="Also try flipping left to right.")
turns = together(
    substeps,
    mirror,
    click.option(
        "--max-angle", type=click.FloatRange(0), help="Allow only turns within these degrees."
    ),
)
scale_shifts = click.option(
    "--scale-shifts", type=click.IntRange(0), help="Also match zooms of up to this many scales."
)


def _weights(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    try:
        return {name: float(weight) for name, weight in (text.split("=") for text in texts)} or None
    except ValueError:
        raise click.BadParameter("give a descriptor and a number, as in colour=2") from None


weights = click.option(
    "--weight",
    "weights",
    metavar="NAME=NUMBER",
    multiple=True,
    callback=_weights,
    help="For photos, a descriptor's weight. May be repeated.",
)
preset = click.option(
    "--preset",
    type=click.Choice(["surface", "texture", "paper", "photo"]),
    callback=_noted,
    help="The method.  [default: surface]",
)


def _codec(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise click.BadParameter("give a code page such as cp1251, gbk or shift_jis") from None


encoding = click.option(
    "--encoding",
    metavar="NAME",
    callback=_codec,
    help="That of the tables, such as cp1251.  [default: UTF-8, UTF-16 or Windows-1252]",
)


def _connect(context: click.Context, _: click.Parameter, address: str | None) -> Any:
    return address and context.with_resource(connect(address))


scheduler = click.option(
    "--scheduler",
    "client",
    metavar="ADDRESS",
    callback=_connect,
    help="Work on the Dask cluster there.",
)


def experiment(folder: str, trials: int, trials_help: str) -> Any:
    """Those of a paper's reproduction, with its defaults."""
    return together(
        click.option(
            "-o",
            "--output",
            default=folder,
            type=OUTPUT_FOLDER,
            show_default=True,
            help="A folder for the pictures and JSON.",
        ),
        click.option(
            "--trials", default=trials, type=POSITIVE, show_default=True, help=trials_help
        ),
        click.option("--seed", default=0, type=click.IntRange(0), show_default=True),
        overwrite,
        jobs,
    )


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out."""
    return {name: value for name, value in options.items() if value is not None}


@contextlib.contextmanager
def as_usage() -> Iterator[None]:
    """Report a bad setting as wrong usage."""
    try:
        yield
    except InputError as error:
        raise click.UsageError(str(error)) from None


def check_output(path: Path | None, overwrite: bool, *suffixes: str) -> None:
    """Before the work starts: the file can be made, and nothing of the user's will be lost."""
    if path is None:
        return
    if suffixes and path.suffix.lower() not in suffixes:
        raise click.UsageError(f"{path} must end in {' or '.join(filter(None, suffixes))}")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    context = click.get_current_context()
    outputs = context.meta.setdefault("omsfast.outputs", [])
    read = {
        each.name for each in context.command.params if each.type not in (OUTPUT, OUTPUT_FOLDER)
    }
    inputs = [*_paths(value for name, value in context.params.items() if name in read)]
    if any(_is_same_file(path, other) for other in outputs + inputs):
        raise click.UsageError(f"{path} is named twice; give each output a file of its own")
    outputs.append(path)
    if not path.exists():
        return
    with path.open("rb") as file:
        is_ours = MARK.encode() in file.read(256)
    if not is_ours and any(each.resolve() in path.resolve().parents for each in inputs):
        raise click.UsageError(f"{path} is in a folder that this command reads; write elsewhere")
    if not is_ours and not overwrite:
        raise InputError(f"{path} exists; choose another name, or pass --overwrite")


def _paths(values: Iterable[Any]) -> Iterator[Path]:
    """The files and folders among a command's arguments, however these are nested."""
    for value in values:
        if isinstance(value, tuple | list):
            yield from _paths(value)
        elif isinstance(value, str | Path) and os.path.exists(value):
            yield Path(value)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
