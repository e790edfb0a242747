"""One stage's network: its loss, and its 8-bit form for detection."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from facesweep.features.contrast import COLOURS, DEVIATION, HIGHEST, NEUTRAL
from facesweep.learning.convnet import CEILING, ConvNet, LayerShape, rounded
from facesweep.methods.convolution import Layer
from facesweep.methods.prediction import ANGLE, LANDMARKS, LOG_HEIGHT, LOG_WIDTH, MARGIN, SHIFT_X, SHIFT_Y
from facesweep.training.naming import Naming

_LARGEST_WEIGHT = 31  # so that many products fit a sum of 16 bits
_GEOMETRY_SCALE = 0.15  # boxes and landmarks vary far less than margins do
_SMALL_ERROR = 0.02
_CLASS_WEIGHT = 1.5


def _sureness(errors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """1 where the predicted box overlaps the true one well, and less where it does not."""
    true_sizes = np.exp(targets[:, LOG_WIDTH : LOG_HEIGHT + 1])
    sizes = true_sizes * np.exp(errors[:, LOG_WIDTH : LOG_HEIGHT + 1])
    reach = (sizes + true_sizes) / 2 - np.abs(errors[:, SHIFT_X : SHIFT_Y + 1])
    shared = np.minimum(reach, np.minimum(sizes, true_sizes)).clip(0).prod(1)
    return np.interp(shared / (sizes.prod(1) + true_sizes.prod(1) - shared), (0.4, 0.62), (0.3, 1))


class Learner:
    def __init__(
        self,
        shapes: Sequence[LayerShape],
        naming: Naming,
        images: int,
        side: int,
        slides: bool,
        sees_colour: bool,
        random: np.random.Generator,
    ) -> None:
        self._first_class = LANDMARKS + 2 * len(naming.landmarks)
        outputs = self._first_class + len(naming.classes)
        self.network = ConvNet(shapes, outputs, (images, side, 4), int(slides), random)
        self.network.state["head"][-1, MARGIN] = -3.0 * slides  # few windows hold an object
        self._scales = np.full(outputs, _GEOMETRY_SCALE, np.float32)
        self._weights = np.zeros(outputs, np.float32)
        self._weights[[SHIFT_X, SHIFT_Y, LOG_WIDTH, LOG_HEIGHT, ANGLE]] = 2, 2, 1.2, 1.2, 0.8
        self._weights[LANDMARKS : self._first_class] = 1.3 * min(5 / max(len(naming.landmarks), 1), 1)
        self._weights *= 0.3 if slides else 1  # later stages correct a proposal's box, but cannot make up for a miss
        self._scales[MARGIN] = self._scales[self._first_class :] = 1
        self._slides, self._sees_colour = slides, sees_colour

    def step(self, channels: np.ndarray, targets: np.ndarray, rate: float, decay: float, rounds: bool) -> float:
        """Learn from images of contrast channels, and return the summed loss of the margins and the geometry.

        Margins and classes learn by cross entropy, and the geometry by Huber's loss. With `rounds`, the gradient
        passes straight through rounded weights.
        """
        inputs = channels.view(np.uint8)
        outputs = self.network.forward(inputs, 1 / DEVIATION, -NEUTRAL / DEVIATION, _LARGEST_WEIGHT if rounds else None)
        targets = targets.reshape(outputs.shape)
        is_known = np.isfinite(targets)
        errors = np.where(is_known, outputs * self._scales - targets, 0)
        gradients = (errors / _SMALL_ERROR).clip(-1, 1) * (self._weights * self._scales)
        margins, labels = outputs[is_known[:, MARGIN], MARGIN], targets[is_known[:, MARGIN], MARGIN]
        if not self._slides:  # so that a box which is likely to be off ranks lower
            labels = labels * _sureness(errors, np.nan_to_num(targets))[is_known[:, MARGIN]]
        gradients[is_known[:, MARGIN], MARGIN] = 0.5 + 0.5 * np.tanh(margins / 2) - labels
        if self._first_class < outputs.shape[1]:
            classes = np.s_[is_known[:, -1], self._first_class :]
            gradients[classes] = _CLASS_WEIGHT * (softmax(outputs[classes], 1) - targets[classes])
        self.network.descend(self.network.backward(gradients / len(channels)), rate, decay)
        if not self._sees_colour:
            self.network.state["weights0"].reshape(-1, 4, self.network.shapes[0][2])[:, COLOURS] = 0
        return float((np.logaddexp(0, margins) - labels * margins).sum() + (np.abs(errors) @ self._weights).sum())

    def quantised(self) -> tuple[tuple[Layer, ...], np.ndarray, np.ndarray]:
        """The layers, each with its normalisation folded in, the head and the head's biases."""
        # What one integer step of the input is worth, and the integer that stands for zero.
        layers, input_step, zero, output_step = [], 1 / DEVIATION, NEUTRAL, CEILING / HIGHEST
        for number, (size, stride, channels) in enumerate(self.network.shapes):
            integers, steps = rounded(self.network.state[f"weights{number}"], _LARGEST_WEIGHT)
            gains, offsets = self.network.folded(number)
            scales = gains * steps * input_step
            biases = offsets - zero * scales * integers.sum(0)
            weights = integers.reshape(size, size, -1, channels).astype(np.int8)
            layers.append(Layer(weights, scales / output_step, biases / output_step, stride))
            input_step, zero = output_step, 0
        head = self.network.state["head"][:, : len(self._scales)] * self._scales
        return tuple(layers), head[:-1] * output_step, head[-1]
