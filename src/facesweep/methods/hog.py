"""Linear templates on HOG features, as Dalal and Triggs have them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from facesweep.features.hog import DEPTH, cells_in, compute_hog, describe
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.checks import require, require_array, require_summable
from facesweep.simd import BYTE_LANES, LANES, Scratch, add_dot_products, kernel, load, padded_copy, splat, total

_best_margins = Scratch(np.float32)


@kernel
def _correlate(
    features: np.ndarray, templates: np.ndarray, scales: np.ndarray, biases: np.ndarray, best: np.ndarray
) -> None:
    """The best template's margin at each cell. A template's rows are padded with zeros to whole vectors."""
    count, rows, row_length = templates.shape
    pitch = features.shape[1] * DEPTH
    best[:] = -np.inf
    for y in range(best.shape[0]):
        for number in range(count):
            for x in range(0, best.shape[1], 4):  # four windows share each load of weights
                a = b = c = d = splat(np.int32(0), LANES)
                for row in range(rows):
                    for offset in range(0, row_length, BYTE_LANES):
                        weights = load(templates, (number * rows + row) * row_length + offset, BYTE_LANES)
                        start = (y + row) * pitch + x * DEPTH + offset
                        a = add_dot_products(a, load(features, start, BYTE_LANES), weights)
                        b = add_dot_products(b, load(features, start + DEPTH, BYTE_LANES), weights)
                        c = add_dot_products(c, load(features, start + 2 * DEPTH, BYTE_LANES), weights)
                        d = add_dot_products(d, load(features, start + 3 * DEPTH, BYTE_LANES), weights)
                sums = total(a), total(b), total(c), total(d)
                for window in range(min(4, best.shape[1] - x)):
                    margin = np.float32(sums[window]) * scales[number] + biases[number]
                    best[y, x + window] = max(best[y, x + window], margin)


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
    def _padded_templates(self) -> np.ndarray:
        rows = self.templates.reshape(*self.templates.shape[:2], -1)
        return padded_copy(np.pad(rows, ((0, 0), (0, 0), (0, -rows.shape[2] % BYTE_LANES))))

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        features, (_, rows, columns, _) = compute_hog(pixels, self.window.stride), self.templates.shape
        best = _best_margins(len(features) - rows + 1, features.shape[1] - columns + 1)
        _correlate(features, self._padded_templates, self.scales, self.biases, best)
        ys, xs = np.nonzero(best >= self.threshold)
        return np.column_stack([xs * self.window.stride, ys * self.window.stride, best[ys, xs]])

    def lenient(self) -> "Hog":
        return replace(self, threshold=LOWEST_MARGIN)

    def margins(self, patches: np.ndarray) -> np.ndarray:
        sums = np.einsum("nrcd,trcd->nt", describe(patches, self.window.stride), self.templates, dtype=np.int32)
        margins = (sums.astype(np.float32) * self.scales + self.biases).max(1).astype(np.float64)
        return np.where(margins >= self.threshold, margins, -np.inf)
