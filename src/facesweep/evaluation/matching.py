"""Matching detections to labelled objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facesweep.boxes import around, centres_of, overlaps, sizes_of
from facesweep.data.photo import Photo

_IGNORED_OVERLAP = 0.3
_TOUCHING_OVERLAP = 0.2


class Scored(NamedTuple):
    """One photo's detections."""

    boxes: np.ndarray
    scores: np.ndarray


class Matches(NamedTuple):
    """All labelled objects, and all false positives, each with the number of its photo."""

    objects: Scored
    """An object's score is that of the detection that found it, or minus infinity."""
    object_photos: np.ndarray
    false_positives: Scored
    false_positive_photos: np.ndarray


def _match_photo(photo: Photo, detections: Scored, least_overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """The score at which each object is found, and which detections are false positives."""
    object_scores = np.full(len(photo.boxes), -np.inf)
    table = overlaps(detections.boxes, photo.boxes)
    is_on_object = table.max(1, initial=0) >= least_overlap
    is_false = is_on_object | (overlaps(detections.boxes, photo.ignored).max(1, initial=0) < _IGNORED_OVERLAP)
    ranked = np.argsort(-detections.scores, kind="stable")
    ranked = ranked[is_on_object[ranked]]
    if len(ranked):  # of the detections on one object, only the first is right
        objects, firsts = np.unique(table[ranked].argmax(1), return_index=True)
        object_scores[objects], is_false[ranked[firsts]] = detections.scores[ranked[firsts]], False
    return object_scores, is_false & (not photo.is_crop)


def match(photos: Sequence[Photo], detections: Sequence[Scored], least_overlap: float = 0.5) -> Matches:
    objects, false_positives = [], []
    for photo, predicted in zip(photos, detections, strict=True):
        object_scores, is_false = _match_photo(photo, predicted, least_overlap)
        objects.append(Scored(photo.boxes, object_scores))
        false_positives.append(Scored(predicted.boxes[is_false], predicted.scores[is_false]))

    def joined(parts: list[Scored]) -> tuple[Scored, np.ndarray]:
        numbers = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])
        return Scored(*map(np.concatenate, zip(*parts, strict=True))), numbers

    return Matches(*joined(objects), *joined(false_positives))


def fitted(photos: Sequence[Photo], detections: Sequence[Scored]) -> list[Scored]:
    """The detections moved and scaled to the labels' way of drawing boxes, by one median over the whole set."""
    ratios = [np.empty((0, 4))]
    for photo, predicted in zip(photos, detections, strict=True):
        touches = overlaps(photo.boxes, predicted.boxes) > _TOUCHING_OVERLAP
        if touches.any():
            truth = photo.boxes[touches.any(1)]
            best = predicted.boxes[np.where(touches, predicted.scores, -np.inf).argmax(1)[touches.any(1)]]
            ratios.append(
                np.hstack([centres_of(truth) - centres_of(best), sizes_of(truth)]) / np.tile(sizes_of(best), 2)
            )
    if len(ratios) == 1:
        return list(detections)
    shift, scale = np.split(np.median(np.concatenate(ratios), axis=0), 2)
    return [
        Scored(around(centres_of(b) + shift * sizes_of(b), scale * sizes_of(b)), scores) for b, scores in detections
    ]
