"""What is measured of a detector on a labelled set, the same for ours and the peers'."""

import csv
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.datasets import labelled_photos
from benchmarks.scorer import LOOSE_IOU, overlaps, score, without_ignored

Detect = Callable[[np.ndarray], np.ndarray]
"""Maps BGR pixels to rows of x, y, width, height, score and, if it has them, five points."""
_LANDMARK_IMAGE_SIDE = 640
_LEAST_COVERED_HEIGHT, _SPOILT_SHARE = 24, 0.05


class LandmarkErrors(NamedTuple):
    recall: float
    distance: float
    """The median over faces of the points' mean error, in distances from the eyes to the mouth."""
    tilt: float
    """The median error of the line through the eyes, in degrees."""


def _clipped(rows: np.ndarray, bgr: np.ndarray) -> np.ndarray:
    size = bgr.shape[1::-1]
    low, high = rows[:, :2].clip(0, size), (rows[:, :2] + rows[:, 2:4]).clip(0, size)
    return np.hstack([low, high - low, rows[:, 4:5]])[(high > low).all(1)]


def curves(detect: Detect, folder: Path) -> dict[str, Any]:
    """The scorer's figures, the AP also unfitted and at a loose overlap, and the processor time on one thread."""
    cv2.setNumThreads(1)
    labels, detections, seconds = {}, {}, 0.0
    for name, bgr, truth in labelled_photos(folder):
        start = time.process_time()
        rows = detect(bgr)
        seconds += time.process_time() - start
        labels[name], detections[name] = truth, _clipped(rows, bgr)
    return score(labels, detections) | {
        "ap_unfitted": score(labels, detections, fit=False)["ap"],
        "ap_loose": score(labels, detections, LOOSE_IOU)["ap"],
        "ms_per_image": 1000 * seconds / len(labels),
    }


def recall(detect: Detect, folder: Path) -> float:
    """The share of faces that some box overlaps loosely."""
    best = [
        overlaps(without_ignored(labels), _clipped(detect(bgr), bgr)).max(1, initial=0)
        for _, bgr, labels in labelled_photos(folder)
    ]
    return float(np.mean(np.concatenate(best) >= LOOSE_IOU))


def false_positives_per_image(detect: Detect, folder: Path) -> float:
    """Boxes that overlap no label loosely, ignored ones included."""
    best = [overlaps(detect(bgr), labels).max(1, initial=0) for _, bgr, labels in labelled_photos(folder)]
    return float(np.mean([(each < LOOSE_IOU).sum() for each in best]))


def _eye_line(points: np.ndarray) -> complex:
    return complex(*points[1] - points[0])


def marked_faces(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The BGR pixels and the five points of each face in a table of landmarks."""
    _, *faces = csv.reader((folder / "landmarks.csv").read_text().splitlines())
    for name, *numbers in faces:
        yield cv2.imread(str(folder / name)), np.array(numbers[-10:], float).reshape(5, 2)


def landmark_errors(detect: Detect, faces: Iterable[tuple[np.ndarray, np.ndarray]]) -> LandmarkErrors:
    """Of the best box around each labelled face. A detector without landmarks has a recall of 0."""
    distances, tilts, faces = [], [], list(faces)
    for bgr, labelled in faces:
        scale = min(1, _LANDMARK_IMAGE_SIDE / max(bgr.shape))
        rows = detect(cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        truth = labelled * scale
        rows = rows[((rows[:, :2] < truth.mean(0)) & (truth.mean(0) < rows[:, :2] + rows[:, 2:4])).all(1)]
        if rows[:, 5:].size:
            points = rows[rows[:, 4].argmax(), 5:].reshape(5, 2)
            eyes_to_mouth = np.linalg.norm(truth[:2].mean(0) - truth[3:].mean(0))
            distances.append(np.linalg.norm(points - truth, axis=1).mean() / eyes_to_mouth)
            tilts.append(abs(np.angle(_eye_line(points) * _eye_line(truth).conjugate(), deg=True)))
    if not distances:
        return LandmarkErrors(0.0, np.inf, np.inf)
    return LandmarkErrors(len(distances) / len(faces), float(np.median(distances)), float(np.median(tilts)))


def covering(cover: Callable[[np.ndarray], np.ndarray], folder: Path) -> tuple[float, float, float]:
    """The share of faces whose middle shows, the mean share of a photo that is covered away from any face, and the
    share of photos that this spoils. `cover` maps BGR pixels to a mask."""
    showing, needless = [], []
    for _, bgr, labels in labelled_photos(folder):
        mask = cover(bgr)
        away = mask.copy()
        for x, y, w, h, is_ignored in labels:
            away[max(0, int(y - h / 2)) : int(y + 1.5 * h) + 1, max(0, int(x - w / 2)) : int(x + 1.5 * w) + 1] = False
            if not is_ignored and h >= _LEAST_COVERED_HEIGHT:
                middle = mask[int(y + 0.25 * h) : int(y + 0.85 * h) + 1, int(x + 0.2 * w) : int(x + 0.8 * w) + 1]
                showing.append(middle.mean() < 0.9)
        needless.append(away.mean())
    return float(np.mean(showing or [0])), float(np.mean(needless)), float(np.mean(np.array(needless) > _SPOILT_SHARE))
