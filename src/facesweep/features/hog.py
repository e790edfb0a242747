"""Histograms of oriented gradients, in Felzenszwalb's 31 channels.

Each pixel's gradient votes for one of 18 directions, shared bilinearly among the four nearest cells. A cell is then
normalised by each of the four 2×2 blocks that it is in, and clipped. Its channels are the mean over those blocks of 18
directions and of 9 directions without sign, then each block's sum over the directions.
"""

import numpy as np

from facesweep.simd import (
    LANES,
    Scratch,
    Vector,
    convert,
    inline,
    item,
    kernel,
    lane_numbers,
    load,
    minimum,
    padded_copy,
    select,
    splat,
    square_root,
    store,
    total,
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
_COSINES = np.cos(np.arange(UNSIGNED) * np.pi / UNSIGNED).astype(np.float32)
_SINES = np.sin(np.arange(UNSIGNED) * np.pi / UNSIGNED).astype(np.float32)
_histograms, _energies, _magnitudes = (Scratch(np.float32) for _ in range(3))
_directions, _features = Scratch(np.int32), Scratch(np.uint8)


def window_side(cells: int, cell_size: int) -> int:
    """The pixels on which a row of cells depends: their own, their neighbours' and the gradient's."""
    return (cells + 3) * cell_size + 2


def cells_in(pixels: int, cell_size: int) -> int:
    return (pixels - 2) // cell_size - 3


@inline
def _pixels_at(pixels: np.ndarray, index: int) -> Vector:
    return convert(convert(load(pixels, index, LANES), np.int32), np.float32)


@inline
def _gradients(pixels: np.ndarray, y: int, magnitudes: np.ndarray, directions: np.ndarray) -> None:
    width = pixels.shape[1]
    for x in range(0, width - 2, LANES):
        centre = (y + 1) * width + x + 1
        across = _pixels_at(pixels, centre + 1) - _pixels_at(pixels, centre - 1)
        down = _pixels_at(pixels, centre + width) - _pixels_at(pixels, centre - width)
        best, direction = splat(np.float32(0), LANES), splat(np.int32(0), LANES)
        for unsigned in range(UNSIGNED):
            along = across * _COSINES[unsigned] + down * _SINES[unsigned]
            size = select(along < 0, 0 - along, along)
            signed = select(along < 0, np.int32(unsigned + UNSIGNED), np.int32(unsigned))
            best, direction = select(size > best, size, best), select(size > best, signed, direction)
        store(magnitudes, x, square_root(across * across + down * down))
        store(directions, x, direction)


@kernel
def _vote(
    pixels: np.ndarray, size: int, magnitudes: np.ndarray, directions: np.ndarray, histograms: np.ndarray
) -> None:
    """The outermost cells of `histograms` get only some of their votes."""
    rows, columns, _ = histograms.shape
    flat = histograms.reshape(-1)
    flat[:] = 0
    for y in range((rows - 1) * size):
        _gradients(pixels, y, magnitudes, directions)
        lower_share = np.float32((y % size + 0.5) / size)
        upper, lower = flat[y // size * columns * DEPTH :], flat[(y // size + 1) * columns * DEPTH :]
        # Running across the cells keeps one vote from waiting for the last, which often has the same direction.
        for inset in range(size):
            right_share = np.float32((inset + 0.5) / size)
            for column in range(columns - 1):
                vote = item(magnitudes, column * size + inset)
                left = np.uint64(column * DEPTH + item(directions, column * size + inset))
                right, right_vote = left + np.uint64(DEPTH), vote * right_share
                left_vote = vote - right_vote
                upper[left] += left_vote - left_vote * lower_share
                upper[right] += right_vote - right_vote * lower_share
                lower[left] += left_vote * lower_share
                lower[right] += right_vote * lower_share


@kernel
def _normalise(histograms: np.ndarray, epsilon: float, energies: np.ndarray, features: np.ndarray) -> None:
    rows, columns, _ = histograms.shape
    flat, lanes = histograms.reshape(-1), lane_numbers(DEPTH)
    for cell in range(rows * columns):
        start = cell * DEPTH
        unsigned = load(histograms, start, DEPTH) + load(histograms, start + UNSIGNED, DEPTH)
        energies[cell] = total(select(lanes < UNSIGNED, unsigned * unsigned, 0))
        for direction in range(UNSIGNED):
            flat[start + DIRECTIONS + direction] = flat[start + direction] + flat[start + UNSIGNED + direction]
    for cell in range((rows - 1) * columns - 1):  # each entry becomes the factor of the block below and right of it
        block = energies[cell] + energies[cell + 1] + energies[cell + columns] + energies[cell + columns + 1]
        energies[cell] = 1 / np.sqrt(block + np.float32(epsilon))
    for row in range(features.shape[0]):
        for column in range(features.shape[1]):
            cell = (row + 2) * columns + column + 2
            histogram, sums = load(histograms, cell * DEPTH, DEPTH), splat(np.float32(0), DEPTH)
            for block in range(4):
                clipped = minimum(histogram * item(energies, cell - (block & 1) - (block >> 1) * columns), CLIP)
                texture = TEXTURE_WEIGHT * total(select(lanes < DIRECTIONS, clipped, 0))
                sums = select(lanes == DIRECTIONS + UNSIGNED + block, texture, sums)
                sums += clipped * 0.5
            stored = convert(minimum(convert(sums * SCALE + 0.5, np.int32), 127), np.uint8)
            store(features, (row * features.shape[1] + column) * DEPTH, stored)


def compute_hog(pixels: np.ndarray, cell_size: int) -> np.ndarray:
    """uint8 (rows, columns, DEPTH) for padded grey pixels, valid until this thread's next call."""
    rows, columns = (cells_in(side, cell_size) for side in pixels.shape)
    histograms, features = _histograms(rows + 4, columns + 4, DEPTH), _features(rows, columns, DEPTH)
    _vote(pixels, cell_size, _magnitudes(pixels.shape[1]), _directions(pixels.shape[1]), histograms)
    _normalise(histograms, ENERGY_EPSILON * cell_size**4, _energies(histograms.size // DEPTH), features)
    return features


def describe(patches: np.ndarray, cell_size: int) -> np.ndarray:
    """(patches, rows, columns, DEPTH): what a scan finds in each window."""
    count, height, width = patches.shape
    rows, columns = cells_in(height, cell_size), cells_in(width, cell_size)
    pitch = -(-height // cell_size)  # in cells, between the patches of a stack
    described = np.empty((count, rows, columns, DEPTH), np.uint8)
    for span in spans(count, 64):
        stacked = padded_copy(np.pad(patches[span], ((0, 0), (0, pitch * cell_size - height), (0, 0))))
        features = compute_hog(stacked.reshape(-1, width), cell_size)
        described[span] = features[pitch * np.arange(len(stacked))[:, None] + np.arange(rows)]
    return described
