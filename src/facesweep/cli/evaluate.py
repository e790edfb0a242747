"""facesweep evaluate"""

import json
from pathlib import Path
from typing import Any

import click

from facesweep.cli import shared
from facesweep.cli.messages import say
from facesweep.models.catalogue import DEFAULT_MODEL
from facesweep.options import Options


@click.command("evaluate")
@click.argument("labels")
@click.option("--model", "models", multiple=True, show_default=DEFAULT_MODEL, help="A model to measure. Repeatable.")
@click.option("--detections", multiple=True, type=shared.FILE, help="Another tool's JSON lines. Repeatable.")
@shared.class_name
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
@shared.overwrite
def command(
    labels: str,
    models: tuple[str, ...],
    detections: tuple[Path, ...],
    class_name: str | None,
    scale_step: float | None,
    layout: str,
    report: Path | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Measure models, or other tools' detections, against labelled photos."""
    from facesweep.data.labels import load_labels
    from facesweep.detector import load
    from facesweep.evaluation.report import write_report
    from facesweep.evaluation.running import evaluate
    from facesweep.evaluation.table import as_table

    with shared.usage_errors():
        threshold = 0 if detections and not models else settings["threshold"]  # other tools have other scales
        Options(min_size=settings["min_size"], max_size=settings["max_size"], threshold=threshold)
    if report is not None:
        shared.checked_output(report, overwrite, labels, *detections, *models)
    detectors = [load(name).with_scale_step(scale_step) for name in models or ([] if detections else [DEFAULT_MODEL])]
    labelled = load_labels(labels, class_name)
    evaluations = [evaluate(labelled, detections=path, **settings) for path in detections]
    for place, detector in enumerate(detectors):
        say(f"Running {detector.name} on {len(labelled.photos):,} images")
        evaluations.insert(place, evaluate(labelled, detector, **settings))
    if layout == "json":
        click.echo(json.dumps([each.figures() | {"curves": each.curves()} for each in evaluations]))
    else:
        click.echo(as_table(evaluations))
    if report is not None:
        write_report(report, labelled, evaluations, overwrite=overwrite)
        say(f"Wrote {report}")
