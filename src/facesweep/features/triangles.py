"""Generalised rectangle and triangle features: a whole rectangle minus twice its dark parts."""

import numpy as np

from facesweep.features.sums import AreaFeatures, rectangle_corners
from facesweep.features.tables import FALLING, RISING, SUMS

SIDE_COLUMNS, SIDE_ROWS, BAND_COLUMNS, BAND_ROWS, INNER_BOX, QUARTERS, UPPER_LEFT, UPPER_RIGHT = range(1, 9)
FEATURE = np.dtype([("kind", int), ("whole", int, 4), ("dark", int, 4)])
"""A kind from 1 to 8, and two rectangles of x, y, width, height.

For kind 6, `dark` is the first of two diagonal quarters. For kinds 7 and 8 it is the square whose upper left or
upper right half, diagonal included, is dark.
"""


def _span(side: int, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    ends = np.sort([random.integers(side - 1, size=count), random.integers(side - 1, size=count)], axis=0)
    starts = np.minimum(ends[0], side - 3)
    return starts, np.maximum(ends[1] + 2 - starts, 3)


def sample_features(width: int, height: int, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` random features of all eight kinds."""
    kinds = random.integers(1, 9, count)
    starts, sizes = np.stack([_span(width, count, random), _span(height, count, random)], -1)
    sizes -= sizes % 2 * (kinds == QUARTERS)[:, None]
    dark_starts, dark_sizes = np.zeros_like(starts), sizes.copy()
    for axis, (side, band) in enumerate([(SIDE_COLUMNS, BAND_COLUMNS), (SIDE_ROWS, BAND_ROWS)]):
        chosen = kinds == side
        whole = sizes[chosen, axis]
        dark_sizes[chosen, axis] = dark = random.integers((whole + 1) // 2, whole)
        dark_starts[chosen, axis] = (whole - dark) * random.integers(2, size=len(whole))
        chosen = (kinds == band) | (kinds == INNER_BOX)
        whole = sizes[chosen, axis]
        dark_sizes[chosen, axis] = dark = random.integers(1, whole - 1)
        dark_starts[chosen, axis] = random.integers(1, whole - dark)
    dark_sizes[kinds == QUARTERS] //= 2
    chosen = kinds >= UPPER_LEFT
    shorter = sizes[chosen].min(1)
    dark_sizes[chosen] = random.integers((shorter + 1) // 2, shorter + 1)[:, None]
    dark_starts[chosen] = random.integers(sizes[chosen] - dark_sizes[chosen] + 1)
    features = np.empty(count, FEATURE)
    features["kind"] = kinds
    features["whole"], features["dark"] = np.hstack([starts, sizes]), np.hstack([starts + dark_starts, dark_sizes])
    return features


def as_areas(features: np.ndarray, width: int, height: int) -> AreaFeatures:
    """The features of a window from which its mean has been taken, as that no longer cancels by itself."""
    kinds, whole, dark = features["kind"], features["whole"], features["dark"]
    is_quarters = (kinds == QUARTERS)[:, None]
    second_quarter = dark + np.hstack([dark[:, 2:], np.zeros_like(dark[:, 2:])])
    third = np.where(is_quarters, second_quarter, (0, 0, width, height))
    corners = rectangle_corners(np.stack([whole, dark, third], 1))
    x, y, side, _ = dark.T
    right, bottom = x + side, y + side
    triangles = {
        UPPER_LEFT: [(RISING, x, bottom), (RISING, right, y), (SUMS, x, bottom), (SUMS, x, y)],
        UPPER_RIGHT: [(SUMS, right, bottom), (SUMS, right, y), (FALLING, right, bottom), (FALLING, x, y)],
    }
    for kind, entries in triangles.items():
        every = np.stack([np.column_stack(np.broadcast_arrays(*entry)) for entry in entries], 1)
        corners[kinds == kind, 1] = every[kinds == kind]
    dark_areas = np.where(kinds >= UPPER_LEFT, side * (side + 1) // 2, dark[:, 2] * dark[:, 3])
    mean_weights = (2 * dark_areas - whole[:, 2] * whole[:, 3]) / (width * height)
    weights = np.where(is_quarters, (1, -2, -2), np.column_stack(np.broadcast_arrays(1, -2, mean_weights)))
    return AreaFeatures(corners.reshape(-1, 12, 3).astype(np.int16, order="C"), weights.astype(np.float32, order="C"))
