"""A network that slides over every level of an image and proposes boxes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facesweep.methods.checks import require
from facesweep.methods.convolution import OPEN_GATE, CompiledNetwork, Gate, Layer
from facesweep.methods.network import Compiled
from facesweep.methods.prediction import BATCH_FIELDS, CELL, LANDMARKS, Predictor
from facesweep.scan.pyramid import Pyramid
from facesweep.scan.window import Window
from facesweep.simd import inline, kernel
from facesweep.threads import map_threads, spans

CELL_CENTRE = 2
"""Where the first window is centred, across and down."""
_TILE_CELLS = 72
_OVERLAP_CELLS = 3  # half a window
_TILES_PER_JOB = 16
_WORTH_A_THREAD = 600
"""An image's area, in squares of the minimum size."""


@dataclass(frozen=True, eq=False)
class ProposalNetwork(Compiled):
    layers: tuple[Layer, ...]
    """All but the first read a border of zeros, so that there is a window for every CELL pixels."""
    head: np.ndarray
    head_biases: np.ndarray
    gate: Gate = OPEN_GATE

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes, strides = [len(each.weights) for each in self.layers], [each.stride for each in self.layers]
        fits = (sizes[0], strides[0]) == (4, 2) and set(sizes[1:]) == {3} and math.prod(strides) == CELL
        require(fits and self.outputs == LANDMARKS, "the proposal network has the wrong shape")
        require(self.gate.weights.shape in ((0, 0, 0), self.layers[-1].weights.shape[:3]), "its gate does not fit")

    @cached_property
    def compiled(self) -> CompiledNetwork:
        return CompiledNetwork(self.layers, self.head, self.head_biases, 1, self.gate)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.compiled, 1, CELL * (_TILE_CELLS + 2 * _OVERLAP_CELLS))


@inline
def _rounded(value: float) -> float:
    return np.rint(value * 2.0**30) / 2.0**30


@inline
def _fill(row: np.ndarray, values: tuple[float, ...]) -> None:
    for index, value in enumerate(values):
        row[index] = value


@inline
def _split(pixels: float) -> tuple[int, int]:
    """The cells along one axis of a level, and how many each tile answers for."""
    cells = math.ceil(pixels / CELL)
    return cells, math.ceil(cells / math.ceil(cells / _TILE_CELLS))


@inline
def _extent(first: int, each: int, cells: int) -> tuple[int, int]:
    start = max(first - _OVERLAP_CELLS, 0)
    return start, min(first + each + _OVERLAP_CELLS, cells) - start


@kernel
def _plan_tiles(
    image_size: tuple[int, int],
    window: tuple[float, ...],
    sizes: tuple[float, float],
    degrees: float,
    transforms: np.ndarray,
    batches: np.ndarray,
) -> int:
    """Count the tiles, and fill as many rows as there is room for.

    Each level of the turned image covers half a scale step each way, up to objects that overflow the image.
    """
    (width, height), (size, max_size) = image_size, sizes
    object_width, object_height, scale_step, overhang, squeeze = window
    # Rounding keeps quarter turns and halvings exact, so that their pixels are copied and not blurred.
    cosine, sine = _rounded(math.cos(math.radians(degrees))), _rounded(math.sin(math.radians(degrees)))
    view_width, view_height = abs(cosine) * width + abs(sine) * height, abs(sine) * width + abs(cosine) * height
    largest = max(size, min(view_height, view_width * object_height / object_width) / (1 - overhang))
    count = 0
    while size <= min(max_size, largest):
        scale = _rounded(size * math.sqrt(scale_step) / object_height)
        step = scale * squeeze
        (all_rows, own_rows), (all_columns, own_columns) = _split(view_height / scale), _split(view_width / step)
        for first_row in range(0, all_rows, own_rows):
            top, rows = _extent(first_row, own_rows, all_rows)
            for first_column in range(0, all_columns, own_columns):
                left, columns = _extent(first_column, own_columns, all_columns)
                across = (left + columns / 2) * CELL * step - view_width / 2
                down = (top + rows / 2) * CELL * scale - view_height / 2
                x, y = width / 2 + across * cosine + down * sine, height / 2 - across * sine + down * cosine
                if count < len(batches):
                    _fill(transforms[count], (x, y, step * cosine, -step * sine, scale * sine, scale * cosine))
                    first_cell = CELL_CENTRE - columns * CELL // 2, CELL_CENTRE - rows * CELL // 2
                    own_left, own_top = first_column - left, first_row - top
                    own = own_left, own_top, own_left + own_columns, own_top + own_rows
                    _fill(batches[count], (1, rows * CELL, columns * CELL, *first_cell, columns, *own))
                count += 1
        size *= scale_step
    return count


def scan_levels(
    network: ProposalNetwork, window: Window, pyramid: Pyramid, sizes: tuple[float, float], degrees: float, least: float
) -> np.ndarray:
    """A prediction for each window whose margin reaches `least`, for objects that are turned by about `degrees`."""
    scan = tuple(
        map(float, (window.object_width, window.object_height, window.scale_step, window.overhang, window.squeeze))
    )
    view = (pyramid.width, pyramid.height), scan, (float(sizes[0]), float(sizes[1])), float(degrees)
    count, room = _TILES_PER_JOB, 0
    while count > room:
        room, transforms, batches = count, np.empty((count, 6)), np.empty((count, BATCH_FIELDS), np.int64)
        count = _plan_tiles(*view, transforms, batches)

    octaves = pyramid.colour  # once, before the threads start

    def predict(tiles: slice) -> np.ndarray:
        most = (tiles.stop - tiles.start) * _TILE_CELLS**2
        return network.predictor(octaves, pyramid.bgr, transforms[tiles], batches[tiles], scan[1], least, most)

    is_shared = pyramid.threads > 1 and pyramid.width * pyramid.height > _WORTH_A_THREAD * sizes[0] ** 2
    if count <= _TILES_PER_JOB and not (is_shared and count):
        return predict(slice(0, count))
    return np.concatenate(map_threads(predict, spans(count, 1 if is_shared else _TILES_PER_JOB), pyramid.threads))
