"""`omsfast serve`"""

import re
from pathlib import Path

import click

import omsfast
from omsfast.cli import options
from omsfast.cli.terminal import counted, say


def _host_names(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[\w.-]+", name) for name in names):
        raise click.BadParameter("give a name alone, as in textures.example.org")
    return names


@click.command()
@options.index_argument
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Whoever can reach it can see the indexed images.",
)
@click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 picks one."
)
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    callback=_host_names,
    help="Also answer to this Host name, as behind a proxy.",
)
@click.option(
    "--max-upload",
    metavar="MB",
    default=16,
    type=options.POSITIVE,
    show_default=True,
    help="Refuse larger uploads.",
)
@click.option(
    "--max-pixels",
    default=25_000_000,
    type=options.POSITIVE,
    show_default=True,
    help="Refuse uploads with more, from their header.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    default=60,
    type=options.POSITIVE,
    show_default=True,
    help="Refuse a request that takes longer.",
)
def serve(
    index_path: Path,
    host: str,
    port: int,
    names: tuple[str, ...],
    max_upload: int,
    max_pixels: int,
    timeout: int,
) -> None:
    """Search an index over HTTP, from a browser or as JSON."""
    try:
        import fastapi  # noqa: F401
        import uvicorn  # noqa: F401
    except ImportError:
        raise click.ClickException(
            'the server needs the serve extra: pip install ".[serve]" in a clone of omsfast'
        ) from None
    from omsfast.web.server import is_loopback, listen, server_for, url_of
    from omsfast.web.service import Service, UploadLimits

    service = Service(omsfast.Index.open(index_path), UploadLimits(max_upload * 10**6, max_pixels))
    with listen(host, port) as listener:
        server = server_for(service, listener, names, timeout)
        if not is_loopback(listener):
            say("Warning: there is no password; whoever can reach this address can see the images.")
        service.warm_up()
        click.echo(f"Ready: {counted(len(service.index), 'item')} at {url_of(listener)}")
        server.run([listener])
