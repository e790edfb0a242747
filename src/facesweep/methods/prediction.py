"""From an image to a network's predictions, in one kernel, as calls from Python would cost more than a small level."""

import threading

import numpy as np

from facesweep.features.contrast import fill_contrast, planes_for
from facesweep.imaging.halve import Halvings
from facesweep.imaging.warp import sampling_plan, warp_patches
from facesweep.methods.convolution import PATCHES_AT_ONCE, CompiledNetwork, Program, run_program
from facesweep.simd import LANES, Scratch, inline, kernel

MARGIN, SHIFT_X, SHIFT_Y, LOG_WIDTH, LOG_HEIGHT, ANGLE, LANDMARKS = range(7)
"""The columns of a network's outputs. Lengths are in nominal heights, and each landmark has an x and a y.
After those come the logits of the classes, if there are several.

A prediction has the same columns in the image's terms, but with left, top, right and bottom in the columns BOX.
"""
BOX = slice(SHIFT_X, ANGLE)
LEFT, TOP, RIGHT, BOTTOM = range(SHIFT_X, ANGLE)
DEGREES_PER_UNIT = 45.0
CELL = 8
"""The pixels from one window of a sliding network to the next."""
BATCH_FIELDS = 10
"""A batch of patches: their number and size; the first cell's centre, from the patch's; the cells in a row; and the
first column and row of cells to report, and those after the last."""
_pixels, _predictions = Scratch(np.uint32), Scratch(np.float64)


@inline
def decode(
    transform: np.ndarray,
    across: float,
    down: float,
    unit: float,
    classes: int,
    output: np.ndarray,
    prediction: np.ndarray,
) -> None:
    """From an output at a place in a patch, counted from its centre, where a nominal height is `unit` pixels."""
    across_x, across_y, down_x, down_y = transform[2], transform[3], transform[4], transform[5]
    origin_x, origin_y = (
        transform[0] + across * across_x + down * down_x,
        transform[1] + across * across_y + down * down_y,
    )
    # Only a damaged model comes near the limits here, which keep its boxes near the image.
    shift_x, shift_y = unit * min(max(output[SHIFT_X], -8.0), 8.0), unit * min(max(output[SHIFT_Y], -8.0), 8.0)
    x, y = origin_x + shift_x * across_x + shift_y * down_x, origin_y + shift_x * across_y + shift_y * down_y
    width, height = np.exp(min(max(output[LOG_WIDTH], -2.0), 2.0)), np.exp(min(max(output[LOG_HEIGHT], -2.0), 2.0))
    # The upright box around the ellipse that the box in the patch holds.
    half_width = unit / 2 * np.sqrt((width * across_x) ** 2 + (height * down_x) ** 2)
    half_height = unit / 2 * np.sqrt((width * across_y) ** 2 + (height * down_y) ** 2)
    prediction[MARGIN] = output[MARGIN]
    prediction[LEFT], prediction[RIGHT] = x - half_width, x + half_width
    prediction[TOP], prediction[BOTTOM] = y - half_height, y + half_height
    handedness = np.sign(across_x * down_y - across_y * down_x)
    prediction[ANGLE] = np.degrees(np.arctan2(down_x, down_y)) + handedness * output[ANGLE] * DEGREES_PER_UNIT
    for point in range(LANDMARKS, len(output) - classes, 2):
        prediction[point] = origin_x + unit * (output[point] * across_x + output[point + 1] * down_x)
        prediction[point + 1] = origin_y + unit * (output[point] * across_y + output[point + 1] * down_y)
    for column in range(len(output) - classes, len(output)):
        prediction[column] = output[column]


@kernel
def _predict(
    source: tuple[np.ndarray, ...],
    bgr: bool,
    program: Program,
    transforms: np.ndarray,
    batches: np.ndarray,
    unit: float,
    least: float,
    classes: int,
    sampling: tuple[np.ndarray, ...],
    workspace: tuple[np.ndarray, ...],
    predictions: np.ndarray,
) -> int:
    (pixels, plan, planes), (_, _, outputs, cells) = sampling, workspace
    done = kept = 0
    for row in range(len(batches)):
        count, height, width, first_x, first_y, columns, left, top, right, bottom = batches[row]
        for first in range(done, done + count, PATCHES_AT_ONCE):
            placed = transforms[first : min(first + PATCHES_AT_ONCE, done + count)]
            shape, size = (len(placed), height, width), len(placed) * height * width
            patches, channels = pixels[0, :size].reshape(shape), pixels[1, :size].reshape(shape)
            warp_patches(source, placed, patches, plan)
            fill_contrast(patches, bgr, planes, channels)
            for index in range(run_program(program, channels, least, workspace)):
                patch, cell = cells[index, 0], cells[index, 1]
                y, x = divmod(cell, columns)
                if left <= x < right and top <= y < bottom:
                    across, down = first_x + CELL * x, first_y + CELL * y
                    decode(placed[patch], across, down, unit, classes, outputs[index], predictions[kept])
                    kept += 1
        done += count
    return kept


class Predictor(threading.local):
    """A network, and each thread's room to run it on batches of `count` patches up to a side."""

    def __init__(self, network: CompiledNetwork, count: int, side: int, classes: int = 0) -> None:
        self._network, self._classes, at_once = network, classes, min(count, PATCHES_AT_ONCE)
        self._sampling = _pixels(2, at_once * side * side + LANES), sampling_plan(), planes_for(side, side)
        self._workspace = network.workspace(at_once, side, side)

    def __call__(
        self,
        image: Halvings,
        bgr: bool,
        transforms: np.ndarray,
        batches: np.ndarray,
        unit: float,
        least: float,
        most: int,
    ) -> np.ndarray:
        """A prediction for each cell whose margin reaches `least`, of the `most` in the patches."""
        predictions = _predictions(most, self._network.outputs)
        arguments = image.arrays, bgr, self._network.program, transforms, batches, unit, least, self._classes
        return predictions[: _predict(*arguments, self._sampling, self._workspace, predictions)].copy()
