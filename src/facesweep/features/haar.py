"""Viola and Jones's five rectangle features: listing, evaluating and drawing them."""

from collections.abc import Iterable

import numpy as np

from facesweep.features.integral import rectangle_sum
from facesweep.features.sums import AreaFeatures, rectangle_corners

KINDS = ("2x1", "1x2", "3x1", "1x3", "2x2")
"""The layouts of equal cells, as columns × rows."""
FEATURE = np.dtype([("kind", "U3"), ("x", int), ("y", int), ("cell_width", int), ("cell_height", int)])

# For each kind, in cells: the whole feature and its one or two light cells.
_AREAS = {
    "2x1": [(0, 0, 2, 1), (1, 0, 1, 1), (0, 0, 0, 0)],
    "1x2": [(0, 0, 1, 2), (0, 1, 1, 1), (0, 0, 0, 0)],
    "3x1": [(0, 0, 3, 1), (1, 0, 1, 1), (0, 0, 0, 0)],
    "1x3": [(0, 0, 1, 3), (0, 1, 1, 1), (0, 0, 0, 0)],
    "2x2": [(0, 0, 2, 2), (1, 0, 1, 1), (0, 1, 1, 1)],
}


def _placements(side: int, cells: int) -> np.ndarray:
    """Every start and cell size at which a row of cells fits along a side."""
    pairs = [(start, size) for size in range(1, side // cells + 1) for start in range(side - cells * size + 1)]
    return np.array(pairs, int).reshape(-1, 2)


def _axes(kind: str, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    if kind not in KINDS:
        raise ValueError(f"there is no feature kind {kind!r}; choose from {', '.join(KINDS)}")
    _, _, columns, rows = _AREAS[kind][0]
    return _placements(width, columns), _placements(height, rows)


def _combine(kind: str, across: np.ndarray, down: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    features = np.empty(len(numbers), FEATURE)
    features["kind"] = kind
    features["x"], features["cell_width"] = across[numbers // max(len(down), 1)].T
    features["y"], features["cell_height"] = down[numbers % max(len(down), 1)].T
    return features


def list_features(width: int, height: int, kinds: Iterable[str] = KINDS) -> np.ndarray:
    """Every feature in a window, as records of kind, x, y, cell_width and cell_height.

    >>> len(list_features(24, 24))
    162336
    """
    axes = {kind: _axes(kind, width, height) for kind in kinds}
    return np.concatenate([_combine(kind, a, b, np.arange(len(a) * len(b))) for kind, (a, b) in axes.items()])


def sample_features(width: int, height: int, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` features drawn evenly from those that `list_features` gives, without listing them."""
    axes = [_axes(kind, width, height) for kind in KINDS]
    totals = np.array([len(across) * len(down) for across, down in axes])
    counts = random.multinomial(count, totals / totals.sum())
    draws = zip(KINDS, axes, totals, counts, strict=True)
    return np.concatenate([_combine(kind, *pair, random.integers(total, size=n)) for kind, pair, total, n in draws])


def _rectangles(features: np.ndarray) -> np.ndarray:
    """(..., 3, 4): the x, y, width and height of the whole and of the light cells."""
    rectangles = np.zeros((*features.shape, 3, 4), int)
    for kind, areas in _AREAS.items():
        rectangles[features["kind"] == kind] = areas
    rectangles *= np.stack([features["cell_width"], features["cell_height"]] * 2, -1)[..., None, :]
    rectangles[..., :2] += np.stack([features["x"], features["y"]], -1)[..., None, :]
    return rectangles


def evaluate_features(integral: np.ndarray, features: object) -> np.ndarray:
    """The light area minus the dark area, for one feature or an array of them.

    >>> from facesweep.features.integral import integral_image
    >>> int(evaluate_features(integral_image([[8, 19, 20]]), ("3x1", 0, 0, 1, 1)))
    -9
    """
    sums = rectangle_sum(integral, *np.moveaxis(_rectangles(np.asarray(features, FEATURE)), -1, 0))
    return sums @ [-1, 2, 2]


def as_areas(features: np.ndarray) -> AreaFeatures:
    """The features as a cascade has them. A middle cell counts twice, so that every feature is 0 on a flat patch."""
    rectangles = _rectangles(features)
    areas = rectangles[..., 2] * rectangles[..., 3]
    light_weights = (areas[:, 1:] > 0) * (areas[:, 0] / areas[:, 1:].sum(1))[:, None]
    weights = np.column_stack([np.full(len(features), -1), light_weights])
    corners = rectangle_corners(rectangles).reshape(-1, 12, 3)
    return AreaFeatures(corners.astype(np.int16, order="C"), weights.astype(np.float32, order="C"))


def draw_feature(image: np.ndarray, feature: object, opacity: float = 0.7) -> np.ndarray:
    """A copy of a grey or colour window with a feature's light and dark cells laid over it."""
    overlay = np.array(image, float)
    for (x, y, width, height), shade in zip(_rectangles(np.asarray(feature, FEATURE)), (0, 255, 255), strict=True):
        overlay[y : y + height, x : x + width] = shade
    return np.rint(opacity * overlay + (1 - opacity) * np.asarray(image)).astype(np.uint8)
