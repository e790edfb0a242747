"""OpenCV's way of merging rectangles, with its roundings."""

import numpy as np

from facesweep.simd import inline, kernel

DEFAULT_NEIGHBOURS = 3
DEFAULT_EPS = 0.2


@inline
def _root(parents: np.ndarray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def _link_similar(rectangles: np.ndarray, by_left: np.ndarray, eps: float, parents: np.ndarray) -> None:
    """Point each rectangle at the first one of its cluster."""
    for position, index in enumerate(by_left):
        x, y, width, height = rectangles[index, 0], rectangles[index, 1], rectangles[index, 2], rectangles[index, 3]
        for other in by_left[position + 1 :]:
            right, down = rectangles[other, 0] - x, rectangles[other, 1] - y
            if right > eps * (width + height) * 0.5:
                break
            other_width, other_height = rectangles[other, 2], rectangles[other, 3]
            distance = max(right, abs(down), abs(right + other_width - width), abs(down + other_height - height))
            if distance <= eps * (min(width, other_width) + min(height, other_height)) * 0.5:
                first, second = _root(parents, index), _root(parents, other)
                parents[max(first, second)] = min(first, second)
    for index in range(len(parents)):
        parents[index] = _root(parents, index)


@kernel
def _drop_nested(rectangles: np.ndarray, counts: np.ndarray, eps: float, kept: np.ndarray) -> None:
    for outer in range(len(counts)):
        x, y, width, height = rectangles[outer, 0], rectangles[outer, 1], rectangles[outer, 2], rectangles[outer, 3]
        margin_x, margin_y = np.rint(width * eps), np.rint(height * eps)
        for inner in range(len(counts)):
            left, top = rectangles[inner, 0] - x, rectangles[inner, 1] - y
            if (
                inner != outer
                and -margin_x <= left <= width + margin_x - rectangles[inner, 2]
                and -margin_y <= top <= height + margin_y - rectangles[inner, 3]
                and (counts[outer] > max(3, counts[inner]) or counts[inner] < 3)
            ):
                kept[inner] = False


def group(
    rectangles: np.ndarray, weights: np.ndarray, fewest_exceeded: int, eps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cluster's rectangle, size and greatest weight, for int64 rows of x, y, width, height."""
    if fewest_exceeded <= 0 or not len(rectangles):
        return rectangles, np.ones(len(rectangles), np.int64), weights
    parents = np.arange(len(rectangles))
    _link_similar(rectangles, np.argsort(rectangles[:, 0]), eps, parents)
    order = np.argsort(parents, kind="stable")
    starts = np.flatnonzero(np.diff(parents[order], prepend=-1))
    counts = np.diff(starts, append=len(order))
    sums, best = np.add.reduceat(rectangles[order], starts), np.maximum.reduceat(weights[order], starts)
    means = np.rint(sums.astype(np.float32) * (1 / counts.astype(np.float32))[:, None]).astype(np.int64)
    large = counts > fewest_exceeded
    means, counts, best = means[large], counts[large], best[large]
    kept = np.ones(len(counts), np.bool_)
    _drop_nested(means, counts, eps, kept)
    return means[kept], counts[kept], best[kept]
