"""facesweep inspect"""

from pathlib import Path

import click

from facesweep.cli import shared
from facesweep.io.text import printable


@click.command("inspect")
@click.argument("model")
@click.option("--output", "-o", type=shared.FILE, help="Also draw what the model learned, into this .png file.")
@shared.overwrite
def command(model: str, output: Path | None, overwrite: bool) -> None:
    """Say what a model is, and draw what it learned."""
    from facesweep.detector import load
    from facesweep.inspection import describe, visualise
    from facesweep.io.pictures import write_picture
    from facesweep.models.catalogue import locate_model

    target = None if output is None else shared.checked_output(output, overwrite, locate_model(model))
    detector = load(model)
    for line in describe(detector.model):
        click.echo(printable(line))
    if target is not None:
        write_picture([visualise(detector.model)], target)
