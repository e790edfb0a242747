"""Weighing the predictions of a cascade's networks. On a small photo, NumPy's calls would cost as much as a network."""

import numpy as np

from facesweep.methods.prediction import ANGLE, BOTTOM, LANDMARKS, LEFT, MARGIN, TOP
from facesweep.scan.suppression import BEST_ONLY, Crowding, group_boxes, room_for
from facesweep.simd import inline, kernel

_EARLIER_CLASS_WEIGHT = 0.5
_CLASS_DOUBT_WEIGHT = 2.0
_DROPPED = -1e30
_SIZE_SLACK = 1.5
_SURE_MARGIN = 3.0
_SIZE_PRIOR = 0.3
_EYES_APART = 0.1
"""In heights of the box. Closer eyes are those of a profile, and their line says little."""


@kernel
def _sift(
    rows: np.ndarray, overlap: float, temperature: float, least: float, room: tuple[np.ndarray, ...], kept: np.ndarray
) -> int:
    """Keep the best prediction of each group, with the group's box and margin, if that is above `least`."""
    (_, groups, order), count = room, 0
    for group in range(group_boxes(rows[:, LEFT:ANGLE], rows[:, MARGIN], overlap, np.inf, temperature, room)):
        if groups[group, 4] > least:
            for column in range(rows.shape[1]):
                kept[count, column] = (
                    groups[group, column - LEFT] if LEFT <= column <= BOTTOM else rows[order[group], column]
                )
            kept[count, MARGIN], count = groups[group, 4], count + 1
    return count


def peaks_of(windows: np.ndarray, crowding: Crowding, least: float = -np.inf) -> np.ndarray:
    """For each cluster of windows, the box that they vote for and their pooled margin, if that is above `least`."""
    peaks = np.empty_like(windows)
    return peaks[: _sift(windows, crowding.overlap + 0.1, 1.0, least, room_for(len(windows)), peaks)]


@kernel
def add_evidence(
    earlier: np.ndarray, earlier_weight: float, later: np.ndarray, weight: float, classes: int, max_size: float
) -> None:
    """Add to a refiner's predictions the margins of those that it was given, and their logits for that many classes."""
    for index in range(len(later)):
        before, row = earlier[index], later[index]
        row[MARGIN] = earlier_weight * before[MARGIN] + weight * row[MARGIN]
        for back in range(1, classes + 1):
            row[-back] += _EARLIER_CLASS_WEIGHT * before[-back]
        if row[BOTTOM] - row[TOP] >= _SIZE_SLACK * max_size:  # a part of too large an object was corrected to the whole
            row[MARGIN] = _DROPPED


def survivors(predictions: np.ndarray, crowding: Crowding, least: float) -> np.ndarray:
    """Each object's best prediction, best first, if its margin is above `least`. Corrected boxes lie closer."""
    kept = np.empty_like(predictions)
    return kept[: _sift(predictions, crowding.overlap + 0.2, BEST_ONLY, least, room_for(len(predictions)), kept)]


def doubtful(predictions: np.ndarray) -> np.ndarray:
    """Those of the `survivors` that are worth a second look. They are the last."""
    return predictions[sum(margin >= _SURE_MARGIN for margin in predictions[:, MARGIN].tolist()) :]


def likeliest_classes(logits: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each object's class, and its margin less a penalty for doubt about that. A sure object is kept all the same."""
    doubt = np.log(np.exp(logits - logits.max(1, keepdims=True)).sum(1))
    return logits.argmax(1), margins - _CLASS_DOUBT_WEIGHT * doubt


@inline
def _size_prior(height: float, image_side: float) -> float:
    """A large box is one of few windows, so it needs less evidence than a small one in a large photo."""
    return min(max(_SIZE_PRIOR * np.log(10 * height / image_side), -1.25), 0.6)


@inline
def _take_mean(row: np.ndarray, other: np.ndarray, point_order: np.ndarray) -> None:
    for column in range(LEFT, BOTTOM + 1):
        row[column] = (row[column] + other[column]) / 2
    for value in range(2 * len(point_order)):
        twin = 2 * point_order[value // 2] + value % 2
        row[LANDMARKS + value] = (row[LANDMARKS + value] + other[LANDMARKS + twin]) / 2


@inline
def _angle_of(row: np.ndarray, has_eyes: bool) -> float:
    if has_eyes:
        across, down = row[LANDMARKS + 2] - row[LANDMARKS], row[LANDMARKS + 3] - row[LANDMARKS + 1]
        if np.hypot(across, down) > _EYES_APART * (row[BOTTOM] - row[TOP]):
            return np.degrees(np.arctan2(-down, across))
    return (row[ANGLE] + 180) % 360 - 180


@kernel
def conclude(
    predictions: np.ndarray,
    second_looks: np.ndarray,
    weight: float,
    point_order: np.ndarray,
    has_eyes: bool,
    image_side: float,
) -> None:
    """There is a second look, of this weight, for each of the `doubtful`. Its landmarks are in that order."""
    sure = len(predictions) - len(second_looks)
    for index in range(len(predictions)):
        row = predictions[index]
        if index >= sure:
            _take_mean(row, second_looks[index - sure], point_order)
            row[MARGIN] += weight * second_looks[index - sure, MARGIN]
        else:
            row[MARGIN] *= 1 + 1.5 * weight  # about what the look would have added
        row[MARGIN] += _size_prior(row[BOTTOM] - row[TOP], image_side)
        row[ANGLE] = _angle_of(row, has_eyes)
