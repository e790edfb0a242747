"""Ferns propose, and two networks verify: a small one refines every proposal and a large one scores the rest.

Model files of format 1 hold this kind. No trainer makes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.features.standardised import standardise
from facesweep.imaging.warp import make_transforms
from facesweep.methods.base import WindowModel
from facesweep.methods.checks import require
from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network
from facesweep.methods.prediction import ANGLE, BOX, MARGIN, decode
from facesweep.scan.objects import Objects
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.suppression import distinct_objects, suppress_non_maxima
from facesweep.simd import kernel
from facesweep.threads import map_threads, spans

_SMALL, _LARGE = 24, 96
_CROPS_PER_JOB = 128


@kernel
def _decode(transforms: np.ndarray, unit: float, outputs: np.ndarray, predictions: np.ndarray) -> None:
    for index in range(len(transforms)):
        decode(transforms[index], 0, 0, unit, 0, outputs[index], predictions[index])


def _predict(network: Network, pyramid: Pyramid, boxes: np.ndarray, aspect: float, mirror: bool = False) -> np.ndarray:
    widths, heights = sizes_of(boxes).T
    nominal_heights = heights * (widths / (aspect * heights)) ** 0.25
    transforms = make_transforms(centres_of(boxes), nominal_heights * network.context / network.side)
    transforms[:, 2] *= -1 if mirror else 1
    octaves, predictions = pyramid.colour, np.empty((len(boxes), network.outputs))

    def examine(span: slice) -> None:
        crops = standardise(octaves.patches(transforms[span], network.side, network.side), pyramid.bgr)
        _decode(transforms[span], network.side / network.context, network.compiled(crops)[0], predictions[span])

    map_threads(examine, spans(len(boxes), _CROPS_PER_JOB), pyramid.threads)
    return predictions


def _allowance(boxes: np.ndarray) -> np.ndarray:
    """Large boxes are few, so it costs little to give them the benefit of the doubt."""
    return np.log(np.minimum(np.maximum(boxes[:, 3] - boxes[:, 1], _SMALL), _LARGE) / _SMALL)


@dataclass(frozen=True, eq=False, kw_only=True)
class Verified(WindowModel):
    kind: ClassVar[str] = "verified"
    views: int = 8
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
            margins[number] += _predict(self.large_network, pyramid, upright[None], aspect)[0, MARGIN]
        return margins

    def resolve(self, pyramid: Pyramid, boxes: np.ndarray, margins: np.ndarray) -> Objects:
        aspect, (boxes, margins) = self.window.aspect, suppress_non_maxima(boxes, margins, 0.4, temperature=1.0)[:2]
        refined = _predict(
            self.small_network, pyramid, boxes[margins + _allowance(boxes) > self.proposal_threshold], aspect
        )
        refined = refined[refined[:, MARGIN] + _allowance(refined[:, BOX]) > self.small_threshold]
        boxes = suppress_non_maxima(refined[:, BOX], refined[:, MARGIN], 0.45, temperature=1.0)[0]
        first = _predict(self.large_network, pyramid, boxes, aspect)
        first = first[first[:, MARGIN] > self.large_threshold]
        # A second look, mirrored and from the corrected box, makes other errors than the first.
        mean = (first + _predict(self.large_network, pyramid, first[:, BOX], aspect, mirror=True)) / 2
        boxes, margins, best = distinct_objects(mean[:, BOX], mean[:, MARGIN], self.calibration.temperature)
        return Objects.plain(boxes, margins, mean[best, ANGLE])
