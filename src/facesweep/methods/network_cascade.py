"""An attentional cascade of networks: one proposes boxes, and each of the others looks more closely at fewer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.methods.base import FACE_LANDMARKS, Model, SizeRange
from facesweep.methods.checks import require, require_array, require_summable
from facesweep.methods.network import Network, refine
from facesweep.methods.prediction import ANGLE, BOTTOM, BOX, CELL, LANDMARKS, LEFT, MARGIN, TOP
from facesweep.methods.proposals import ProposalNetwork, scan_levels
from facesweep.options import DEFAULT_THRESHOLD
from facesweep.scan.objects import Objects
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.suppression import SMALLEST_PART, distinct_objects, suppress_non_maxima
from facesweep.simd import inline, kernel

LOWEST_WINDOW_MARGIN = -4.5
_OVERLAP = 0.4
_SIZE_SLACK = 1.5
_SIZE_PRIOR = 0.3
_TURNED_PRIOR = -0.75
"""Turned objects are rare, and their views should not multiply the false positives."""
_EYES_APART = 0.1
"""In heights of the box. Closer eyes are those of a profile, and their line says little."""


def peaks_of(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best of each cluster of predictions with the box that its members vote for, and their pooled margin."""
    boxes, pooled, best = suppress_non_maxima(windows[:, BOX], windows[:, MARGIN], _OVERLAP, 1.0)
    peaks = windows[best]
    peaks[:, BOX] = boxes
    return peaks, pooled


def mirror_order(names: Sequence[str]) -> list[int]:
    """Which landmark each becomes in a mirror."""
    swapped = ("right".join(part.replace("right", "left") for part in name.split("left")) for name in names)
    return [names.index(name) if name in names else own for own, name in enumerate(swapped)]


@inline
def _size_prior(height: float, image_side: float) -> float:
    """A large box is one of few windows, so it needs less evidence than a small one in a large photo."""
    return min(max(_SIZE_PRIOR * np.log(10 * height / image_side), -1.25), 0.6)


@kernel
def _conclude(
    first: np.ndarray, second: np.ndarray, point_order: np.ndarray, has_eyes: bool, image_side: float, prior: float
) -> None:
    """Leave in `first` the mean box and landmarks of two looks, and the second's margin and angle."""
    for index in range(len(first)):
        row, other = first[index], second[index]
        row[MARGIN] = other[MARGIN] + prior + _size_prior(other[BOTTOM] - other[TOP], image_side)
        row[ANGLE] = other[ANGLE]
        for column in range(LEFT, BOTTOM + 1):
            row[column] = (row[column] + other[column]) / 2
        for value in range(2 * len(point_order)):
            twin = 2 * point_order[value // 2] + value % 2
            row[LANDMARKS + value] = (row[LANDMARKS + value] + other[LANDMARKS + twin]) / 2
        if has_eyes:
            across, down = row[LANDMARKS + 2] - row[LANDMARKS], row[LANDMARKS + 3] - row[LANDMARKS + 1]
            if np.hypot(across, down) > _EYES_APART * (row[BOTTOM] - row[TOP]):
                row[ANGLE] = np.degrees(np.arctan2(-down, across))
        row[ANGLE] = (row[ANGLE] + 180) % 360 - 180


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkCascade(Model):
    """The stages are the proposer, each refiner, and the last refiner again on the box that it corrected.

    An object's margin is the weighted sum of theirs, and of priors on its size and turn.
    """

    kind: ClassVar[str] = "networks"
    views: ClassVar[int] = 4
    proposer: ProposalNetwork
    refiners: tuple[Network, ...]
    stage_weights: np.ndarray
    stage_thresholds: np.ndarray
    """For each stage but the first, the sum so far that a box needs: at a score threshold of 0, and at the default."""
    landmarks: tuple[str, ...] = ()
    """The names of the last refiner's points."""
    is_symmetric: bool = True
    """Whether an object's mirror image is one too. Then the last look is mirrored, so that it makes other errors."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= len(self.refiners) <= 4 and self.window.stride == CELL, "the stages or the stride are wrong")
        require(self.refiners[-1].outputs == LANDMARKS + 2 * len(self.landmarks), "the landmarks lack their names")
        require_array("stage_weights", self.stage_weights, np.float64, len(self.refiners) + 2)
        require_summable("stage_weights", self.stage_weights)
        require_array("stage_thresholds", self.stage_thresholds, np.float64, len(self.refiners) + 1, 2)

    @property
    def landmark_names(self) -> tuple[str, ...]:
        return self.landmarks

    @cached_property
    def _last_point_order(self) -> np.ndarray:
        return np.array(mirror_order(self.landmarks) if self.is_symmetric else range(len(self.landmarks)), np.int64)

    def find(
        self, pyramid: Pyramid, sizes: SizeRange, degrees: float = 0.0, threshold: float = DEFAULT_THRESHOLD
    ) -> Objects:
        windows = scan_levels(self.proposer, self.window, pyramid, sizes, degrees, LOWEST_WINDOW_MARGIN)
        predictions, pooled = peaks_of(windows)
        predictions[:, MARGIN] = self.stage_weights[0] * pooled
        strictness, last = min(threshold / DEFAULT_THRESHOLD, 1) ** 2, len(self.refiners)
        for stage, (lowest, usual) in enumerate(self.stage_thresholds.tolist()):
            given = predictions[predictions[:, MARGIN] > lowest + (usual - lowest) * strictness]
            if 0 < stage < last and len(given) > 1:  # corrected boxes of one object come together
                given = given[suppress_non_maxima(given[:, BOX], given[:, MARGIN], 0.5, 1.0)[2]]
            network, mirror = self.refiners[min(stage, last - 1)], stage == last and self.is_symmetric
            predictions = refine(network, pyramid, given, self.window.aspect, mirror)
            predictions[:, MARGIN] = given[:, MARGIN] + self.stage_weights[stage + 1] * predictions[:, MARGIN]
        if sizes[1] < math.inf:  # part of an object that is too large may have been corrected towards the whole
            is_in_range = given[:, BOTTOM] - given[:, TOP] < _SIZE_SLACK * sizes[1]
            given, predictions = given[is_in_range], predictions[is_in_range]
        has_eyes, image_side = self.landmarks[:2] == FACE_LANDMARKS[:2], math.sqrt(pyramid.width * pyramid.height)
        _conclude(given, predictions, self._last_point_order, has_eyes, image_side, _TURNED_PRIOR if degrees else 0.0)
        boxes, margins, best = distinct_objects(given[:, BOX], given[:, MARGIN], smallest_part=SMALLEST_PART)
        points = given[best, LANDMARKS:].reshape(len(best), len(self.landmarks), 2)
        return Objects(boxes, margins, given[best, ANGLE], points)

    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        margins, aspect = np.zeros(len(crops)), self.window.aspect
        for number, (pyramid, box) in enumerate(crops):
            prediction = np.zeros((1, LANDMARKS))
            prediction[0, BOX] = around(centres_of(box), sizes_of(box)[1] * np.array([aspect, 1]))
            for network, weight in zip(self.refiners, self.stage_weights[1:-1], strict=True):
                prediction = refine(network, pyramid, prediction, aspect)
                margins[number] += weight * prediction[0, MARGIN]
        return margins
