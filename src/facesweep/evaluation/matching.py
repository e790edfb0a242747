"""Matching detections to labelled objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facesweep.boxes import areas_of, around, centres_of, overlaps, shared_areas, sizes_of
from facesweep.data.photo import Photo, classes_of

_IGNORED_OVERLAP = 0.3
_TOUCHING_OVERLAP = 0.2


class Scored(NamedTuple):
    """One photo's detections."""

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray | None = None
    """Without them, the labels' classes are not told apart."""

    def take(self, chosen: np.ndarray) -> Scored:
        return Scored(self.boxes[chosen], self.scores[chosen], None if self.classes is None else self.classes[chosen])


class Matches(NamedTuple):
    """All labelled objects, and all false positives, each with the number of its photo."""

    objects: Scored
    """An object's score is that of the detection that found it, or minus infinity."""
    object_photos: np.ndarray
    false_positives: Scored
    false_positive_photos: np.ndarray

    def of_class(self, name: str) -> Matches:
        def part(things: Scored, photos: np.ndarray) -> tuple[Scored, np.ndarray]:
            chosen = np.asarray(things.classes) == name
            return things._replace(classes=None).take(chosen), photos[chosen]

        return Matches(*part(self.objects, self.object_photos), *part(self.false_positives, self.false_positive_photos))


def covered_shares(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The share of each box that lies in each region: COCO's overlap with a crowd."""
    return shared_areas(boxes, regions) / np.maximum(areas_of(boxes), 1e-9)[:, None]


def _same_class(table: np.ndarray, detected: np.ndarray | None, labelled: np.ndarray | None) -> np.ndarray:
    """The overlaps, with 0 between different classes."""
    if detected is None or labelled is None:
        return table
    names = np.asarray(labelled, str)
    return table * ((detected[:, None] == names) | (names == ""))


def _match_photo(photo: Photo, detections: Scored, least_overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """The score at which each object is found, and which detections are false positives."""
    object_scores = np.full(len(photo.boxes), -np.inf)
    table = _same_class(overlaps(detections.boxes, photo.boxes), detections.classes, photo.classes)
    is_on_object = table.max(1, initial=0) >= least_overlap
    is_crowd = np.zeros(len(photo.ignored), bool) if photo.is_crowd is None else photo.is_crowd
    on_ignored, in_crowds = (
        _same_class(measure(detections.boxes, photo.ignored), detections.classes, photo.ignored_classes)[:, chosen]
        for measure, chosen in ((overlaps, ~is_crowd), (covered_shares, is_crowd))
    )
    is_false = is_on_object | (on_ignored.max(1, initial=0) < _IGNORED_OVERLAP)
    is_false &= in_crowds.max(1, initial=0) < least_overlap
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
        objects.append(Scored(photo.boxes, object_scores, None if predicted.classes is None else classes_of([photo])))
        false_positives.append(predicted.take(is_false))

    def joined(parts: list[Scored]) -> tuple[Scored, np.ndarray]:
        numbers = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])
        boxes, scores, classes = zip(*parts, strict=True)
        names = None if classes[0] is None else np.concatenate(classes)
        return Scored(np.concatenate(boxes), np.concatenate(scores), names), numbers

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
        Scored(around(centres_of(b) + shift * sizes_of(b), scale * sizes_of(b)), scores, classes)
        for b, scores, classes in detections
    ]
