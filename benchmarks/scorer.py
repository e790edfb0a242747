"""Scoring detections against labelled boxes, the same way for every detector.

It shares no code with facesweep's own evaluation, which the tests check against it. A label is a row of x, y, width,
height and whether it is ignored; a detection is a row of x, y, width, height and score. Both are keyed by file name.
"""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

RowsByImage = dict[str, np.ndarray]
COLUMNS = ("x", "y", "width", "height", "ignore")
LOOSE_IOU = 0.3
_FALSE_POSITIVES_PER_IMAGE = (0.01, 0.1, 0.5)
_FALSE_POSITIVES = (10, 31, 50, 95, 167)
_FITTING_IOU = 0.2


def read_labels(path: Path, only_class: str | None = None) -> RowsByImage:
    labels: dict[str, list[list[float]]] = {}
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            boxes = labels.setdefault(Path(row["image"]).name, [])
            if row["x"] and only_class in (None, row.get("class")):
                boxes.append([float(row[column]) for column in COLUMNS])
    return {name: np.array(boxes).reshape(-1, 5) for name, boxes in labels.items()}


def without_ignored(labels: np.ndarray) -> np.ndarray:
    return labels[labels[:, 4] == 0]


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersection over union of every pair."""
    a, b = first[:, None, :4], second[None, :, :4]
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    return shared / (a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared)


def centres(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, :2] + boxes[:, 2:4] / 2


def _fitted(labels: RowsByImage, detections: RowsByImage) -> RowsByImage:
    """The detections, after the median shift and scale from them to the labelled boxes that they touch."""
    pairs = [np.empty((0, 8))]
    for name, boxes in detections.items():
        truth = without_ignored(labels[name])
        if len(truth) and len(boxes):
            touches = overlaps(truth, boxes) > _FITTING_IOU
            best = np.where(touches, boxes[:, 4], -np.inf).argmax(1)
            pairs.append(np.hstack([truth[:, :4], boxes[best, :4]])[touches.any(1)])
    truth, boxes = np.hsplit(np.vstack(pairs), 2)
    if not len(truth):
        return detections
    shift = np.median((centres(truth) - centres(boxes)) / boxes[:, 2:], 0)
    scale = np.median(truth[:, 2:] / boxes[:, 2:], 0)
    return {
        name: np.hstack([centres(rows) + rows[:, 2:4] * (shift - scale / 2), rows[:, 2:4] * scale, rows[:, 4:]])
        for name, rows in detections.items()
    }


def _outcomes(truth: np.ndarray, boxes: np.ndarray, least_iou: float) -> Iterator[tuple[float, bool]]:
    """Each detection's score, and whether it is a true positive. Those on ignored boxes count neither way."""
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
    is_ignored, claimed = truth[:, 4] == 1, set()
    for box, iou in zip(boxes, overlaps(boxes, truth), strict=True):
        wanted = np.where(is_ignored, 0, iou)
        best = int(wanted.argmax()) if wanted.max(initial=0) >= least_iou else None
        if best is not None and best not in claimed:
            claimed.add(best)
            yield box[4], True
        elif best is not None or iou[is_ignored].max(initial=0) < LOOSE_IOU:
            yield box[4], False


def score(labels: RowsByImage, detections: RowsByImage, least_iou: float = 0.5, fit: bool = True) -> dict[str, Any]:
    """Average precision, and recall by false positives per image (`recall_at`) and in all (`recall_at_count`).

    Detectors draw their boxes to different conventions, so with `fit`, one shift and scale is first applied to all.
    """
    detections = _fitted(labels, detections) if fit else detections
    outcomes = [outcome for name in labels for outcome in _outcomes(labels[name], detections[name], least_iou)]
    scores, is_true = np.reshape(outcomes, (-1, 2)).T
    _, tie, tie_size = np.unique(-scores, return_inverse=True, return_counts=True)
    is_true = np.repeat(np.bincount(tie, is_true) / tie_size, tie_size)  # equal scores share their hits evenly
    true_positives, false_positives = is_true.cumsum(), (1 - is_true).cumsum()
    objects = sum(len(without_ignored(truth)) for truth in labels.values())
    precision = np.maximum.accumulate((true_positives / (true_positives + false_positives))[::-1])[::-1]

    def recall_at(most: float) -> float:
        return float(true_positives[false_positives <= most + 1e-6].max(initial=0)) / objects

    return {
        "ap": float((precision * is_true).sum() / objects),
        "recall_at": {str(rate): recall_at(rate * len(labels)) for rate in _FALSE_POSITIVES_PER_IMAGE},
        "recall_at_count": {str(count): recall_at(count) for count in _FALSE_POSITIVES},
    }
