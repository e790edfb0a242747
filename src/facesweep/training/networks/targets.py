"""The outputs that a network should give for its patches. NaN stands where nothing is to be learned."""

import numpy as np

from facesweep.boxes import turned_sizes
from facesweep.methods.prediction import (
    ANGLE,
    CELL,
    DEGREES_PER_UNIT,
    LANDMARKS,
    LOG_HEIGHT,
    LOG_WIDTH,
    MARGIN,
    SHIFT_X,
    SHIFT_Y,
)
from facesweep.methods.proposals import CELL_CENTRE
from facesweep.scan.window import Window
from facesweep.simd import inline, kernel
from facesweep.training.naming import Naming
from facesweep.training.networks.patches import Patches, in_patch
from facesweep.training.networks.subjects import BACKGROUND, Annotations, Subjects

_MOST_TILT, _UPSIDE_DOWN = 62.0, 99.0
_ADDED_TURN_THAT_SHOWS = 20
# As shares of the window's object: the sizes that a level must find, and that above which it sees only parts.
_SMALLEST, _LARGEST, _PART = 0.57, 1.65, 2.4


def crop_targets(patches: Patches, annotations: Annotations, unit: float, naming: Naming) -> np.ndarray:
    """A row for each crop, in which a nominal height is `unit` pixels, with the named landmarks and classes."""
    boxes, transforms = annotations.boxes.take(patches.boxes), patches.transforms
    turns = (boxes.angles - patches.angles + 180) % 360 - 180
    is_mirrored = np.linalg.det(transforms[:, 2:].reshape(-1, 2, 2)) < 0
    first_class = LANDMARKS + 2 * len(naming.landmarks)
    targets = np.ones((len(transforms), first_class + len(naming.classes)), np.float32)
    targets[:, SHIFT_X : SHIFT_Y + 1] = in_patch(boxes.centres[:, None], transforms)[:, 0] / unit
    steps = np.linalg.norm(transforms[:, 2:].reshape(-1, 2, 2), axis=2)
    targets[:, LOG_WIDTH : LOG_HEIGHT + 1] = np.log(turned_sizes(boxes.sizes, turns) / steps / unit)
    knows_angle = annotations.knows_angle[patches.boxes] | (np.abs(turns) > _ADDED_TURN_THAT_SHOWS)
    knows_angle &= annotations.knows_angle.any()
    targets[:, ANGLE] = np.where(knows_angle, np.where(is_mirrored, -turns, turns) / DEGREES_PER_UNIT, np.nan)
    points = in_patch(annotations.landmarks[patches.boxes, : len(naming.landmarks)], transforms) / unit
    points[is_mirrored] = points[is_mirrored][:, naming.mirrored_landmarks] if naming.mirrored_landmarks else np.nan
    targets[:, LANDMARKS:first_class] = points.reshape(len(points), -1)
    # A mirror may turn one class into another, as it does with arrows and letters.
    targets[:, first_class:] = np.where(is_mirrored[:, None], np.nan, annotations.classes[patches.boxes])
    targets[np.abs(turns) > _MOST_TILT, MARGIN] = np.nan
    is_background = (patches.boxes == BACKGROUND) | (np.abs(turns) > _UPSIDE_DOWN)
    targets[is_background] = np.nan
    targets[is_background, MARGIN] = 0
    return targets


@inline
def _visible_part(centre: float, size: float, first: int, last: int) -> tuple[float, float]:
    """Along one axis: the centre and the length of what lies from one pixel to another."""
    start, end = max(centre - size / 2, first), min(centre + size / 2, last + 1)
    return (start + end) / 2, end - start


