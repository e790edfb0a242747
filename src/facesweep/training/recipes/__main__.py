import importlib
import time
from pathlib import Path

import click

from facesweep.cli import shared
from facesweep.cli.messages import say, show_log
from facesweep.errors import FacesweepError
from facesweep.training.recipes.data import FaceData
from facesweep.training.train import train

_MODULES = dict.fromkeys(("viola-jones", "viola-jones-triangles", "hog", "eigenface", "eigenboost"), "classic")
_MODULES["face"] = "face"
_FALSE_PER_IMAGE = 0.1


@click.command()
@click.argument("name", type=click.Choice(list(_MODULES)))
@click.option("--data", type=shared.FOLDER, required=True, help="The folder of data sets.")
@click.option("--work", type=shared.FOLDER, default="checkpoints", help="Where the model and its checkpoints go.")
@shared.threads
def main(name: str, data: Path, work: Path, threads: int | None) -> None:
    """Train a bundled model. A run that was stopped goes on from its checkpoint."""
    show_log()
    started, faces, output = time.monotonic(), FaceData(data, work), work / f"{name}.npz"
    try:
        recipe = getattr(importlib.import_module(f"{__package__}.{_MODULES[name]}"), name.replace("-", "_"))
        settings = {"false_per_image": _FALSE_PER_IMAGE, "threads": threads, **recipe(faces)}
        train(output=output, resume=True, held_out=faces.held_out, **settings)
    except FacesweepError as error:
        raise click.ClickException(str(error)) from None
    say(f"Wrote {output} after {(time.monotonic() - started) / 60:.1f} minutes.")


main()
