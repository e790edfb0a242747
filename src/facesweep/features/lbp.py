"""Local binary patterns: which of the eight outer cells of a 3×3 grid are at least as bright as the middle one."""

import numpy as np

from facesweep.features.sums import NARROW_PIXELS
from facesweep.features.tables import SUMS, WINDOWS
from facesweep.simd import BYTE_LANES, Vector, inline, item, load, look_up, reinterpret, select, tile

_BITS = np.tile(1 << np.arange(8), 2).astype(np.uint8)


def grid_corners(cells: np.ndarray) -> np.ndarray:
    """The 16 corners, row by row, of each grid whose top-left cell is x, y, width, height."""
    rows, columns = np.divmod(np.arange(16), 4)
    xs, ys = cells[:, :1] + columns * cells[:, 2:3], cells[:, 1:2] + rows * cells[:, 3:]
    return np.stack([np.full_like(xs, SUMS), xs, ys], -1)


def cells_fit_sixteen_bits(corners: np.ndarray) -> np.ndarray:
    cells = np.hstack([corners[:, 0, 1:], corners[:, 5, 1:] - corners[:, 0, 1:]]).astype(int)
    return (corners == grid_corners(cells)).all((1, 2)) & (np.abs(cells[:, 2] * cells[:, 3]) <= NARROW_PIXELS)


@inline
def _row_sums(tables: np.ndarray, origin: int, offsets: np.ndarray, first: int) -> tuple[Vector, Vector, Vector]:
    """All that lies above each of three cells' edges on one line of the grid."""
    a, b = (
        load(tables, origin + item(offsets, first), WINDOWS),
        load(tables, origin + item(offsets, first + 1), WINDOWS),
    )
    c = load(tables, origin + item(offsets, first + 2), WINDOWS)
    return b - a, c - b, load(tables, origin + item(offsets, first + 3), WINDOWS) - c


@inline
def _unless_darker(cell: Vector, middle: Vector, bit: int) -> Vector:
    return select(cell < middle, np.int16(0), np.int16(bit))


@inline
def _byte_at(table: np.ndarray, first: int, indices: Vector) -> Vector:
    """In the low half of each lane."""
    return reinterpret(look_up(tile(load(table, first, 16), BYTE_LANES), reinterpret(indices, np.uint8)), np.int16)


@inline
def pattern_in_subset(
    tables: np.ndarray, origin: int, offsets: np.ndarray, first: int, subsets: np.ndarray, node: int
) -> Vector:
    """Whether each window's pattern, read clockwise from the top left, is in a node's set of 32 bytes."""
    top, upper = _row_sums(tables, origin, offsets, first), _row_sums(tables, origin, offsets, first + 4)
    lower, bottom = _row_sums(tables, origin, offsets, first + 8), _row_sums(tables, origin, offsets, first + 12)
    middle = lower[1] - upper[1]
    # The first cell chooses the set's half, the next four the byte, and the last three the bit.
    byte = _unless_darker(upper[1] - top[1], middle, 8) | _unless_darker(upper[2] - top[2], middle, 4)
    byte |= _unless_darker(lower[2] - upper[2], middle, 2) | _unless_darker(bottom[2] - lower[2], middle, 1)
    bit = _unless_darker(bottom[1] - lower[1], middle, 4) | _unless_darker(bottom[0] - lower[0], middle, 2)
    bit |= _unless_darker(lower[0] - upper[0], middle, 1)
    members = select(
        upper[0] - top[0] < middle, _byte_at(subsets, 32 * node, byte), _byte_at(subsets, 32 * node + 16, byte)
    )
    return (members & _byte_at(_BITS, 0, bit) & 255) > 0
