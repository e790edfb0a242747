"""Growing small decision trees on binned features."""

from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from facesweep.simd import inline, item, kernel
from facesweep.threads import map_threads, spans

type Criterion = Literal["error", "gini", "exponential"]
"""What a split lowers: the weighted error, the weighted Gini impurity, or real AdaBoost's loss."""
CRITERIA = get_args(Criterion.__value__)
_ERROR, _GINI = CRITERIA.index("error"), CRITERIA.index("gini")


class Tree(NamedTuple):
    """A complete tree. Node `n` sends values below its threshold to node `2n + 1`, and the others to `2n + 2`."""

    features: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The leaf that each column of (features, samples) reaches."""
        nodes, samples = np.zeros(values.shape[1], np.int64), np.arange(values.shape[1])
        for _ in range(len(self.features).bit_length()):
            nodes = 2 * nodes + 1 + (values[self.features[nodes], samples] >= self.thresholds[nodes])
        return self.leaves[nodes - len(self.features)]


@inline
def _impurity(no: float, yes: float, criterion: int) -> float:
    if criterion == _ERROR:
        return min(no, yes)
    if criterion == _GINI:
        return 2 * no * yes / (no + yes + 1e-30)
    return np.sqrt(max(no * yes, 0.0))


@kernel
def _best_cuts(
    binned: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    criterion: int,
    histograms: np.ndarray,
    costs: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """For each feature and node, the last bin that should go left, and the cost of that split."""
    features, samples = binned.shape
    together, nodes, _, bins = histograms.shape
    flat, size = histograms.reshape(-1), nodes * 2 * bins
    for first in range(0, features, together):
        flat[:] = 0
        # Four features at a time share the loads of a sample's slot and weight, and hide each other's latency.
        a, b = first * samples, min(first + 1, features - 1) * samples
        c, d = min(first + 2, features - 1) * samples, min(first + 3, features - 1) * samples
        for sample in range(samples):
            slot, weight = np.uint64(item(slots, sample)), item(weights, sample)
            flat[slot + item(binned, a + sample)] += weight
            flat[slot + np.uint64(size) + item(binned, b + sample)] += weight
            flat[slot + np.uint64(2 * size) + item(binned, c + sample)] += weight
            flat[slot + np.uint64(3 * size) + item(binned, d + sample)] += weight
        for feature in range(first, min(first + together, features)):
            for node in range(nodes):
                noes, yeses = histograms[feature - first, node, 0], histograms[feature - first, node, 1]
                all_no = all_yes = no = yes = 0.0
                for cut in range(bins):
                    all_no, all_yes = all_no + noes[cut], all_yes + yeses[cut]
                costs[feature, node] = np.inf
                for cut in range(bins - 1):
                    no, yes = no + noes[cut], yes + yeses[cut]
                    cost = _impurity(no, yes, criterion) + _impurity(all_no - no, all_yes - yes, criterion)
                    if cost < costs[feature, node]:
                        costs[feature, node], cuts[feature, node] = cost, cut


def grow_tree(
    binned: np.ndarray,
    edges: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    depth: int,
    criterion: Criterion,
    threads: int = 1,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features and thresholds of the greedily best tree, and the leaf that each sample reaches."""
    bins, samples = edges.shape[1] + 1, np.arange(len(labels))
    weights = weights.astype(np.float32)
    places = np.zeros(len(labels), np.int64)
    features, thresholds = [], []

    def search(slots: np.ndarray, nodes: int, span: slice) -> tuple[np.ndarray, np.ndarray]:
        costs, cuts = np.empty((span.stop - span.start, nodes)), np.zeros((span.stop - span.start, nodes), np.int64)
        histograms = np.empty((4, nodes, 2, bins), np.float32)
        _best_cuts(binned[span], slots, weights, CRITERIA.index(criterion), histograms, costs, cuts)
        return costs, cuts

    for nodes in (1 << level for level in range(depth)):
        slots = ((2 * places + labels) * bins).astype(np.uint32)
        parts = map_threads(partial(search, slots, nodes), spans(len(binned), 256), threads)
        costs, cuts = (np.concatenate(column) for column in zip(*parts, strict=True))
        best = costs.argmin(0)
        best_cuts = cuts[best, np.arange(nodes)]
        features.append(best)
        thresholds.append(np.minimum(edges[best, best_cuts], np.finfo(np.float32).max))
        places = 2 * places + (binned[best[places], samples] > best_cuts[places])
    return np.concatenate(features), np.concatenate(thresholds), places
