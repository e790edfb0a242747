"""Convolutional networks in 8-bit integers: their layers, and the kernel that runs them.

Activations have seven bits and lie pixel by pixel, four channels to a word. Sums are exact, so every processor gives
the same results.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facesweep.features.contrast import HIGHEST
from facesweep.methods.checks import require, require_array, require_summable
from facesweep.simd import (
    HAS_AVX512,
    HAS_DOT_PRODUCT,
    REGISTER_LANES,
    Scratch,
    Vector,
    add_partial_products,
    completed,
    convert,
    inline,
    item,
    kernel,
    load,
    maximum,
    minimum,
    padded_copy,
    reinterpret,
    run_ends,
    scatter,
    splat,
    splat_each,
    store,
    tile,
    total,
)

CHANNEL_STEP = 16
# A step of channels for these pixels fills eight registers; with AVX-512 four, so that three steps fit at once.
_PIXELS = min(REGISTER_LANES // 2, 4)
_SUMS = _PIXELS * CHANNEL_STEP
_TAP_BYTES, _BLOCK_BYTES = 4 * CHANNEL_STEP, 4 * _SUMS
_STEP_WORDS = CHANNEL_STEP // 4
PATCHES_AT_ONCE = 8
_SIZE, _STRIDE, _CHANNELS, _FIRST_RUN, _FIRST_WEIGHT, _FIRST_CHANNEL = range(6)
_activations, _addresses, _outputs, _cells = map(Scratch, (np.uint32, np.int64, np.float32, np.int64))
type _Job = tuple[np.ndarray, int, int, np.ndarray, np.ndarray, np.ndarray]
"""A layer, its numbers of pixels and of taps, its tables of addresses, its inputs and its outputs."""


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution. Its output is `sum × scale + bias`, rounded and kept from 0 to 127."""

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
class Gate:
    """A linear estimate of a cell's first output from the last layer's inputs. If it is low, they go no further."""

    weights: np.ndarray
    """(rows, columns, inputs), up to `largest_weight`. With none, every cell passes."""
    scale: float = 1.0
    bias: float = 0.0

    def __post_init__(self) -> None:
        require_array("gate", self.weights, np.int16, None, None, None)
        fits = np.abs(self.weights.astype(int)).max(initial=0) <= self.largest_weight(self.weights.shape)
        require(fits and abs(self.scale) + abs(self.bias) < 1e30, "a gate's values are out of range")

    @staticmethod
    def largest_weight(shape: tuple[int, ...]) -> int:
        """With which a row's products can be summed in 16 bits."""
        return np.iinfo(np.int16).max // (HIGHEST * max(shape[1] * shape[2] // CHANNEL_STEP, 1))


OPEN_GATE = Gate(np.empty((0, 0, 0), np.int16))


def output_sides(layers: Sequence[Layer], side: int, padding: int) -> list[int]:
    """The side of each layer's output. The first layer's input is never padded."""
    sides: list[int] = []
    for layer in layers:
        side = (side + 2 * padding * bool(sides) - len(layer.weights)) // layer.stride + 1
        sides.append(side)
    return sides


class Program(NamedTuple):
    """All layers' arrays, end to end."""

    layers: np.ndarray
    padding: int
    run_ends: np.ndarray
    weights: np.ndarray
    scales: np.ndarray
    biases: np.ndarray
    head: np.ndarray
    head_biases: np.ndarray
    gate: np.ndarray
    """A row for each row of the last layer's field."""
    gate_scale: float
    gate_bias: float


@inline
def _add_tap(partial: Vector, words: Vector, weights: np.ndarray, tap: int) -> Vector:
    block = tile(load(weights, tap * _TAP_BYTES, _TAP_BYTES), _BLOCK_BYTES)
    return add_partial_products(partial, reinterpret(words, np.uint8), block)


