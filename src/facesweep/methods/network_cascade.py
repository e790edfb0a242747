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
from facesweep.methods.evidence import add_evidence, conclude, doubtful, likeliest_classes, peaks_of, survivors
from facesweep.methods.network import Network, refine
from facesweep.methods.prediction import ANGLE, BOX, CELL, LANDMARKS, MARGIN
from facesweep.methods.proposals import ProposalNetwork, scan_levels
from facesweep.options import DEFAULT_THRESHOLD
from facesweep.scan.objects import Objects
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.suppression import distinct_objects

LOWEST_WINDOW_MARGIN = -4.5
_USUAL_WINDOW_MARGIN = -3.5
"""Weaker windows add little to a proposal that can pass at the default threshold."""


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkCascade(Model):
    """The stages are the proposer, each refiner, and for a doubtful object the last refiner again.

    An object's margin is the weighted sum of theirs, and of priors on its size and turn.
    """

    kind: ClassVar[str] = "networks"
    knows_borders: ClassVar[bool] = True
    turned_prior: ClassVar[float] = -1.0
    proposer: ProposalNetwork
    refiners: tuple[Network, ...]
    stage_weights: np.ndarray
    stage_thresholds: np.ndarray
    """For each stage but the first, the sum so far that a box needs: at a score threshold of 0, and at the default."""
    landmarks: tuple[str, ...] = ()
    """The names of the last refiner's points."""
    mirrored_landmarks: tuple[int, ...] = ()
    """The point that each becomes in the last look."""
    is_symmetric: bool = True
    """Whether an object's mirror image is one too. Then the last look is mirrored, so that it makes other errors."""
    classes: tuple[str, ...] = ()
    """The names of every refiner's classes, if there are several."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= len(self.refiners) <= 4 and self.window.stride == CELL, "the stages or the stride are wrong")
        require(all(each.classes == len(self.classes) for each in self.refiners), "the classes lack their names")
        coordinates = self.refiners[-1].outputs - LANDMARKS - len(self.classes)
        require(coordinates == 2 * len(self.landmarks), "the landmarks lack their names")
        require(sorted(self.mirrored_landmarks) == list(range(len(self.landmarks))), "the landmarks' twins are wrong")
        require_array("stage_weights", self.stage_weights, np.float64, len(self.refiners) + 2)
        require_summable("stage_weights", self.stage_weights)
        require(self.stage_weights[0] > 0, "the proposer has no weight")
        require_array("stage_thresholds", self.stage_thresholds, np.float64, len(self.refiners) + 1, 2)

    @property
    def landmark_names(self) -> tuple[str, ...]:
        return self.landmarks

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes

    @cached_property
    def _last_point_order(self) -> np.ndarray:
        return np.array(self.mirrored_landmarks, np.int64)

    def _candidates(self, pyramid: Pyramid, sizes: SizeRange, degrees: float, threshold: float) -> np.ndarray:
        """The predictions that pass every network, with their margins so far."""
        strictness, weights = min(float(threshold) / DEFAULT_THRESHOLD, 1) ** 2, self.stage_weights.tolist()
        limits = [(LOWEST_WINDOW_MARGIN, _USUAL_WINDOW_MARGIN), *self.stage_thresholds.tolist()]
        least_window, *least_sums = (lowest + (usual - lowest) * strictness for lowest, usual in limits)
        windows = scan_levels(self.proposer, self.window, pyramid, sizes, degrees, least_window)
        predictions, so_far = peaks_of(windows, self.crowding, least_sums[0] / weights[0]), weights[0]
        for stage, network in enumerate(self.refiners, 1):
            refined = refine(network, pyramid, predictions, self.window)
            add_evidence(predictions, so_far, refined, weights[stage], len(self.classes) * (stage > 1), sizes[1])
            predictions, so_far = survivors(refined, self.crowding, least_sums[stage]), 1.0
        return predictions

    def find(
        self, pyramid: Pyramid, sizes: SizeRange, degrees: float = 0.0, threshold: float = DEFAULT_THRESHOLD
    ) -> Objects:
        predictions = self._candidates(pyramid, sizes, degrees, threshold)
        looks = refine(self.refiners[-1], pyramid, doubtful(predictions), self.window, self.is_symmetric)
        has_eyes, image_side = self.landmarks[:2] == FACE_LANDMARKS[:2], math.sqrt(pyramid.width * pyramid.height)
        conclude(predictions, looks, self.stage_weights[-1], self._last_point_order, has_eyes, image_side)
        boxes, margins, best = distinct_objects(predictions[:, BOX], predictions[:, MARGIN], crowding=self.crowding)
        kept, end = predictions.take(best, 0), LANDMARKS + 2 * len(self.landmarks)
        likeliest = np.zeros(len(kept), np.intp)
        if self.classes:
            likeliest, margins = likeliest_classes(kept[:, end:], margins)
        points = kept[:, LANDMARKS:end].reshape(len(kept), len(self.landmarks), 2)
        return Objects(boxes, margins, kept[:, ANGLE], points, likeliest)

    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        margins = np.zeros((len(crops), 2))
        for both, (pyramid, box) in zip(margins, crops, strict=True):
            predictions = np.zeros((2, LANDMARKS))  # the object has the usual shape, or that of the crop
            predictions[:, BOX] = around(centres_of(box), sizes_of(box)[1] * np.array([self.window.aspect, 1])), box
            for network, weight in zip(self.refiners, self.stage_weights[1:-1], strict=True):
                predictions = refine(network, pyramid, predictions, self.window)
                both += weight * predictions[:, MARGIN]
        return margins.max(1)
