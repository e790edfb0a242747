"""Colour to grey."""

import numpy as np

from facesweep.simd import SHORT_LANES, convert, every, kernel, load, read_only, store
from facesweep.threads import map_threads, spans

# ITU-R BT.601 in 15 bits, as OpenCV has them.
_RED, _BLUE, _THIRD, _WHOLE = 9798, 3735, 10923, 32768
_COLOUR_LANES = 3 * SHORT_LANES


@kernel
def _weigh_channels(colour: np.ndarray, first_weight: int, last_weight: int, grey: np.ndarray) -> None:
    green_weight = _WHOLE - first_weight - last_weight
    whole = grey.size - grey.size % SHORT_LANES
    for pixel in range(0, whole, SHORT_LANES):
        values = load(colour, 3 * pixel, _COLOUR_LANES)
        weighted = (
            convert(every(values, 3, 0), np.uint32) * np.uint16(first_weight)
            + convert(every(values, 3, 1), np.uint32) * np.uint16(green_weight)
            + convert(every(values, 3, 2), np.uint32) * np.uint16(last_weight)
        )
        store(grey, pixel, convert((weighted + 16384) >> 15, np.uint8))
    for pixel in range(whole, grey.size):
        first, green, last = colour[pixel, 0], colour[pixel, 1], colour[pixel, 2]
        grey[pixel] = (first * first_weight + green * green_weight + last * last_weight + 16384) >> 15


def to_grey(pixels: np.ndarray, bgr: bool = False, threads: int = 1, mean: bool = False) -> np.ndarray:
    """The brightness of 8-bit (height, width, 3) pixels, or their channels' mean. Grey is returned as it is."""
    if pixels.ndim == 2:
        return pixels
    colour = read_only(pixels).reshape(-1, 3)
    grey = np.empty(len(colour), np.uint8)
    weights = (_THIRD, _THIRD) if mean else (_BLUE, _RED) if bgr else (_RED, _BLUE)
    map_threads(lambda span: _weigh_channels(colour[span], *weights, grey[span]), spans(len(grey), 1 << 20), threads)
    return grey.reshape(pixels.shape[:2])
