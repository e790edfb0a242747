"""The channels that networks read: four 7-bit values a pixel, in which dim and pale objects look like any other.

With L the logarithm of brightness and S a smoothing over 5×5 pixels, they are

    contrast     D / (S|D| + ε), where D = L − S L: local contrast normalisation (Jarrett et al., 2009)
    brightness   L, in which a change of exposure is an offset
    two colours  red − green and blue − green, as shares of the brightness

Pixels beyond the image read as black.
"""

import numpy as np

from facesweep.simd import (
    LANES,
    SHORT_LANES,
    Scratch,
    Vector,
    convert,
    inline,
    item,
    kernel,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    store,
)

COLOURS = slice(2, 4)
HIGHEST = 127
NEUTRAL = 64
DEVIATION = 22
"""Roughly that of each channel."""
BLACK = NEUTRAL | NEUTRAL << 16 | NEUTRAL << 24
_DARK_LEVEL = 16  # added to red + 2 × green + blue, so that noise in shadows is not blown up
_LOG_BITS = 9
_LOG_OF_BLACK = (127 + 4) << _LOG_BITS  # a float's exponent is stored with 127 added
_LOG_OF_WHITE = 3078
_FLAT = 10
_COLOUR_GAIN = 300
_BORDER = 4
_planes, _channels = Scratch(np.int16), Scratch(np.uint32)


@inline
def _colours(pixels: Vector) -> tuple[Vector, Vector, Vector]:
    return pixels & 255, (pixels >> 8) & 255, (pixels >> 16) & 255


@inline
def _brightness(pixels: Vector) -> Vector:
    first, green, last = _colours(pixels)
    return convert(first + last + (green << 1) + _DARK_LEVEL, np.float32)


@inline
def _fill_logarithms(patch: np.ndarray, plane: np.ndarray) -> None:
    """The plane has a border, into which the patch's edges repeat."""
    height, width = patch.shape
    pitch = width + 2 * _BORDER
    for row in range(height + 2 * _BORDER):
        source, target = min(max(row - _BORDER, 0), height - 1) * width, row * pitch + _BORDER
        for x in range(0, width, LANES):
            # A float's bits are its logarithm, interpolated between the powers of two.
            bits = reinterpret(_brightness(reinterpret(load(patch, source + x, LANES), np.int32)), np.int32)
            store(plane, target + x, convert((bits >> (23 - _LOG_BITS)) - _LOG_OF_BLACK, np.int16))
        store(plane, target - _BORDER, splat(item(plane, target), _BORDER))
        store(plane, target + width, splat(item(plane, target + width - 1), _BORDER))


@inline
def _smoothed(plane: np.ndarray, start: int, step: int) -> Vector:
    """Five values from `start` on, weighted 1, 2, 2, 2, 1."""
    inner = load(plane, start + step, SHORT_LANES) + load(plane, start + 2 * step, SHORT_LANES)
    inner += load(plane, start + 3 * step, SHORT_LANES)
    return (load(plane, start, SHORT_LANES) + load(plane, start + 4 * step, SHORT_LANES) + (inner << 1) + 4) >> 3


@inline
def _as_channel(values: Vector) -> Vector:
    return minimum(maximum(convert(values + (NEUTRAL + 0.5), np.int32), 0), HIGHEST)


@kernel
def fill_contrast(patches: np.ndarray, bgr: bool, planes: np.ndarray, channels: np.ndarray) -> None:
    _, height, width = patches.shape
    pitch = width + 2 * _BORDER
    logarithms, details, spreads = planes[0], planes[1], planes[2]
    red_shift, blue_shift = (24, 16) if bgr else (16, 24)
    for number in range(len(patches)):
        patch, result = patches[number], channels[number]
        _fill_logarithms(patch, logarithms)
        # Each smoothing leaves its result at its first tap, so it can work in place.
        for index in range(0, (height + 8) * pitch, SHORT_LANES):
            store(spreads, index, _smoothed(logarithms, index, 1))
        for index in range(0, (height + 4) * pitch, SHORT_LANES):
            detail = load(logarithms, index + 2 * pitch + 2, SHORT_LANES) - _smoothed(spreads, index, pitch)
            store(details, index, detail)
            store(spreads, index, maximum(detail, 0 - detail))
        for index in range(0, (height + 4) * pitch, SHORT_LANES):
            store(spreads, index, _smoothed(spreads, index, 1))
        for index in range(0, height * pitch, SHORT_LANES):
            store(spreads, index, _smoothed(spreads, index, pitch))
        for y in range(height):
            for x in range(0, width, LANES):
                index, pixels = y * pitch + x, reinterpret(load(patch, y * width + x, LANES), np.int32)
                contrast = convert(load(details, index + 2 * pitch + 2, LANES), np.float32) * DEVIATION
                contrast /= convert(load(spreads, index, LANES) + _FLAT, np.float32)
                logarithm = convert(load(logarithms, index + _BORDER * (pitch + 1), LANES), np.float32)
                packed = _as_channel(contrast) | convert(logarithm * (HIGHEST / _LOG_OF_WHITE), np.int32) << 8
                (first, green, last), gain = _colours(pixels), _COLOUR_GAIN / _brightness(pixels)
                packed |= _as_channel(convert(first - green, np.float32) * gain) << red_shift
                packed |= _as_channel(convert(last - green, np.float32) * gain) << blue_shift
                store(result, y * width + x, reinterpret(select(pixels < 0, BLACK, packed), np.uint32))


def planes_for(height: int, width: int) -> np.ndarray:
    return _planes(3, (height + 2 * _BORDER) * (width + 2 * _BORDER) + 2 * SHORT_LANES)


def compute_contrast(patches: np.ndarray, bgr: bool = False) -> np.ndarray:
    """The channels of padded, warped patches, a pixel to a uint32. They are valid until this thread's next call."""
    channels = _channels(*patches.shape)
    fill_contrast(patches, bgr, planes_for(*patches.shape[1:]), channels)
    return channels
