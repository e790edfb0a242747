"""A random forest, as the complete trees that our scans run."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from facesweep.extras import require_extra
from facesweep.learning.trees import Tree

require_extra("train")

from sklearn.ensemble import RandomForestClassifier  # noqa: E402


def _completed(grown: Any, edges: np.ndarray, depth: int, weight: float) -> Tree:
    """A branch that ends early is carried on by splits whose sides are alike."""
    nodes, features, thresholds = np.zeros(1, int), [], []
    for _ in range(depth):
        is_leaf = grown.children_left[nodes] < 0
        features.append(np.where(is_leaf, 0, grown.feature[nodes]))
        thresholds.append(np.where(is_leaf, 0, edges[features[-1], grown.threshold[nodes].clip(0).astype(int)]))
        children = np.column_stack([grown.children_left[nodes], grown.children_right[nodes]])
        nodes = np.where(is_leaf[:, None], nodes[:, None], children).reshape(-1)
    votes = weight * (2 * grown.value[nodes, 0, 1] / grown.value[nodes, 0].sum(1) - 1)
    return Tree(np.concatenate(features), np.concatenate(thresholds).astype(np.float32), votes)


@dataclass
class RandomForest:
    """Gini trees, each on a sample drawn with replacement and on random features. Their votes sum to between ±1."""

    rounds: int = 50
    depth: int = 4
    threads: int = 1
    seed: int = 0
    trees: list[Tree] = field(default_factory=list, init=False, repr=False)

    def fit_binned(self, binned: np.ndarray, edges: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        forest = RandomForestClassifier(self.rounds, max_depth=self.depth, n_jobs=self.threads, random_state=self.seed)
        forest.fit(binned.T, labels, weights / weights.mean())
        self.trees = [_completed(tree.tree_, edges, self.depth, 1 / self.rounds) for tree in forest.estimators_]
        return self
