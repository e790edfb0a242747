"""Boosted trees on a window's eigenface weights and reconstruction error."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from facesweep.features.eigen import Projections, Projector
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.checks import require, require_array
from facesweep.simd import item, kernel

_FLAT = 1.5


def eigen_features(projections: Projections, pixels: int) -> np.ndarray:
    """(K + 1, windows): the weights of each standardised window, and the mean square of what they leave out.

    The eigenfaces must be orthonormal, and each sum to zero.
    """
    features = np.empty((len(projections.dots) + 1, len(projections.means)), np.float32)
    weights = np.divide(projections.dots, np.maximum(projections.deviations, _FLAT), out=features[:-1])
    features[-1] = 1 - np.einsum("kn,kn->n", weights, weights) / pixels
    return features


@kernel
def _vote(
    values: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    rejection_thresholds: np.ndarray,
    alive: np.ndarray,
    margins: np.ndarray,
) -> int:
    """Tree by tree, so that windows do not wait for one another. The survivors end up at the start of `alive`."""
    trees, nodes = features.shape
    count, pitch = len(alive), values.shape[1]
    for tree in range(trees):
        kept = 0
        for position in range(count):
            window, node = item(alive, position), 0
            while node < nodes:
                value = item(values, item(features, tree * nodes + node) * pitch + window)
                node = 2 * node + 1 + (value >= item(thresholds, tree * nodes + node))
            margin = item(margins, position) + item(leaves, tree * (nodes + 1) + node - nodes)
            alive[kept], margins[kept] = window, margin
            kept += margin >= item(rejection_thresholds, tree)
        count = kept
    return count


@dataclass(frozen=True, eq=False, kw_only=True)
class EigenBoost(WindowModel):
    kind: ClassVar[str] = "eigenboost"
    TREE_FIELDS: ClassVar = ("features", "thresholds", "leaves", "rejection_thresholds")
    eigenfaces: np.ndarray
    features: np.ndarray
    """Complete trees, as `learning.trees.Tree` has them, one to a row. Feature K is the reconstruction error."""
    thresholds: np.ndarray
    leaves: np.ndarray
    rejection_thresholds: np.ndarray
    """The least sum that goes on after each tree."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_array("eigenfaces", self.eigenfaces, np.float32, None, self.window.height, self.window.width)
        require_array("features", self.features, np.int32, None, None)
        trees, nodes = self.features.shape
        require(1 <= len(self.eigenfaces) <= 256 and nodes and not nodes & (nodes + 1), "its shapes are wrong")
        require(((self.features >= 0) & (self.features <= len(self.eigenfaces))).all(), "a feature is out of range")
        require_array("thresholds", self.thresholds, np.float32, trees, nodes)
        require_array("leaves", self.leaves, np.float32, trees, nodes + 1)
        require_array("rejection_thresholds", self.rejection_thresholds, np.float32, trees)

    @cached_property
    def _projector(self) -> Projector:
        return Projector(self.eigenfaces)

    def features_of(self, patches: np.ndarray) -> np.ndarray:
        return eigen_features(self._projector.of_patches(patches), self.eigenfaces[0].size)

    def _survivors(self, projections: Projections, is_window: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
        values = eigen_features(projections, self.eigenfaces[0].size)
        alive = np.flatnonzero(is_window & (projections.deviations > _FLAT))
        margins = np.zeros(len(alive))
        count = _vote(values, self.features, self.thresholds, self.leaves, self.rejection_thresholds, alive, margins)
        return alive[:count], margins[:count]

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        projections, xs, ys = self._projector.of_windows(pixels, self.window.stride)
        alive, margins = self._survivors(projections, xs >= 0)
        return np.column_stack([xs[alive], ys[alive], margins])

    def lenient(self) -> EigenBoost:
        return replace(self, rejection_thresholds=np.full_like(self.rejection_thresholds, LOWEST_MARGIN))

    def margins(self, patches: np.ndarray) -> np.ndarray:
        margins = np.full(len(patches), -np.inf)
        alive, sums = self._survivors(self._projector.of_patches(patches), True)
        margins[alive] = sums
        return margins
