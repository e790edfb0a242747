import importlib
import logging
import math
import time
from pathlib import Path

import click

from facesweep.errors import FacesweepError
from facesweep.extras import require_extra
from facesweep.options import DEFAULT_MIN_SIZE
from facesweep.training.recipes.data import FaceData
from facesweep.training.train import train

_MODULES = dict.fromkeys(("viola-jones", "viola-jones-triangles", "hog", "eigenface", "eigenboost"), "classic")
_MODULES["face"] = "face"
_FALSE_PER_IMAGE = 0.1
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("name", type=click.Choice(list(_MODULES)))
@click.option("--data", type=_FOLDER, required=True, help="The folder of data sets.")
@click.option("--work", type=_FOLDER, default="checkpoints", help="Where the model and its checkpoints go.")
@click.option("--threads", type=click.IntRange(1), help="By default, every core.")
def main(name: str, data: Path, work: Path, threads: int | None) -> None:
    """Train a bundled model. A run that was stopped goes on from its checkpoint."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("facesweep").setLevel(logging.INFO)
    started, faces, output = time.monotonic(), FaceData(data, work), work / f"{name}.npz"
    try:
        require_extra("train")
        recipe = getattr(importlib.import_module(f"{__package__}.{_MODULES[name]}"), name.replace("-", "_"))
        settings = {
            "false_per_image": _FALSE_PER_IMAGE,
            "threads": threads,
            "sizes": (DEFAULT_MIN_SIZE, math.inf),
            **recipe(faces),
        }
        train(output=output, resume=True, held_out=faces.held_out, **settings)
    except FacesweepError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Wrote {output} after {(time.monotonic() - started) / 60:.1f} minutes.", err=True)


if __name__ == "__main__":
    main()
