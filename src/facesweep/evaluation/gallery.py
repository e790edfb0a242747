"""The report's pictures of the worst errors."""

from pathlib import Path

import numpy as np
from PIL import Image

from facesweep.boxes import overlaps, sizes_of
from facesweep.data.labels import Labels
from facesweep.data.photo import Photo
from facesweep.evaluation.matching import Scored
from facesweep.evaluation.measures import Evaluation
from facesweep.evaluation.page import as_html, embedded, thumbnail
from facesweep.io.images import name_of, read_pixels

_GALLERY_SIZE, _THUMBNAIL = 24, 128
LABELLED, DETECTED = "#00e5ff", "#ffe000"


def _figure(photo: Photo, boxes: dict[str, np.ndarray], *lines: str) -> str:
    caption = "<br>".join(map(as_html, [*lines, Path(name_of(photo.source)).name]))
    picture = embedded(thumbnail(Image.fromarray(read_pixels(photo.source)), boxes, _THUMBNAIL))
    return f'<figure class="error">{picture}<figcaption>{caption}</figcaption></figure>'


def _described(things: Scored, index: int) -> str:
    name, score = "" if things.classes is None else f"{things.classes[index]} ", things.scores[index]
    return f"{name}{f'{score:.2f}' if np.isfinite(score) else 'missed'}, {sizes_of(things.boxes[index])[1]:.0f} px"


def _miss(evaluation: Evaluation, labels: Labels, index: int) -> str:
    objects, object_photos, _, _ = evaluation.matches
    return _figure(labels.photos[object_photos[index]], {LABELLED: objects.boxes[index]}, _described(objects, index))


def _false_positive(evaluation: Evaluation, labels: Labels, index: int) -> str:
    objects, object_photos, false_positives, false_positive_photos = evaluation.matches
    number, box = false_positive_photos[index], false_positives.boxes[index]
    near = objects.take(object_photos == number)
    table, boxes, verdict = overlaps(box[None], near.boxes)[0], {DETECTED: box}, "on no object"
    if table.max(initial=0) > 0:
        best = table.argmax()
        boxes, verdict = {LABELLED: near.boxes[best], DETECTED: box}, f"IoU {table[best]:.2f}"
        is_own = (
            near.classes is None
            or false_positives.classes is None
            or near.classes[best] == false_positives.classes[index]
        )
        verdict += "" if near.classes is None else f" with {near.classes[best]}"
        verdict += ", found already" * bool(is_own and table[best] >= evaluation.iou)
    return _figure(labels.photos[number], boxes, _described(false_positives, index), verdict)


def error_galleries(evaluation: Evaluation, labels: Labels) -> str:
    objects, _, false_positives, _ = evaluation.matches
    worst = np.lexsort((-sizes_of(objects.boxes)[:, 1], objects.scores))
    surest = np.argsort(-false_positives.scores)
    galleries = (
        ("Worst misses", _miss, worst[: (objects.scores < evaluation.threshold).sum()]),
        ("Surest false positives", _false_positive, surest[: (false_positives.scores >= evaluation.threshold).sum()]),
    )
    return "".join(
        f"<h3>{title} ({len(errors):,} in all)</h3>"
        f"<section>{''.join(figure(evaluation, labels, index) for index in errors[:_GALLERY_SIZE])}</section>"
        for title, figure, errors in galleries
    )
