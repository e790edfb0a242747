"""facesweep export"""

from pathlib import Path

import click

from facesweep.cli import shared
from facesweep.models.catalogue import locate_model


@click.command("export", short_help="Write a Haar cascade as OpenCV's XML.")
@click.argument("model")
@click.option("--output", "-o", type=shared.FILE, required=True, help="The .xml file to write.")
@shared.overwrite
def command(model: str, output: Path, overwrite: bool) -> None:
    """Write a Haar cascade as XML that OpenCV's CascadeClassifier loads."""
    from facesweep.detector import load
    from facesweep.opencv.export import write_cascade

    target = shared.checked_output(output, overwrite, locate_model(model))
    write_cascade(load(model).model, target)
