"""The attentional cascade: stages of small trees on Haar features, triangles or local binary patterns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from facesweep.features.lbp import cells_fit_sixteen_bits
from facesweep.features.sums import (
    CORNER_SLOTS,
    PATCHES_AT_ONCE,
    AreaFeatures,
    fit_sixteen_bits,
    integrate_patches,
    packed_offsets,
)
from facesweep.features.tables import PLANES, SQUARES, WINDOWS, Layout, integrate, locate_corners, make_layout
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.cascade_scan import QUEUE_LENGTH, Program, Queues, scan_tables, score_patches
from facesweep.methods.checks import require, require_array, require_ends, require_summable
from facesweep.simd import Scratch
from facesweep.threads import spans

MOST_STAGES = 4096
_MARK = 0x7FC0_0000  # a NaN's bits, which no leaf has
_DENSE_NODES = 250
_ENTRIES_PER_NODE = 5
"""Packing so many costs as much as a node does."""
_counts, _origins, _normalisers, _margins = map(Scratch, (np.int64, np.int32, np.float32, np.float64))
_lane_corners, _packed_tables = Scratch(np.int32), Scratch(np.int16)
_LAYOUTS_KEPT = 128


def _as_gains(leaves: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of stumps. A gain's coarse part is on a grid where no sum of a run's is rounded."""
    lefts, rights = leaves.astype(np.float64).T
    right_sums, gains = np.zeros(len(starts)), np.zeros((len(leaves), 2), np.float32)
    for stage, run in enumerate(map(slice, starts, ends)):
        exact = lefts[run] - rights[run]
        grid = 2.0 ** (math.frexp(np.abs(exact).sum())[1] - 23)
        coarse = np.rint(exact / grid) * grid
        right_sums[stage], gains[run, 0], gains[run, 1] = rights[run].sum(), coarse, exact - coarse
    return right_sums, gains


