"""A network that looks at the crop around a box, scores it and corrects it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from facesweep.methods.checks import require
from facesweep.methods.convolution import CompiledNetwork, Layer, output_sides, require_chain
from facesweep.methods.prediction import ANGLE, BOTTOM, LANDMARKS, LEFT, RIGHT, TOP, Predictor
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.window import Window
from facesweep.simd import kernel
from facesweep.threads import map_threads, spans

_CROPS_PER_JOB = 32


class Compiled:
    """For a frozen dataclass with `layers`, `head` and `head_biases`."""

    layers: tuple[Layer, ...]
    head: np.ndarray
    head_biases: np.ndarray

    def __post_init__(self) -> None:
        require_chain(self.layers, self.head, self.head_biases)
        require(self.outputs >= LANDMARKS, f"a network has {self.outputs} outputs")

    @property
    def outputs(self) -> int:
        return len(self.head_biases)

    @cached_property
    def compiled(self) -> CompiledNetwork:
        return CompiledNetwork(self.layers, self.head, self.head_biases, 0)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("compiled", "predictor")}


@dataclass(frozen=True, eq=False)
class Network(Compiled):
    side: int
    """Of the square crops, in pixels."""
    context: float
    """A crop's side, in nominal heights of the box."""
    layers: tuple[Layer, ...]
    """Unpadded. The last gives one pixel."""
    head: np.ndarray
    head_biases: np.ndarray
    classes: int = 0
    """How many of its outputs are the logits of classes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        coordinates = self.outputs - LANDMARKS - self.classes
        require(min(self.classes, coordinates) >= 0 and coordinates % 2 == 0, f"a network has {self.outputs} outputs")
        require(8 <= self.side <= 96 and self.side % 8 == 0 and 0.5 <= self.context <= 8, "a network's crop is wrong")
        sides = output_sides(self.layers, self.side, 0)
        require(min(sides) == sides[-1] == 1, "a network does not end in one pixel")

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.compiled, _CROPS_PER_JOB, self.side, self.classes)


@kernel
def _place_crops(predictions: np.ndarray, step_per_diagonal: float, squeeze: float, transforms: np.ndarray) -> None:
    for index in range(len(predictions)):
        row, transform = predictions[index], transforms[index]
        step = step_per_diagonal * np.hypot(row[RIGHT] - row[LEFT], row[BOTTOM] - row[TOP])
        transform[0], transform[1] = (row[LEFT] + row[RIGHT]) / 2, (row[TOP] + row[BOTTOM]) / 2
        transform[2] = transform[5] = step * np.cos(np.radians(row[ANGLE]))
        transform[4] = step * np.sin(np.radians(row[ANGLE]))
        transform[3] = -transform[4]
        transform[2], transform[3] = squeeze * transform[2], squeeze * transform[3]


def refine(
    network: Network, pyramid: Pyramid, predictions: np.ndarray, window: Window, mirror: bool = False
) -> np.ndarray:
    """The network's own prediction for each, from a crop in which that is upright.

    A box's nominal height is that of a box of the usual aspect with the same diagonal, which no turn changes.
    """
    if not len(predictions):
        return np.empty((0, network.outputs))
    transforms, unit = np.empty((len(predictions), 6)), network.side / network.context
    squeeze = -window.squeeze if mirror else window.squeeze
    _place_crops(predictions, 1 / (unit * math.hypot(1, window.aspect)), squeeze, transforms)

    def examine(span: slice) -> np.ndarray:
        crops = transforms[span]
        batch = np.array([(len(crops), network.side, network.side, 0, 0, 1, 0, 0, 1, 1)])  # each is one cell
        return network.predictor(pyramid.colour, pyramid.bgr, crops, batch, unit, -np.inf, len(crops))

    if pyramid.threads == 1 or len(transforms) <= _CROPS_PER_JOB:
        return examine(slice(None))
    return np.concatenate(map_threads(examine, spans(len(transforms), _CROPS_PER_JOB), pyramid.threads))
