"""facesweep models"""

import click

from facesweep.cli.messages import say
from facesweep.models.catalogue import DEFAULT_MODEL, STOCK_HINT, bundled_models, stock_cascades


@click.command("models", short_help="List the bundled models and OpenCV's cascades.")
def command() -> None:
    """List the bundled models, and the OpenCV cascades found on this machine."""
    import numpy as np

    for name, path in bundled_models().items():
        with np.load(path) as arrays:
            click.echo(f"{name:<44}{arrays['model.description']}{' (default)' * (name == DEFAULT_MODEL)}")
    stock = stock_cascades()
    for name, path in stock.items():
        click.echo(f"{name:<44}{path}")
    if not stock:
        say(f"{STOCK_HINT}.")
