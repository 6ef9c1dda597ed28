"""`omsfast reproduce`"""

import click

from omsfast.cli.reproducing.fusion import fusion
from omsfast.cli.reproducing.oms import oms


@click.group(commands=[fusion, oms])
def reproduce() -> None:
    """Run a paper's experiments, and show the results beside the published ones."""
