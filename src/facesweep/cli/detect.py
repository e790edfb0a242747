"""facesweep detect"""

import itertools
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facesweep.cli import shared
from facesweep.cli.crop_options import crop_files, crop_options
from facesweep.cli.messages import Progress, counted, counted_objects
from facesweep.errors import FacesweepError, blaming, naming
from facesweep.io.folders import IMAGE_SUFFIXES, is_pipe_or_device, is_video
from facesweep.io.results import RESULT_FORMATS, Record, Schema, default_format
from facesweep.io.writing import Output
from facesweep.models.catalogue import locate_model
from facesweep.options import Size, thread_count

if TYPE_CHECKING:
    from facesweep.batch.inputs import Input
    from facesweep.batch.job import DetectionJob
    from facesweep.batch.journal import Journal


def _records(
    job: DetectionJob,
    sources: Iterable[Input],
    workers: int,
    executor: Executor | None,
    progress: Progress,
    journal: Journal | None,
) -> Generator[Record]:
    from facesweep.batch.workers import each_file

    def end(source: Input, outcome: int | FacesweepError, has_objects: bool = False) -> None:
        if isinstance(outcome, FacesweepError):
            progress.fail(outcome)
        elif job.crops and not has_objects:
            progress.without_crop(f"No {job.detector.model.label} in {source.name}")
        if journal:
            journal.close_entry(source, outcome if isinstance(outcome, int) else None)

    for are_videos, run in itertools.groupby(sources, lambda source: is_video(source.name)):
        if are_videos:
            for source in run:
                frames, has_objects = 0, False
                try:
                    with blaming(source.name):
                        for record in job.video(source, workers):
                            yield record
                            frames += 1
                            has_objects |= bool(record["detections"])
                except FacesweepError as error:
                    end(source, error)
                else:
                    end(source, frames, has_objects)
            continue
        for source, outcome in each_file(job.photo, run, workers, executor, pickles=True):
            if isinstance(outcome, FacesweepError):
                end(source, naming(source.name, outcome))
            else:
                yield outcome
                end(source, 1, bool(outcome["detections"]))


@click.command("detect")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@shared.model
@shared.min_size()
@shared.max_size
@shared.threshold()
@shared.rotations()
@shared.scale_step
@shared.threads
@click.option("--every", type=click.IntRange(1), default=1, metavar="N", help="In video, look at one frame in N.")
@click.option(
    "--format",
    "layout",
    type=click.Choice(list(RESULT_FORMATS)),
    show_default="table, or by the name of --output",
)
@click.option("--output", "-o", type=shared.FILE, help="Write the results here, not to stdout.")
@click.option("--resume", is_flag=True, help="Do only what a JSON lines --output lacks, or what has changed.")
@click.option("--draw", type=shared.FOLDER, help="Write copies with the boxes drawn into this folder.")
@crop_options
@shared.overwrite
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
def command(
    paths: tuple[str, ...],
    model: str,
    scale_step: float | None,
    threads: int | None,
    every: int,
    layout: str | None,
    output: Path | None,
    resume: bool,
    draw: Path | None,
    overwrite: bool,
    scheduler: str | None,
    min_size: Size | None,
    max_size: Size | None,
    threshold: float,
    rotations: bool,
    **crop_settings: Any,
) -> None:
    """Find faces in photos, folders of photos, or video.

    A PATH of - reads paths from stdin, one a line. camera:0 is the first camera, and an rtsp:// or http:// address is
    a stream.
    """
    from facesweep.batch.inputs import Inputs
    from facesweep.batch.job import DetectionJob
    from facesweep.batch.journal import Journal
    from facesweep.batch.outputs import Outputs, settings_digest
    from facesweep.cropping import NO_LANDMARKS
    from facesweep.detector import load
    from facesweep.methods.base import FACE_LANDMARKS
    from facesweep.pipeline import options_for

    layout = layout or default_format(output)
    crops = crop_files(**crop_settings)
    draw, crop = draw and draw.absolute(), crops.folder if crops else None
    if resume and (output is None or layout != "jsonl" or is_pipe_or_device(output)):
        raise click.UsageError("--resume needs an --output file in the jsonl format.")
    if output and (output.suffix.lower() in IMAGE_SUFFIXES or is_video(output)):
        raise click.UsageError("--output takes the results as text. For pictures, use --draw or --crop.")
    # Before anything is replaced, every input has to be known.
    is_replacing = (overwrite and (draw or crop)) or ((overwrite or resume) and output and output.is_file())
    listed = list(shared.listed_paths()) if is_replacing and "-" in paths else shared.listed_paths()
    with shared.usage_errors():
        inputs = Inputs(paths, IMAGE_SUFFIXES, [folder for folder in (draw, crop) if folder], listed)
    model_file = locate_model(model)
    if output and not is_pipe_or_device(output):
        originals = (source.path for source in inputs.find()) if is_replacing else ()
        shared.checked_output(output, overwrite or resume, model_file, others=originals)
    detector = load(model).with_scale_step(scale_step)
    with shared.usage_errors():
        options = options_for(detector.model, min_size, max_size=max_size, threshold=threshold, rotations=rotations)
    if crops and crops.framing.align and detector.landmark_names != FACE_LANDMARKS:
        raise click.UsageError(f"--crop-align: {NO_LANDMARKS}.")
    look = crops and (crops.framing, crops.suffix, crops.quality)
    settings = settings_digest(model_file, options, scale_step, look, every)
    outputs = Outputs.of(inputs, settings, overwrite, resume)
    job = DetectionJob(detector, options, outputs, draw, crops, every)
    progress, detected, journal = Progress(), 0, None
    sources = inputs.find(progress.fail, progress.skip)
    label, has_video = detector.model.label, any(map(is_video, paths))
    schema = Schema(label, detector.landmark_names, options.rotations, has_video, detector.class_names, bool(crops))

    def counting(records: Iterable[Record]) -> Iterator[Record]:
        nonlocal detected
        for record in records:
            yield record
            detected += len(record["detections"])
            progress.advance()

    with ExitStack() as stack:
        executor, workers = None, thread_count(threads)
        if scheduler:
            from facesweep.batch.cluster import dask_executor

            executor, workers = stack.enter_context(dask_executor(scheduler))
        if output is None:
            file = shared.stdout(layout)
        elif layout == "jsonl" and not is_pipe_or_device(output):
            journal = Journal(Output(output, overwrite), settings_digest(model_file, settings, draw, crop))
            file = stack.enter_context(journal.opened(inputs.find() if resume else None))
            sources = journal.unfinished(sources)
        else:
            target = Output(output, overwrite)
            file = stack.enter_context(target.stream() if RESULT_FORMATS[layout].streams else target.text())
        records = stack.enter_context(closing(_records(job, sources, workers, executor, progress, journal)))
        RESULT_FORMATS[layout].write(counting(records), schema, file)
    progress.finished_before = journal.passed_over if journal else 0
    progress.finish(f"Found {counted_objects(detected, label)} in {counted(progress.done, 'image')}.")
