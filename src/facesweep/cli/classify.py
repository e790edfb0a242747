"""facesweep classify"""

import csv
import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from facesweep.cli import shared
from facesweep.cli.messages import Progress, counted
from facesweep.errors import FacesweepError
from facesweep.io.folders import IMAGE_SUFFIXES
from facesweep.io.text import as_csv_path, printable

if TYPE_CHECKING:
    import numpy as np

    from facesweep.batch.inputs import Input


@click.command("classify", short_help="Score crops: does each show the object?")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@shared.model
@click.option("--format", "layout", type=click.Choice(["table", "jsonl", "csv"]), default="table")
def command(paths: tuple[str, ...], model: str, layout: str) -> None:
    """Score crops, or folders of them, from 0 to 1: from 0.5 up, a crop shows the object."""
    from facesweep.batch.inputs import Inputs
    from facesweep.detector import load
    from facesweep.io.images import read_pixels

    detector, progress, accepted = load(model), Progress(), 0
    sources = Inputs(paths, IMAGE_SUFFIXES, listed=shared.listed_paths()).find(progress.fail, progress.skip)
    table = csv.writer(shared.stdout(layout), lineterminator="\n")
    if layout == "csv":
        table.writerow(["image", "score"])

    def read(batch: tuple[Input, ...], names: list[str]) -> Iterator[np.ndarray]:
        """One at a time, as any of them may be huge."""
        for source in batch:
            try:
                yield read_pixels(source.name)
                names.append(source.name)
            except FacesweepError as error:
                progress.fail(error)

    for batch in itertools.batched(sources, 64, strict=False):
        names: list[str] = []
        scores = detector.classify(read(batch, names)).round(6).tolist()
        for name, score in zip(names, scores, strict=True):
            if layout == "csv":
                table.writerow([as_csv_path(name), score])
            else:
                print(
                    json.dumps({"image": name, "score": score})
                    if layout == "jsonl"
                    else f"{score:.3f}  {printable(name)}"
                )
            accepted += score >= 0.5
            progress.advance()
    progress.finish(f"{accepted:,} of {counted(progress.done, 'crop')} scored 0.5 or more.")
