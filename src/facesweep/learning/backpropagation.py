"""A convolution's forward and backward passes, with the normalisation and clipping before it fused in.

Only the layers' sums are kept for a whole batch. Activations and gradients are made anew for a few images at a time,
and stay in the processor's cache. All three products of a layer are one routine, on tables of offsets.
"""

from typing import NamedTuple

import numpy as np

from facesweep.simd import (
    FLOATS_PER_WORD,
    REGISTER_LANES,
    Vector,
    add_float_products,
    convert,
    gather,
    inline,
    item,
    kernel,
    load,
    maximum,
    minimum,
    padded_copy,
    reinterpret,
    scatter,
    select,
    splat,
    splat_each,
    store,
    tile,
)

STEP = 16
"""Channels come in multiples of this, except the image's four."""
STORED = np.uint16 if FLOATS_PER_WORD == 2 else np.uint32
"""Holds the high bits of a float32."""
_DROPPED_BITS = 32 - 32 // FLOATS_PER_WORD
_HALF = (1 << _DROPPED_BITS) // 2
_ROWS = REGISTER_LANES // 2  # with STEP columns each, their sums fill eight registers
_BLOCKS = 1 + REGISTER_LANES // 16  # AVX-512 has room for two such blocks, and needs them to hide a product's latency
_SUMS = _ROWS * STEP
_PIXELS_AT_ONCE = 400


def widened(stored: np.ndarray) -> np.ndarray:
    return (stored.astype(np.uint32) << _DROPPED_BITS).view(np.float32)


@inline
def _bits(values: Vector) -> Vector:
    return (reinterpret(values, np.uint32) + _HALF) >> _DROPPED_BITS


@inline
def _read(stored: np.ndarray, index: int) -> Vector:
    return reinterpret(convert(load(stored, index, STEP), np.uint32) << _DROPPED_BITS, np.float32)


@inline
def _write(stored: np.ndarray, index: int, values: Vector) -> None:
    store(stored, index, convert(_bits(values), STORED))


@kernel
def _narrow(values: np.ndarray, stored: np.ndarray) -> None:
    for index in range(0, values.size, STEP):
        _write(stored, index, convert(load(values, index, STEP), np.float32))


