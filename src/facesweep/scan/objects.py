"""What a model finds in an image, before calibration."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from facesweep.scan.suppression import SMALLEST_PART, distinct_objects


class Objects(NamedTuple):
    """Parallel arrays."""

    boxes: np.ndarray
    margins: np.ndarray
    angles: np.ndarray
    landmarks: np.ndarray
    """(n, k, 2), where k is the number of the model's `landmark_names`."""

    def take(self, index: np.ndarray) -> "Objects":
        return Objects(*(column[index] for column in self))


def best_of(views: Iterable[Objects]) -> Objects:
    """Each object once, from the view that is surest of it."""
    objects = Objects(*map(np.concatenate, zip(*views, strict=True)))
    boxes, margins, best = distinct_objects(objects.boxes, objects.margins, smallest_part=SMALLEST_PART)
    return objects.take(best)._replace(boxes=boxes, margins=margins)
