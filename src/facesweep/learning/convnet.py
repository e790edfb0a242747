"""A convolutional network that learns: batch normalisation, Muon on the convolutions and Adam on the rest."""

from collections.abc import Sequence

import numpy as np

from facesweep.learning.backpropagation import STEP, STORED, Convolution, narrow_into, widened

LayerShape = tuple[int, int, int]
"""A kernel's size, its stride and its channels."""
CEILING = 5.0
"""Activations are clipped to the range from 0 to this."""
_EPSILON = 1e-5
_MOMENTUM = 0.92
_STATISTICS_RATE = 0.02


def _rows(values: list[float], columns: int) -> np.ndarray:
    return np.array(values, np.float32)[:, None].repeat(columns, 1)


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps on its Gram matrix.

    >>> np.linalg.svd(orthogonalised(np.diag([1.0, 0.3, 0.05])))[1].round()
    array([1., 1., 1.])
    """
    gram = matrix.T @ matrix
    norm = np.sqrt(np.trace(gram)) + 1e-12
    gram, identity = gram / norm**2, np.eye(len(gram), dtype=matrix.dtype)
    product = identity / norm
    for remaining in reversed(range(4)):
        step = 3.4445 * identity - 4.775 * gram + 2.0315 * (gram @ gram)
        product, gram = product @ step, step @ gram @ step if remaining else gram
    return matrix @ product


def rounded(weights: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers up to `largest`, and each column's step."""
    steps = np.maximum(np.abs(weights).max(0), 1e-12) / largest
    return np.rint(weights / steps), steps


class ConvNet:
    """Convolutions, each normalised and clipped, and then a linear head on each cell of the last.

    `state` has all that it has learned, by name. All layers but the first read `padding` zeros around their input.
    """

    def __init__(
        self,
        shapes: Sequence[LayerShape],
        outputs: int,
        batch: tuple[int, int, int],
        padding: int,
        random: np.random.Generator,
    ) -> None:
        """`batch` is the number of images, their side and their channels."""
        self.shapes, self.outputs, self._layers = shapes, outputs, []
        self._inputs = np.empty((batch[0], batch[1] ** 2, batch[2]), STORED)
        self.state: dict[str, np.ndarray] = {"steps": np.zeros((), int)}
        for number, (size, stride, channels) in enumerate(shapes):
            self._layers.append(Convolution(batch, size, stride, channels, padding * (number > 0)))
            weights = random.standard_normal((size * size * batch[2], channels), np.float32)
            self.state[f"weights{number}"] = weights / np.float32(len(weights) ** 0.5)
            self.state[f"momentum{number}"] = np.zeros_like(weights)
            self.state[f"statistics{number}"] = _rows([0, 1], channels)  # mean and variance
            self.state[f"normalisation{number}"] = _rows([0, 1], channels)  # shift and scale
            batch = batch[0], self._layers[-1].side, channels
        self._head = Convolution(batch, 1, 1, outputs + -outputs % STEP, 0)
        self.state["head"] = np.zeros((batch[2] + 1, self._head.sums.shape[2]), np.float32)  # biases in the last row
        for name in ("head", *(f"normalisation{number}" for number in range(len(shapes)))):
            self.state[f"{name}_moments"] = np.zeros((2, *self.state[name].shape), np.float32)

    def folded(self, number: int, statistics: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The gains and offsets that normalise a layer's sums; by default, with the statistics of past batches."""
        mean, variance = self.state[f"statistics{number}"] if statistics is None else statistics
        shift, scale = self.state[f"normalisation{number}"]
        gains = scale / np.sqrt(variance + _EPSILON)
        return gains, shift - gains * mean

    def forward(self, images: np.ndarray, gain: float, offset: float, largest_weight: int | None = None) -> np.ndarray:
        """(cells, outputs) for images of bytes, read as `byte × gain + offset`. Weights may be rounded first."""
        affine = _rows([gain, offset, -np.inf, np.inf], STEP)
        inputs, self._statistics = narrow_into(self._inputs, images), []
        for number, layer in enumerate(self._layers):
            weights = self.state[f"weights{number}"]
            weights = weights if largest_weight is None else np.multiply(*rounded(weights, largest_weight))
            statistics = layer.forward(inputs, affine, weights)
            statistics[1] = np.maximum(statistics[1] - statistics[0] ** 2, 0)
            self._statistics.append(statistics)
            gains, offsets = self.folded(number, statistics)
            inputs, affine = layer.sums, np.array([gains, offsets, 0 * gains, 0 * gains + CEILING])
        self._head.forward(inputs, affine, self.state["head"][:-1])
        sums = self._head.sums.reshape(-1, self._head.sums.shape[2])
        return widened(sums[:, : self.outputs]) + self.state["head"][-1, : self.outputs]

    def backward(self, output_gradients: np.ndarray) -> dict[str, np.ndarray]:
        """The gradients of the parameters, by name, for the last `forward`."""
        channels = self._head.sums.shape[2]
        padded = np.zeros((len(output_gradients), channels), np.float32)
        padded[:, : self.outputs] = output_gradients
        narrow_into(self._head.gradients, padded)
        terms = _rows([1, 0, 0], channels)
        of_weights, moments = self._head.backward(terms, self._layers[-1].gradients)
        gradients = {"head": np.vstack([of_weights, padded.sum(0)])}
        for number, layer in reversed(list(enumerate(self._layers))):
            mean, variance = self._statistics[number]
            deviation, count = np.sqrt(variance + _EPSILON), layer.sums[..., 0].size
            of_shift, of_scale = moments[0], (moments[1] - mean * moments[0]) / deviation
            gradients[f"normalisation{number}"] = np.array([of_shift, of_scale])
            # Each sum also moves the batch's mean and variance (Ioffe and Szegedy, 2015).
            gains = self.state[f"normalisation{number}"][1] / deviation
            slope = -gains * of_scale / deviation / count
            terms = np.array([gains, slope, -gains * of_shift / count - slope * mean])
            earlier = self._layers[number - 1].gradients if number else None
            gradients[f"weights{number}"], moments = layer.backward(terms, earlier)
        return gradients

    def _adam(self, name: str, gradient: np.ndarray, rate: float) -> None:
        (mean, square), steps = self.state[f"{name}_moments"], int(self.state["steps"])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        self.state[name] *= 1 - 0.01 * rate
        self.state[name] -= rate * mean / (1 - 0.9**steps) / (np.sqrt(square / (1 - 0.99**steps)) + 1e-8)

    def descend(self, gradients: dict[str, np.ndarray], rate: float, decay: float) -> None:
        """Take a step. Muon (Jordan et al., 2024) is scaled to move a weight as far as Adam would."""
        self.state["steps"] += 1
        self._adam("head", gradients["head"], rate)
        for number, statistics in enumerate(self._statistics):
            self._adam(f"normalisation{number}", gradients[f"normalisation{number}"], rate)
            past = self.state[f"statistics{number}"]
            past += max(_STATISTICS_RATE, 1 / int(self.state["steps"])) * (statistics - past)
            weights, momentum = self.state[f"weights{number}"], self.state[f"momentum{number}"]
            momentum *= _MOMENTUM
            momentum += gradients[f"weights{number}"]
            update = orthogonalised(gradients[f"weights{number}"] + _MOMENTUM * momentum)
            weights *= 1 - rate * decay
            weights -= rate * 0.2 * max(weights.shape) ** 0.5 * update
