"""facesweep redact"""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facesweep.cli import shared
from facesweep.cli.messages import Progress, counted
from facesweep.errors import FacesweepError
from facesweep.io.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_video
from facesweep.io.text import printable
from facesweep.options import (
    REDACTION_MIN_SIZE,
    REDACTION_THRESHOLD,
    STYLES,
    Size,
    Style,
    redaction_options,
    thread_count,
)

if TYPE_CHECKING:
    from facesweep.batch.inputs import Input


@click.command("redact")
@click.argument("source", metavar="INPUT")
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), required=True, help="A file, or a folder for a folder."
)
@click.option("--style", type=click.Choice(STYLES), default="solid")
@click.option("--margin", type=float, default=0.3, help="Covered beyond each side of a face, in face sizes.")
@shared.model
@shared.min_size(REDACTION_MIN_SIZE)
@shared.threshold(REDACTION_THRESHOLD)
@shared.rotations(True)
@shared.threads
@shared.overwrite
def command(
    source: str,
    output: Path,
    style: Style,
    margin: float,
    model: str,
    threads: int | None,
    overwrite: bool,
    min_size: Size,
    threshold: float,
    rotations: bool,
) -> None:
    """Write a copy of a photo, a video or a folder with every face covered and no metadata.

    It lists each file with the number of faces that it covered. Look through the result: no detector finds them all.
    """
    from facesweep.batch.inputs import Inputs, output_path
    from facesweep.batch.workers import each_file
    from facesweep.detector import load
    from facesweep.io.pictures import FORMATS
    from facesweep.redaction.covering import Cover
    from facesweep.redaction.redactor import Redactor

    into_folder = Path(source).is_dir() or output.is_dir()
    with shared.usage_errors():
        options, cover = redaction_options(min_size, threshold, rotations), Cover(style, margin)
        inputs = Inputs([source], [output] * into_folder)
    redactor, progress = Redactor(load(model), options, cover), Progress()

    def redact(file: "Input", threads: int = 1) -> int:
        target = output
        if into_folder and is_video(file.path):
            from facesweep.io.video import CONTAINERS

            target = output_path(file, output, CONTAINERS, ".mp4")
        elif into_folder:
            target = output_path(file, output, FORMATS, ".jpg")
        inputs.protect(target)
        return redactor(Path(file.name), target, threads, overwrite)

    covered = without = 0
    files = inputs.find(IMAGE_SUFFIXES | VIDEO_SUFFIXES, progress.fail, progress.skip)
    # Photos share the cores, and each video gets them all.
    for _, run in itertools.groupby(files, lambda file: is_video(file.path) and file.path):
        for file, outcome in each_file(redact, run, thread_count(threads)):
            if isinstance(outcome, FacesweepError):
                progress.fail(outcome)
                continue
            click.echo(f"{outcome or 'none':>5}  {printable(file.name)}")
            covered, without = covered + outcome, without + (outcome == 0)
            progress.advance()
    noun = redactor.detector.model.label
    progress.finish(f"Covered {counted(covered, noun)} in {counted(progress.done, 'file')}; {without:,} had none.")
