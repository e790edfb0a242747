"""Features that weigh up to three areas of a window, each a sum of four table entries with signs + − − +."""

from typing import NamedTuple

import numpy as np

from facesweep.features.tables import (
    SQUARES,
    SUMS,
    TILTED,
    WINDOWS,
    Layout,
    Tables,
    corner_offsets,
    entry_offset,
    integrate,
    make_layout,
    pack_windows,
    packed_size,
)
from facesweep.simd import (
    Scratch,
    Vector,
    convert,
    inline,
    item,
    kernel,
    load,
    padded_empty,
    reinterpret,
    select,
    splat,
    square_root,
    store,
)
from facesweep.threads import spans

PATCHES_AT_ONCE = 64
NARROW_PIXELS = 128
"""So many white pixels fit an int16."""
_stacked = Scratch(np.uint8)
_packed_tables = Scratch(np.int32)


class AreaFeatures(NamedTuple):
    corners: np.ndarray
    """int16 (features, 12, 3): plane, x and y."""
    weights: np.ndarray
    """float32 (features, 3). The third is 0 where there are two areas."""


def rectangle_corners(rectangles: np.ndarray, tilted: np.ndarray | bool = False) -> np.ndarray:
    """The four corners of each x, y, width, height. A tilted rectangle hangs from its top corner."""
    x, y, width, height = np.moveaxis(rectangles, -1, 0)
    xs = np.where(tilted, [x, x - height, x + width, x + width - height], [x, x + width, x, x + width])
    ys = np.where(tilted, [y, y + height, y + width, y + width + height], [y, y, y + height, y + height])
    planes = np.broadcast_to(np.where(tilted, TILTED, SUMS).astype(xs.dtype), xs.shape)
    return np.moveaxis(np.stack([planes, xs, ys], -1), 0, -2)


def planes_of(corners: np.ndarray) -> int:
    """A bit for each plane that the corners read."""
    return int(np.bitwise_or.reduce(1 << corners[..., 0], axis=None)) | 1 << SUMS


def packed_offsets(corners: np.ndarray, stride: int, width: int) -> tuple[Layout, np.ndarray]:
    """The layout of a packed window, and where each of a list of corners lies in it."""
    layout = make_layout(planes_of(corners), stride, width, multiple=1)
    return layout, WINDOWS * corner_offsets(corners, layout)


def fit_sixteen_bits(features: AreaFeatures) -> np.ndarray:
    """Whether each is of rectangles with whole weights, the first −1, and stays within an int16 on any image."""
    planes, points = (
        features.corners[..., 0].reshape(-1, 3, 4),
        features.corners[..., 1:].reshape(-1, 3, 4, 2).astype(int),
    )
    (x, y), (other_x, other_y) = (np.moveaxis(points[:, :, corner] - points[:, :, 0], -1, 0) for corner in (1, 2))
    areas, weights = np.abs(x * other_y - y * other_x), features.weights
    is_upright = (planes == SUMS).all(2)
    is_plain = (is_upright | (planes == TILTED).all(2) | (weights == 0)).all(1) & (weights[:, 0] == -1)
    is_plain &= np.isin(weights[:, 1:], np.arange(128)).all(1) & (points[:, :, 0, 1] <= points[:, :, 3, 1]).all(1)
    # Where a light area lies within the whole, their weights partly cancel.
    is_inside = (points[:, 1:, 0] >= points[:, :1, 0]).all(2) & (points[:, 1:, 3] <= points[:, :1, 3]).all(2)
    inside = areas[:, 1:] * (is_inside & is_upright[:, 1:] & is_upright[:, :1] & (weights[:, 1:] > 0))
    are_apart = (points[:, 1, 3] <= points[:, 2, 0]).any(1) | (points[:, 2, 3] <= points[:, 1, 0]).any(1)
    cancelled = np.where(are_apart, inside.sum(1), inside.max(1))
    return is_plain & (np.maximum(areas[:, 0], (areas * weights)[:, 1:].sum(1)) - cancelled <= NARROW_PIXELS)


@inline
def _area_sum(tables: np.ndarray, origin: int, offsets: np.ndarray, first: int) -> Vector:
    outer = load(tables, origin + item(offsets, first), WINDOWS) + load(
        tables, origin + item(offsets, first + 3), WINDOWS
    )
    outer -= load(tables, origin + item(offsets, first + 1), WINDOWS)
    return outer - load(tables, origin + item(offsets, first + 2), WINDOWS)


@inline
def sum_of_pieces(tables: np.ndarray, origin: int, offsets: np.ndarray, first: int, end: int) -> Vector:
    """int32 from a narrow table, for an area whose pieces' corners are at `offsets[first:end]`."""
    sums = splat(np.int32(0), WINDOWS)
    while first < end:
        sums += convert(reinterpret(_area_sum(tables, origin, offsets, first), np.uint16), np.int32)
        first += 4
    return sums


