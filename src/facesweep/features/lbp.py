"""Local binary patterns: which of the eight outer cells of a 3×3 grid are at least as bright as the middle one."""

import numpy as np

from facesweep.features.sums import CORNER_SLOTS
from facesweep.features.tables import SUMS
from facesweep.simd import LANES, Vector, inline, item, load, select


def grid_corners(cells: np.ndarray) -> np.ndarray:
    """The 16 corners, row by row, of each grid whose top-left cell is x, y, width, height."""
    rows, columns = np.divmod(np.arange(16), 4)
    xs, ys = cells[:, :1] + columns * cells[:, 2:3], cells[:, 1:2] + rows * cells[:, 3:]
    return np.stack([np.full_like(xs, SUMS), xs, ys], -1)


@inline
def _row_sums(tables: np.ndarray, origin: int, offsets: np.ndarray, first: int) -> tuple[Vector, Vector, Vector]:
    """All that lies above each of three cells' edges on one line of the grid."""
    a, b = load(tables, origin + item(offsets, first), LANES), load(tables, origin + item(offsets, first + 1), LANES)
    c = load(tables, origin + item(offsets, first + 2), LANES)
    return b - a, c - b, load(tables, origin + item(offsets, first + 3), LANES) - c


@inline
def pattern_in_subset(tables: np.ndarray, origin: int, offsets: np.ndarray, subsets: np.ndarray, node: int) -> Vector:
    """Whether each window's pattern, read clockwise from the top left, is in a node's set of 256 bits."""
    top = _row_sums(tables, origin, offsets, node * CORNER_SLOTS)
    upper = _row_sums(tables, origin, offsets, node * CORNER_SLOTS + 4)
    lower = _row_sums(tables, origin, offsets, node * CORNER_SLOTS + 8)
    bottom = _row_sums(tables, origin, offsets, node * CORNER_SLOTS + 12)
    middle = lower[1] - upper[1]
    # The top three cells choose the word, and the other five the bit.
    fours, twos, ones = upper[0] - top[0] >= middle, upper[1] - top[1] >= middle, upper[2] - top[2] >= middle
    first = 8 * node
    low = select(
        twos,
        select(ones, item(subsets, first + 3), item(subsets, first + 2)),
        select(ones, item(subsets, first + 1), item(subsets, first)),
    )
    high = select(
        twos,
        select(ones, item(subsets, first + 7), item(subsets, first + 6)),
        select(ones, item(subsets, first + 5), item(subsets, first + 4)),
    )
    word = select(fours, high, low)
    word = select(lower[2] - upper[2] >= middle, word >> 16, word)
    word = select(bottom[2] - lower[2] >= middle, word >> 8, word)
    word = select(bottom[1] - lower[1] >= middle, word >> 4, word)
    word = select(bottom[0] - lower[0] >= middle, word >> 2, word)
    word = select(lower[0] - upper[0] >= middle, word >> 1, word)
    return (word & 1) == 1
