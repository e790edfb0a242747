"""Following objects from frame to frame."""

import numpy as np

from facesweep.boxes import centres_of, sizes_of

LONGEST_GAP = 2.0
"""Seconds for which a track outlives its last detection."""


class Tracker:
    """Gives each box the number of the nearest recent box of about its size, or else a new one."""

    def __init__(self) -> None:
        self._boxes, self._times, self._numbers = np.empty((0, 4)), np.empty(0), np.empty(0, int)
        self._count = 0

    def __call__(self, boxes: np.ndarray, time: float) -> np.ndarray:
        sides, known_sides = sizes_of(boxes).max(1)[:, None], sizes_of(self._boxes).max(1)
        distances = np.linalg.norm(centres_of(boxes)[:, None] - centres_of(self._boxes), axis=2)
        costs = distances / np.maximum(sides, known_sides) + np.abs(np.log(sides / known_sides))
        # An object that has been missed for a while may have gone farther, but the recently seen come first.
        ages = time - self._times
        pairs = np.argwhere((costs < 1.2 + 2 * np.minimum(ages, 1)) & (ages <= LONGEST_GAP))
        numbers, is_free = np.zeros(len(boxes), int), ages <= LONGEST_GAP
        for box, track in pairs[np.argsort((costs + ages)[tuple(pairs.T)], kind="stable")].tolist():
            if not numbers[box] and is_free[track]:
                numbers[box], is_free[track] = self._numbers[track], False
        new = np.flatnonzero(numbers == 0)
        numbers[new] = self._count + 1 + np.arange(len(new))
        self._count += len(new)
        self._boxes = np.concatenate([boxes, self._boxes[is_free]])
        self._times = np.concatenate([np.full(len(boxes), time), self._times[is_free]])
        self._numbers = np.concatenate([numbers, self._numbers[is_free]])
        return numbers