def narrow_into(stored: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fill a STORED array from contiguous bytes or floats, in whole STEPs, and return it."""
    _narrow(values.reshape(-1), stored.reshape(-1))
    return stored


@inline
def _write_across_channels(words: np.ndarray, index: int, values: Vector) -> None:
    store(words, index // FLOATS_PER_WORD, reinterpret(convert(_bits(values), STORED), np.uint32))


@inline
def _write_across_images(words: np.ndarray, image: int, size: int, index: int, values: Vector) -> None:
    """A word holds the same value of neighbouring images, for products that sum over images."""
    place, bits = image // FLOATS_PER_WORD * size + index, _bits(values)
    store(words, place, load(words, place, STEP) | bits << _DROPPED_BITS if image % FLOATS_PER_WORD else bits)


@inline
def _add_block(sums: Vector, words: Vector, right: np.ndarray, block: int) -> Vector:
    return add_float_products(sums, words, tile(load(right, block * STEP, STEP), _SUMS))


@inline
def _add_to_rows(result: np.ndarray, column: int, targets: np.ndarray, row: int, sums: Vector) -> None:
    scatter(result, column, targets, row, _ROWS, sums + gather(result, column, targets, row, _ROWS, STEP))


@inline
def _add_product(
    left: np.ndarray,
    starts: np.ndarray,
    taps: np.ndarray,
    right: np.ndarray,
    result: np.ndarray,
    targets: np.ndarray,
    columns: np.ndarray,
) -> None:
    """`result[targets[i] + column j] += left[starts[i] + taps[k]] · right[k, j]`, with an offset for each STEP columns.

    The tables of rows have spare entries, to fill the last block.
    """
    for row in range(0, len(starts), _ROWS):
        for block in range(0, len(columns), _BLOCKS):
            sums = next_sums = splat(np.float32(0), _SUMS)
            if _BLOCKS == 2 and block + 1 < len(columns):
                for tap in range(len(taps)):
                    words, first = (
                        splat_each(left, item(taps, tap), starts, row, _ROWS, STEP),
                        tap * len(columns) + block,
                    )
                    sums, next_sums = (
                        _add_block(sums, words, right, first),
                        _add_block(next_sums, words, right, first + 1),
                    )
                _add_to_rows(result, item(columns, block + 1), targets, row, next_sums)
            else:
                for tap in range(len(taps)):
                    words = splat_each(left, item(taps, tap), starts, row, _ROWS, STEP)
                    sums = _add_block(sums, words, right, tap * len(columns) + block)
            _add_to_rows(result, item(columns, block), targets, row, sums)


class _Tables(NamedTuple):
    """Offsets for a group of images, in floats and in words."""

    fields: np.ndarray
    """Where each output pixel's field starts in the padded activations."""
    field_words: np.ndarray
    taps: np.ndarray
    tap_words: np.ndarray
    tap_blocks: np.ndarray
    pixels: np.ndarray
    """Where each output pixel, or each row of weights, starts."""
    pixel_words: np.ndarray
    channel_words: np.ndarray
    channel_blocks: np.ndarray


class _Group(NamedTuple):
    """The shape of a few images, and room for them."""

    images: int
    rows: int
    row_length: int
    pitch: int
    first: int
    """The offset of the first value that is not padding."""
    activations: np.ndarray
    activation_gradients: np.ndarray
    sums: np.ndarray
    across_channels: np.ndarray
    across_images: np.ndarray


@inline
def _activate(group: _Group, inputs: np.ndarray, affine: np.ndarray, across_images: bool) -> None:
    size = group.activation_gradients.shape[1]
    for image in range(len(inputs)):
        for channel in range(0, affine.shape[1], STEP):
            gains, offsets = load(affine[0], channel, STEP), load(affine[1], channel, STEP)
            lows, highs = load(affine[2], channel, STEP), load(affine[3], channel, STEP)
            for row in range(group.rows):
                source, target = (image * group.rows + row) * group.row_length, group.first + row * group.pitch
                for index in range(channel, group.row_length, affine.shape[1]):
                    values = minimum(maximum(_read(inputs, source + index) * gains + offsets, lows), highs)
                    if across_images:
                        _write_across_images(group.activations[1], image, size, target + index, values)
                    else:
                        _write_across_channels(group.activations[0], image * size + target + index, values)


@inline
def _add_moments(moments: np.ndarray, channel: int, first: Vector, second: Vector) -> None:
    store(moments[0], channel, load(moments[0], channel, STEP) + first)
    store(moments[1], channel, load(moments[1], channel, STEP) + second)


@kernel
def _forward(
    group: _Group,
    tables: _Tables,
    inputs: np.ndarray,
    affine: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    _, pixels, channels = sums.shape
    for first in range(0, len(inputs), group.images):
        part = inputs[first : first + group.images]
        _activate(group, part, affine, False)
        group.sums[:] = 0
        starts = tables.field_words[: len(part) * pixels]
        _add_product(
            group.activations[0], starts, tables.tap_words, weights, group.sums, tables.pixels, tables.channel_blocks
        )
        for channel in range(0, channels, STEP):
            totals = squares = splat(np.float32(0), STEP)
            for index in range(channel, len(starts) * channels, channels):
                values = load(group.sums, index, STEP)
                totals, squares = totals + values, squares + values * values
                _write(sums[first], index, values)
            _add_moments(moments, channel, totals, squares)


@inline
def _unnormalise(group: _Group, sums: np.ndarray, gradients: np.ndarray, terms: np.ndarray) -> None:
    _, pixels, channels = sums.shape
    for image in range(len(sums)):
        for channel in range(0, channels, STEP):
            of_gradient, of_sum = load(terms[0], channel, STEP), load(terms[1], channel, STEP)
            constant = load(terms[2], channel, STEP)
            for index in range(channel, pixels * channels, channels):
                place = image * pixels * channels + index
                values = _read(gradients, place) * of_gradient + _read(sums, place) * of_sum + constant
                _write_across_channels(group.across_channels, place, values)
                _write_across_images(group.across_images, image, pixels * channels, index, values)


@inline
def _unclip(group: _Group, inputs: np.ndarray, affine: np.ndarray, gradients: np.ndarray, moments: np.ndarray) -> None:
    for channel in range(0, affine.shape[1], STEP):
        gains, offsets = load(affine[0], channel, STEP), load(affine[1], channel, STEP)
        lows, highs = load(affine[2], channel, STEP), load(affine[3], channel, STEP)
        totals = products = splat(np.float32(0), STEP)
        for image in range(len(inputs)):
            for row in range(group.rows):
                place, padded = (image * group.rows + row) * group.row_length, group.first + row * group.pitch
                for index in range(channel, group.row_length, affine.shape[1]):
                    sums = _read(inputs, place + index)
                    values = sums * gains + offsets
                    passed = load(group.activation_gradients[image], padded + index, STEP)
                    passed = select((values > lows) & (values < highs), passed, 0)
                    totals, products = totals + passed, products + passed * sums
                    _write(gradients, place + index, passed)
        _add_moments(moments, channel, totals, products)


@kernel
def _backward(
    group: _Group,
    tables: _Tables,
    inputs: np.ndarray,
    affine: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    gradients: np.ndarray,
    terms: np.ndarray,
    weight_gradients: np.ndarray,
    input_gradients: np.ndarray,
    moments: np.ndarray,
) -> None:
    for first in range(0, len(inputs), group.images):
        span = slice(first, first + group.images)
        part = inputs[span]
        pixels = len(part) * sums.shape[1]
        _unnormalise(group, sums[span], gradients[span], terms)
        _activate(group, part, affine, True)
        fields, right = tables.fields[: pixels // FLOATS_PER_WORD], group.across_images
        _add_product(
            group.activations[1], tables.taps, fields, right, weight_gradients, tables.pixels, tables.channel_blocks
        )
        if len(input_gradients):
            group.activation_gradients.reshape(-1)[:] = 0
            starts, result = tables.pixel_words[:pixels], group.activation_gradients
            _add_product(
                group.across_channels, starts, tables.channel_words, weights, result, tables.fields, tables.tap_blocks
            )
            _unclip(group, part, affine, input_gradients[span], moments)


@kernel
def _pack(matrix: np.ndarray, down: np.ndarray, across: np.ndarray) -> None:
    rows, columns = matrix.shape
    for row in range(rows):
        for column in range(0, columns, STEP):
            values = load(matrix, row * columns + column, STEP)
            _write_across_images(down, row, columns, column, values)
            _write_across_channels(across, row * columns + column, values)


def _zeros(shape: int | tuple[int, ...], dtype: type) -> np.ndarray:
    return padded_copy(np.zeros(shape, dtype))


class Convolution:
    """One layer's passes over batches of a fixed, even number of square images.

    It reads `clip(input × gain + offset, low, high)`, with those four as the rows of `affine`, a column to a channel.
    Inputs, sums and their gradients are STORED. Weights are a matrix of (rows × columns × inputs, outputs).
    """

    def __init__(self, shape: tuple[int, int, int], size: int, stride: int, outputs: int, padding: int) -> None:
        batch, side, channels = shape
        padded = side + 2 * padding
        self.side = (padded - size) // stride + 1
        images, pixels = min(2 * -(-_PIXELS_AT_ONCE // (2 * self.side**2)), batch), self.side**2
        offsets = np.arange(images * padded * padded * channels).reshape(images, padded, padded, channels)
        fields = offsets[:, : padded - size + 1 : stride, : padded - size + 1 : stride, 0].reshape(-1)
        # Spare rows read and write an image of their own.
        fields, taps = np.append(fields, np.full(_ROWS, offsets.size)), offsets[0, :size, :size].reshape(-1).copy()
        rows = np.arange(max(len(fields), len(taps))) * outputs
        self._tables = _Tables(
            fields,
            fields // FLOATS_PER_WORD,
            taps,
            taps[::FLOATS_PER_WORD] // FLOATS_PER_WORD,
            taps[::STEP].copy(),
            rows,
            rows // FLOATS_PER_WORD,
            np.arange(outputs // FLOATS_PER_WORD),
            np.arange(0, outputs, STEP),
        )
        room = (images + 1) * offsets[0].size
        self._group = _Group(
            images,
            side,
            side * channels,
            padded * channels,
            padding * (padded + 1) * channels,
            _zeros((2, room), np.uint32),
            _zeros((images + 1, offsets[0].size), np.float32),
            *(_zeros(len(fields) * outputs, dtype) for dtype in (np.float32, np.uint32, np.uint32)),
        )
        self._down = _zeros((len(taps) // FLOATS_PER_WORD, outputs), np.uint32)
        self._across = _zeros((len(taps), outputs // FLOATS_PER_WORD), np.uint32)
        self.sums, self.gradients = (_zeros((batch, pixels, outputs), STORED) for _ in range(2))

    def forward(self, inputs: np.ndarray, affine: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Fill `sums`, and return each channel's mean and mean square."""
        _pack(weights, self._down, self._across)
        self._inputs, self._affine, moments = inputs, affine, np.zeros((2, weights.shape[1]), np.float32)
        _forward(self._group, self._tables, inputs, affine, self._down, self.sums, moments)
        return moments / self.sums[..., 0].size

    def backward(self, terms: np.ndarray, input_gradients: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Go back through the last `forward`, where the sums' gradient is `terms` times `gradients`, `sums` and 1.

        Fills the gradients of `input × gain + offset`. Returns those of the weights, and of the offsets and the gains.
        """
        weights, moments = padded_copy(self._across.T), np.zeros((2, self._affine.shape[1]), np.float32)
        weight_gradients = _zeros((len(self._across), self.sums.shape[2]), np.float32)
        wanted = self.gradients[:0] if input_gradients is None else input_gradients
        arrays = self._inputs, self._affine, weights, self.sums, self.gradients, terms
        _backward(self._group, self._tables, *arrays, weight_gradients, wanted, moments)
        return weight_gradients, moments
