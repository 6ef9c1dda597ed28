"""`omsfast compile`"""

import subprocess

import click

from omsfast.cli import options
from omsfast.cli.terminal import printable, say
from omsfast.runtime.child import start_child
from omsfast.runtime.processors import PORTABLE_LEVELS, environment_for


@click.command("compile")
@options.preset
@click.option(
    "--cpu",
    type=click.Choice(list(PORTABLE_LEVELS)),
    help="Compile for every processor of this level.  [default: this processor alone]",
)
def compile_kernels(preset: str | None, cpu: str | None) -> None:
    """Compile a preset's kernels ahead of time, so that no later command waits for them.

    Run it once for each preset that you use, such as while building a container's image.
    """
    from omsfast.runtime.cache import writable_folder

    folder = writable_folder()
    if folder is None:
        raise click.ClickException("no cache can be written; set NUMBA_CACHE_DIR to a folder")
    say("Compiling kernels, which takes up to a minute.")
    # Numba takes its processor from the environment as it is imported, hence a new process.
    method = ["--preset", preset] if preset else []
    with start_child(
        "omsfast.cli.rehearsal", *method, environment=environment_for(cpu), stderr=subprocess.PIPE
    ) as rehearsal:
        errors = rehearsal.communicate()[1].decode(errors="replace")
    if rehearsal.returncode:
        raise click.ClickException(f"compiling failed:\n{errors[-2000:]}")
    click.echo(f"The kernels are in {printable(folder)}.")
