"""The recipe's tables of five points a face."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.data.photo import Photo
from facesweep.methods.base import FACE_LANDMARKS


def _read(path: Path) -> dict[str, list[dict[str, str]]]:
    rows = defaultdict(list)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows[row["image"]].append(row)
    return rows


def _points(row: dict[str, str]) -> np.ndarray:
    return np.array([[row[f"{name}_x"], row[f"{name}_y"]] for name in FACE_LANDMARKS], float)


def with_landmarks(photos: Sequence[Photo], path: Path) -> list[Photo]:
    """The photos with the points of a table that repeats some of their boxes."""
    rows, marked = {Path(name).name: faces for name, faces in _read(path).items()}, []
    for photo in photos:
        landmarks = np.full((len(photo.boxes), len(FACE_LANDMARKS), 2), np.nan)
        for row in rows.get(Path(str(photo.source)).name, []):
            landmarks[(photo.boxes[:, :2] == (float(row["x"]), float(row["y"]))).all(1)] = _points(row)
        marked.append(replace(photo, landmarks=landmarks))
    return marked


def portraits(path: Path, examples: Sequence[Photo]) -> list[Photo]:
    """Crops that have points and no boxes. Each gets the box of the examples whose points have the nearest shape."""
    points = np.concatenate([photo.landmarks for photo in examples if photo.landmarks is not None])
    boxes = np.concatenate([photo.boxes for photo in examples if photo.landmarks is not None])
    is_known = np.isfinite(points).all((1, 2))
    points, boxes = points[is_known], boxes[is_known]
    centres, spreads = points.mean(1), points.std(1).sum(1, keepdims=True)
    shapes = (points - centres[:, None]) / spreads[:, None]
    relative_boxes = np.hstack([centres_of(boxes) - centres, sizes_of(boxes)]) / spreads
    photos = []
    for name, (row,) in _read(path).items():
        own = _points(row)
        centre, spread = own.mean(0), own.std(0).sum()
        nearest = np.argsort(((shapes - (own - centre) / spread) ** 2).sum((1, 2)))[:30]
        place, size = np.median(relative_boxes[nearest], 0).reshape(2, 2) * spread
        photos.append(Photo(path.parent / name, around(centre + place, size)[None], is_crop=True, landmarks=own[None]))
    return photos
