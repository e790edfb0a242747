"""Ferns propose, and two networks verify: a tiny one screens every proposal and a larger one judges the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facesweep.boxes import around, centres_of, sizes_of
from facesweep.grouping import distinct_objects, merge
from facesweep.methods.base import Model, Objects
from facesweep.methods.checks import require
from facesweep.methods.ferns import Ferns
from facesweep.methods.network import Network, standardise
from facesweep.pyramid import Pyramid
from facesweep.simd import kernel
from facesweep.threads import map_threads, spans

DEGREES_PER_UNIT = 45.0
_CROPS_PER_JOB = 512
_SMALL, _LARGE = 24, 96


@kernel
def place_crops(boxes: np.ndarray, aspect: float, step: float, mirror: bool, frames: np.ndarray) -> None:
    """An upright frame on each box, whose pixels are `step` times its nominal height apart."""
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        height = (bottom - top) * np.sqrt(np.sqrt((right - left) / (aspect * (bottom - top))))
        frame = frames[index]
        frame[0], frame[1], frame[3], frame[4], frame[5] = (left + right) / 2, (top + bottom) / 2, 0, 0, step * height
        frame[2] = -frame[5] if mirror else frame[5]


@kernel
def _correct(frames: np.ndarray, step: float, outputs: np.ndarray, verdicts: np.ndarray) -> None:
    """Fill rows of box, margin and angle."""
    for index in range(len(frames)):
        frame, output, verdict = frames[index], outputs[index], verdicts[index]
        unit = frame[5] / step
        x, y = frame[0] + output[1] * frame[2] / step, frame[1] + output[2] * unit
        half_width, half_height = (
            unit * np.exp(min(max(output[3], -2.0), 2.0)) / 2,
            unit * np.exp(min(max(output[4], -2.0), 2.0)) / 2,
        )
        verdict[0], verdict[1], verdict[2], verdict[3] = (
            x - half_width,
            y - half_height,
            x + half_width,
            y + half_height,
        )
        verdict[4], verdict[5] = output[0], output[5] * DEGREES_PER_UNIT * np.sign(frame[2])


def examine(network: Network, pyramid: Pyramid, boxes: np.ndarray, aspect: float, mirror: bool = False) -> np.ndarray:
    """For each box, a row of the network's corrected box, its margin and its angle."""
    step, octaves = network.context / network.side, pyramid.colour
    frames, verdicts = np.empty((2, len(boxes), 6))
    place_crops(np.ascontiguousarray(boxes), aspect, step, mirror, frames)

    def judge(span: slice) -> None:
        crops = standardise(octaves.patches(frames[span], network.side, network.side))
        _correct(frames[span], step, network.run(crops, pyramid.bgr), verdicts[span])

    map_threads(judge, spans(len(boxes), _CROPS_PER_JOB * 24 * 24 // network.side**2), pyramid.threads)
    return verdicts


def _allowance(boxes: np.ndarray) -> np.ndarray:
    """Large boxes are few, so it costs little to give them the benefit of the doubt."""
    return np.log(np.minimum(np.maximum(boxes[:, 3] - boxes[:, 1], _SMALL), _LARGE) / _SMALL)


def propose(boxes: np.ndarray, margins: np.ndarray, floor: float = -np.inf) -> np.ndarray:
    """One box for each cluster of the ferns' hits."""
    boxes, margins, _ = merge(boxes, margins, overlap=0.4, temperature=1.0)
    return boxes[margins + _allowance(boxes) > floor]


def shortlist(verdicts: np.ndarray, floor: float) -> np.ndarray:
    """One corrected box for each cluster of the proposals that the screen passed."""
    verdicts = verdicts[verdicts[:, 4] + _allowance(verdicts) > floor]
    return merge(verdicts[:, :4], verdicts[:, 4], overlap=0.45, temperature=1.0)[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class Verified(Model):
    kind: ClassVar[str] = "verified"
    views: ClassVar[int] = 8
    ferns: Ferns
    screen: Network
    judge: Network
    proposal_floor: float
    screen_floor: float
    judge_floor: float
    """Each step passes on what has a margin above its floor."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.window.width == self.ferns.window.width, "the ferns have another window")
        require(self.window.height == self.ferns.window.height and self.window.stride == 2, "the window is wrong")
        require(np.isfinite([self.proposal_floor, self.screen_floor, self.judge_floor]).all(), "a floor is not finite")

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        return self.ferns.scan(pixels)

    def margins(self, patches: np.ndarray) -> np.ndarray:
        return self.ferns.margins(patches)

    def crop_margins(self, crops: Sequence[tuple[Pyramid, np.ndarray]]) -> np.ndarray:
        # The judge has only ever seen what the ferns pass, so their log odds, twice their margin, are added to its own.
        margins, aspect = 2 * self.ferns.crop_margins(crops), self.window.aspect
        for number, (pyramid, box) in enumerate(crops):
            upright = around(centres_of(box), sizes_of(box)[1] * np.array([aspect, 1]))
            margins[number] += examine(self.judge, pyramid, upright[None], aspect)[0, 4]
        return margins

    def resolve(self, pyramid: Pyramid, boxes: np.ndarray, margins: np.ndarray) -> Objects:
        aspect = self.window.aspect
        screened = examine(self.screen, pyramid, propose(boxes, margins, self.proposal_floor), aspect)
        first = examine(self.judge, pyramid, shortlist(screened, self.screen_floor), aspect)
        first = first[first[:, 4] > self.judge_floor]
        # A second look, mirrored and from the corrected box, makes other errors than the first.
        verdicts = (first + examine(self.judge, pyramid, first[:, :4], aspect, mirror=True)) / 2
        boxes, margins, best = distinct_objects(verdicts[:, :4], verdicts[:, 4], self.calibration.temperature)
        return Objects(boxes, margins, verdicts[best, 5])
