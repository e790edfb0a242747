"""Histograms of oriented gradients, in Felzenszwalb's 31 channels.

Each pixel's gradient votes for one of 18 directions, shared bilinearly among the four nearest cells. A cell is then
normalised by each of the four 2×2 blocks that it is in, and clipped. Its channels are the mean over those blocks of 18
directions and of 9 directions without sign, then each block's sum over the directions.
"""

from functools import cache

import numpy as np

from facesweep.simd import (
    LANES,
    SHORT_LANES,
    Scratch,
    Vector,
    convert,
    inline,
    item,
    kernel,
    load,
    maximum,
    minimum,
    padded_copy,
    reinterpret,
    select,
    splat,
    square_root,
    store,
)
from facesweep.threads import spans

DIRECTIONS = 18
UNSIGNED = DIRECTIONS // 2
DEPTH = 32
"""Bytes in a cell: 31 channels and a zero."""
SCALE = 300.0
"""Channels are stored as 7-bit integers, this many to the unit."""
CLIP = 0.2
ENERGY_EPSILON = 4.0
"""Added to a block's energy, in squared grey levels, so that noise in flat areas is not blown up."""
TEXTURE_WEIGHT = 0.125
WORDS = DEPTH // 4
_BOUNDARY_TANGENTS = np.tan(np.radians([10, 30, 50, 70])).astype(np.float32)
_histograms, _bands, _magnitudes = (Scratch(np.float32) for _ in range(3))
_targets, _features = Scratch(np.int32), Scratch(np.uint32)


def window_side(cells: int, cell_size: int) -> int:
    """The pixels on which a row of cells depends: their own, their neighbours' and the gradient's."""
    return (cells + 3) * cell_size + 2


def cells_in(pixels: int, cell_size: int) -> int:
    return (pixels - 2) // cell_size - 3


@inline
def _pixels_at(pixels: np.ndarray, index: int) -> Vector:
    return convert(convert(load(pixels, index, LANES), np.int32), np.float32)


@inline
def _gradients(pixels: np.ndarray, y: int, pitch: int, magnitudes: np.ndarray, targets: np.ndarray) -> None:
    """Each pixel's target is its direction times `pitch`."""
    width = pixels.shape[1]
    for x in range(0, width - 2, LANES):
        centre = (y + 1) * width + x + 1
        across = _pixels_at(pixels, centre + 1) - _pixels_at(pixels, centre - 1)
        down = _pixels_at(pixels, centre + width) - _pixels_at(pixels, centre - width)
        run, rise, direction = maximum(across, 0 - across), maximum(down, 0 - down), splat(np.int32(0), LANES)
        for boundary in range(len(_BOUNDARY_TANGENTS)):
            direction += select(rise > run * _BOUNDARY_TANGENTS[boundary], np.int32(1), np.int32(0))
        # From the first quadrant to its own. Straight up or down is a tie, which goes to the direction before it.
        direction = select(across * down < 0, UNSIGNED - direction, direction)
        direction += select((down < 0) | ((down == 0) & (across < 0)), np.int32(UNSIGNED), np.int32(0))
        store(magnitudes, x, square_root(across * across + down * down))
        store(targets, x, select(direction < DIRECTIONS, direction, 0) * pitch)


@cache
def _vote_shares(size: int) -> np.ndarray:
    """For each pixel of a cell: what goes to the upper left cell, the lower left, upper right and lower right."""
    after = (np.arange(size) + 0.5) / size
    shares = np.column_stack([1 - after, after])
    return np.einsum("yv,xh->yxhv", shares, shares).astype(np.float32, order="C")


@inline
def _vote(
    pixels: np.ndarray,
    shares: np.ndarray,
    rows: int,
    columns: int,
    workspace: tuple[np.ndarray, ...],
    histograms: np.ndarray,
) -> None:
    """Fill a plane for each direction, but for its last row. The outermost cells get only some of their votes.

    The band has the cells of two rows in turn, so that a pixel's four votes are neighbours and go in as one vector.
    """
    (magnitudes, targets, band), size = workspace, len(shares)
    band.reshape(-1)[:] = 0
    for row in range(rows - 1):
        for y in range(size):
            _gradients(pixels, row * size + y, band.shape[1], magnitudes, targets)
            # In this order no vote has to wait for the one before it.
            for parity in range(2):
                for x in range(size):
                    share = load(shares, 4 * (y * size + x), 4)
                    for column in range(parity, columns - 1, 2):
                        target = item(targets, column * size + x) + 2 * column
                        store(band, target, load(band, target, 4) + share * item(magnitudes, column * size + x))
        for direction in range(DIRECTIONS):
            for column in range(0, columns, LANES):
                pairs = reinterpret(load(band[direction], 2 * column, SHORT_LANES), np.uint64)
                store(histograms[direction], row * columns + column, reinterpret(convert(pairs, np.uint32), np.float32))
                store(band[direction], 2 * column, reinterpret(pairs >> 32, np.float32))


