"""The classes and landmarks that labels give a model to learn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from facesweep.data.labels import Labels
from facesweep.errors import DataError

_OPPOSITES = {"left": "right", "right": "left"}


def mirror_order(names: Sequence[str]) -> tuple[int, ...] | None:
    """Which landmark each becomes in a mirror, if their names have a left and a right."""
    lower = [name.lower() for name in names]
    twins = [re.sub("left|right", lambda side: _OPPOSITES[side[0]], name) for name in lower]
    return tuple(map(lower.index, twins)) if twins != lower and sorted(twins) == sorted(set(lower)) else None


@dataclass(frozen=True)
class Naming:
    classes: tuple[str, ...] = ()
    """Empty unless there are several."""
    landmarks: tuple[str, ...] = ()
    mirrored_landmarks: tuple[int, ...] | None = ()
    """The landmark that each becomes in a mirror, or None if that is unknown."""

    @classmethod
    def of(cls, labels: Labels) -> Self:
        marked = [photo.landmarks for photo in labels.photos if photo.landmarks is not None]
        counts = {points.shape[1] for points in marked} | ({len(labels.landmark_names)} - {0})
        if len(counts) > 1:
            raise DataError(f"the numbers of landmarks differ: {sorted(counts)}. Give NaN for a point that is missing")
        points = counts.pop() if any(np.isfinite(points).any() for points in marked) else 0
        landmarks = (labels.landmark_names or tuple(f"point_{number}" for number in range(points))) if points else ()
        mirrored = (labels.mirrored_landmarks or mirror_order(landmarks)) if points else ()
        return cls(labels.class_names if len(labels.class_names) > 1 else (), landmarks, mirrored)
