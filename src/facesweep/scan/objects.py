"""What a model finds in an image, before calibration."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from facesweep.scan.suppression import Crowding, distinct_objects


class Objects(NamedTuple):
    """Parallel arrays."""

    boxes: np.ndarray
    margins: np.ndarray
    angles: np.ndarray
    landmarks: np.ndarray
    """(n, k, 2), where k is the number of the model's `landmark_names`."""
    classes: np.ndarray
    """Indices of the model's `class_names`; 0 for a model of one class."""

    @classmethod
    def plain(cls, boxes: np.ndarray, margins: np.ndarray, angles: np.ndarray) -> Objects:
        """Of one class, and without landmarks."""
        return cls(boxes, margins, angles, np.empty((len(boxes), 0, 2)), np.zeros(len(boxes), np.intp))

    def take(self, index: np.ndarray) -> Objects:
        return Objects(*(column[index] for column in self))


def best_of(views: Iterable[Objects], crowding: Crowding) -> Objects:
    """Each object once, from the view that is surest of it."""
    objects = Objects(*map(np.concatenate, zip(*views, strict=True)))
    boxes, margins, best = distinct_objects(objects.boxes, objects.margins, crowding=crowding)
    return objects.take(best)._replace(boxes=boxes, margins=margins)