@inline
def _as_byte(values: Vector, channel: int) -> Vector:
    return reinterpret(convert(minimum(values + 0.5, 127), np.int32) << 8 * (channel % 4), np.uint32)


@inline
def _normalise(histograms: np.ndarray, rows: int, columns: int, epsilon: float, features: np.ndarray) -> None:
    """Planes are read as one long row. Those after the directions are for directions without sign, and energies."""
    energies = histograms[DIRECTIONS + UNSIGNED]
    for cell in range(0, (rows - 1) * columns, LANES):
        energy = splat(np.float32(0), LANES)
        for direction in range(UNSIGNED):
            unsigned = load(histograms[direction], cell, LANES) + load(histograms[UNSIGNED + direction], cell, LANES)
            store(histograms[DIRECTIONS + direction], cell, unsigned)
            energy += unsigned * unsigned
        store(energies, cell, energy)
    for cell in range(0, (rows - 2) * columns, LANES):  # each becomes the factor of the block below and right of it
        block = load(energies, cell, LANES) + load(energies, cell + 1, LANES)
        block += load(energies, cell + columns, LANES) + load(energies, cell + columns + 1, LANES)
        store(energies, cell, 1 / square_root(block + epsilon))
    for first in range(0, (rows - 4) * columns, LANES):
        cell, word = first + 2 * columns + 2, splat(np.uint32(0), LANES)
        below = load(energies, cell, LANES), load(energies, cell - 1, LANES)
        above = load(energies, cell - columns, LANES), load(energies, cell - columns - 1, LANES)
        first_sum = second_sum = third_sum = fourth_sum = splat(np.float32(0), LANES)
        for channel in range(DIRECTIONS + UNSIGNED):
            votes = load(histograms[channel], cell, LANES)
            a, b = minimum(votes * below[0], CLIP), minimum(votes * below[1], CLIP)
            c, d = minimum(votes * above[0], CLIP), minimum(votes * above[1], CLIP)
            if channel < DIRECTIONS:
                first_sum, second_sum, third_sum, fourth_sum = (
                    first_sum + a,
                    second_sum + b,
                    third_sum + c,
                    fourth_sum + d,
                )
            word |= _as_byte((a + b + c + d) * (SCALE / 2), channel)
            if channel % 4 == 3:
                store(features[channel // 4], first, word)
                word = splat(np.uint32(0), LANES)
        weight = TEXTURE_WEIGHT * SCALE
        store(features[WORDS - 2], first, word | _as_byte(first_sum * weight, 3))
        word = _as_byte(second_sum * weight, 0) | _as_byte(third_sum * weight, 1) | _as_byte(fourth_sum * weight, 2)
        store(features[WORDS - 1], first, word)


@kernel
def _compute(
    pixels: np.ndarray,
    shares: np.ndarray,
    rows: int,
    columns: int,
    workspace: tuple[np.ndarray, ...],
    histograms: np.ndarray,
    features: np.ndarray,
) -> None:
    _vote(pixels, shares, rows, columns, workspace, histograms)
    _normalise(histograms, rows, columns, ENERGY_EPSILON * len(shares) ** 4, features)


def compute_hog(pixels: np.ndarray, cell_size: int) -> tuple[np.ndarray, int]:
    """WORDS planes of four channels a cell, and the cells from one of their rows to the next.

    The pixels are grey and padded. The planes are valid until this thread's next call.
    """
    height, width = pixels.shape
    rows, columns = cells_in(height, cell_size) + 4, cells_in(width, cell_size) + 4
    plane = (rows * columns + 3 * 16) // 16 * 16 | 16  # an odd number of cache lines
    workspace = _magnitudes(width), _targets(width), _bands(DIRECTIONS, 2 * (columns + LANES))
    histograms, features = _histograms(DIRECTIONS + UNSIGNED + 1, plane), _features(WORDS, plane)
    _compute(pixels, _vote_shares(cell_size), rows, columns, workspace, histograms, features)
    return features, columns


def describe(patches: np.ndarray, cell_size: int) -> np.ndarray:
    """(patches, rows, columns, DEPTH): what a scan finds in each window."""
    count, height, width = patches.shape
    rows, columns = cells_in(height, cell_size), cells_in(width, cell_size)
    pitch = -(-height // cell_size)  # in cells, between the patches of a stack
    described = np.empty((count, rows, columns, DEPTH), np.uint8)
    for span in spans(count, 64):
        stacked = padded_copy(np.pad(patches[span], ((0, 0), (0, pitch * cell_size - height), (0, 0))))
        features, row_pitch = compute_hog(stacked.reshape(-1, width), cell_size)
        starts = row_pitch * (pitch * np.arange(len(stacked))[:, None] + np.arange(rows))
        described[span].view(np.uint32)[:] = features.T[starts[..., None] + np.arange(columns)]
    return described
