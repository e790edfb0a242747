"""One self-contained HTML page of curves and of the worst errors."""

import base64
import io
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.data.labels import Labels
from facesweep.evaluation.charts import line_chart
from facesweep.evaluation.matching import Scored
from facesweep.evaluation.measures import Evaluation
from facesweep.evaluation.table import figure_rows
from facesweep.io.images import name_of, read_pixels
from facesweep.io.text import printable
from facesweep.io.writing import InputFiles, Output

_GALLERY_SIZE, _THUMBNAIL, _BINS = 24, 128, 20
_TITLE = "<title>facesweep evaluation</title>"
_STYLE = """
body{font:15px/1.4 system-ui,sans-serif;max-width:1260px;margin:2em auto;padding:0 1em;color:#222;background:#fff}
table{border-collapse:collapse}td,th{padding:.2em .9em;border-bottom:1px solid #ddd;text-align:right}
tr>:first-child{text-align:left;padding-left:0}section{display:flex;flex-wrap:wrap;gap:12px}
figure{margin:0}h3{margin:1em 0 .3em}h2,figcaption,th{overflow-wrap:anywhere}
.chart{width:400px;max-width:100%}.chart span{margin-right:1em}
.chart i{display:inline-block;width:1em;height:.3em;margin:0 .4em .2em 0}
svg text{font-size:12px;fill:#444}.grid{stroke:#e4e4e4}
polyline{fill:none;stroke-width:2;stroke-linecap:round;stroke-linejoin:round}
.error{width:128px;font-size:11px}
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


def _thumbnail(pixels: np.ndarray, box: np.ndarray) -> str:
    view = around(centres_of(box), np.full(2, 1.8 * max(sizes_of(box).max(), 4)))
    size, corners = (_THUMBNAIL, _THUMBNAIL), tuple(np.rint(view).tolist())
    picture = Image.fromarray(pixels).crop(corners).resize(size).convert("RGB")
    outline = (box - np.tile(view[:2], 2)) * _THUMBNAIL / sizes_of(view)[0]
    ImageDraw.Draw(picture).rectangle([*np.minimum(outline[:2], outline[2:]), *outline[2:]], outline="yellow")
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()


def _gallery(title: str, labels: Labels, things: Scored, photos: np.ndarray, worst_first: np.ndarray) -> str:
    figures = []
    for index in worst_first[:_GALLERY_SIZE]:
        source, score = labels.photos[photos[index]].source, things.scores[index]
        figures.append(
            f'<figure class="error"><img alt="" src="data:image/jpeg;base64,'
            f'{_thumbnail(read_pixels(source), things.boxes[index])}"><figcaption>'
            f"{f'{score:.2f}' if np.isfinite(score) else 'missed'}, {sizes_of(things.boxes[index])[1]:.0f} px<br>"
            f"{escape(printable(Path(name_of(source)).name))}</figcaption></figure>"
        )
    return f"<h3>{title} ({len(worst_first):,} in all)</h3><section>{''.join(figures)}</section>"


def _errors(evaluation: Evaluation, labels: Labels) -> str:
    objects, object_photos, false_positives, false_positive_photos = evaluation.matches
    misses = np.lexsort((-sizes_of(objects.boxes)[:, 1], objects.scores))[
        : (objects.scores < evaluation.threshold).sum()
    ]
    surest = np.argsort(-false_positives.scores)[: (false_positives.scores >= evaluation.threshold).sum()]
    return (
        f"<h2>Errors of {escape(printable(evaluation.name))} at threshold {evaluation.threshold:g}</h2>"
        + _gallery("Worst misses", labels, objects, object_photos, misses)
        + _gallery("Surest false positives", labels, false_positives, false_positive_photos, surest)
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
    header, *rows = ([escape(cell) for cell in row] for row in figure_rows(evaluations))
    table = f"<tr><th>{'<th>'.join(header)}" + "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
    charts = "".join([*_curve_charts(evaluations), *map(_histogram, evaluations)])
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
        f"style-src 'unsafe-inline'\">{_TITLE}<style>{_STYLE}</style>"
        f"<h1>Evaluation</h1><table>{table}</table><section>{charts}</section>"
        f"{''.join(_errors(evaluation, labels) for evaluation in evaluations)}</html>\n"
    )
    photos = InputFiles([photo.source for photo in labels.photos if isinstance(photo.source, str | os.PathLike)])
    Output(Path(path), overwrite, photos).write(page.encode("utf-8", "backslashreplace"))
