"""facesweep evaluate"""

import json
from pathlib import Path
from typing import Any

import click

from facesweep.cli import label_options, shared
from facesweep.cli.messages import counted, say
from facesweep.models.catalogue import DEFAULT_MODEL


@click.command("evaluate", short_help="Measure models or detections against labels.")
@click.argument("labels")
@click.option("--model", "models", multiple=True, show_default=DEFAULT_MODEL, help="A model to measure. Repeatable.")
@click.option("--detections", multiple=True, type=shared.FILE, help="JSON lines or COCO results. Repeatable.")
@label_options.class_name
@click.option("--split", metavar="NAME", show_default="test, or else val", help="The split of LABELS to measure on.")
@label_options.images
@click.option("--iou", type=click.FloatRange(0, 1, min_open=True), default=0.5, help="The overlap of a true positive.")
@click.option("--fit", is_flag=True, help="First shift and scale all boxes alike, to the labels' convention.")
@shared.min_size()
@shared.max_size
@shared.threshold()
@shared.rotations()
@shared.scale_step
@shared.threads
@click.option("--format", "layout", type=click.Choice(["table", "json"]), default="table")
@click.option("--report", type=shared.FILE, help="Also write a page of curves and errors to this .html file.")
@click.option("--coco-results", type=shared.FILE, help="Also write the detections for pycocotools' loadRes.")
@shared.overwrite
def command(
    labels: str,
    models: tuple[str, ...],
    detections: tuple[Path, ...],
    class_name: tuple[str, ...],
    split: str | None,
    images: Path | None,
    scale_step: float | None,
    layout: str,
    report: Path | None,
    coco_results: Path | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Measure models, or other tools' detections, against labelled photos."""
    from facesweep.data.labels import load_labels
    from facesweep.detector import load
    from facesweep.evaluation.files import as_coco_results, coco_category_ids
    from facesweep.evaluation.report import write_report
    from facesweep.evaluation.running import evaluate
    from facesweep.evaluation.table import as_table
    from facesweep.pipeline import options_for

    detectors = [load(name).with_scale_step(scale_step) for name in models or ([] if detections else [DEFAULT_MODEL])]
    with shared.usage_errors():
        for detector in detectors:
            options_for(detector.model, **{name: settings[name] for name in ("min_size", "max_size", "threshold")})
    if coco_results and (len(detectors) + len(detections) > 1 or coco_results == report):
        raise click.UsageError("--coco-results takes one model or one file of detections, and a name of its own.")
    labelled = load_labels(labels, class_name, split, images)
    inputs = [*map(Path, models), *detections]
    if report is not None:
        shared.checked_output(report, overwrite, *inputs, others=labelled.files)
    if coco_results is not None:
        results = shared.checked_output(coco_results, overwrite, *inputs, others=labelled.files)
        coco_category_ids(labelled)
    say(f"Measuring on {counted(len(labelled.photos), 'image')} of {labelled.name}")
    with label_options.one_class_errors(class_name):
        evaluations = [evaluate(labelled, detections=path, **settings) for path in detections]
        for place, detector in enumerate(detectors):
            say(f"Running {detector.name}")
            evaluations.insert(place, evaluate(labelled, detector, **settings))
    if layout == "json":
        click.echo(json.dumps([each.figures() | {"curves": each.curves()} for each in evaluations]))
    else:
        click.echo(as_table(evaluations))
    if report is not None:
        write_report(report, labelled, evaluations, overwrite=overwrite)
        say(f"Wrote {report}")
    if coco_results is not None:
        results.write(as_coco_results(labelled, evaluations[0].detections).encode())
        say(f"Wrote {coco_results}")
