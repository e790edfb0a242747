"""facesweep redact"""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facesweep.cli import label_options, shared
from facesweep.cli.keep_option import KeepChoice, check_choices, keep_option
from facesweep.cli.messages import Progress, counted, counted_objects
from facesweep.errors import FacesweepError, naming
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
    from facesweep.cli.redaction_job import RedactionJob
    from facesweep.redaction.paperwork import Paperwork


def _once_each(files: Iterable[Input]) -> Iterator[Input]:
    """A file may be named, and be in a named folder too."""
    seen: set[str] = set()
    for file in files:
        if (place := str(file.relative)) not in seen:
            seen.add(place)
            yield file


def _run(job: RedactionJob, files: Iterable[Input], threads: int, progress: Progress, paper: Paperwork) -> str:
    """Do the job, and give its summary."""
    from facesweep.batch.workers import each_file

    covered = kept = without = 0
    # Photos share the cores, and each video gets them all.
    for _, run in itertools.groupby(files, lambda file: is_video(file.path) and file.path):
        for file, outcome in each_file(job, run, threads, pickles=job.boxes is None):
            if isinstance(outcome, FacesweepError):
                progress.fail(error := naming(file.name, outcome))
                paper.fail(error)
                continue
            if outcome.plan:
                paper.add(file.name, outcome.plan, outcome.review)
            if outcome.was_finished or not outcome.plan:
                progress.finished_before += 1
                continue
            count = outcome.plan.count()
            click.echo(f"{count or 'none':>5}  {printable(file.name)}")
            covered, kept, without = covered + count, kept + outcome.plan.count(is_kept=True), without + (count == 0)
            progress.advance()
    label = job.redactor.detector.model.label
    summary = f"Covered {counted_objects(covered, label)} in {counted(progress.done, 'file')}"
    return f"{summary}; {without:,} had none." + f" Left {kept:,} visible." * bool(job.keep)


@click.command("redact", short_help="Write copies with every face covered.")
@click.argument("sources", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "--output", "-o", "output_name", type=click.Path(), required=True, help="A file for one file, or else a folder."
)
@click.option("--style", type=click.Choice(STYLES), default="solid")
@click.option("--margin", type=float, default=0.3, help="Covered beyond each side of a face, in face sizes.")
@click.option("--ellipse", is_flag=True, help="Cover with ellipses, each of which still holds its whole box.")
@click.option("--quality", type=click.IntRange(1, 100), show_default="92 for photos, 80 for video")
@click.option("--sound/--no-sound", default=True, help="Keep a video's sound.")
@click.option("--report", type=shared.FILE, help="Write an HTML page for checking the job. It holds uncovered faces.")
@click.option("--save-boxes", type=shared.FILE, help="Write what is covered to this file, as JSON lines.")
@click.option("--boxes", type=click.Path(path_type=Path), help="Cover these saved boxes or labels, and detect nothing.")
@label_options.images
@keep_option
@shared.model
@shared.min_size(f"{REDACTION_MIN_SIZE}, or the model's if smaller")
@shared.threshold(REDACTION_THRESHOLD)
@shared.rotations(True)
@shared.threads
@click.option("--resume", is_flag=True, help="Pass over the files whose copies are finished.")
@shared.overwrite
def command(
    sources: tuple[str, ...],
    output_name: str,
    style: Style,
    margin: float,
    ellipse: bool,
    quality: int | None,
    sound: bool,
    report: Path | None,
    save_boxes: Path | None,
    boxes: Path | None,
    images: Path | None,
    keep: tuple[KeepChoice, ...],
    model: str,
    threads: int | None,
    resume: bool,
    overwrite: bool,
    min_size: Size | None,
    threshold: float,
    rotations: bool,
) -> None:
    """Write copies of photos, videos or folders with every face covered and no metadata.

    It lists each file with the number of faces that it covered. Look through the result: no detector finds them all.
    An INPUT of - reads paths from stdin, one a line.
    """
    from facesweep.batch.inputs import Inputs
    from facesweep.batch.outputs import Outputs, settings_digest
    from facesweep.cli.redaction_job import RedactionJob
    from facesweep.detector import load
    from facesweep.redaction.covering import Cover
    from facesweep.redaction.paperwork import Paperwork
    from facesweep.redaction.redactor import Redactor

    for source in sources:
        refuse_address(source)
    is_list = len(sources) > 1 or "-" in sources
    is_one_file = not (is_list or os.path.isdir(sources[0]))  # noqa: PTH112
    output = Path(output_name)
    into_folder = not is_one_file or output.is_dir() or output_name.endswith(("/", os.sep))
    if is_list and not output.is_dir() and (output.suffix.lower() in IMAGE_SUFFIXES or is_video(output)):
        raise click.UsageError(f"Several inputs need a folder as --output, not {output}.")
    if images and not boxes:
        raise click.UsageError("--images says where the images of --boxes are, so it needs that option.")
    listed = list(shared.listed_paths()) if "-" in sources else []
    model_file, paperwork = locate_model(model), Paperwork(output, overwrite, resume)

    def files_read() -> Iterator[Path]:
        return itertools.chain([model_file], [boxes] if boxes else [], (file.path for file in inputs.find()))

    detector = load(model)
    with shared.usage_errors():
        options = redaction_options(detector.model.sizes, min_size, threshold, rotations)
        cover = Cover(style, margin, ellipse)
        inputs = Inputs(sources, IMAGE_SUFFIXES | VIDEO_SUFFIXES, [output] * into_folder, listed)
        check_choices(keep, files_read, is_one_file)
        if save_boxes:
            paperwork.save_boxes_to(save_boxes, files_read())
        if report:
            paperwork.report_to(report, files_read())
    given = None
    if boxes:
        from facesweep.redaction.given import BoxesFile

        given = BoxesFile(boxes, images)
    redactor, progress = Redactor(detector, options, cover, quality, sound), Progress()
    outputs = Outputs.of(inputs, settings_digest(model_file, options, cover, quality, sound), overwrite, resume)
    job = RedactionJob(redactor, outputs, output, into_folder, given, keep, bool(save_boxes), bool(report))
    files = inputs.find(progress.fail, progress.skip)
    with paperwork.writing():
        summary = _run(job, _once_each(files) if is_list else files, thread_count(threads), progress, paperwork)
    progress.finish(summary)
