"""Arithmetic on arrays of boxes. A box is left, top, right, bottom, in pixels from the image's top-left corner."""

import numpy as np


def centres_of(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes_of(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def areas_of(boxes: np.ndarray) -> np.ndarray:
    return sizes_of(boxes).prod(-1)


def nominal_heights(sizes: np.ndarray, aspect: float) -> np.ndarray:
    """The heights of boxes of one aspect that have the same diagonals."""
    return np.hypot(sizes[..., 0], sizes[..., 1]) / np.hypot(1, aspect)


def around(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)


def from_xywh(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows[..., :2], rows[..., :2] + rows[..., 2:]], -1)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], sizes_of(boxes)], -1)


def clipped(boxes: np.ndarray, width: int, height: int) -> np.ndarray:
    return np.minimum(np.maximum(boxes, 0), np.array([width, height, width, height], boxes.dtype))


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of the first boxes shares with each of the second."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, of each of the first boxes with each of the second."""
    shared = shared_areas(first, second)
    return shared / np.maximum(areas_of(first)[:, None] + areas_of(second) - shared, 1e-9)


def turned_sizes(sizes: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    """The upright boxes' sizes once the ellipses inside them have been turned."""
    sine_squared = np.sin(np.radians(degrees))[..., None] ** 2
    return np.sqrt(sizes**2 * (1 - sine_squared) + sizes[..., ::-1] ** 2 * sine_squared)


def unturned_sizes(sizes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Undo `turned_sizes`, as far as that is well defined."""
    sine_squared = np.sin(np.radians(degrees.clip(-25, 25)))[:, None] ** 2
    squares = (sizes**2 * (1 - sine_squared) - sizes[:, ::-1] ** 2 * sine_squared) / (1 - 2 * sine_squared)
    return np.sqrt(np.maximum(squares, sizes**2 / 2))
