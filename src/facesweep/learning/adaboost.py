"""AdaBoost over stumps or small trees, with votes of ±α or with real values."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from facesweep.learning.binning import bin_into, choose_edges
from facesweep.learning.trees import CRITERIA, Criterion, Tree, grow_tree


def say(error: float) -> float:
    """α = ½ ln((1 − ε) / ε), the vote of a weak classifier whose weighted error is ε.

    >>> round(say(0.125), 2)
    0.97
    """
    error = min(max(error, 1e-10), 1 - 1e-10)
    return float(np.log((1 - error) / error) / 2)


def leaf_values(places: np.ndarray, labels: np.ndarray, weights: np.ndarray, leaves: int, real: bool) -> np.ndarray:
    """Each leaf's vote: half its log odds if `real`, and otherwise the tree's say for its heavier class."""
    no, yes = np.bincount(2 * places + labels, weights / weights.sum(), 2 * leaves).reshape(-1, 2).T
    if real:
        smoothing = max(1 / len(labels), 1e-4)
        return np.log((yes + smoothing) / (no + smoothing)) / 2
    return np.where(yes > no, 1, -1) * say(np.minimum(no, yes).sum())


def reweighted(weights: np.ndarray, labels: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """The normalised weights once those of wrong samples have grown by e^|vote|, and the others shrunk by it."""
    weights = weights * np.exp(np.where(labels, -votes, votes))
    return weights / weights.sum()


@dataclass
class AdaBoost:
    """A boosted classifier. By default it is the classic one: stumps chosen by weighted error, voting ±α.

    >>> model = AdaBoost(rounds=3).fit([[1], [2], [3], [4]], [0, 1, 1, 0])
    >>> model.predict([[1], [2], [3], [4]]).tolist()
    [False, True, True, False]
    """

    rounds: int = 50
    depth: int = 1
    criterion: Criterion = "error"
    real: bool = False
    learning_rate: float = 1.0
    threads: int = 1
    trees: list[Tree] = field(default_factory=list, init=False, repr=False)
    weights: np.ndarray = field(default_factory=lambda: np.empty(0), init=False, repr=False)
    """The training samples' weights after the last round."""

    def __post_init__(self) -> None:
        if self.criterion not in CRITERIA or not 1 <= self.depth <= 10:
            raise ValueError(f"the criterion must be one of {', '.join(CRITERIA)}, and the depth from 1 to 10")

    def fit(self, values: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Learn from (samples, features) values. Labels above 0 are the object. Each feature gets 255 thresholds."""
        columns, is_object = np.asarray(values, np.float32).T, np.asarray(labels) > 0
        if columns.ndim != 2 or is_object.shape != columns.shape[1:] or not np.isfinite(columns).all():
            raise ValueError("expected finite values of shape (samples, features), and a label for each sample")
        edges, binned = choose_edges(columns, 256), np.empty(columns.shape, np.uint8)
        bin_into(binned, 0, columns, edges)
        start = np.broadcast_to(np.asarray(1.0 if weights is None else weights, float), is_object.shape)
        return self.fit_binned(binned, edges, is_object, start)

    def fit_binned(self, binned: np.ndarray, edges: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        """As `fit`, for (features, samples) bins and boolean labels."""
        self.trees, self.weights = [], weights / weights.sum()
        for _ in range(self.rounds):
            *splits, places = grow_tree(binned, edges, labels, self.weights, self.depth, self.criterion, self.threads)
            leaves = self.learning_rate * leaf_values(places, labels, self.weights, 1 << self.depth, self.real)
            self.trees.append(Tree(splits[0], splits[1], leaves))
            self.weights = reweighted(self.weights, labels, leaves[places])
        return self

    def margins(self, values: ArrayLike) -> np.ndarray:
        """The sum of the votes for each row of (samples, features); above 0 means the object."""
        columns = np.asarray(values, np.float32).T
        return sum((tree(columns) for tree in self.trees), np.zeros(columns.shape[1]))

    def predict(self, values: ArrayLike) -> np.ndarray:
        return self.margins(values) > 0
