"""Lay out a publisher's download as a labelled set: `python -m benchmarks.convert --help`."""

import os
import shutil
from pathlib import Path

import click
import numpy as np

import facesweep
from benchmarks.datasets import write_labels
from facesweep.boxes import clipped, to_xywh
from facesweep.io.images import displayed_size


def _flat_names(paths: list[Path]) -> list[str]:
    """The files' own names or, if any repeats, their paths below the folder that they share."""
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    root = os.path.commonpath(paths)
    return ["_".join(path.relative_to(root).parts) for path in paths]


def _label_rows(photo: facesweep.Photo, min_height: float) -> np.ndarray:
    boxes = to_xywh(clipped(np.vstack([photo.boxes, photo.ignored]), *displayed_size(photo.source)))
    is_ignored = (np.arange(len(boxes)) >= len(photo.boxes)) | (boxes[:, 3] < min_height)
    return np.column_stack([boxes, is_ignored])


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), required=True, help="A new folder.")
@click.option("--min-height", default=0.0, help="Lower boxes become ignored regions.")
def main(sources: tuple[str, ...], output: Path, min_height: float) -> None:
    """Copy the photos of label files, or of folders without labels, to OUTPUT/images, and write OUTPUT/labels.csv."""
    if output.exists():
        raise click.UsageError(f"{output} exists")
    try:
        photos = [photo for source in sources for photo in facesweep.read_labels(source).photos]
    except facesweep.FacesweepError as error:
        raise click.ClickException(str(error)) from None
    by_name = dict(zip(_flat_names([Path(photo.source).resolve() for photo in photos]), photos, strict=True))
    (output / "images").mkdir(parents=True)
    for name, photo in by_name.items():
        shutil.copyfile(photo.source, output / "images" / name)
    write_labels(output, {name: _label_rows(photo, min_height) for name, photo in by_name.items()})


if __name__ == "__main__":
    main()
