"""Integral images, laid out so that one load reads the same corner of neighbouring windows.

With R(x, y) the sum of row y's pixels left of x, the planes hold at (X, Y), summed over the rows y above Y:

    SUMS      R(X, y)                    rectangles
    SQUARES   the same, of squares       variance
    RISING    R(X + Y - y, y)            triangles with the right angle at the upper left
    FALLING   R(X - Y + y, y)            triangles with the right angle at the upper right
    TILTED    RISING(X - 1) - FALLING    rectangles turned by 45 degrees

Entries wrap, which differences survive as long as they fit. The wide table has 32 bits, enough for any window. The
narrow one has 16, enough for most features, and a register holds twice as many of them.
"""

from typing import NamedTuple

import numpy as np

from facesweep.simd import (
    LANES,
    SHORT_LANES,
    Scratch,
    Vector,
    convert,
    count_bits,
    every,
    inline,
    kernel,
    last_lane,
    load,
    running_sum,
    splat,
    store,
    transpose,
)

SUMS, SQUARES, RISING, FALLING, TILTED = range(5)
PLANES = 5
WINDOWS = SHORT_LANES
"""How many are evaluated at once."""
PACKED_RUN = 8

_wide, _narrow = Scratch(np.int32), Scratch(np.int16)
_running_rows = Scratch(np.int32)


class Layout(NamedTuple):
    """Where the entries lie. At stride 2 a row holds its even columns, then its odd ones."""

    planes: int
    """A bit for each plane that is present. The planes of one row lie side by side."""
    stride: int
    phase_pitch: int
    row_pitch: int


class Tables(NamedTuple):
    """In one layout. The narrow one leaves out the squares."""

    wide: np.ndarray
    narrow: np.ndarray


def make_layout(planes: int, stride: int, width: int, multiple: int = LANES) -> Layout:
    phase_pitch = (width // stride + multiple) // multiple * multiple
    row_pitch = planes.bit_count() * stride * phase_pitch
    # An odd number of cache lines keeps a window's rows from competing for one cache set.
    return Layout(planes, stride, phase_pitch, row_pitch + 32 * (row_pitch % 64 == 0))


@inline
def entry_offset(layout: Layout, plane: int, x: int, y: int) -> int:
    slot, odd = count_bits(layout.planes & ((1 << plane) - 1)), layout.stride - 1
    return y * layout.row_pitch + (slot * layout.stride + (x & odd)) * layout.phase_pitch + (x >> odd)


@inline
def _store_entries(tables: Tables, plane: int, index: int, entries: Vector) -> None:
    store(tables.wide, index, entries)
    if plane != SQUARES:
        store(tables.narrow, index, convert(entries, np.int16))


@inline
def _store_row(tables: Tables, layout: Layout, plane: int, y: int, row: np.ndarray, first: int) -> None:
    if not layout.planes >> plane & 1:
        return
    start = entry_offset(layout, plane, 0, y)
    for x in range(0, layout.phase_pitch, LANES):
        if layout.stride == 1:
            _store_entries(tables, plane, start + x, load(row, first + x, LANES))
        else:
            both = load(row, first + 2 * x, SHORT_LANES)
            _store_entries(tables, plane, start + x, every(both, 2, 0))
            _store_entries(tables, plane, start + layout.phase_pitch + x, every(both, 2, 1))


@kernel
def _integrate(pixels: np.ndarray, layout: Layout, rows: np.ndarray, tables: Tables) -> None:
    rows.reshape(-1)[:] = 0
    height, width = pixels.shape
    columns = layout.stride * layout.phase_pitch
    has_diagonals = layout.planes >> RISING != 0
    sums, squares, rising, falling, tilted = rows[SUMS], rows[SQUARES], rows[RISING], rows[FALLING], rows[TILTED]
    for y in range(height + 1):
        # The diagonal sums stay in place while the row slides along them.
        rising_start, falling_start = y + 1, height - y
        if layout.planes >> TILTED:
            for x in range(0, columns, LANES):
                store(tilted, x, load(rising, rising_start - 1 + x, LANES) - load(falling, falling_start + x, LANES))
        for plane in range(PLANES):
            first = rising_start if plane == RISING else falling_start if plane == FALLING else 0
            _store_row(tables, layout, plane, y, rows[plane], first)
        if y == height:
            break
        sum_so_far = square_so_far = splat(np.int32(0), LANES)
        for x in range(0, width + 1, LANES):
            values = convert(load(pixels, y * width + x, LANES), np.int32)
            running = running_sum(values)
            before = running - values + sum_so_far
            sum_so_far += last_lane(running)
            store(sums, x, load(sums, x, LANES) + before)
            if layout.planes >> SQUARES & 1:
                values *= values
                running = running_sum(values)
                store(squares, x, load(squares, x, LANES) + running - values + square_so_far)
                square_so_far += last_lane(running)
            if has_diagonals:
                store(rising, rising_start + x, load(rising, rising_start + x, LANES) + before)
                store(falling, falling_start + x, load(falling, falling_start + x, LANES) + before)


def integrate(pixels: np.ndarray, layout: Layout) -> Tables:
    """The tables of padded grey pixels, valid until this thread's next call."""
    height = len(pixels)
    diagonal_travel = height + LANES - height % LANES if layout.planes >> RISING else 0
    rows = _running_rows(PLANES, layout.stride * layout.phase_pitch + diagonal_travel + LANES)
    tables = Tables(_wide((height + 1) * layout.row_pitch), _narrow((height + 1) * layout.row_pitch))
    _integrate(pixels, layout, rows, tables)
    return tables


@inline
def pack_windows(
    tables: np.ndarray,
    layout: Layout,
    origins: np.ndarray,
    first: int,
    height: int,
    packed: np.ndarray,
    packed_layout: Layout,
) -> None:
    """Copy the tables of the windows at `origins[first:]` so that each has a lane, wherever they lie in the image."""
    for plane in range(PLANES):
        if packed_layout.planes >> plane & 1:
            for phase in range(layout.stride):
                source, target = entry_offset(layout, plane, phase, 0), entry_offset(packed_layout, plane, phase, 0)
                for _ in range(height + 1):
                    for x in range(0, packed_layout.phase_pitch, 16 // packed.itemsize):
                        transpose(tables, source + x, origins, first, packed, (target + x) * WINDOWS, WINDOWS, WINDOWS)
                    source, target = source + layout.row_pitch, target + packed_layout.row_pitch


@kernel
def locate_corners(corners: np.ndarray, layout: Layout, spacing: int, offsets: np.ndarray) -> None:
    """Fill `offsets` from as many rows of (plane, x, y) corners."""
    for feature in range(len(offsets)):
        for corner in range(corners.shape[1]):
            plane, x, y = corners[feature, corner, 0], corners[feature, corner, 1], corners[feature, corner, 2]
            offsets[feature, corner] = spacing * entry_offset(layout, plane, x, y)
