"""Halving an image by averaging squares of four pixels."""

import numpy as np

from facesweep.simd import BYTE_LANES, SHORT_LANES, convert, every, kernel, load, read_only, store, triples
from facesweep.threads import map_threads, spans

_COLOUR_LANES = 3 * SHORT_LANES


@kernel
def _halve_rows(source: np.ndarray, first_row: int, target: np.ndarray) -> None:
    source_height, source_width, channels = source.shape
    run = SHORT_LANES if channels == 1 else SHORT_LANES // 2
    whole = source_width // 2 // run * run
    for y in range(len(target)):
        top = 2 * (first_row + y)
        upper, lower, result = source[top], source[min(top + 1, source_height - 1)], target[y]
        for x in range(0, whole, run):
            if channels == 1:
                greys = convert(load(upper, 2 * x, BYTE_LANES), np.uint16)
                greys += convert(load(lower, 2 * x, BYTE_LANES), np.uint16)
                store(result, x, convert((every(greys, 2, 0) + every(greys, 2, 1) + 2) >> 2, np.uint8))
            else:
                colours = convert(load(upper, 6 * x, _COLOUR_LANES), np.uint16)
                colours += convert(load(lower, 6 * x, _COLOUR_LANES), np.uint16)
                store(result, 3 * x, convert((triples(colours, 0) + triples(colours, 1) + 2) >> 2, np.uint8))
        for x in range(whole, len(result)):
            left, right = 2 * x, min(2 * x + 1, source_width - 1)
            for channel in range(channels):
                square = upper[left, channel] + upper[right, channel] + lower[left, channel] + lower[right, channel]
                result[x, channel] = (square + 2) >> 2


def halve(pixels: np.ndarray, threads: int = 1) -> np.ndarray:
    """A read-only grey or colour image of half the size. An odd last row or column is kept."""
    source = read_only(pixels.reshape(*pixels.shape[:2], -1))
    height, width, channels = source.shape
    target = np.empty(((height + 1) // 2, (width + 1) // 2, channels), np.uint8)
    bands = spans(len(target), 1 + (1 << 19) // width)
    map_threads(lambda band: _halve_rows(source, band.start, target[band]), bands, threads)
    return read_only(target.reshape(target.shape[:2] + pixels.shape[2:]))
