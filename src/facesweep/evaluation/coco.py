"""Average precision by COCO's rules."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from facesweep.boxes import overlaps
from facesweep.data.photo import Photo
from facesweep.evaluation.matching import Scored, covered_shares

OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_DETECTIONS = 100
"""Of one class in one image."""


def _outcomes(photo: Photo, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(overlaps, detections): which of the ranked boxes are true positives, and which are false."""
    table = overlaps(boxes, photo.boxes)[:, ::-1]  # of objects that tie, COCO takes the last
    is_true = np.zeros((len(OVERLAPS), len(boxes)), bool)
    is_claimed, rows = np.zeros((len(OVERLAPS), len(photo.boxes)), bool), np.arange(len(OVERLAPS))
    for index in np.flatnonzero(table.max(1, initial=0) >= OVERLAPS[0]):
        free = np.where(is_claimed, 0, table[index])
        is_true[:, index] = free.max(1) >= OVERLAPS
        is_claimed[rows, free.argmax(1)] |= is_true[:, index]
    is_in_crowd = covered_shares(boxes, photo.ignored).max(1, initial=0) >= OVERLAPS[:, None]
    return is_true, ~is_true & ~is_in_crowd & (not photo.is_crop)


def _average_precision(is_true: np.ndarray, is_false: np.ndarray, objects: int) -> float:
    true_positives = np.cumsum(is_true[is_true | is_false])
    precision = true_positives / np.arange(1, len(true_positives) + 1)
    best_beyond = np.maximum.accumulate(np.r_[precision, 0][::-1])[::-1]
    return float(best_beyond[np.searchsorted(true_positives / objects, _RECALLS)].mean())


def coco_precisions(photos: Sequence[Photo], detections: Sequence[Scored]) -> dict[str, np.ndarray]:
    """Each class's average precision at each of `OVERLAPS`. Every ignored region is taken for a crowd."""
    pairs = list(zip(photos, detections, strict=True))
    if len({type(photo.image_id) for photo in photos}) == 1:  # equal scores are ranked by their image's id
        pairs.sort(key=lambda pair: "" if pair[0].image_id is None else pair[0].image_id)
    parts, objects = defaultdict(list), Counter[str]()
    for photo, found in pairs:
        groups = {"": (photo, found)}
        if found.classes is not None:
            names = {*found.classes.tolist(), *([] if photo.classes is None else map(str, photo.classes))}
            groups = {name: (photo.of_class(name), found.take(found.classes == name)) for name in names}
        for name, (own, predicted) in groups.items():
            ranked = predicted.take(np.argsort(-predicted.scores, kind="stable")[:_MOST_DETECTIONS])
            parts[name].append((ranked.scores, *_outcomes(own, ranked.boxes)))
            objects[name] += len(own.boxes)
    precisions = {}
    for name in +objects:
        scores, is_true, is_false = (np.concatenate(column, -1) for column in zip(*parts[name], strict=True))
        order = np.argsort(-scores, kind="stable")
        rows = zip(is_true[:, order], is_false[:, order], strict=True)
        precisions[name] = np.array([_average_precision(*row, objects[name]) for row in rows])
    return precisions