@inline
def _store_step(program: Program, job: _Job, pixel: int, channel: int, sums: Vector) -> None:
    layer, _, _, tables, _, outputs = job
    scales = tile(load(program.scales, layer[_FIRST_CHANNEL] + channel, CHANNEL_STEP), _SUMS)
    biases = tile(load(program.biases, layer[_FIRST_CHANNEL] + channel, CHANNEL_STEP), _SUMS)
    values = convert(minimum(convert(sums, np.float32) * scales + biases, HIGHEST), np.int32)
    values = convert(minimum(maximum(values, 0), 255), np.uint8)
    scatter(outputs, channel // 4, tables[1], pixel, _PIXELS, reinterpret(values, np.uint32))


@inline
def _convolve_steps(program: Program, job: _Job, channel: int, steps: int) -> int:
    """Fill one, two or three steps of channels, which share each load of the inputs. Give the channel after them."""
    layer, pixels, taps, tables, inputs, _ = job
    starts, tap_offsets = tables[0], tables[2]
    weights, zero = program.weights[layer[_FIRST_WEIGHT] + 4 * taps * channel :], splat(np.int32(0), _SUMS)
    for pixel in range(0, pixels, _PIXELS):
        sums, start, run = (zero, zero, zero), 0, layer[_FIRST_RUN]
        while True:
            first, second, third = zero, zero, zero
            end = taps if HAS_DOT_PRODUCT else item(program.run_ends, run)  # a known lone run compiles to less
            for tap in range(start, end):
                words = splat_each(inputs, item(tap_offsets, tap), starts, pixel, _PIXELS, CHANNEL_STEP)
                first = _add_tap(first, words, weights, tap)
                second = _add_tap(second, words, weights, taps + tap) if steps > 1 else zero
                third = _add_tap(third, words, weights, 2 * taps + tap) if steps > 2 else zero
            sums = sums[0] + completed(first), sums[1] + completed(second), sums[2] + completed(third)
            if end == taps:
                break
            start, run = end, run + 1
        _store_step(program, job, pixel, channel, sums[0])
        if steps > 1:
            _store_step(program, job, pixel, channel + CHANNEL_STEP, sums[1])
        if steps > 2:
            _store_step(program, job, pixel, channel + 2 * CHANNEL_STEP, sums[2])
    return channel + steps * CHANNEL_STEP


@inline
def _convolve(program: Program, job: _Job) -> None:
    channel, channels = 0, job[0][_CHANNELS]
    while channel < channels:
        steps_left = (channels - channel) // CHANNEL_STEP
        if not HAS_AVX512 or steps_left == 1:
            channel = _convolve_steps(program, job, channel, 1)
        elif steps_left % 3:
            channel = _convolve_steps(program, job, channel, 2)
        else:
            channel = _convolve_steps(program, job, channel, 3)


@inline
def _clear(activations: np.ndarray, start: int, words: int) -> None:
    for word in range(start, start + words, _STEP_WORDS):
        store(activations, word, splat(np.uint32(0), _STEP_WORDS))


@inline
def _apply_head(program: Program, activations: np.ndarray, start: int, output: int) -> float:
    features, sums = program.head.shape[1], splat(np.float32(0), CHANNEL_STEP)
    for feature in range(0, features, CHANNEL_STEP):
        values = reinterpret(load(activations, start + feature // 4, _STEP_WORDS), np.uint8)
        sums += convert(values, np.float32) * load(program.head, output * features + feature, CHANNEL_STEP)
    return total(sums) + item(program.head_biases, output)


@inline
def _pass_gate(program: Program, least: float, pixels: int, pitch: int, inputs: np.ndarray, tables: np.ndarray) -> int:
    """Leave in the tables the pixels that pass, with their numbers, and count them."""
    starts, numbers, (rows, length), passed = tables[0], tables[3], program.gate.shape, 0
    for pixel in range(pixels):
        start, sums = starts[pixel], splat(np.int32(0), CHANNEL_STEP)
        for row in range(rows):
            partial = splat(np.int16(0), CHANNEL_STEP)
            for place in range(0, length, CHANNEL_STEP):
                values = reinterpret(load(inputs, start + row * pitch + place // 4, _STEP_WORDS), np.uint8)
                partial += convert(values, np.int16) * load(program.gate, row * length + place, CHANNEL_STEP)
            sums += convert(partial, np.int32)
        starts[passed], numbers[passed] = start, pixel
        passed += not rows or total(sums) * program.gate_scale + program.gate_bias >= least
    return passed


@kernel
def run_program(program: Program, patches: np.ndarray, least: float, workspace: tuple[np.ndarray, ...]) -> int:
    """Count the cells whose first output reaches `least`, and leave their outputs and places in the workspace."""
    activations, tables, results, cells = workspace
    starts, targets, tap_offsets = tables[0], tables[1], tables[2]
    kept = 0
    for first in range(0, len(patches), PATCHES_AT_ONCE):
        count = min(PATCHES_AT_ONCE, len(patches) - first)
        inputs, (_, height, width), words, pixels = patches[first : first + count].reshape(-1), patches.shape, 1, 0
        for number in range(len(program.layers)):
            layer, outputs = program.layers[number], activations[number & 1]
            size, stride, new_words = layer[_SIZE], layer[_STRIDE], layer[_CHANNELS] // 4
            rows, columns = (height - size) // stride + 1, (width - size) // stride + 1
            border = program.padding if number + 1 < len(program.layers) else 0
            new_height, new_width, pixels = rows + 2 * border, columns + 2 * border, 0
            for patch in range(count):
                for row in range(-border, rows + border):
                    start = (patch * height + row * stride) * width * words
                    target = ((patch * new_height + row + border) * new_width + border) * new_words
                    if row < 0 or row >= rows:
                        _clear(outputs, target - border * new_words, new_width * new_words)
                        continue
                    _clear(outputs, target - border * new_words, border * new_words)
                    _clear(outputs, target + columns * new_words, border * new_words)
                    row_starts, row_targets = starts[pixels:], targets[pixels:]
                    for column in range(columns):
                        row_starts[column] = start + column * stride * words
                        row_targets[column] = target + column * new_words
                    pixels += columns
            if number + 1 == len(program.layers):
                pixels = _pass_gate(program, least, pixels, width * words, inputs, tables)
            for spare in range(pixels, pixels + _PIXELS):  # the last block repeats the last pixel
                starts[spare], targets[spare] = starts[pixels - 1], targets[pixels - 1]
            for row in range(size):
                for word in range(size * words):
                    tap_offsets[row * size * words + word] = row * width * words + word
            _convolve(program, (layer, pixels, size * size * words, tables, inputs, outputs))
            inputs, height, width, words = outputs, new_height, new_width, new_words
        for pixel in range(pixels):
            if not _apply_head(program, inputs, pixel * words, 0) < least:
                for output in range(len(program.head)):
                    results[kept, output] = _apply_head(program, inputs, pixel * words, output)
                patch, cell = divmod(tables[3, pixel], height * width)
                cells[kept, 0], cells[kept, 1] = first + patch, cell
                kept += 1
    return kept


class CompiledNetwork:
    """Layers, then a linear head of (features, outputs) on each cell of the last, laid out for this processor."""

    def __init__(
        self, layers: Sequence[Layer], head: np.ndarray, head_biases: np.ndarray, padding: int, gate: Gate = OPEN_GATE
    ) -> None:
        table = np.zeros((len(layers), 6), np.int64)
        weights = []
        ends: list[int] = []
        for row, layer in zip(table, layers, strict=True):
            size, _, _, outputs = layer.weights.shape
            row[_SIZE], row[_STRIDE], row[_CHANNELS] = size, layer.stride, outputs
            row[_FIRST_RUN] = len(ends)
            blocks = layer.weights.reshape(-1, 4, outputs // CHANNEL_STEP, CHANNEL_STEP)
            ends += run_ends(blocks.transpose(0, 2, 3, 1).reshape(len(blocks), -1))
            weights.append(blocks.transpose(2, 0, 3, 1).reshape(-1))
        table[1:, _FIRST_WEIGHT] = np.cumsum([len(each) for each in weights[:-1]])
        table[1:, _FIRST_CHANNEL] = np.cumsum(table[:-1, _CHANNELS])
        self.outputs, self._layers = len(head_biases), layers
        self.program = Program(
            table,
            padding,
            np.array(ends, np.int64),
            padded_copy(np.concatenate(weights)),
            np.concatenate([layer.scales for layer in layers]),
            np.concatenate([layer.biases for layer in layers]) + np.float32(0.5),
            np.ascontiguousarray(head.T),
            head_biases,
            gate.weights.reshape(len(gate.weights), math.prod(gate.weights.shape[1:])),
            float(gate.scale),
            float(gate.bias),
        )

    def _room_for(self, height: int, width: int) -> tuple[int, int, int]:
        """For one patch: the most words of activations, the most addresses, and the last layer's cells."""
        border, words, addresses = 2 * self.program.padding, 0, 0
        sides = (output_sides(self._layers, side, self.program.padding) for side in (height, width))
        for layer, rows, columns in zip(self._layers, *sides, strict=True):
            words = max(words, (rows + border) * (columns + border) * len(layer.scales) // 4)
            addresses = max(addresses, rows * columns + _PIXELS, layer.weights.size // len(layer.scales) // 4)
        return words, addresses, rows * columns

    def workspace(self, count: int, height: int, width: int) -> tuple[np.ndarray, ...]:
        """For `count` patches up to this size. It is valid until this thread asks for the next."""
        (words, addresses, cells), at_once = self._room_for(height, width), min(max(count, 1), PATCHES_AT_ONCE)
        results = _outputs(count * cells, self.outputs), _cells(count * cells, 2)
        return _activations(2, at_once * words), _addresses(4, at_once * addresses), *results

    def __call__(self, patches: np.ndarray, least: float = -np.inf) -> tuple[np.ndarray, np.ndarray]:
        """The outputs of the cells whose first output reaches `least`, and each one's patch and number in it."""
        _, _, outputs, cells = workspace = self.workspace(*patches.shape)
        kept = run_program(self.program, patches, least, workspace)
        return outputs[:kept], cells[:kept]


def require_chain(layers: Sequence[Layer], head: np.ndarray, head_biases: np.ndarray) -> None:
    """Check that each layer reads what the one before it gives, from a word a pixel to the head."""
    channels = [4, *(len(layer.scales) for layer in layers)]
    fits = all(layer.weights.shape[2] == inputs for layer, inputs in zip(layers, channels, strict=False))
    require(layers and fits, "a layer does not fit the one before it")
    require_array("head", head, np.float32, channels[-1], None)
    require_array("head_biases", head_biases, np.float32, head.shape[1])
    require_summable("head", np.append(head, head_biases))