@kernel
def _assign_cells(
    patches: Patches,
    boxes: Subjects,
    first_boxes: np.ndarray,
    unit: float,
    diagonal: float,
    squeeze: float,
    claims: np.ndarray,
    targets: np.ndarray,
) -> None:
    side, cells = patches.pixels.shape[1], targets.shape[1]
    for number in range(len(targets)):
        transform, variation, photo = patches.transforms[number], patches.variations[number], patches.photos[number]
        step_x, step_y = np.hypot(transform[2], transform[3]), np.hypot(transform[4], transform[5])
        claims[:] = np.inf
        for box in range(first_boxes[photo], first_boxes[photo + 1]):
            right, down = boxes.centres[box, 0] - transform[0], boxes.centres[box, 1] - transform[1]
            box_width, box_height = boxes.sizes[box, 0], boxes.sizes[box, 1]
            x = (right * transform[2] + down * transform[3]) / step_x**2 + side / 2
            y = (right * transform[4] + down * transform[5]) / step_y**2 + side / 2
            if max(abs(x - side / 2), abs(y - side / 2)) > side / 2 + max(box_width, box_height) / step_y:
                continue
            turn = (boxes.angles[box] - patches.angles[number] + 180) % 360 - 180
            sine, cosine = np.sin(np.radians(turn)), np.cos(np.radians(turn))
            width = np.hypot(box_width * cosine, box_height * sine) / step_x
            height = np.hypot(box_height * cosine, box_width * sine) / step_y
            seen_x, seen_width = _visible_part(x, width, variation.visible[0], variation.visible[2])
            seen_y, seen_height = _visible_part(y, height, variation.visible[1], variation.visible[3])
            size, is_labelled, is_subject = (
                np.hypot(width * squeeze, height) / diagonal,
                boxes.weights[box] > 0,
                box == patches.boxes[number],
            )
            if min(seen_width, seen_height) <= 0 or (is_labelled and (size > _PART or abs(turn) > _UPSIDE_DOWN)):
                continue
            is_object = is_labelled and _SMALLEST <= size <= _LARGEST and abs(turn) <= _MOST_TILT
            is_object &= seen_width * seen_height > (0.27 if is_subject else 0.45) * width * height
            is_object &= is_subject or variation.ground[1] == 0  # other light may have washed it out
            nearest_column = min(max(round((seen_x - CELL_CENTRE) / CELL), 0), cells - 1)
            nearest_row = min(max(round((seen_y - CELL_CENTRE) / CELL), 0), cells - 1)
            for row in range(cells):
                for column in range(cells):
                    cell_x, cell_y, target = (
                        CELL * column + CELL_CENTRE,
                        CELL * row + CELL_CENTRE,
                        targets[number, row, column],
                    )
                    off_x, off_y = cell_x - seen_x, cell_y - seen_y
                    is_nearest = row == nearest_row and column == nearest_column
                    if not is_nearest and (abs(off_x) > seen_width / 2 + 2.5 or abs(off_y) > seen_height / 2 + 2.5):
                        continue
                    is_hit = is_object and (is_nearest or np.hypot(off_x / seen_width, off_y / seen_height) < 0.3)
                    # A cell serves a box that it should find before any other, and then the nearest.
                    claim = np.hypot(off_x, off_y) + (0 if is_hit else 1000)
                    if claim < claims[row, column]:
                        claims[row, column] = claim
                        target[:] = np.nan
                        target[MARGIN] = 1.0 if is_hit else np.nan
                        if is_labelled and size > 0.7 * _SMALLEST:
                            target[SHIFT_X], target[SHIFT_Y] = (x - cell_x) / unit, (y - cell_y) / unit
                            target[LOG_WIDTH], target[LOG_HEIGHT] = np.log(width / unit), np.log(height / unit)


def cell_targets(patches: Patches, annotations: Annotations, window: Window) -> np.ndarray:
    """(patches, rows, columns, outputs): a row for each window of the proposal network."""
    cells = patches.pixels.shape[1] // CELL
    targets = np.full((len(patches.pixels), cells, cells, LANDMARKS), np.nan, np.float32)
    targets[annotations.has_background[patches.photos], :, :, MARGIN] = 0
    sizes = float(window.object_height), float(np.hypot(*window.object_size)), window.squeeze
    _assign_cells(patches, annotations.boxes, annotations.first_boxes, *sizes, np.empty((cells, cells)), targets)
    return targets
