"""One self-contained HTML page of curves and of the worst errors."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from facesweep.data.labels import Labels
from facesweep.evaluation.charts import line_chart
from facesweep.evaluation.confusions import NOTHING
from facesweep.evaluation.gallery import DETECTED, LABELLED, error_galleries
from facesweep.evaluation.measures import Evaluation
from facesweep.evaluation.page import as_html, page_start
from facesweep.evaluation.table import cell, figure_rows
from facesweep.io.writing import InputFiles, Output

_BINS = 20
_MOST_IN_MATRIX = 25
_KEY = f'<p class="key"><i style="background:{LABELLED}"></i>labelled <i style="background:{DETECTED}"></i>detected</p>'
_STYLE = """
table{border-collapse:collapse}td,th{padding:.2em .9em;border-bottom:1px solid #ddd;text-align:right}
tr>:first-child{text-align:left;padding-left:0}
.chart{width:400px;max-width:100%}.chart span{margin-right:1em}
.chart i,.key i{display:inline-block;width:1em;height:.3em;margin:0 .4em .2em 0}
svg text{font-size:12px;fill:#444}.grid{stroke:#e4e4e4}
polyline{fill:none;stroke-width:2;stroke-linecap:round;stroke-linejoin:round}
.table{overflow-x:auto}.key i{margin-left:.6em}.error{width:128px;font-size:11px}
"""


def _curve_charts(evaluations: Sequence[Evaluation]) -> list[str]:
    curves = [(each.name, {key: np.array(column) for key, column in each.curves().items()}) for each in evaluations]
    decades = max(1, int(np.ceil(np.log10(max(len(each.matches.false_positives.scores) for each in evaluations) + 1))))
    precisions = [(name, curve["recall"], curve["precision"]) for name, curve in curves]
    rocs = [(name, np.log10(c["false_detections"].clip(1)) / decades, c["recall"]) for name, c in curves]
    counts = {power / decades: f"{10**power:,}" for power in range(decades + 1)}
    sizes = list(evaluations[0].recall_by_size())
    places = (np.arange(len(sizes)) + 0.5) / max(len(sizes), 1)
    recalls = [(e.name, places, np.array([share for _, share in e.recall_by_size().values()])) for e in evaluations]
    return [
        line_chart("Precision against recall", precisions, "Recall", "Precision"),
        line_chart("ROC", rocs, "False positives", "Recall", counts),
        line_chart("Recall by size", recalls, "Height in pixels", "Recall", dict(zip(places, sizes, strict=True))),
    ]


def _histogram(evaluation: Evaluation) -> str:
    scores = evaluation.curve.scores
    edges = np.linspace(scores.min(initial=0), scores.max(initial=1), _BINS + 1)
    groups = {
        "true positives": evaluation.matches.objects.scores,
        "false positives": evaluation.matches.false_positives.scores,
    }
    counts = {name: np.log10(np.histogram(group[np.isfinite(group)], edges)[0] + 1) for name, group in groups.items()}
    decades = max(1, int(np.ceil(max(row.max() for row in counts.values()))))
    steps = np.linspace(0, 1, _BINS + 1).repeat(2)[1:-1]
    lines = [(name, steps, row.repeat(2) / decades) for name, row in counts.items()]
    x_ticks = {index / _BINS: f"{edges[index]:.3g}" for index in range(0, _BINS + 1, 4)}
    y_ticks = {float(np.log10(n + 1) / decades): f"{n:,}" for n in (0, *(10**power for power in range(decades)))}
    return line_chart(f"Scores of {evaluation.name}", lines, "Score", "Detections", x_ticks, y_ticks)


def _table(rows: Iterable[Sequence[str]]) -> str:
    header, *body = ([as_html(text) for text in row] for row in rows)
    lines = f"<tr><th>{'<th>'.join(header)}" + "".join(f"<tr><td>{'<td>'.join(row)}" for row in body)
    return f'<div class="table"><table>{lines}</table></div>'


def _conditions(labels: Labels, evaluations: Sequence[Evaluation]) -> str:
    overlaps = ", ".join(dict.fromkeys(f"{each.iou:g}" for each in evaluations))
    fitted = ", ".join(each.name for each in evaluations if each.is_fitted)
    lines = [
        f"Labels: {labels.name or 'given in Python'}",
        *[f"Classes: {', '.join(labels.class_names)}"] * bool(labels.class_names),
        f"A true positive overlaps its object by an IoU of {overlaps} or more.",
        *[f"Boxes were first fitted to the labels' convention for {fitted}."] * bool(fitted),
    ]
    return f"<p>{'<br>'.join(map(as_html, lines))}</p>"


def _size_table(evaluations: Sequence[Evaluation]) -> str:
    columns = [each.recall_by_size() for each in evaluations]
    rows = [["Height in pixels", "Objects", *(each.name for each in evaluations)]]
    for size, (count, _) in columns[0].items():
        recalls = (column[size][1] for column in columns)
        rows.append([size, f"{count:,}", *(f"{recall:.3f} ({recall * count:,.0f} found)" for recall in recalls)])
    return f"<h3>Recall by size</h3>{_table(rows)}"


def _class_table(evaluation: Evaluation) -> str:
    rows = [["Class", "Objects", "Average precision", "COCO's AP", "Recall", "Precision"]]
    for name, each in evaluation.classes.items():
        shares = map(each.figures().get, ("average_precision", "coco_average_precision", "detection_rate", "precision"))
        rows.append([name, f"{each.objects:,}", *map(cell, shares)])
    return f"<h3>Classes</h3>{_table(rows)}"


def _confusion_table(evaluation: Evaluation) -> str:
    """A matrix, or the commonest confusions if a matrix would not fit the page."""
    counts, names = evaluation.confusions(), [*evaluation.classes, NOTHING]
    if len(names) > _MOST_IN_MATRIX:
        pairs = [(-n, a, b) for a, row in counts.items() for b, n in row.items() if a and b and a != b]
        rows = [["Labelled", "Detected as", "Objects"], *([a, b, f"{-n:,}"] for n, a, b in sorted(pairs)[:50])]
    else:
        rows = [["Labelled (down), detected (across)", *(name or "(missed)" for name in names)]]
        for labelled in names:
            row = counts.get(labelled, {})
            rows.append([labelled or "(background)", *(f"{row[name]:,}" if name in row else "·" for name in names)])
    return f"<h3>Confusions</h3>{_table(rows)}"


def _errors(evaluation: Evaluation, labels: Labels) -> str:
    return (
        f"<h2>Errors of {as_html(evaluation.name)} at threshold {evaluation.threshold:g}</h2>"
        + (_class_table(evaluation) + _confusion_table(evaluation) if evaluation.classes else "")
        + _KEY
        + error_galleries(evaluation, labels)
    )


def write_report(
    path: str | os.PathLike[str], labels: Labels, evaluations: Sequence[Evaluation], *, overwrite: bool = False
) -> None:
    """Write one self-contained HTML page of figures, curves and the worst errors. It holds crops of the photos.

    Args:
        path: The .html file.
        labels: Those that were evaluated.
        evaluations: One or more, to compare.
        overwrite: Replace a file that exists.

    Example:
        >>> labels = facesweep.Labels([facesweep.Photo(facesweep.sample_photo(), np.array([[178, 62, 272, 178]]))])
        >>> facesweep.write_report("report.html", labels, [facesweep.evaluate(labels)])
    """
    charts = "".join([*_curve_charts(evaluations), *map(_histogram, evaluations)])
    page = (
        f"{page_start('facesweep evaluation', _STYLE)}"
        f"<h1>Evaluation</h1>{_conditions(labels, evaluations)}{_table(figure_rows(evaluations))}"
        f"<section>{charts}</section>{_size_table(evaluations)}"
        f"{''.join(_errors(evaluation, labels) for evaluation in evaluations)}</html>\n"
    )
    photos = [photo.source for photo in labels.photos if isinstance(photo.source, str | os.PathLike)]
    Output(Path(path), overwrite, InputFiles([*photos, *labels.files])).write(page.encode("utf-8", "backslashreplace"))
