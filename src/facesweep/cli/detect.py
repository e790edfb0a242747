"""facesweep detect"""

import itertools
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facesweep.cli import shared
from facesweep.cli.messages import Progress, counted
from facesweep.errors import FacesweepError
from facesweep.io.folders import IMAGE_SUFFIXES, is_video
from facesweep.io.results import RESULT_FORMATS, Record, Schema, default_format
from facesweep.options import Options, Size, thread_count

if TYPE_CHECKING:
    from facesweep.batch.inputs import Input
    from facesweep.batch.job import DetectionJob


def _records(
    job: "DetectionJob", sources: Iterable["Input"], workers: int, executor: Executor | None, progress: Progress
) -> Iterator[Record]:
    from facesweep.batch.workers import each_file

    for are_videos, run in itertools.groupby(sources, lambda source: is_video(source.name)):
        if are_videos:
            for source in run:
                try:
                    yield from job.video(source, workers)
                except FacesweepError as error:
                    progress.fail(error)
            continue
        for _, outcome in each_file(job.photo, run, workers, executor, pickles=True):
            if isinstance(outcome, FacesweepError):
                progress.fail(outcome)
            else:
                yield outcome


@click.command("detect")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@shared.model
@shared.min_size()
@shared.max_size
@shared.threshold()
@shared.rotations()
@shared.scale_step
@shared.threads
@click.option(
    "--format",
    "layout",
    type=click.Choice(list(RESULT_FORMATS)),
    show_default="table, or by the name of --output",
)
@click.option("--output", "-o", type=shared.FILE, help="Write the results here, not to stdout.")
@click.option("--resume", is_flag=True, help="Go on with a JSON lines --output, from where it stopped.")
@click.option("--draw", type=shared.FOLDER, help="Write copies with the boxes drawn into this folder.")
@click.option("--crop", type=shared.FOLDER, help="Write each object as a picture into this folder.")
@click.option("--crop-margin", type=click.FloatRange(0, 10), default=0.0, help="Added on each side, in box sizes.")
@click.option("--crop-size", type=click.IntRange(1, 8192), help="Make the crops squares of this many pixels.")
@shared.overwrite
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
def command(
    paths: tuple[str, ...],
    model: str,
    scale_step: float | None,
    threads: int | None,
    layout: str | None,
    output: Path | None,
    resume: bool,
    draw: Path | None,
    crop: Path | None,
    crop_margin: float,
    crop_size: int | None,
    overwrite: bool,
    scheduler: str | None,
    min_size: Size,
    max_size: Size | None,
    threshold: float,
    rotations: bool,
) -> None:
    """Find faces in photos, folders of photos, or video.

    A PATH of - reads paths from stdin, one a line, and camera:0 is the first camera.
    """
    from facesweep.batch.cluster import dask_executor
    from facesweep.batch.inputs import Inputs
    from facesweep.batch.job import DetectionJob
    from facesweep.detector import load
    from facesweep.io.resuming import prepare_to_resume

    layout = layout or default_format(output)
    draw, crop = (folder and folder.absolute() for folder in (draw, crop))
    with shared.usage_errors():
        options = Options(min_size=min_size, max_size=max_size, threshold=threshold, rotations=rotations)
        inputs = Inputs(paths, [folder for folder in (draw, crop) if folder])
    if resume and (output is None or layout != "jsonl"):
        raise click.UsageError("--resume needs an --output in the jsonl format.")
    if output and (output.suffix.lower() in IMAGE_SUFFIXES or is_video(output)):
        raise click.UsageError("--output takes the results as text. For pictures, use --draw or --crop.")
    target = output and shared.checked_output(output, overwrite or resume, *paths, model)
    detector = load(model).with_scale_step(scale_step)
    job = DetectionJob(detector, options, inputs, draw, crop, crop_margin, crop_size, overwrite)
    done = prepare_to_resume(output) if resume and output and output.exists() else set()
    progress, detected = Progress(), 0
    sources = inputs.find(IMAGE_SUFFIXES, progress.fail, progress.skip, shared.listed_paths())
    schema = Schema(detector.model.label, detector.landmark_names, options.rotations, any(map(is_video, paths)))

    def counting(records: Iterable[Record]) -> Iterator[Record]:
        nonlocal detected
        for record in records:
            yield record
            detected += len(record["detections"])
            progress.advance()

    with ExitStack() as stack:
        executor, workers = (
            stack.enter_context(dask_executor(scheduler)) if scheduler else (None, thread_count(threads))
        )
        file = stack.enter_context(target.stream(append=resume)) if target else sys.stdout
        pending = (source for source in sources if source.name not in done)
        RESULT_FORMATS[layout].write(counting(_records(job, pending, workers, executor, progress)), schema, file)
    progress.finish(f"Found {counted(detected, detector.model.label)} in {counted(progress.done, 'image')}.")
