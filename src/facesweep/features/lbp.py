"""Local binary patterns: which of the eight outer cells of a 3×3 grid are at least as bright as the middle one."""

import numpy as np

from facesweep.features.sums import NARROW_PIXELS, sum_of_pieces
from facesweep.features.tables import SUMS, WINDOWS
from facesweep.simd import BYTE_LANES, Vector, inline, item, load, look_up, reinterpret, select, tile

_BITS = np.tile(1 << np.arange(8), 2).astype(np.uint8)


def grid_corners(cells: np.ndarray) -> np.ndarray:
    """The 16 corners, row by row, of each grid whose top-left cell is x, y, width, height."""
    rows, columns = np.divmod(np.arange(16), 4)
    xs, ys = cells[:, :1] + columns * cells[:, 2:3], cells[:, 1:2] + rows * cells[:, 3:]
    return np.stack([np.full_like(xs, SUMS), xs, ys], -1)


def _first_cells(corners: np.ndarray) -> np.ndarray:
    return np.hstack([corners[:, 0, 1:], corners[:, 5, 1:] - corners[:, 0, 1:]]).astype(int)


def are_grids(corners: np.ndarray) -> np.ndarray:
    cells = _first_cells(corners)
    return (corners == grid_corners(cells)).all((1, 2)) & (cells >= 0).all(1)


def cells_fit_sixteen_bits(corners: np.ndarray) -> np.ndarray:
    return _first_cells(corners)[:, 2:].prod(1) <= NARROW_PIXELS


def cell_areas(corners: np.ndarray) -> np.ndarray:
    """(grids, 9, 4, 3): the corners of each cell, row by row."""
    return corners[:, np.add.outer([0, 1, 2, 4, 5, 6, 8, 9, 10], [0, 1, 4, 5])]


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
def small_cells(tables: np.ndarray, origin: int, offsets: np.ndarray, first: int) -> tuple[Vector, ...]:
    """The sums of cells that fit sixteen bits, row by row, from their grid's corners."""
    a, b, c = _row_sums(tables, origin, offsets, first)
    d, e, f = _row_sums(tables, origin, offsets, first + 4)
    g, h, i = _row_sums(tables, origin, offsets, first + 8)
    j, k, m = _row_sums(tables, origin, offsets, first + 12)
    return d - a, e - b, f - c, g - d, h - e, i - f, j - g, k - h, m - i


@inline
def large_cells(tables: np.ndarray, origin: int, offsets: np.ndarray, first: int, end: int) -> tuple[Vector, ...]:
    """The same from their pieces, of which each has as many."""
    each = (end - first) // 9
    return (
        sum_of_pieces(tables, origin, offsets, first, first + each),
        sum_of_pieces(tables, origin, offsets, first + each, first + 2 * each),
        sum_of_pieces(tables, origin, offsets, first + 2 * each, first + 3 * each),
        sum_of_pieces(tables, origin, offsets, first + 3 * each, first + 4 * each),
        sum_of_pieces(tables, origin, offsets, first + 4 * each, first + 5 * each),
        sum_of_pieces(tables, origin, offsets, first + 5 * each, first + 6 * each),
        sum_of_pieces(tables, origin, offsets, first + 6 * each, first + 7 * each),
        sum_of_pieces(tables, origin, offsets, first + 7 * each, first + 8 * each),
        sum_of_pieces(tables, origin, offsets, first + 8 * each, end),
    )


@inline
def _unless_darker(cell: Vector, middle: Vector, bit: int) -> Vector:
    return select(cell < middle, np.int16(0), np.int16(bit))


@inline
def _byte_at(table: np.ndarray, first: int, indices: Vector) -> Vector:
    """In the low half of each lane."""
    return reinterpret(look_up(tile(load(table, first, 16), BYTE_LANES), reinterpret(indices, np.uint8)), np.int16)


@inline
def pattern_in_subset(cells: tuple[Vector, ...], subsets: np.ndarray, node: int) -> Vector:
    """Whether each window's pattern, read clockwise from the top left, is in a node's set of 32 bytes."""
    middle = cells[4]
    # The first cell chooses the set's half, the next four the byte, and the last three the bit.
    byte = _unless_darker(cells[1], middle, 8) | _unless_darker(cells[2], middle, 4)
    byte |= _unless_darker(cells[5], middle, 2) | _unless_darker(cells[8], middle, 1)
    bit = (
        _unless_darker(cells[7], middle, 4) | _unless_darker(cells[6], middle, 2) | _unless_darker(cells[3], middle, 1)
    )
    members = select(cells[0] < middle, _byte_at(subsets, 32 * node, byte), _byte_at(subsets, 32 * node + 16, byte))
    return (members & _byte_at(_BITS, 0, bit) & 255) > 0
