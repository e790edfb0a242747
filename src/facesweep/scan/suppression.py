"""Non-maximum suppression, with box voting: the many hits on one object become one box."""

from dataclasses import dataclass

import numpy as np

from facesweep.errors import ModelError
from facesweep.simd import Scratch, inline, kernel

BEST_ONLY = 1e-3
"""A temperature at which a group has the box and the score of its best member."""
_GRID_SIDE = 256
_INSIDE = 0.7
_links = Scratch(np.int32)


@dataclass(frozen=True)
class Crowding:
    """How close two boxes may be and still stand for two objects."""

    overlap: float = 0.3
    """The most intersection over union."""
    smallest_part: float = 0.05
    """The share of a box's area from which another inside it is a part of it. Smaller ones may lie behind it."""

    def __post_init__(self) -> None:
        if not (0.1 <= self.overlap <= 0.7 and self.smallest_part >= 0):
            raise ModelError(f"the overlaps are out of range: {self}")


_NONE_INSIDE = Crowding(smallest_part=0.0)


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


@inline
def rank(scores: np.ndarray, order: np.ndarray) -> None:
    """Sort indices from the best score down, and the equal ones by index. It is Shell's sort, which needs no room."""
    gap = len(order)
    while gap > 1:
        gap = 1 if gap < 5 else (5 * gap - 1) // 11
        for start in range(gap, len(order)):
            index, place = order[start], start
            while place >= gap and (scores[order[place - gap]], index) < (scores[index], order[place - gap]):
                order[place], place = order[place - gap], place - gap
            order[place] = index


def room_for(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What `group_boxes` needs for that many boxes: working memory, and its results' `groups` and `order`."""
    return _links(2 * count + _GRID_SIDE**2), np.empty((count, 5)), np.empty(count, np.int64)


@kernel
def group_boxes(
    boxes: np.ndarray,
    scores: np.ndarray,
    overlap: float,
    smallest_part: float,
    temperature: float,
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Fill rows of `groups` with a box and a score, put their best members first in `order`, and count them.

    Where one box lies mostly inside another, and has the share `smallest_part` of its area, only the better is kept.
    """
    links, groups, order = room[0], room[1], room[2][: len(boxes)]
    for index in range(len(boxes)):
        order[index] = index
    rank(scores, order)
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
    boxes: np.ndarray, scores: np.ndarray, overlap: float, temperature: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Group boxes greedily from the best down, and give each group's box, score and best member.

    A group takes the boxes whose intersection over union with its best is above `overlap`. Members vote for its box
    with weight exp(score / temperature), and its score is their soft maximum: a low temperature gives the best
    member's, and a high one counts neighbours.
    """
    if len(boxes) < 2:
        return boxes, scores, np.arange(len(boxes))
    boxes, scores = np.ascontiguousarray(boxes, np.float64), np.ascontiguousarray(scores, np.float64)
    _, groups, order = room = room_for(len(boxes))
    count = group_boxes(boxes, scores, overlap, np.inf, temperature, room)
    return groups[:count, :4], groups[:count, 4], order[:count]


@kernel
def _group_twice(
    boxes: np.ndarray,
    scores: np.ndarray,
    overlap: float,
    smallest_part: float,
    temperature: float,
    first: tuple[np.ndarray, np.ndarray, np.ndarray],
    second: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    groups = first[1][: group_boxes(boxes, scores, overlap, np.inf, temperature, first)]
    # Parts are told from wholes in a second pass, by the scores of whole groups.
    count = group_boxes(groups[:, :4], groups[:, 4], overlap + 0.1, smallest_part, BEST_ONLY, second)
    for group in range(count):
        second[2][group] = first[2][second[2][group]]
    return count


def distinct_objects(
    boxes: np.ndarray, scores: np.ndarray, temperature: float = BEST_ONLY, crowding: Crowding = _NONE_INSIDE
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `suppress_non_maxima`, but with no part left inside its whole: what a detector reports."""
    if len(boxes) < 2:
        return boxes, scores, np.arange(len(boxes))
    boxes, scores = np.ascontiguousarray(boxes, np.float64), np.ascontiguousarray(scores, np.float64)
    _, (_, groups, order) = rooms = room_for(len(boxes)), room_for(len(boxes))
    count = _group_twice(boxes, scores, crowding.overlap, crowding.smallest_part, temperature, *rooms)
    return groups[:count, :4], groups[:count, 4], order[:count]
