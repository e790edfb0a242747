"""Boosted ferns on gradient channels.

A fern makes four tests of the form `a - b > threshold` and looks the outcome up in a table of 16 votes. For a whole
vector of windows that is eight loads and one byte shuffle.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from facesweep.features.channels import CELL, CHANNELS, cells_in, compute_channels, plane_size, valid_cells
from facesweep.methods.base import WindowModel
from facesweep.methods.checks import require, require_array, require_ends
from facesweep.simd import (
    BYTE_LANES,
    LANES,
    Scratch,
    Vector,
    bits,
    convert,
    inline,
    item,
    kernel,
    load,
    look_up,
    lowest_bit,
    padded_copy,
    reinterpret,
    select,
    splat,
    store,
    tile,
)

TESTS = 4
VOTES_PER_UNIT = 128
"""Votes are bytes, in 128ths of a unit of margin."""
LOWEST_SUM = -(1 << 15)
_planes, _open_windows, _offsets, _hits, _lane_sums = map(Scratch, (np.uint8, np.int8, np.int32, np.float64, np.int16))


@inline
def _passes(planes: np.ndarray, origin: int, offsets: np.ndarray, rules: np.ndarray, fern: int, test: int) -> Vector:
    a = load(planes, origin + item(offsets, 2 * (TESTS * fern + test)), BYTE_LANES)
    b = load(planes, origin + item(offsets, 2 * (TESTS * fern + test) + 1), BYTE_LANES)
    return reinterpret(a - b, np.int8) > reinterpret(splat(item(rules, 8 * fern + test), LANES), np.int8)


@inline
def _run_stage(planes: np.ndarray, origin: int, offsets: np.ndarray, rules: np.ndarray, first: int, end: int) -> Vector:
    sums = splat(np.int16(0), BYTE_LANES)
    for fern in range(first, end):
        # Written out, as the compiler does not unroll a loop over the tests.
        outcome = select(_passes(planes, origin, offsets, rules, fern, 0), np.int8(8), np.int8(0))
        outcome = select(_passes(planes, origin, offsets, rules, fern, 1), outcome + 4, outcome)
        outcome = select(_passes(planes, origin, offsets, rules, fern, 2), outcome + 2, outcome)
        outcome = select(_passes(planes, origin, offsets, rules, fern, 3), outcome + 1, outcome)
        votes = reinterpret(tile(load(rules, 8 * fern + TESTS, 4), LANES), np.int8)
        sums += convert(look_up(votes, outcome), np.int16)
    return sums


@kernel
def _scan_planes(
    planes: np.ndarray,
    columns: int,
    windows: tuple[int, int, int],
    cells: np.ndarray,
    rules: np.ndarray,
    stages: np.ndarray,
    is_open: np.ndarray,
    offsets: np.ndarray,
    lane_sums: np.ndarray,
    hits: np.ndarray,
) -> int:
    """Planes are read as one long row, so that narrow levels fill their vectors too.

    `windows` are those in a row, the rows that they span, and the step between the rows to scan.
    """
    is_open[:] = 0
    for row in range(0, windows[1], windows[2]):
        is_open[row * columns : row * columns + windows[0]] = 1
    for index in range(len(offsets)):
        offsets[index] = cells[0, index] * planes.shape[1] + cells[1, index] * columns + cells[2, index]
    count = 0
    for origin in range(0, len(is_open), BYTE_LANES):
        alive = bits(load(is_open, origin, BYTE_LANES) > 0)
        if len(is_open) - origin < BYTE_LANES:
            alive &= (1 << (len(is_open) - origin)) - 1
        sums, first = splat(np.int16(0), BYTE_LANES), 0
        for stage in range(len(stages)):
            if not alive:
                break
            end = item(stages, 2 * stage)
            sums += _run_stage(planes, origin, offsets, rules, first, end)
            alive &= bits(sums >= item(stages, 2 * stage + 1))
            first = end
        store(lane_sums, 0, sums)
        while alive:
            lane = lowest_bit(alive)
            row, column = divmod(origin + lane, columns)
            hits[count, 0], hits[count, 1] = CELL * column, CELL * row
            hits[count, 2] = lane_sums[lane] / VOTES_PER_UNIT
            alive &= alive - 1
            count += 1
    return count


@dataclass(frozen=True, eq=False, kw_only=True)
class Ferns(WindowModel):
    kind: ClassVar[str] = "ferns"
    FERN_FIELDS: ClassVar = ("cells", "thresholds", "votes")
    cells: np.ndarray
    """(ferns, tests, a and b, 3): a cell's channel, row and column."""
    thresholds: np.ndarray
    votes: np.ndarray
    """The first test is the highest bit of the index."""
    stage_ends: np.ndarray
    stage_thresholds: np.ndarray
    """The least sum of all votes so far."""

    def __post_init__(self) -> None:
        super().__post_init__()
        window = self.window
        require_array("cells", self.cells, np.uint8, None, TESTS, 2, 3)
        require_array("thresholds", self.thresholds, np.int8, len(self.cells), TESTS)
        require_array("votes", self.votes, np.int8, len(self.cells), 1 << TESTS)
        require_ends("stage_ends", self.stage_ends, len(self.cells))
        require_array("stage_thresholds", self.stage_thresholds, np.int16, len(self.stage_ends))
        require(window.stride == CELL and window.width % 2 == window.height % 2 == 0, "ferns need an even window")
        channels, rows, columns = self.cells.reshape(-1, 3).T.astype(int)
        inside = (rows < valid_cells(window.height, channels)) & (columns < valid_cells(window.width, channels))
        require((inside & (channels < CHANNELS)).all(), "a cell lies outside the window")

    @cached_property
    def _program(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # A threshold is stored four times over, as a 32-bit broadcast costs less than a byte's.
        rules = np.hstack([self.thresholds.repeat(4, axis=1), self.votes]).view(np.int32)
        stages = np.column_stack([self.stage_ends, self.stage_thresholds]).astype(np.int64, order="C")
        return self.cells.reshape(-1, 3).T.astype(np.int32, order="C"), padded_copy(rules), stages

    def _scan(self, pixels: np.ndarray, row_step: int) -> np.ndarray:
        height, width = pixels.shape
        planes = _planes(CHANNELS, plane_size(height, width))
        compute_channels(pixels, planes)
        columns, rows = cells_in(width), (height - self.window.height) // CELL + 1
        windows, hits = ((width - self.window.width) // CELL + 1, rows, row_step), _hits(rows * columns, 3)
        workspace = _open_windows(rows * columns), _offsets(2 * self.thresholds.size), _lane_sums(BYTE_LANES), hits
        return hits[: _scan_planes(planes, columns, windows, *self._program, *workspace)].copy()

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        return self._scan(pixels, 1)

    def lenient(self) -> Ferns:
        return replace(self, stage_thresholds=np.full_like(self.stage_thresholds, LOWEST_SUM))

    def margins(self, patches: np.ndarray) -> np.ndarray:
        margins = np.full(len(patches), -np.inf)
        for first in range(0, len(patches), 128):
            stacked = padded_copy(patches[first : first + 128].reshape(-1, self.window.width))
            hits = self._scan(stacked, self.window.height // CELL)
            margins[first + hits[:, 1].astype(int) // self.window.height] = hits[:, 2]
        return margins
