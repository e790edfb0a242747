"""Following objects from frame to frame."""

import math
from dataclasses import replace

import numpy as np

from facesweep.boxes import centres_of, sizes_of
from facesweep.detections import Detections
from facesweep.threads import spans

LONGEST_GAP = 2.0
"""Seconds for which a track outlives its last detection."""
_MOST_CANDIDATES = 16  # for each box, so that memory does not grow with the square of a crowd
_PAIRS_AT_ONCE = 1 << 16


def _sides(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(sizes_of(boxes).max(1), 1e-6)


class Tracker:
    """Numbers the objects in a program's own frames, as `detect_video` does. It needs no extra.

    A detection takes the number of the nearest recent one of about its size, or else a new number, from 1. Tracks
    follow position and size, not identity. Memory grows in line with the objects of the last `longest_gap`.

    Args:
        longest_gap: Seconds for which a track outlives its last detection.

    Example:
        >>> tracker, faces = facesweep.Tracker(), facesweep.detect(facesweep.sample_photo())
        >>> [tracker.update(faces, time)[0].track for time in (0.0, 0.04, 60.0)]
        [1, 1, 2]
    """

    def __init__(self, longest_gap: float = LONGEST_GAP) -> None:
        if not longest_gap >= 0:
            raise ValueError(f"the longest gap must be 0 seconds or more, not {longest_gap}")
        self._boxes, self._times, self._numbers = np.empty((0, 4)), np.empty(0), np.empty(0, int)
        self._longest_gap, self._count, self._time = longest_gap, 0, -math.inf

    def update(self, detections: Detections, time: float) -> Detections:
        """Take in the next frame's detections.

        Args:
            detections: What `detect` found in it.
            time: The frame's, in seconds: its number over the frame rate, or `time.monotonic()` for a camera.

        Returns:
            The same detections, with `tracks`.

        Raises:
            ValueError: The time is before the last frame's.

        Example:
            >>> facesweep.Tracker().update(facesweep.detect(facesweep.sample_photo()), 0.0).tracks
            array([1])
        """
        return replace(detections, tracks=self(detections.xyxy, time))

    def _candidates(self, boxes: np.ndarray, ages: np.ndarray) -> list[list[int]]:
        """Pairs of a box and a track that it may continue, best first."""
        pairs, ranks = [np.empty((0, 2), int)], [np.empty(0)]
        known_centres, known_sides = centres_of(self._boxes), _sides(self._boxes)
        for span in spans(len(boxes), max(1, _PAIRS_AT_ONCE // max(len(ages), 1))):
            sides = _sides(boxes[span])[:, None]
            distances = np.linalg.norm(centres_of(boxes[span])[:, None] - known_centres, axis=2)
            costs = distances / np.maximum(sides, known_sides) + np.abs(np.log(sides / known_sides))
            # An object that has been missed for a while may have gone farther, but the recently seen come first.
            rank, is_near = costs + ages, costs < 1.2 + 2 * np.minimum(ages, 1)
            for row in np.flatnonzero(is_near.sum(1) > _MOST_CANDIDATES):
                near = np.flatnonzero(is_near[row])
                is_near[row, near[np.argsort(rank[row, near], kind="stable")[_MOST_CANDIDATES:]]] = False
            pairs.append(np.argwhere(is_near) + np.array([span.start, 0]))
            ranks.append(rank[is_near])
        return np.concatenate(pairs)[np.argsort(np.concatenate(ranks), kind="stable")].tolist()

    def _keep(self, tracks: np.ndarray) -> None:
        self._boxes, self._times, self._numbers = self._boxes[tracks], self._times[tracks], self._numbers[tracks]

    def __call__(self, boxes: np.ndarray, time: float) -> np.ndarray:
        """`update`, from boxes to their numbers."""
        if not (time >= self._time and math.isfinite(time)):
            raise ValueError(f"a frame's time must be finite and not before the last one, {self._time}, not {time}")
        self._time = time
        self._keep(time - self._times <= self._longest_gap)
        numbers, is_free = np.zeros(len(boxes), int), np.ones(len(self._times), bool)
        for box, track in self._candidates(boxes, time - self._times):
            if not numbers[box] and is_free[track]:
                numbers[box], is_free[track] = self._numbers[track], False
        new = np.flatnonzero(numbers == 0)
        numbers[new] = self._count + 1 + np.arange(len(new))
        self._count += len(new)
        self._boxes = np.concatenate([boxes, self._boxes[is_free]])
        self._times = np.concatenate([np.full(len(boxes), time), self._times[is_free]])
        self._numbers = np.concatenate([numbers, self._numbers[is_free]])
        return numbers
