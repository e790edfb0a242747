"""Integral images as textbooks define them, made by the kernel that the scans use."""

import numpy as np
from numpy.typing import ArrayLike

from facesweep.features.tables import FALLING, RISING, SQUARES, SUMS, integrate, make_layout
from facesweep.simd import padded_copy

# The kernel's sums have 32 bits, so rows are integrated in strips that cannot overflow.
_STRIP_PIXELS = (1 << 32) // 255**2


def _as_grey(image: ArrayLike) -> np.ndarray:
    pixels = np.asarray(image)
    if pixels.ndim != 2 or not pixels.size or (pixels != pixels.astype(np.uint8)).any():
        raise ValueError("expected a two-dimensional image of whole numbers from 0 to 255")
    if pixels.shape[1] > _STRIP_PIXELS:
        raise ValueError(f"the image is {pixels.shape[1]} pixels wide; the limit is {_STRIP_PIXELS}")
    return pixels.astype(np.uint8)


def _plane(pixels: np.ndarray, plane: int) -> np.ndarray:
    """One of the scan's tables, with its leading row and column of zeros."""
    height, width = pixels.shape
    layout = make_layout(1 << plane, 1, width)
    table = integrate(padded_copy(pixels), layout).wide.reshape(height + 1, -1)
    return table[:, : width + 1].view(np.uint32).astype(np.int64)


def integral_image(image: ArrayLike, squared: bool = False) -> np.ndarray:
    """The sum of the pixels, or of their squares, above and left of each pixel, itself included.

    >>> integral_image([[1, 2], [3, 4]]).tolist()
    [[1, 3], [4, 10]]
    """
    pixels = _as_grey(image)
    result = np.zeros((len(pixels) + 1, pixels.shape[1]), np.int64)
    rows = _STRIP_PIXELS // pixels.shape[1]
    for top in range(0, len(pixels), rows):
        strip = _plane(pixels[top : top + rows], SQUARES if squared else SUMS)
        result[top + 1 : top + len(strip)] = result[top] + strip[1:, 1:]
    return result[1:]


def rectangle_sum(integral: np.ndarray, x: ArrayLike, y: ArrayLike, width: ArrayLike, height: ArrayLike) -> np.ndarray:
    """The sum of the pixels in a rectangle, or in arrays of them, from four look-ups. Positions count from 0.

    >>> int(rectangle_sum(integral_image([[1, 2], [3, 4]]), 1, 0, 1, 2))
    6
    """
    left, top, right, bottom = np.broadcast_arrays(x, y, np.add(x, width), np.add(y, height))
    rows, columns = integral.shape
    if ((left < 0) | (top < 0) | (right < left) | (bottom < top) | (right > columns) | (bottom > rows)).any():
        raise ValueError(f"a rectangle lies outside the {columns}×{rows} image")

    def before(column: np.ndarray, row: np.ndarray) -> np.ndarray:
        return np.where((column > 0) & (row > 0), integral[row - 1, column - 1], 0)

    return before(right, bottom) - before(left, bottom) - before(right, top) + before(left, top)


def triangle_integral_images(image: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """T1 and T2: at each pixel, the sum of the triangle that stands on it and opens up to the right, or to the left.

    >>> [table.tolist() for table in triangle_integral_images([[1, 2], [3, 4]])]
    [[[1, 2], [6, 6]], [[1, 2], [4, 7]]]
    """
    pixels = _as_grey(image)
    height, width = pixels.shape
    padded = np.pad(pixels, ((0, 0), (0, height)))  # so that the rising diagonals cross zeros
    sums, rising, falling = (_plane(padded, plane)[1:, : width + 1] for plane in (SUMS, RISING, FALLING))
    return (rising - sums)[:, :-1] % (1 << 32), (sums - falling)[:, 1:] % (1 << 32)
