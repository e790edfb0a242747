"""Turning feature values into bytes, once, so that finding a split is counting."""

import numpy as np

from facesweep.simd import LANES, convert, kernel, load, select, splat, store

BINS = 64


def choose_edges(values: np.ndarray, bins: int = BINS) -> np.ndarray:
    """For each row of (features, samples), `bins - 1` thresholds that lie midway between neighbouring values.

    A row with no more distinct values than bins gets every threshold; otherwise they are evenly spaced in rank.
    """
    edges = np.full((len(values), bins - 1), np.inf, np.float32)
    for row, ordered in zip(edges, np.sort(values.astype(np.float32), axis=1), strict=True):
        gaps = np.flatnonzero(ordered[1:] > ordered[:-1])
        if len(gaps) >= bins:
            gaps = gaps[np.minimum(np.searchsorted(gaps, np.arange(1, bins) * len(ordered) // bins), len(gaps) - 1)]
        below, above = ordered[gaps], ordered[gaps + 1]
        middle = below / 2 + above / 2
        row[: len(gaps)] = np.where(middle > below, middle, above)
    return edges


@kernel
def _count_edges_passed(values: np.ndarray, edges: np.ndarray, binned: np.ndarray, first_column: int) -> None:
    features, samples = values.shape
    whole = samples - samples % LANES
    for feature in range(features):
        for sample in range(0, whole, LANES):
            row, passed = load(values, feature * samples + sample, LANES), splat(np.int32(0), LANES)
            for edge in edges[feature]:
                passed = select(row >= edge, passed + 1, passed)
            store(binned, feature * binned.shape[1] + first_column + sample, convert(passed, np.uint8))
        for sample in range(whole, samples):
            binned[feature, first_column + sample] = np.searchsorted(edges[feature], values[feature, sample], "right")


def bin_into(binned: np.ndarray, first_column: int, values: np.ndarray, edges: np.ndarray) -> None:
    """Write the bins of (features, samples) values. Bin `b` holds what is below `edges[b]` and no earlier edge."""
    _count_edges_passed(np.ascontiguousarray(values, np.float32), edges, binned, first_column)