@inline
def weighted(area: Vector, weights: np.ndarray, feature: int, which: int) -> Vector:
    return convert(area, np.float32) * item(weights, 3 * feature + which)


@inline
def narrow_weighted_areas(
    tables: np.ndarray, origin: int, offsets: np.ndarray, first: int, weights: np.ndarray, feature: int
) -> Vector:
    """The value of a feature that fits sixteen bits, whose corners are at `offsets[first:]`. Its weights are int16."""
    value = _area_sum(tables, origin, offsets, first + 4) * item(weights, 3 * feature + 1)
    if item(weights, 3 * feature + 2):
        value += _area_sum(tables, origin, offsets, first + 8) * item(weights, 3 * feature + 2)
    return convert(value - _area_sum(tables, origin, offsets, first), np.float32)


@inline
def _inner_sum(tables: np.ndarray, layout: Layout, plane: int, origin: int, width: int, height: int) -> Vector:
    left, right = origin + entry_offset(layout, plane, 1, 1), origin + entry_offset(layout, plane, width - 1, 1)
    down = (height - 2) * layout.row_pitch
    lower = load(tables, right + down, WINDOWS) - load(tables, left + down, WINDOWS)
    return convert(
        reinterpret(lower - load(tables, right, WINDOWS) + load(tables, left, WINDOWS), np.uint32), np.float64
    )


@inline
def normaliser(tables: np.ndarray, layout: Layout, origin: int, width: int, height: int, flatness: float) -> Vector:
    """1 / (area × deviation) of the windows without their outermost pixels; 0 if the deviation is not above `flatness`.

    The order and precision of these steps are OpenCV's, so that its cascades give its results.
    """
    area = np.float64((width - 2) * (height - 2))
    sums = _inner_sum(tables, layout, SUMS, origin, width, height)
    spread = _inner_sum(tables, layout, SQUARES, origin, width, height) * area - sums * sums
    factor = convert(1 / square_root(spread), np.float32)
    return select(convert(factor, np.float64) * area < 1 / flatness, factor, 0)


def integrate_patches(patches: np.ndarray, planes: int) -> tuple[Tables, Layout, np.ndarray]:
    """The tables of patches stacked into one tall image, their layout, and each patch's origin, in whole vectors."""
    count, height, width = patches.shape
    stacked = _stacked(count * height, width)
    stacked[:] = patches.reshape(-1, width)
    layout = make_layout(planes | 1 << SQUARES, 1, width)
    origins = np.minimum(np.arange(count + -count % WINDOWS), count - 1) * height * layout.row_pitch
    return integrate(stacked, layout), layout, origins.astype(np.int32)


@inline
def patch_normalisers(
    tables: np.ndarray, layout: Layout, origins: np.ndarray, width: int, height: int, flatness: float, out: np.ndarray
) -> None:
    """Fill the start of `out`, which has a vector's room beyond it."""
    for patch, origin in enumerate(origins):
        store(out, patch, normaliser(tables, layout, origin, width, height, flatness))


@kernel
def _evaluate(
    tables: np.ndarray,
    layout: Layout,
    origins: np.ndarray,
    width: int,
    height: int,
    packed: np.ndarray,
    packed_layout: Layout,
    offsets: np.ndarray,
    weights: np.ndarray,
    normalisers: np.ndarray,
    values: np.ndarray,
    first_column: int,
) -> None:
    patch_normalisers(tables, layout, origins, width, height, 1e-3, normalisers)
    for first in range(0, len(origins), WINDOWS):
        pack_windows(tables, layout, origins, first, height, packed, packed_layout)
        factors = load(normalisers, first, WINDOWS)
        for feature in range(len(weights)):
            value = weighted(_area_sum(packed, 0, offsets, 12 * feature), weights, feature, 0)
            value += weighted(_area_sum(packed, 0, offsets, 12 * feature + 4), weights, feature, 1)
            if item(weights, 3 * feature + 2) != 0:
                value += weighted(_area_sum(packed, 0, offsets, 12 * feature + 8), weights, feature, 2)
            store(values, feature * values.shape[1] + first_column + first, value * factors)


class PatchEvaluator:
    """Gives the variance-normalised values of features on grey patches, exactly as a scan computes them."""

    def __init__(self, features: AreaFeatures, width: int) -> None:
        self._layout, self._offsets = packed_offsets(features.corners.reshape(-1, 3), 1, width)
        self._weights = features.weights

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        """float32 (features, patches)."""
        count, height, width = patches.shape
        values = padded_empty((len(self._weights), count + -count % WINDOWS), np.float32)
        packed = _packed_tables(packed_size(self._layout, height))
        normalisers = np.empty(PATCHES_AT_ONCE + WINDOWS, np.float32)
        for span in spans(count, PATCHES_AT_ONCE):
            tables, *places = integrate_patches(patches[span], self._layout.planes)
            features = (packed, self._layout, self._offsets, self._weights)
            _evaluate(tables.wide, *places, width, height, *features, normalisers, values, span.start)
        return values[:, :count]
