"""Ferns propose, and two networks verify: a small one refines every proposal and a large one scores the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.methods.base import Model, Objects
from facesweep.methods.checks import require
from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network, standardise
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.suppression import distinct_objects, suppress_non_maxima
from facesweep.simd import kernel
from facesweep.threads import map_threads, spans

DEGREES_PER_UNIT = 45.0
_CROPS_PER_JOB = 512
_SMALL, _LARGE = 24, 96


@kernel
def place_crops(boxes: np.ndarray, aspect: float, step: float, mirror: bool, transforms: np.ndarray) -> None:
    """An upright transform on each box, whose pixels are `step` times its nominal height apart."""
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        height = (bottom - top) * np.sqrt(np.sqrt((right - left) / (aspect * (bottom - top))))
        transform = transforms[index]
        transform[0], transform[1], transform[3], transform[4], transform[5] = (
            (left + right) / 2,
            (top + bottom) / 2,
            0,
            0,
            step * height,
        )
        transform[2] = -transform[5] if mirror else transform[5]


@kernel
def _correct(transforms: np.ndarray, step: float, outputs: np.ndarray, predictions: np.ndarray) -> None:
    """Fill rows of box, margin and angle."""
    for index in range(len(transforms)):
        transform, output, prediction = transforms[index], outputs[index], predictions[index]
        unit = transform[5] / step
        # Only a damaged model comes near these limits, which keep its boxes near the image.
        across, down = min(max(output[1], -8.0), 8.0), min(max(output[2], -8.0), 8.0)
        x, y = transform[0] + across * transform[2] / step, transform[1] + down * unit
        half_width, half_height = (
            unit * np.exp(min(max(output[3], -2.0), 2.0)) / 2,
            unit * np.exp(min(max(output[4], -2.0), 2.0)) / 2,
        )
        prediction[0], prediction[1], prediction[2], prediction[3] = (
            x - half_width,
            y - half_height,
            x + half_width,
            y + half_height,
        )
        prediction[4], prediction[5] = output[0], output[5] * DEGREES_PER_UNIT * np.sign(transform[2])


def examine(network: Network, pyramid: Pyramid, boxes: np.ndarray, aspect: float, mirror: bool = False) -> np.ndarray:
    """For each box, a row of the network's corrected box, its margin and its angle."""
    step, octaves = network.context / network.side, pyramid.colour
    transforms, predictions = np.empty((2, len(boxes), 6))
    place_crops(np.ascontiguousarray(boxes), aspect, step, mirror, transforms)

    def predict(span: slice) -> None:
        crops = standardise(octaves.patches(transforms[span], network.side, network.side))
        _correct(transforms[span], step, network.run(crops, pyramid.bgr), predictions[span])

    map_threads(predict, spans(len(boxes), _CROPS_PER_JOB * 24 * 24 // network.side**2), pyramid.threads)
    return predictions


def _allowance(boxes: np.ndarray) -> np.ndarray:
    """Large boxes are few, so it costs little to give them the benefit of the doubt."""
    return np.log(np.minimum(np.maximum(boxes[:, 3] - boxes[:, 1], _SMALL), _LARGE) / _SMALL)


def propose(boxes: np.ndarray, margins: np.ndarray, threshold: float = -np.inf) -> np.ndarray:
    """One box for each cluster of the ferns' hits."""
    boxes, margins, _ = suppress_non_maxima(boxes, margins, overlap=0.4, temperature=1.0)
    return boxes[margins + _allowance(boxes) > threshold]


def shortlist(predictions: np.ndarray, threshold: float) -> np.ndarray:
    """One corrected box for each cluster of the proposals that the small network passed."""
    predictions = predictions[predictions[:, 4] + _allowance(predictions) > threshold]
    return suppress_non_maxima(predictions[:, :4], predictions[:, 4], overlap=0.45, temperature=1.0)[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class Verified(Model):
    kind: ClassVar[str] = "verified"
    views: ClassVar[int] = 8
    ferns: Ferns
    small_network: Network
    large_network: Network
    proposal_threshold: float
    small_threshold: float
    large_threshold: float
    """Each step passes on what has a margin above its threshold."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window.width == self.ferns.window.width, "the ferns have another window")
        require(self.window.height == self.ferns.window.height and self.window.stride == 2, "the window is wrong")
        require(
            np.isfinite([self.proposal_threshold, self.small_threshold, self.large_threshold]).all(),
            "a threshold is not finite",
        )

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        return self.ferns.scan(pixels)

    def margins(self, patches: np.ndarray) -> np.ndarray:
        return self.ferns.margins(patches)

    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        # The network has only seen what the ferns pass, so their log odds, twice their margin, are added to its own.
        margins, aspect = 2 * self.ferns.crop_margins(crops), self.window.aspect
        for number, (pyramid, box) in enumerate(crops):
            upright = around(centres_of(box), sizes_of(box)[1] * np.array([aspect, 1]))
            margins[number] += examine(self.large_network, pyramid, upright[None], aspect)[0, 4]
        return margins

    def resolve(self, pyramid: Pyramid, boxes: np.ndarray, margins: np.ndarray) -> Objects:
        aspect = self.window.aspect
        refined = examine(self.small_network, pyramid, propose(boxes, margins, self.proposal_threshold), aspect)
        first = examine(self.large_network, pyramid, shortlist(refined, self.small_threshold), aspect)
        first = first[first[:, 4] > self.large_threshold]
        # A second look, mirrored and from the corrected box, makes other errors than the first.
        predictions = (first + examine(self.large_network, pyramid, first[:, :4], aspect, mirror=True)) / 2
        boxes, margins, best = distinct_objects(predictions[:, :4], predictions[:, 4], self.calibration.temperature)
        return Objects(boxes, margins, predictions[best, 5], np.empty((len(boxes), 0, 2)))
