"""A small convolutional network in 8-bit integers, which scores a crop and corrects its box."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from facesweep.methods.checks import require, require_array, require_summable
from facesweep.simd import (
    LANES,
    SHORT_LANES,
    Scratch,
    Vector,
    add_dot_products,
    convert,
    inline,
    item,
    kernel,
    load,
    maximum,
    minimum,
    padded_copy,
    reinterpret,
    splat,
    store,
    total,
)

OUTPUTS = 6
"""The margin; the centre's shift across and down, and the logarithms of width and height, in box heights; the angle."""
INPUT_MEAN, INPUT_DEVIATION = 64, 22
HIGHEST = 127
"""Activations have seven bits."""
CHANNEL_STEP = 32
_CROPS_AT_ONCE = 4
_BLOCK_BYTES = 4 * SHORT_LANES
_activations = Scratch(np.uint32)


@kernel
def _standardise(crops: np.ndarray, middle: np.ndarray) -> None:
    side = crops.shape[1]
    values = 3 * side * side // 4
    for crop in crops:
        sums = squares = splat(np.uint32(0), LANES)
        for pixel in range(side * side // 4, 3 * side * side // 4, LANES):
            kept = load(crop, pixel, LANES) & load(middle, pixel, LANES)
            first, second, third = kept & 255, (kept >> 8) & 255, kept >> 16
            sums += first + second + third
            squares += first * first + second * second + third * third
        mean = total(sums) / values
        gain = INPUT_DEVIATION / (np.sqrt(max(total(squares) / values - mean * mean, 0.0)) + 2)
        offset = INPUT_MEAN + 0.5 - mean * gain
        for pixel in range(0, side * side, LANES):
            scaled = convert(reinterpret(load(crop, pixel, LANES), np.uint8), np.float32) * gain + offset
            store(crop, pixel, _as_activations(scaled))


@inline
def _as_activations(values: Vector) -> Vector:
    return reinterpret(convert(minimum(maximum(convert(values, np.int32), 0), HIGHEST), np.uint8), np.uint32)


@inline
def _accumulate(sums: Vector, inputs: np.ndarray, index: int, weights: Vector) -> Vector:
    return add_dot_products(sums, reinterpret(splat(item(inputs, index), SHORT_LANES), np.uint8), weights)


class _Program(NamedTuple):
    """All layers' arrays, end to end. Activations are addressed in words of four channels."""

    layers: np.ndarray
    """For each: its pixels for one crop, taps, channels, and first start, tap, weight and channel."""
    starts: np.ndarray
    """Where each output pixel's field begins in the input."""
    taps: np.ndarray
    """The field's words, from its start."""
    weights: np.ndarray
    scales: np.ndarray
    biases: np.ndarray
    head: np.ndarray
    head_biases: np.ndarray


@inline
def _convolve(program: _Program, layer: np.ndarray, crops: int, inputs: np.ndarray, outputs: np.ndarray) -> None:
    pixels, taps, words = crops * layer[0], layer[1], layer[2] // 4
    starts, tap_offsets = program.starts[layer[3] :], program.taps[layer[4] :]
    for channel in range(0, layer[2], SHORT_LANES):
        weights = program.weights[layer[5] + 4 * taps * channel :]
        scales = load(program.scales, layer[6] + channel, SHORT_LANES)
        biases = load(program.biases, layer[6] + channel, SHORT_LANES)
        # Four pixels and two vectors of channels keep eight sums in registers.
        for pixel in range(0, pixels, 4):
            a = b = c = d = splat(np.int32(0), SHORT_LANES)
            at_a, at_b = item(starts, pixel), item(starts, min(pixel + 1, pixels - 1))
            at_c, at_d = item(starts, min(pixel + 2, pixels - 1)), item(starts, min(pixel + 3, pixels - 1))
            for tap in range(taps):
                offset, block = item(tap_offsets, tap), load(weights, tap * _BLOCK_BYTES, _BLOCK_BYTES)
                a, b = _accumulate(a, inputs, at_a + offset, block), _accumulate(b, inputs, at_b + offset, block)
                c, d = _accumulate(c, inputs, at_c + offset, block), _accumulate(d, inputs, at_d + offset, block)
            target = pixel * words + channel // 4
            store(outputs, target, _as_activations(convert(a, np.float32) * scales + biases))
            store(outputs, target + words, _as_activations(convert(b, np.float32) * scales + biases))
            store(outputs, target + 2 * words, _as_activations(convert(c, np.float32) * scales + biases))
            store(outputs, target + 3 * words, _as_activations(convert(d, np.float32) * scales + biases))


@kernel
def _run(program: _Program, crops: np.ndarray, activations: np.ndarray, results: np.ndarray) -> None:
    features = len(program.head)
    for first in range(0, len(crops), _CROPS_AT_ONCE):
        count = min(_CROPS_AT_ONCE, len(crops) - first)
        inputs = crops[first : first + count].reshape(-1)
        for number in range(len(program.layers)):
            outputs = activations[number & 1]
            _convolve(program, program.layers[number], count, inputs, outputs)
            inputs = outputs
        for crop in range(count):
            sums = load(program.head_biases, 0, 8)
            for feature in range(features):
                activation = item(inputs, (crop * features + feature) >> 2) >> (8 * (feature & 3)) & 255
                sums += load(program.head, 8 * feature, 8) * activation
            store(results, 8 * (first + crop), sums)


@dataclass(frozen=True, eq=False)
class Layer:
    """An unpadded convolution. Its output is `sum × scale + bias`, rounded and kept from 0 to 127."""

    weights: np.ndarray
    """(rows, columns, inputs, outputs)."""
    scales: np.ndarray
    biases: np.ndarray
    stride: int

    def __post_init__(self) -> None:
        require_array("weights", self.weights, np.int8, None, None, None, None)
        rows, columns, _, outputs = self.weights.shape
        require(rows == columns > 0 and 0 < outputs <= 1024 and outputs % CHANNEL_STEP == 0, "a layer's shape is wrong")
        require(1 <= self.stride <= 8, f"a layer's stride is {self.stride}")
        require_array("scales", self.scales, np.float32, outputs)
        require_array("biases", self.biases, np.float32, outputs)


@dataclass(frozen=True, eq=False)
class Network:
    side: int
    """Of the square crops, in pixels."""
    context: float
    """A crop's side, in heights of the box."""
    layers: tuple[Layer, ...]
    """The first reads red, green, blue and a channel that counts for nothing; the last gives one pixel."""
    head: np.ndarray
    head_biases: np.ndarray

    def __post_init__(self) -> None:
        require(8 <= self.side <= 96 and self.side % 8 == 0 and 0.5 <= self.context <= 8, "a network's crop is wrong")
        side, channels = self.side, 4
        for layer in self.layers:
            size, _, inputs, outputs = layer.weights.shape
            require(inputs == channels and size <= side, "a layer does not fit the one before it")
            side, channels = (side - size) // layer.stride + 1, outputs
        require(side == 1, "a network does not end in one pixel")
        require_array("head", self.head, np.float32, channels, OUTPUTS)
        require_array("head_biases", self.head_biases, np.float32, OUTPUTS)
        require_summable("head", np.append(self.head, self.head_biases))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _compile(self, bgr: bool) -> tuple[_Program, int]:
        """The program, and the number of words that the largest layer needs."""
        table: list[list[int]] = []
        starts, taps, weights = [], [], []
        side, first = self.side, np.zeros(4, int)
        for layer in self.layers:
            size, _, inputs, outputs = layer.weights.shape
            words = np.arange(_CROPS_AT_ONCE * side * side * inputs // 4).reshape(_CROPS_AT_ONCE, side, side, -1)
            origins = words[:, : side - size + 1 : layer.stride, : side - size + 1 : layer.stride, 0]
            side = origins.shape[1]
            starts.append(origins.reshape(-1))
            taps.append(words[0, :size, :size].reshape(-1))
            ordered = layer.weights[:, :, [2, 1, 0, 3]] if bgr and not table else layer.weights
            weights.append(
                ordered.reshape(-1, 4, outputs // SHORT_LANES, SHORT_LANES).transpose(2, 0, 3, 1).reshape(-1)
            )
            table.append([side * side, len(taps[-1]), outputs, *first])
            first = first + np.array([len(starts[-1]), len(taps[-1]), len(weights[-1]), outputs])
        program = _Program(
            np.array(table, np.int64),
            np.concatenate(starts).astype(np.int64),
            np.concatenate(taps).astype(np.int64),
            padded_copy(np.concatenate(weights)),
            np.concatenate([layer.scales for layer in self.layers]),
            np.concatenate([layer.biases for layer in self.layers]) + np.float32(0.5),
            np.pad(self.head, ((0, 0), (0, 8 - OUTPUTS))),
            np.pad(self.head_biases, (0, 8 - OUTPUTS)),
        )
        return program, max(_CROPS_AT_ONCE * row[0] * row[2] // 4 for row in table)

    @cached_property
    def _programs(self) -> dict[bool, tuple[_Program, int]]:
        return {}

    def run(self, crops: np.ndarray, bgr: bool = False) -> np.ndarray:
        """A row that starts with the OUTPUTS, for each crop that `standardise` has prepared."""
        if bgr not in self._programs:
            self._programs[bgr] = self._compile(bgr)
        program, words = self._programs[bgr]
        results = np.empty((len(crops), 8), np.float32)
        _run(program, crops, _activations(2, words), results)
        return results


@cache
def _middle_mask(side: int) -> np.ndarray:
    return np.pad(np.full((side // 2, side // 2), 0xFFFFFF, np.uint32), side // 4)


def standardise(crops: np.ndarray) -> np.ndarray:
    """Give the middle of each crop a set mean and deviation, in place. That undoes dim light."""
    _standardise(crops, _middle_mask(crops.shape[1]))
    return crops
