"""The command line: parse, call the library, show.

Commands import the library when they run, so that `--help` does not wait for it.
"""

import atexit
import contextlib
import gc
import io
import logging
import os
import sys
from typing import Any

import click

from omsfast import __version__
from omsfast.cli import (
    classifying,
    clustering,
    comparing,
    compiling,
    demo,
    duplicates,
    evaluating,
    indexing,
    locating,
    maintaining,
    outliers,
    reproducing,
    searching,
    segmenting,
    serving,
    training,
)
from omsfast.cli.terminal import say
from omsfast.errors import OmsfastError

_INTERRUPTED = 130
_YOUNG_COLLECTIONS = 500  # between two full ones, each of which walks the whole list of files


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake, or the machine's, ends in one line rather than a traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (OmsfastError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from None
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None
        except KeyboardInterrupt:
            say("Interrupted.")
            ctx.close()
            sys.stdout.flush()
            os._exit(_INTERRUPTED)  # a normal exit would wait for threads that decode or compile


class _FirstUse(logging.Handler):
    """It hears of the first kernel that is not in the cache."""

    def __init__(self, context: click.Context) -> None:
        super().__init__()
        self._context = context

    def emit(self, record: logging.LogRecord) -> None:
        from omsfast.cli.head_start import helping

        self.setLevel(logging.CRITICAL)  # once is enough
        say("Compiling kernels for this machine. Later runs load them from a cache.")
        noted = self._context.meta
        helper = helping(self._context.invoked_subcommand, noted.get("preset"), noted.get("n_jobs"))
        with contextlib.suppress(OSError):  # without a helper, the command only takes longer
            self._context.with_resource(helper)


class _Remark(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="omsfast")
@click.pass_context
def main(context: click.Context) -> None:
    """Find and group textures however they are turned.

    Exit status: 0 on success, 1 on failure, 2 on wrong usage, 3 if named files were skipped.
    """
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS)
    compiler = logging.getLogger("omsfast.runtime.jit")
    compiler.setLevel(logging.INFO)
    compiler.handlers = [_FirstUse(context)]
    logging.getLogger("omsfast.tables").handlers = [_Remark()]
    for decoder in "imagecodecs", "tifffile":  # their remarks name no file; faults become errors
        logging.getLogger(decoder).setLevel(logging.CRITICAL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def run() -> None:
    """The program. It ends without taking the interpreter and LLVM apart, a third of a search."""
    status: list[int] = []

    @atexit.register  # first, so that it runs after all other handlers
    def leave() -> None:
        with contextlib.suppress(Exception):  # then Python exits as usual, and reports it
            sys.stdout.flush()
            sys.stderr.flush()
            if status:
                os._exit(*status)

    try:
        main(prog_name="omsfast")
    except SystemExit as end:
        if isinstance(end.code, int):
            status.append(end.code)
        raise


for _command in (
    classifying.classify,
    clustering.cluster,
    comparing.distances,
    compiling.compile_kernels,
    duplicates.duplicates,
    outliers.outliers,
    demo.demo,
    evaluating.evaluate,
    indexing.convert,
    indexing.index,
    locating.locate,
    maintaining.compact,
    maintaining.export,
    maintaining.info,
    maintaining.merge,
    maintaining.refit,
    maintaining.relabel,
    maintaining.remove,
    maintaining.verify,
    reproducing.reproduce,
    searching.search,
    segmenting.segment,
    serving.serve,
    training.attach,
    training.train,
):
    main.add_command(_command)
