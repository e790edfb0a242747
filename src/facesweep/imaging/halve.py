"""Halving an image again and again, by averaging squares of four pixels."""

from functools import lru_cache

import numpy as np

from facesweep.simd import (
    BYTE_LANES,
    SHORT_LANES,
    convert,
    every,
    inline,
    item,
    kernel,
    load,
    read_only,
    store,
    triples,
)
from facesweep.threads import map_threads, spans

START, HEIGHT, WIDTH, CHANNELS = range(4)
"""The columns of a layout, which has a row for each octave."""
_SMALLEST_SIDE = 8  # what the sampling kernels need
_COLOUR_LANES = 3 * SHORT_LANES
_PIXELS_PER_JOB = 1 << 19


@inline
def _halve_row(source: np.ndarray, upper: int, lower: int, width: int, channels: int, row: np.ndarray) -> None:
    run, pairs = SHORT_LANES if channels == 1 else SHORT_LANES // 2, width // 2
    in_vectors = pairs if pairs >= run else 0
    for first in range(0, in_vectors, run):
        x = min(first, pairs - run)
        if channels == 1:
            greys = convert(load(source, upper + 2 * x, BYTE_LANES), np.uint16)
            greys += convert(load(source, lower + 2 * x, BYTE_LANES), np.uint16)
            store(row, x, convert((every(greys, 2, 0) + every(greys, 2, 1) + 2) >> 2, np.uint8))
        else:
            colours = convert(load(source, upper + 6 * x, _COLOUR_LANES), np.uint16)
            colours += convert(load(source, lower + 6 * x, _COLOUR_LANES), np.uint16)
            store(row, 3 * x, convert((triples(colours, 0) + triples(colours, 1) + 2) >> 2, np.uint8))
    for x in range(in_vectors, (width + 1) // 2):
        for channel in range(channels):
            left, right = 2 * x * channels + channel, min(2 * x + 1, width - 1) * channels + channel
            square = item(source, upper + left) + item(source, upper + right)
            row[x * channels + channel] = (square + item(source, lower + left) + item(source, lower + right) + 2) >> 2


@kernel
def _halve(
    image: np.ndarray,
    halvings: np.ndarray,
    layout: np.ndarray,
    octaves: tuple[int, int],
    rows: tuple[int, int],
    target: np.ndarray,
) -> None:
    """Fill a range of rows in a range of octaves. `halvings` is the target, read-only as the image is."""
    for octave in range(octaves[0], octaves[1]):
        source, larger, smaller = image if octave == 1 else halvings, layout[octave - 1], layout[octave]
        pitch = larger[WIDTH] * larger[CHANNELS]
        for y in range(rows[0], min(rows[1], smaller[HEIGHT])):
            upper, lower = larger[START] + 2 * y * pitch, larger[START] + min(2 * y + 1, larger[HEIGHT] - 1) * pitch
            row = target[smaller[START] + y * smaller[WIDTH] * smaller[CHANNELS] :]
            _halve_row(source, upper, lower, larger[WIDTH], larger[CHANNELS], row)


@lru_cache(256)
def _lay_out(height: int, width: int, channels: int = 1) -> tuple[np.ndarray, int]:
    """The layout, and the bytes of all halvings. An odd last row or column is kept."""
    rows, size = [(0, height, width, channels)], 0
    while min(height, width) >= 2 * _SMALLEST_SIDE:
        height, width = (height + 1) // 2, (width + 1) // 2
        rows.append((size, height, width, channels))
        size += height * width * channels
    return np.array(rows, np.int64), size


class Halvings:
    """A grey or colour image, which is octave 0, and its halvings, which lie end to end for one kernel to read."""

    def __init__(self, pixels: np.ndarray, threads: int = 1) -> None:
        if min(pixels.shape[:2]) < _SMALLEST_SIDE:
            missing = [(0, max(0, _SMALLEST_SIDE - side)) for side in pixels.shape[:2]]
            pixels = np.pad(pixels, missing + [(0, 0)] * (pixels.ndim - 2), "edge")
        self.layout, size = _lay_out(*pixels.shape)
        self.image, target = read_only(pixels), np.empty(size, np.uint8)
        self.arrays = self.image.reshape(-1), read_only(target), self.layout
        height, width = pixels.shape[:2]
        shared = 1 if threads > 1 and height * width > 4 * _PIXELS_PER_JOB and size else 0
        if shared:
            bands = spans((height + 1) // 2, 1 + _PIXELS_PER_JOB // width)
            map_threads(lambda band: _halve(*self.arrays, (1, 2), (band.start, band.stop), target), bands, threads)
        _halve(*self.arrays, (1 + shared, len(self.layout)), (0, height), target)

    def octave(self, number: int) -> np.ndarray:
        start, height, width, channels = self.layout[number].tolist()
        pixels = self.arrays[number > 0][start : start + height * width * channels]
        return pixels.reshape(height, width, *self.image.shape[2:])
