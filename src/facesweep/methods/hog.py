"""Linear templates on HOG features, as Dalal and Triggs have them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from facesweep.features.hog import DEPTH, WORDS, cells_in, compute_hog, describe
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.checks import require, require_array, require_summable
from facesweep.simd import (
    REGISTER_LANES,
    Scratch,
    add_partial_products,
    bits,
    completed,
    convert,
    item,
    kernel,
    load,
    lowest_bit,
    maximum,
    order_for_long_runs,
    reinterpret,
    run_ends,
    splat,
    splat_each,
    store,
    tile,
)

_TEMPLATES, _WINDOWS = 4, 2 * REGISTER_LANES  # a block, whose sums fill eight registers
_SUMS = _TEMPLATES * _WINDOWS
_EACH = np.arange(_TEMPLATES)
_offsets, _margins, _hits = Scratch(np.int64), Scratch(np.float32), Scratch(np.float64)


class _Program(NamedTuple):
    """Templates in whole blocks. A tap is a word of four channels in one cell."""

    rows: int
    columns: int
    taps: np.ndarray
    """The word, row and column of each, block after block."""
    weights: np.ndarray
    """(taps, templates)."""
    run_ends: np.ndarray
    scales: np.ndarray
    biases: np.ndarray


@kernel
def _correlate(
    program: _Program,
    features: np.ndarray,
    pitch: int,
    windows: tuple[int, int],
    threshold: float,
    offsets: np.ndarray,
    margins: np.ndarray,
    hits: np.ndarray,
) -> int:
    """Fill rows of column, row and best margin for the windows that pass. Planes are read as one long row."""
    for tap, place in enumerate(program.taps):
        offsets[tap] = place[0] * features.shape[1] + place[1] * pitch + place[2]
    count = origin = 0
    while origin < windows[0] * pitch:
        best, run, tap = splat(np.float32(-np.inf), _WINDOWS), 0, 0
        for block in range(len(program.scales) // _TEMPLATES):
            sums = splat(np.int32(0), _SUMS)
            while tap < (block + 1) * WORDS * program.rows * program.columns:
                partial, end, run = splat(np.int32(0), _SUMS), item(program.run_ends, run), run + 1
                while tap < end:
                    cells = reinterpret(tile(load(features, origin + item(offsets, tap), _WINDOWS), _SUMS), np.uint8)
                    words = splat_each(program.weights, _TEMPLATES * tap, _EACH, 0, _TEMPLATES, _WINDOWS)
                    partial, tap = add_partial_products(partial, cells, reinterpret(words, np.int8)), tap + 1
                sums += completed(partial)
            scales = splat_each(program.scales, _TEMPLATES * block, _EACH, 0, _TEMPLATES, _WINDOWS)
            biases = splat_each(program.biases, _TEMPLATES * block, _EACH, 0, _TEMPLATES, _WINDOWS)
            store(margins, 0, convert(sums, np.float32) * scales + biases)
            for template in range(_TEMPLATES):
                best = maximum(best, load(margins, template * _WINDOWS, _WINDOWS))
        store(margins, 0, best)
        passed = bits(best >= threshold)
        while passed:
            row, column = divmod(origin + lowest_bit(passed), pitch)
            if row < windows[0] and column < windows[1]:
                hits[count, 0], hits[count, 1], hits[count, 2] = column, row, margins[lowest_bit(passed)]
                count += 1
            passed &= passed - 1
        origin += _WINDOWS
        if origin % pitch >= windows[1]:  # no window starts in the rest of this row
            origin += pitch - origin % pitch
    return count


@dataclass(frozen=True, eq=False, kw_only=True)
class Hog(WindowModel):
    """A window's margin is that of its best template. The cell size is the window's stride."""

    kind: ClassVar[str] = "hog"
    templates: np.ndarray
    """int8 (templates, rows, columns, DEPTH)."""
    scales: np.ndarray
    biases: np.ndarray
    threshold: float
    """The lowest margin that passes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = [cells_in(side, self.window.stride) for side in (self.window.height, self.window.width)]
        require_array("templates", self.templates, np.int8, None, *shape, DEPTH)
        require(0 < self.templates.size < 1 << 22 and self.templates[0].size < 1 << 17, "the templates' size is wrong")
        require_array("scales", self.scales, np.float32, len(self.templates))
        require_array("biases", self.biases, np.float32, len(self.templates))
        require_summable("scales", self.scales)
        require(np.isfinite(self.threshold), "the threshold is not finite")

    @cached_property
    def _program(self) -> _Program:
        count, rows, columns, _ = self.templates.shape
        filled = np.arange(count + -count % _TEMPLATES) % count
        words = self.templates[filled].view(np.int32).reshape(-1, _TEMPLATES, rows * columns, WORDS)
        blocks = np.ascontiguousarray(words.transpose(0, 3, 2, 1)).reshape(len(words), -1, _TEMPLATES)
        orders = np.array([order_for_long_runs(block.view(np.int8)) for block in blocks])
        taps = np.column_stack(np.unravel_index(orders.reshape(-1), (WORDS, rows, columns))).astype(np.int64, order="C")
        blocks = np.take_along_axis(blocks, orders[..., None], 1)
        ends = np.concatenate(
            [len(block) * n + np.array(run_ends(block.view(np.int8))) for n, block in enumerate(blocks)]
        )
        weights = blocks.reshape(-1, _TEMPLATES)
        return _Program(rows, columns, taps, weights, ends, self.scales[filled], self.biases[filled])

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        program, size = self._program, self.window.stride
        windows = cells_in(len(pixels), size) - program.rows + 1, cells_in(pixels.shape[1], size) - program.columns + 1
        hits = _hits(windows[0] * windows[1], 3)
        workspace = _offsets(len(program.taps)), _margins(_SUMS), hits
        return hits[: _correlate(program, *compute_hog(pixels, size), windows, self.threshold, *workspace)] * (
            size,
            size,
            1,
        )

    def lenient(self) -> Hog:
        return replace(self, threshold=LOWEST_MARGIN)

    def margins(self, patches: np.ndarray) -> np.ndarray:
        sums = np.einsum("nrcd,trcd->nt", describe(patches, self.window.stride), self.templates, dtype=np.int32)
        margins = (sums.astype(np.float32) * self.scales + self.biases).max(1).astype(np.float64)
        return np.where(margins >= self.threshold, margins, -np.inf)