@dataclass(frozen=True, eq=False, kw_only=True)
class Cascade(WindowModel):
    """A window passes a stage if the leaves that it reaches add up to the stage's threshold or more."""

    kind: ClassVar[str] = "cascade"
    NODE_FIELDS: ClassVar = ("corners", "weights", "thresholds", "children", "leaves")
    corners: np.ndarray
    """Each node's feature, as `AreaFeatures` has it, or the 16 corners of a pattern's grid."""
    weights: np.ndarray
    thresholds: np.ndarray
    """A window goes left where its normalised feature is below this."""
    subsets: np.ndarray
    """Empty, or for each node the 256 bits of the patterns that go left."""
    children: np.ndarray
    """Left and right: a later node's number within the tree, or 0 for a leaf."""
    leaves: np.ndarray
    tree_ends: np.ndarray
    """In nodes."""
    stage_ends: np.ndarray
    """In trees."""
    stage_thresholds: np.ndarray
    cumulative: bool
    """Whether a stage starts from the sum so far, and not from zero."""
    flatness: float
    """Windows whose standard deviation is not above this are dropped."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_array("subsets", self.subsets, np.int32, None, 8)
        require_array("corners", self.corners, np.int16, len(self.subsets) or None, 16 if len(self.subsets) else 12, 3)
        nodes = len(self.corners)
        require_array("weights", self.weights, np.float32, nodes, 3)
        require_array("thresholds", self.thresholds, np.float32, nodes)
        require_array("children", self.children, np.int32, nodes, 2)
        require_array("leaves", self.leaves, np.float32, nodes, 2)
        require_summable("leaves", self.leaves)
        require_ends("tree_ends", self.tree_ends, nodes)
        require_ends("stage_ends", self.stage_ends, len(self.tree_ends))
        require_array("stage_thresholds", self.stage_thresholds, np.float32, len(self.stage_ends))
        require(len(self.stage_ends) <= MOST_STAGES and nodes < 1 << 22, "it has too many stages or nodes")
        require(self.window.stride <= 2, "a cascade's stride is 1 or 2")
        require(0 < self.flatness < 256, f"flatness is {self.flatness}")
        limits = (PLANES - 1, self.window.width, self.window.height)
        outside = ((self.corners < 0) | (self.corners > limits)).any((1, 2))
        require(not outside.any(), f"a rectangle of node {outside.argmax() if nodes else 0} lies outside the window")
        places, sizes = self._places_in_trees()
        forward = (self.children > places[:, None]) & (self.children < sizes[:, None])
        require((forward | (self.children == 0)).all(), "a child is not a later node of its tree")

    def _places_in_trees(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's number within its tree, and that tree's size."""
        sizes = np.diff(self.tree_ends, prepend=0)
        return np.arange(len(self.corners)) - np.repeat(self.tree_ends - sizes, sizes), np.repeat(sizes, sizes)

    @cached_property
    def stage_starts(self) -> np.ndarray:
        """The first node of each stage, and then the number of nodes."""
        return np.concatenate([[0], self.tree_ends[self.stage_ends - 1]]).astype(np.int64)

    @cached_property
    def _dense_stages(self) -> int:
        return min(int(np.searchsorted(self.stage_starts, _DENSE_NODES)), len(self.stage_ends))

    @cached_property
    def _is_narrow(self) -> np.ndarray:
        if len(self.subsets):
            return cells_fit_sixteen_bits(self.corners)
        return fit_sixteen_bits(AreaFeatures(self.corners, self.weights))

    @cached_property
    def _node_order(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes as the kernel meets them, and where each stage's narrow Haar stumps end."""
        is_plain = self._is_narrow & (self._places_in_trees()[1] == 1) & (not len(self.subsets))
        stages = np.arange(len(self.stage_ends)).repeat(np.diff(self.stage_starts))
        order = np.lexsort((self.weights[:, 2] * is_plain != 0, ~is_plain, stages))
        return order, self.stage_starts[:-1] + np.bincount(stages[is_plain], minlength=len(self.stage_ends))

    @cached_property
    def _dense_offsets(self) -> Callable[[Layout], np.ndarray]:
        corners = self.corners[self._node_order[0][: self.stage_starts[self._dense_stages]]]

        @lru_cache(_LAYOUTS_KEPT)
        def locate(layout: Layout) -> np.ndarray:
            offsets = np.empty((len(corners), CORNER_SLOTS), np.int32)
            locate_corners(corners, layout, 1, offsets)
            return offsets.reshape(-1)

        return locate

    def _fewest_alive(self, packed_entries: int) -> np.ndarray:
        """For each stage, the number of live windows below which packing them anew is cheaper than going on."""
        packing_cost = packed_entries / _ENTRIES_PER_NODE  # for a vector, in nodes
        fewest = np.ones(len(self.stage_starts), np.int64)
        last_queue = 0
        for stage, start in enumerate(self.stage_starts[1:-1].tolist(), 1):
            if start >= 1.2 * last_queue + 8:  # queues are spaced out, so that they fill
                ahead = max(0.5 * start + 8, self.stage_starts[stage + 1] - start)
                fewest[stage], last_queue = 1 + round(WINDOWS * ahead / (packing_cost + 2 * ahead)), start
        fewest[-1] = WINDOWS + 1
        return fewest

    @cached_property
    def _programs(self) -> dict[int, tuple[Program, Layout]]:
        return {}

    def _program(self, stride: int) -> tuple[Program, Layout]:
        if stride not in self._programs:
            places, sizes = self._places_in_trees()
            outcomes = np.where(self.children > 0, _MARK + self.children, self.leaves.view(np.int32))
            steps = np.column_stack([np.where(places, _MARK + places, 0), outcomes, places == sizes - 1])
            order, plain_ends = self._node_order
            corners, weights, is_narrow = self.corners[order], self.weights[order], self._is_narrow[order]
            layout, offsets = packed_offsets(corners, stride, self.window.width)
            program = Program(
                self.window.width,
                self.window.height,
                float(self.flatness),
                bool(self.cumulative),
                plain_ends,
                *_as_gains(self.leaves[order], self.stage_starts[:-1], plain_ends),
                is_narrow.view(np.uint8),
                corners,
                np.where(is_narrow[:, None], weights, 0).astype(np.int16, order="C"),
                weights,
                self.thresholds[order],
                self.subsets.view(np.uint8),  # patterns keep their order
                steps[order].astype(np.int32, order="C"),
                self.stage_starts,
                self.stage_thresholds,
                self._fewest_alive((self.window.height + 1) * layout.planes.bit_count() * stride * layout.phase_pitch),
                offsets.reshape(-1),
                np.arange(CORNER_SLOTS, dtype=np.int32) * WINDOWS,
            )
            self._programs[stride] = program, layout
        return self._programs[stride]

    def _workspace(self, windows: int, packed_layout: Layout) -> tuple[Queues, np.ndarray]:
        counts = _counts(len(self.stage_starts))
        counts.fill(0)
        size = len(counts) * QUEUE_LENGTH + windows
        columns = [scratch(size + QUEUE_LENGTH) for scratch in (_origins, _normalisers, _margins)]
        lanes = [*(column[size:] for column in columns), _lane_corners(CORNER_SLOTS * WINDOWS)]
        queues = Queues(counts, *columns, *lanes)
        return queues, _packed_tables((self.window.height + 1) * packed_layout.row_pitch * WINDOWS)

    def _hits(self, queues: Queues, layout: Layout) -> np.ndarray:
        if not queues.counts[-1]:
            return np.empty((0, 3))
        first = len(self.stage_ends) * QUEUE_LENGTH
        found = slice(first, first + queues.counts[-1])
        hits = np.empty((queues.counts[-1], 3))
        hits[:, 1], hits[:, 0] = np.divmod(queues.origins[found], layout.row_pitch)
        hits[:, 0] *= layout.stride
        hits[:, 2] = queues.margins[found]
        return hits

    def scan_at(self, pixels: np.ndarray, stride: int, skip_after_miss: bool = False) -> np.ndarray:
        """As `scan`, with the last stage's sum as the margin.

        `skip_after_miss` passes over the window to the right of one that the first stage drops.
        """
        program, packed_layout = self._program(stride)
        height, width = pixels.shape
        columns, rows = (width - program.width) // stride + 1, (height - program.height) // stride + 1
        layout = make_layout(packed_layout.planes | (not len(self.subsets)) << SQUARES, stride, width)
        offsets = self._dense_offsets(layout)
        queues, packed = self._workspace(columns * rows, packed_layout)
        tables = (integrate(pixels, layout), layout, packed, packed_layout)
        scan_tables(program, queues, *tables, offsets, self._dense_stages, columns, rows, skip_after_miss)
        return self._hits(queues, layout)

    def _as_margins(self, sums: np.ndarray) -> np.ndarray:
        # Where each stage starts from zero, the last one's sum says little: the number of neighbours ranks better.
        return sums if self.cumulative else np.zeros_like(sums)

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        hits = self.scan_at(pixels, self.window.stride)
        hits[:, 2] = self._as_margins(hits[:, 2])
        return hits

    def lenient(self) -> "Cascade":
        if not self.cumulative:
            return self
        return replace(self, stage_thresholds=np.full_like(self.stage_thresholds, LOWEST_MARGIN))

    def margins(self, patches: np.ndarray) -> np.ndarray:
        program, packed_layout = self._program(1)
        margins = np.full(len(patches), -np.inf)
        for span in spans(len(patches), 4 * PATCHES_AT_ONCE):
            tables, layout, origins = integrate_patches(patches[span], packed_layout.planes)
            queues, packed = self._workspace(len(origins), packed_layout)
            score_patches(program, queues, tables, layout, packed, packed_layout, origins)
            hits = self._hits(queues, layout)
            margins[span][hits[:, 1].astype(int) // program.height] = self._as_margins(hits[:, 2])
        return margins
