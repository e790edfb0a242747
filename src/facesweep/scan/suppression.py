"""Non-maximum suppression, with box voting: the many hits on one object become one box."""

import numpy as np

from facesweep.simd import inline, kernel

_CELL = 32


@inline
def _area(box: np.ndarray) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@inline
def _shared_area(first: np.ndarray, second: np.ndarray) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


@inline
def _cell(position: float, count: int) -> int:
    return int(min(max(position / _CELL, 0.0), count - 1.0))


@kernel
def _suppress(
    boxes: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    overlap: float,
    nested: float,
    temperature: float,
    grid: np.ndarray,
    links: np.ndarray,
    groups: np.ndarray,
) -> int:
    """Fill rows of `groups` with a box, a score and the best member's index, and return their number."""
    # Boxes are chained by the cell of their centre, so that the work grows in line with their number.
    rows, columns = grid.shape
    following, taken = links[0], links[1]
    for index in range(len(boxes)):
        box = boxes[index]
        row, column = _cell((box[1] + box[3]) / 2, rows), _cell((box[0] + box[2]) / 2, columns)
        following[index], grid[row, column] = grid[row, column], index
    reach = max(0.0, 0.5 / overlap - 1)  # no box with its centre farther outside can overlap enough
    count = 0
    for leader in order:
        if taken[leader]:
            continue
        box, group = boxes[leader], groups[count]
        reach_x, reach_y = reach * (box[2] - box[0]), reach * (box[3] - box[1])
        group[:] = 0
        holds_a_better_box = False
        for row in range(_cell(box[1] - reach_y, rows), _cell(box[3] + reach_y, rows) + 1):
            for column in range(_cell(box[0] - reach_x, columns), _cell(box[2] + reach_x, columns) + 1):
                index = grid[row, column]
                while index >= 0:
                    other = boxes[index]
                    shared = _shared_area(box, other)
                    is_inside = shared > nested * _area(other)
                    if taken[index]:
                        holds_a_better_box |= is_inside and taken[index] == 2
                    elif index == leader or shared > overlap * (_area(box) + _area(other) - shared):
                        taken[index] = 1
                        vote = np.exp((scores[index] - scores[leader]) / temperature)
                        for side in range(4):
                            group[side] += vote * other[side]
                        group[4] += vote
                    elif is_inside:
                        taken[index] = 1
                    index = following[index]
        if not holds_a_better_box:
            taken[leader] = 2
            for side in range(4):
                group[side] /= group[4]
            group[4], group[5] = scores[leader] + temperature * np.log(group[4]), leader
            count += 1
    return count


def suppress_non_maxima(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, temperature: float, nested: float = 2.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group boxes greedily from the best down, and give each group's box, score and best member.

    A group takes the boxes whose intersection over union with its best is above `overlap`. Members vote for its box
    with weight exp(score / temperature), and its score is their soft maximum: a low temperature gives the best
    member's, and a high one counts neighbours. Where more than the share `nested` of one box lies inside another,
    only the better is kept.
    """
    if not len(boxes):
        return boxes, scores, np.empty(0, np.int64)
    boxes, scores = np.ascontiguousarray(boxes, np.float64), np.ascontiguousarray(scores, np.float64)
    right, bottom = max(boxes[:, 2].max(), 0), max(boxes[:, 3].max(), 0)
    grid = np.full((int(bottom / _CELL) + 1, int(right / _CELL) + 1), -1, np.int32)
    links, groups = np.zeros((2, len(boxes)), np.int32), np.empty((len(boxes), 6))
    groups = groups[: _suppress(boxes, scores, np.argsort(-scores), overlap, nested, temperature, grid, links, groups)]
    return groups[:, :4], groups[:, 4], groups[:, 5].astype(np.int64)


def distinct_objects(
    boxes: np.ndarray, scores: np.ndarray, temperature: float = 1e-3, overlap: float = 0.3
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `suppress_non_maxima`, but with no box left inside another: what a detector reports."""
    boxes, scores, best = suppress_non_maxima(boxes, scores, overlap, temperature)
    # Parts are told from wholes in a second pass, by the scores of whole groups.
    boxes, scores, kept = suppress_non_maxima(boxes, scores, overlap + 0.1, 1e-3, nested=0.7)
    return boxes, scores, best[kept]
