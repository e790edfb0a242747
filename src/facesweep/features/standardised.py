"""Colour crops whose middle has a set mean and deviation, which undoes dim light."""

from functools import cache

import numpy as np

from facesweep.features.contrast import DEVIATION, HIGHEST, NEUTRAL
from facesweep.simd import LANES, convert, kernel, load, maximum, minimum, reinterpret, splat, store, total


@kernel
def _standardise(crops: np.ndarray, bgr: bool, middle: np.ndarray) -> None:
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
        gain = DEVIATION / (np.sqrt(max(total(squares) / values - mean * mean, 0.0)) + 2)
        offset = NEUTRAL + 0.5 - mean * gain
        for pixel in range(0, side * side, LANES):
            colours = load(crop, pixel, LANES) & 0xFFFFFF
            if bgr:
                colours = colours >> 16 | colours & 0xFF00 | (colours & 255) << 16
            scaled = convert(convert(reinterpret(colours, np.uint8), np.float32) * gain + offset, np.int32)
            store(crop, pixel, reinterpret(convert(minimum(maximum(scaled, 0), HIGHEST), np.uint8), np.uint32))


@cache
def _middle_mask(side: int) -> np.ndarray:
    return np.pad(np.full((side // 2, side // 2), 0xFFFFFF, np.uint32), side // 4)


def standardise(crops: np.ndarray, bgr: bool = False) -> np.ndarray:
    """Square, warped patches as 7-bit red, green and blue, in place."""
    _standardise(crops, bgr, _middle_mask(crops.shape[1]))
    return crops
