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
_SURE_MARGIN = 3.0
_SIZE_PRIOR = 0.3
_TURNED_PRIOR = -1.0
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
def _conclude(
    predictions: np.ndarray,
    second_looks: np.ndarray,
    weight: float,
    point_order: np.ndarray,
    has_eyes: bool,
    image_side: float,
    prior: float,
) -> None:
    """There is a second look, of this weight, for each prediction that is not sure. Its landmarks are in that order."""
    looked = 0
    for index in range(len(predictions)):
        row = predictions[index]
        if row[MARGIN] < _SURE_MARGIN:
            _take_mean(row, second_looks[looked], point_order)
            row[MARGIN], looked = row[MARGIN] + weight * second_looks[looked, MARGIN], looked + 1
        else:
            row[MARGIN] *= 1 + 1.5 * weight  # about what the look would have added
        row[MARGIN] += prior + _size_prior(row[BOTTOM] - row[TOP], image_side)
        row[ANGLE] = _angle_of(row, has_eyes)


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkCascade(Model):
    """The stages are the proposer, each refiner, and for a doubtful object the last refiner again.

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
        strictness, aspect = min(threshold / DEFAULT_THRESHOLD, 1) ** 2, self.window.aspect
        thresholds = [lowest + (usual - lowest) * strictness for lowest, usual in self.stage_thresholds.tolist()]
        for stage, network in enumerate(self.refiners):
            given = predictions[predictions[:, MARGIN] > thresholds[stage]]
            if stage and len(given) > 1:  # corrected boxes of one object come together
                given = given[suppress_non_maxima(given[:, BOX], given[:, MARGIN], 0.5, 1.0)[2]]
            predictions = refine(network, pyramid, given, aspect)
            predictions[:, MARGIN] = given[:, MARGIN] + self.stage_weights[stage + 1] * predictions[:, MARGIN]
        if sizes[1] < math.inf:  # part of an object that is too large may have been corrected towards the whole
            predictions = predictions[sizes_of(predictions[:, BOX])[:, 1] < _SIZE_SLACK * sizes[1]]
        predictions = predictions[predictions[:, MARGIN] > thresholds[-1]]
        doubtful = predictions[predictions[:, MARGIN] < _SURE_MARGIN]
        looks = refine(network, pyramid, doubtful, aspect, self.is_symmetric) if len(doubtful) else doubtful
        has_eyes, image_side = self.landmarks[:2] == FACE_LANDMARKS[:2], math.sqrt(pyramid.width * pyramid.height)
        prior = _TURNED_PRIOR if degrees else 0.0
        _conclude(predictions, looks, self.stage_weights[-1], self._last_point_order, has_eyes, image_side, prior)
        boxes, margins, best = distinct_objects(
            predictions[:, BOX], predictions[:, MARGIN], smallest_part=SMALLEST_PART
        )
        points = predictions[best, LANDMARKS:].reshape(len(best), len(self.landmarks), 2)
        return Objects(boxes, margins, predictions[best, ANGLE], points)

    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        margins, aspect = np.zeros(len(crops)), self.window.aspect
        for number, (pyramid, box) in enumerate(crops):
            prediction = np.zeros((1, LANDMARKS))
            prediction[0, BOX] = around(centres_of(box), sizes_of(box)[1] * np.array([aspect, 1]))
            for network, weight in zip(self.refiners, self.stage_weights[1:-1], strict=True):
                prediction = refine(network, pyramid, prediction, aspect)
                margins[number] += weight * prediction[0, MARGIN]
        return margins
