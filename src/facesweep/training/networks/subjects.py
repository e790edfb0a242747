"""What a patch can be centred on: labelled objects, and the background that networks mistake for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from facesweep.boxes import centres_of, sizes_of, unturned_sizes
from facesweep.data.photo import Photo
from facesweep.training.naming import Naming

BACKGROUND = -1


class Subjects(NamedTuple):
    """Parallel arrays."""

    photos: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    """Width and height when upright."""
    angles: np.ndarray
    weights: np.ndarray
    """How often each is drawn."""
    boxes: np.ndarray
    """The row of the annotations that it stands for, or BACKGROUND."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, indices: np.ndarray) -> Self:
        return type(self)(*(column[indices] for column in self))

    def draw(self, count: int, random: np.random.Generator) -> Self:
        return self.take(random.choice(len(self.weights), count, p=self.weights / self.weights.sum()))


def tilts_of(landmarks: np.ndarray) -> np.ndarray:
    """The counter-clockwise turn that best takes the mean shape to each set of points; NaN where they are unknown."""
    points = landmarks[..., 0] - 1j * landmarks[..., 1]
    points = points - points.mean(1, keepdims=True)
    known = points[np.isfinite(points).all(1)]
    mean_shape = (known / np.linalg.norm(known, axis=1, keepdims=True).clip(1e-9)).mean(0)
    return np.angle(points @ mean_shape.conj(), deg=True)


@dataclass(frozen=True)
class Annotations:
    """All photos' boxes in one table, photo by photo. Ignored regions have no weight."""

    boxes: Subjects
    first_boxes: np.ndarray
    """Where each photo's rows start, and then their number."""
    has_background: np.ndarray
    """For each photo, whether all its objects are labelled."""
    landmarks: np.ndarray
    knows_angle: np.ndarray
    classes: np.ndarray
    """For each box, a row with 1 at its class; of NaN if that is unknown."""

    @classmethod
    def of(cls, photos: Sequence[Photo], naming: Naming, sharp_height: float, has_angles: bool) -> Self:
        """Objects lower than `sharp_height` have to be enlarged, and are drawn less often."""
        counts = [len(photo.boxes) + len(photo.ignored) for photo in photos]
        first_boxes = np.cumsum([0, *counts])
        boxes = np.concatenate([rows for photo in photos for rows in (photo.boxes, photo.ignored)])
        landmarks, weights = np.full((len(boxes), len(naming.landmarks), 2), np.nan), np.zeros(len(boxes))
        classes = np.zeros((len(boxes), len(naming.classes)), np.float32)
        for photo, first in zip(photos, first_boxes, strict=False):
            rows = slice(first, first + len(photo.boxes))
            weights[rows] = max(len(photo.boxes), 1) ** -0.1  # so that crowds do not drown out portraits
            if naming.landmarks and photo.landmarks is not None:
                landmarks[rows] = photo.landmarks
            if naming.classes and photo.classes is not None:
                classes[rows] = np.asarray(photo.classes)[:, None] == naming.classes
        weights *= np.minimum(sizes_of(boxes)[:, 1] / sharp_height, 1) ** 0.4
        if naming.classes:  # rare classes are drawn more often
            has_class = classes.any(1)
            weights[has_class] *= (classes @ (classes.sum() / (classes.sum(0) + 10)) ** 0.5)[has_class]
            classes[~has_class] = np.nan
        tilts = tilts_of(landmarks) if has_angles else np.full(len(boxes), np.nan)
        angles = np.nan_to_num(tilts)
        owners = np.arange(len(photos)).repeat(counts)
        table = Subjects(
            owners, centres_of(boxes), unturned_sizes(sizes_of(boxes), angles), angles, weights, np.arange(len(boxes))
        )
        has_background = np.array([not photo.is_crop for photo in photos])
        return cls(table, first_boxes, has_background, landmarks, np.isfinite(tilts), classes)
