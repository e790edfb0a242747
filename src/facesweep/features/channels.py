"""Gradient channels: twelve 7-bit values for each cell of 2×2 pixels.

The first six are brightness, the size of the gradient in four directions, and the mean of those four. The other six
are the same, averaged with the cells to the right and below. Cells leave out a border of one pixel.
"""

import numpy as np

from facesweep.simd import BYTE_LANES, Vector, average, every, inline, kernel, load, maximum, minimum, store

CHANNELS = 12
FINE_CHANNELS = 6
CELL = 2
_PIXEL_LANES = 2 * BYTE_LANES


def cells_in(pixels: int) -> int:
    """The length of a plane's row or column. The last cell of an even number of pixels is not valid."""
    return (pixels + 1) // CELL


def valid_cells(pixels: int, channel: np.ndarray | int = 0) -> np.ndarray | int:
    """How many cells of a channel depend only on a window of that many pixels."""
    return (pixels - 2) // CELL - channel // FINE_CHANNELS


def plane_size(height: int, width: int) -> int:
    """An odd number of cache lines, with room for the vectors that run past the last row."""
    return (cells_in(height) * cells_in(width) + cells_in(width) + 3 * 64) // 64 * 64 | 64


@inline
def _columns(pixels: np.ndarray, start: int) -> tuple[Vector, Vector, Vector, Vector]:
    left, right = load(pixels, start, _PIXEL_LANES), load(pixels, start + 2, _PIXEL_LANES)
    return every(left, 2, 0), every(left, 2, 1), every(right, 2, 0), every(right, 2, 1)


@inline
def _distance(first: Vector, second: Vector) -> Vector:
    return maximum(first, second) - minimum(first, second)


@inline
def _mean(a: Vector, b: Vector, c: Vector, d: Vector) -> Vector:
    return average(average(a, b), average(c, d))


@inline
def _compressed(value: Vector, knee: int) -> Vector:
    """Roughly a square root: faint detail keeps its precision, and differences fit a signed byte."""
    return minimum(value, minimum((value >> 1) + knee, (value >> 2) + (3 * knee - 8)))


@kernel
def compute_channels(pixels: np.ndarray, planes: np.ndarray) -> None:
    """Fill padded (CHANNELS, plane_size) planes from padded grey pixels."""
    height, width = pixels.shape
    rows, columns, size = (height - 2) // CELL, (width + 1) // CELL, planes.shape[1]
    for row in range(rows):
        for column in range(0, columns, BYTE_LANES):
            start, cell = CELL * (row * width + column), row * columns + column
            # A cell is b1, b2, c1 and c2.
            a0, a1, a2, a3 = _columns(pixels, start)
            b0, b1, b2, b3 = _columns(pixels, start + width)
            c0, c1, c2, c3 = _columns(pixels, start + 2 * width)
            d0, d1, d2, d3 = _columns(pixels, start + 3 * width)
            across = _compressed(_mean(_distance(b0, b2), _distance(b1, b3), _distance(c0, c2), _distance(c1, c3)), 12)
            down = _compressed(_mean(_distance(a1, c1), _distance(a2, c2), _distance(b1, d1), _distance(b2, d2)), 12)
            falling = _compressed(_mean(_distance(a0, c2), _distance(a1, c3), _distance(b0, d2), _distance(b1, d3)), 12)
            rising = _compressed(_mean(_distance(a2, c0), _distance(a3, c1), _distance(b2, d0), _distance(b3, d1)), 12)
            store(planes, cell, _compressed(_mean(b1, b2, c1, c2), 24))
            store(planes, size + cell, across)
            store(planes, 2 * size + cell, down)
            store(planes, 3 * size + cell, falling)
            store(planes, 4 * size + cell, rising)
            store(planes, 5 * size + cell, _mean(across, down, falling, rising))
    for channel in range(FINE_CHANNELS):
        for cell in range(channel * size, channel * size + rows * columns, BYTE_LANES):
            upper = load(planes, cell, BYTE_LANES), load(planes, cell + 1, BYTE_LANES)
            lower = load(planes, cell + columns, BYTE_LANES), load(planes, cell + columns + 1, BYTE_LANES)
            store(planes, cell + FINE_CHANNELS * size, _mean(upper[0], upper[1], lower[0], lower[1]))
