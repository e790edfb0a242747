"""Integral images, laid out so that one load reads the same corner of neighbouring windows.

With R(x, y) the sum of row y's pixels left of x, the planes hold at (X, Y), summed over the rows y above Y:

    SUMS      R(X, y)                    rectangles
    SQUARES   the same, of squares       variance
    RISING    R(X + Y - y, y)            triangles with the right angle at the upper left
    FALLING   R(X - Y + y, y)            triangles with the right angle at the upper right
    TILTED    RISING(X - 1) - FALLING    rectangles turned by 45 degrees

Entries wrap, which differences survive as long as they fit. The wide table has 32 bits, enough for any window. The
narrow one has 16, enough for a small area, and a register holds twice as many of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facesweep.simd import (
    LANES,
    SHORT_LANES,
    WIDE_RUN_BYTES,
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
    subroutine,
    transpose_wide,
)

SUMS, SQUARES, RISING, FALLING, TILTED = range(5)
PLANES = 5
WINDOWS = SHORT_LANES
"""How many are evaluated at once."""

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
    """In one layout. Each has a bit for every plane that is filled in."""

    wide: np.ndarray
    narrow: np.ndarray
    wide_planes: int
    narrow_planes: int
    running_rows: np.ndarray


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
def _store_entries(tables: Tables, plane: int, index: int, narrow_start: int, entries: Vector) -> None:
    if tables.wide_planes >> plane & 1:
        store(tables.wide, index, entries)
    if tables.narrow_planes >> plane & 1:
        store(tables.narrow, narrow_start + index, convert(entries, np.int16))


@inline
def _store_row(tables: Tables, layout: Layout, plane: int, y: int, width: int, first: int, narrow_start: int) -> None:
    if not layout.planes >> plane & 1:
        return
    start, row = entry_offset(layout, plane, 0, y), tables.running_rows[plane]
    for x in range(0, (width >> layout.stride - 1) + 1, LANES):
        if layout.stride == 1:
            _store_entries(tables, plane, start + x, narrow_start, load(row, first + x, LANES))
        else:
            both = load(row, first + 2 * x, SHORT_LANES)
            _store_entries(tables, plane, start + x, narrow_start, every(both, 2, 0))
            _store_entries(tables, plane, start + layout.phase_pitch + x, narrow_start, every(both, 2, 1))


@subroutine
def fill_tables(pixels: np.ndarray, height: int, width: int, layout: Layout, tables: Tables, narrow_start: int) -> None:
    """The wide table is filled from its start. The narrow one may hold several images, one below another."""
    rows = tables.running_rows
    rows.reshape(-1)[:] = 0
    has_diagonals = layout.planes >> RISING != 0
    sums, squares, rising, falling, tilted = rows[SUMS], rows[SQUARES], rows[RISING], rows[FALLING], rows[TILTED]
    for y in range(height + 1):
        # The diagonal sums stay in place while the row slides along them.
        rising_start, falling_start = y + 1, height - y
        if layout.planes >> TILTED:
            for x in range(0, width + 1, LANES):
                store(tilted, x, load(rising, rising_start - 1 + x, LANES) - load(falling, falling_start + x, LANES))
        for plane in range(PLANES):
            first = rising_start if plane == RISING else falling_start if plane == FALLING else 0
            _store_row(tables, layout, plane, y, width, first, narrow_start)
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


def empty_tables(layout: Layout, heights: Sequence[int], wide_planes: int, narrow_planes: int) -> Tables:
    """Room for images of these heights, valid until this thread's next call."""
    tallest = max(heights)
    diagonal_travel = tallest + LANES - tallest % LANES if layout.planes >> RISING else 0
    return Tables(
        _wide((tallest + 1) * layout.row_pitch),
        _narrow((sum(heights) + len(heights)) * layout.row_pitch),
        wide_planes,
        narrow_planes,
        _running_rows(PLANES, layout.stride * layout.phase_pitch + diagonal_travel + LANES),
    )


@kernel
def _integrate(pixels: np.ndarray, layout: Layout, tables: Tables) -> None:
    fill_tables(pixels, pixels.shape[0], pixels.shape[1], layout, tables, 0)


def integrate(pixels: np.ndarray, layout: Layout) -> Tables:
    """Both tables of padded grey pixels, valid until this thread's next call."""
    tables = empty_tables(layout, [len(pixels)], layout.planes, layout.planes & ~(1 << SQUARES))
    _integrate(pixels, layout, tables)
    return tables


def packed_size(layout: Layout, height: int) -> int:
    """The entries that `pack_windows` may write."""
    return ((height + 1) * layout.row_pitch + WIDE_RUN_BYTES) * WINDOWS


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
    """Copy the tables of the windows at `origins[first:]` so that each has a lane, wherever they lie in the image.

    A line's last run overshoots, so lines are written in order.
    """
    for y in range(height + 1):
        for plane in range(PLANES):
            if packed_layout.planes >> plane & 1:
                for phase in range(layout.stride):
                    source, target = entry_offset(layout, plane, phase, y), entry_offset(packed_layout, plane, phase, y)
                    for x in range(0, packed_layout.phase_pitch, WIDE_RUN_BYTES // packed.itemsize):
                        start = (target + x) * WINDOWS
                        transpose_wide(tables, source + x, origins, first, packed, start, WINDOWS, WINDOWS)


@kernel
def _locate_corners(corners: np.ndarray, layout: Layout, offsets: np.ndarray) -> None:
    for index in range(len(offsets)):
        offsets[index] = entry_offset(layout, corners[index, 0], corners[index, 1], corners[index, 2])


def corner_offsets(corners: np.ndarray, layout: Layout) -> np.ndarray:
    """Where each row of plane, x and y lies."""
    offsets = np.empty(len(corners), np.int32)
    _locate_corners(corners, layout, offsets)
    return offsets
