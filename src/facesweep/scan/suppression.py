"""Non-maximum suppression, with box voting: the many hits on one object become one box."""

import numpy as np

from facesweep.simd import Scratch, inline, kernel

_GRID_SIDE = 256
_INSIDE = 0.7
SMALLEST_PART = 0.05
"""For a model whose large false boxes must not take away the small objects behind them."""
_links = Scratch(np.int32)


@inline
def _area(box: np.ndarray) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


@inline
def _shared_area(first: np.ndarray, second: np.ndarray) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


@inline
def _cell(position: float, cells_per_pixel: float, count: int) -> int:
    return int(min(max(position * cells_per_pixel, 0.0), count - 1.0))


@kernel
def _suppress(
    boxes: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    overlap: float,
    smallest_part: float,
    temperature: float,
    links: np.ndarray,
    groups: np.ndarray,
) -> int:
    """Fill rows of `groups` with a box and a score, put their best members first in `order`, and count them."""
    # Boxes are chained by the cell of their centre, so that the work grows in line with their number.
    following, taken, grid = links[: len(boxes)], links[len(boxes) : 2 * len(boxes)], links[2 * len(boxes) :]
    right = bottom = 1.0
    for index in range(len(boxes)):
        right, bottom, taken[index] = max(right, boxes[index, 2]), max(bottom, boxes[index, 3]), 0
    side = min(int(np.sqrt(len(boxes) / 2)) + 1, _GRID_SIDE)
    across, down = side / right, side / bottom
    grid[: side * side] = -1
    for index in range(len(boxes)):
        box = boxes[index]
        cell = _cell((box[1] + box[3]) / 2, down, side) * side + _cell((box[0] + box[2]) / 2, across, side)
        following[index], grid[cell] = grid[cell], index
    reach = max(0.0, 0.5 / overlap - 1)  # no box with its centre farther outside can overlap enough
    count = 0
    for leader in order:
        if taken[leader]:
            continue
        box, group = boxes[leader], groups[count]
        reach_x, reach_y = reach * (box[2] - box[0]), reach * (box[3] - box[1])
        group[:] = 0
        holds_a_better_box = False
        for row in range(_cell(box[1] - reach_y, down, side), _cell(box[3] + reach_y, down, side) + 1):
            for column in range(_cell(box[0] - reach_x, across, side), _cell(box[2] + reach_x, across, side) + 1):
                index = grid[row * side + column]
                while index >= 0:
                    other = boxes[index]
                    shared = _shared_area(box, other)
                    is_inside = shared > _INSIDE * _area(other) and _area(other) >= smallest_part * _area(box)
                    if taken[index]:
                        holds_a_better_box |= is_inside and taken[index] == 2
                    elif index == leader or shared > overlap * (_area(box) + _area(other) - shared):
                        taken[index] = 1
                        vote = np.exp((scores[index] - scores[leader]) / temperature)
                        for edge in range(4):
                            group[edge] += vote * other[edge]
                        group[4] += vote
                    elif is_inside:
                        taken[index] = 1
                    index = following[index]
        if not holds_a_better_box:
            taken[leader] = 2
            for edge in range(4):
                group[edge] /= group[4]
            group[4], order[count] = scores[leader] + temperature * np.log(group[4]), leader
            count += 1
    return count


def suppress_non_maxima(
    boxes: np.ndarray, scores: np.ndarray, overlap: float, temperature: float, smallest_part: float = np.inf
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group boxes greedily from the best down, and give each group's box, score and best member.

    A group takes the boxes whose intersection over union with its best is above `overlap`. Members vote for its box
    with weight exp(score / temperature), and its score is their soft maximum: a low temperature gives the best
    member's, and a high one counts neighbours. Where one box lies mostly inside another, and has at least the share
    `smallest_part` of its area, only the better is kept.
    """
    if len(boxes) < 2:
        return boxes, scores, np.arange(len(boxes))
    boxes, scores = np.ascontiguousarray(boxes, np.float64), np.ascontiguousarray(scores, np.float64)
    links, groups, order = _links(2 * len(boxes) + _GRID_SIDE**2), np.empty((len(boxes), 5)), (-scores).argsort()
    count = _suppress(boxes, scores, order, overlap, smallest_part, temperature, links, groups)
    return groups[:count, :4], groups[:count, 4], order[:count]


def distinct_objects(
    boxes: np.ndarray, scores: np.ndarray, temperature: float = 1e-3, smallest_part: float = 0.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `suppress_non_maxima`, but with no part left inside its whole: what a detector reports."""
    boxes, scores, best = suppress_non_maxima(boxes, scores, 0.3, temperature)
    # Parts are told from wholes in a second pass, by the scores of whole groups.
    boxes, scores, kept = suppress_non_maxima(boxes, scores, 0.4, 1e-3, smallest_part)
    return boxes, scores, best[kept]
