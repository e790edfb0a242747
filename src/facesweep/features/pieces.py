"""Cutting areas into pieces whose sums fit 16 bits, so that any feature can be read from the narrow table.

An area lies between two edges, and each edge runs down one plane. Its corners are (..., 4, 3): plane, x and y.
"""

import numpy as np

from facesweep.features.tables import FALLING, PLANES, RISING, SQUARES, TILTED

_PIECE_PIXELS = 257
"""So many white pixels fit a uint16."""
_SLOPES = np.zeros(PLANES, int)
_SLOPES[[RISING, FALLING, TILTED]] = -1, 1, 1


def _edges(areas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The top left, top right, bottom left and bottom right corners, each as rows of planes, xs and ys."""
    first, second, third, last = areas.reshape(-1, 4, 3).transpose(1, 2, 0).astype(np.int32, order="C")
    starts_low = first[2] > last[2]  # as a triangle does
    return np.where(starts_low, last, first), second, third, np.where(starts_low, first, last)


def are_whole(areas: np.ndarray) -> np.ndarray:
    """Whether each is a rectangle, upright or tilted, or a trapezoid or triangle with a level top."""
    top_left, top_right, bottom_left, bottom_right = _edges(areas)
    rows, across = bottom_left[2] - top_left[2], top_right - top_left
    is_whole = (rows >= 0) & (top_left[0] != SQUARES) & (top_right[0] != SQUARES)
    for top, bottom in ((top_left, bottom_left), (top_right, bottom_right)):
        is_whole &= (
            (bottom[0] == top[0]) & (bottom[1] == top[1] + _SLOPES[top[0]] * rows) & (bottom[2] == top[2] + rows)
        )
    is_tilted = (across[0] == 0) & (across[2] == -across[1]) & (across[2] >= 0)
    is_level = (top_right[0] != TILTED) & (across[2] == 0) & (across[1] >= 0) & (bottom_right[1] >= bottom_left[1])
    return (is_whole & np.where(top_left[0] == TILTED, is_tilted, is_level)).reshape(areas.shape[:-2])


def cut_up(areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners of whole areas' pieces, area after area, and how many each has."""
    top_left, top_right, bottom_left, bottom_right = _edges(areas)
    # One step along a tilted rectangle's shorter side could be too much for a piece.
    turned = top_right[2] > bottom_left[2]
    top_right, bottom_left = np.where(turned, bottom_left, top_right), np.where(turned, top_right, bottom_left)
    steps = bottom_left[2] - top_left[2]
    widest = np.abs([top_right - top_left, bottom_right - bottom_left])[:, 1:].sum(1).max(0)
    each = _PIECE_PIXELS // np.maximum(widest, 1)
    counts = -(-steps // each)
    area = np.arange(len(counts)).repeat(counts)
    start = (np.arange(len(area)) - (counts.cumsum() - counts)[area]) * each[area]
    corners = [
        top[:, area] + np.sign(bottom - top)[:, area] * step
        for step in (start, np.minimum(start + each[area], steps[area]))
        for top, bottom in ((top_left, bottom_left), (top_right, bottom_right))
    ]
    return np.transpose(corners, (2, 0, 1)).astype(np.int16), counts.reshape(areas.shape[:-2])
