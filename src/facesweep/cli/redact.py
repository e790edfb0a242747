"""facesweep redact"""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facesweep.cli import shared
from facesweep.cli.messages import Progress, counted
from facesweep.errors import FacesweepError, blaming
from facesweep.io.addresses import refuse_address
from facesweep.io.folders import IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_video
from facesweep.io.text import printable
from facesweep.models.catalogue import locate_model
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
@click.option("--resume", is_flag=True, help="Pass over the files whose copies are finished.")
@shared.overwrite
def command(
    source: str,
    output: Path,
    style: Style,
    margin: float,
    model: str,
    threads: int | None,
    resume: bool,
    overwrite: bool,
    min_size: Size,
    threshold: float,
    rotations: bool,
) -> None:
    """Write a copy of a photo, a video or a folder with every face covered and no metadata.

    It lists each file with the number of faces that it covered. Look through the result: no detector finds them all.
    """
    from facesweep.batch.inputs import Inputs
    from facesweep.batch.outputs import Outputs, copy_path, settings_digest
    from facesweep.batch.workers import each_file
    from facesweep.detector import load
    from facesweep.io.pictures import FORMATS
    from facesweep.redaction.covering import Cover
    from facesweep.redaction.redactor import Redactor

    refuse_address(source)
    into_folder = Path(source).is_dir() or output.is_dir()
    with shared.usage_errors():
        options, cover = redaction_options(min_size, threshold, rotations), Cover(style, margin)
        inputs = Inputs([source], IMAGE_SUFFIXES | VIDEO_SUFFIXES, [output] * into_folder)
    redactor, progress = Redactor(load(model), options, cover), Progress()
    outputs = Outputs.of(inputs, settings_digest(locate_model(model), options, cover), overwrite, resume)

    def redact(file: "Input", threads: int = 1) -> int | None:
        with blaming(file.name):
            path = copy_path(file, output, FORMATS) if into_folder else output
            target = outputs.claim(path, file, outputs.mark(file))
            return None if target is None else redactor(Path(file.name), target, threads)

    covered = without = 0
    # Photos share the cores, and each video gets them all.
    for _, run in itertools.groupby(
        inputs.find(progress.fail, progress.skip), lambda file: is_video(file.path) and file.path
    ):
        for file, outcome in each_file(redact, run, thread_count(threads)):
            if isinstance(outcome, FacesweepError):
                progress.fail(outcome)
            elif outcome is None:
                progress.finished_before += 1
            else:
                click.echo(f"{outcome or 'none':>5}  {printable(file.name)}")
                covered, without = covered + outcome, without + (outcome == 0)
                progress.advance()
    noun = redactor.detector.model.label
    progress.finish(f"Covered {counted(covered, noun)} in {counted(progress.done, 'file')}; {without:,} had none.")
