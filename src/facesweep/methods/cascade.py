"""The attentional cascade: stages of small trees on Haar features, triangles or local binary patterns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import ClassVar

import numpy as np

from facesweep.features.lbp import are_grids, cell_areas, cells_fit_sixteen_bits
from facesweep.features.pieces import are_whole, cut_up
from facesweep.features.sums import PATCHES_AT_ONCE, AreaFeatures, fit_sixteen_bits, integrate_patches, packed_offsets
from facesweep.features.tables import (
    PLANES,
    SQUARES,
    SUMS,
    WINDOWS,
    Layout,
    corner_offsets,
    empty_tables,
    make_layout,
    packed_size,
)
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.cascade_scan import QUEUE_LENGTH, Program, Queues, scan_images, score_patches
from facesweep.methods.checks import require, require_array, require_ends, require_summable
from facesweep.methods.fixed_point import FixedPoint
from facesweep.scan.stacks import Stack
from facesweep.simd import Scratch
from facesweep.threads import spans

MOST_STAGES = 4096
_MARK = 0x7FC0_0000  # a NaN's bits, which no leaf has
_DENSE_NODES = 250
_ENTRIES_PER_NODE = 5
"""Packing so many costs as much as a node does."""
_counts, _packed_tables = Scratch(np.int64), Scratch(np.int16)
_queue_columns = [Scratch(dtype) for dtype in (np.int32, np.float32, np.int32, np.int32)]
_LAYOUTS_KEPT = 128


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
        areas = self.corners.reshape(nodes, self.corners.shape[1] // 4, 4, 3)
        is_whole = are_grids(self.corners) if len(self.subsets) else np.all(are_whole(areas), 1)
        require(is_whole.all(), f"the corners of node {is_whole.argmin() if nodes else 0} make no feature")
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

    def _stage_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.stage_starts[:-1], dtype=float)

    def _for_nodes(self, values: np.ndarray) -> np.ndarray:
        """Each node's stage's value."""
        return values.repeat(np.diff(self.stage_starts))

    @cached_property
    def _fixed_point(self) -> FixedPoint:
        greatest = self._stage_sums(np.abs(np.where(self.children, 0, self.leaves)).max(1))
        if self.cumulative:
            return FixedPoint.for_sums(np.full_like(greatest, greatest.sum()), len(self.leaves) + len(greatest))
        return FixedPoint.for_sums(greatest, int(np.diff(self.stage_starts).max(initial=0)) + 1)

    @cached_property
    def _leaves_in_units(self) -> np.ndarray:
        return np.where(self.children, 0, self.leaves) / self._for_nodes(self._fixed_point.units)[:, None]

    @cached_property
    def _runs(self) -> np.ndarray:
        """Each node's run within its stage, as `Program.run_starts` has them."""
        lefts, rights = self._leaves_in_units.T
        has_fraction = (lefts - rights) % 1 != 0
        is_plain = self._is_narrow & (self._places_in_trees()[1] == 1) & ~(has_fraction & bool(len(self.subsets)))
        return np.where(is_plain, has_fraction, 2)

    @cached_property
    def _node_order(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes as the kernel meets them, and where each run starts. Stumps of three areas are kept together."""
        runs = self._for_nodes(3 * np.arange(len(self.stage_ends))) + self._runs
        order = np.lexsort(((self.weights[:, 2] != 0) & (self._runs < 2), runs))
        return order, runs[order].searchsorted(np.arange(3 * len(self.stage_ends) + 1))

    @cached_property
    def _listed_corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners that the kernel reads, in its order, and where each node's three areas start among them."""
        order = self._node_order[0]
        corners, is_narrow, has_third = self.corners[order], self._is_narrow[order], self.weights[order, 2] != 0
        counts = np.zeros((len(order), 3), int)
        if len(self.subsets):
            pieces, piece_counts = cut_up(cell_areas(corners[~is_narrow]))
            counts[:, 0], counts[~is_narrow, 0] = 16, 4 * piece_counts.sum(1)
        else:
            pieces, piece_counts = cut_up(corners[~is_narrow].reshape(-1, 3, 4, 3))
            counts[:, 0], counts[~is_narrow] = 8 + 4 * has_third, 4 * piece_counts
        listed, is_own = np.empty((counts.sum(), 3), np.int16), is_narrow.repeat(counts.sum(1))
        listed[is_own] = corners[is_narrow[:, None] & (np.arange(corners.shape[1]) < counts[:, :1])]
        listed[~is_own] = pieces.reshape(-1, 3)
        return listed, np.append(0, counts.cumsum()).astype(np.int32)

    @cached_property
    def _dense_offsets(self) -> Callable[[Layout], np.ndarray]:
        corners, starts = self._listed_corners
        count = starts[3 * self.stage_starts[self._dense_stages]]
        return lru_cache(_LAYOUTS_KEPT)(partial(corner_offsets, corners[:count]))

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
            fixed_point, leaves, (places, sizes) = self._fixed_point, self._leaves_in_units, self._places_in_trees()
            outcomes = np.where(self.children > 0, _MARK + self.children, leaves.astype(np.float32).view(np.int32))
            steps = np.column_stack([np.where(places, _MARK + places, 0), outcomes, places == sizes - 1])
            order, run_starts = self._node_order
            weights, is_narrow = self.weights[order], self._is_narrow[order]
            corners, corner_starts = self._listed_corners
            layout, offsets = packed_offsets(corners, stride, self.window.width)
            program = Program(
                self.window.width,
                self.window.height,
                float(self.flatness),
                bool(self.cumulative),
                True if len(self.subsets) else None,
                fixed_point.fraction_bits,
                run_starts,
                fixed_point.split(self._stage_sums(leaves[:, 1] * (self._runs < 2))),
                fixed_point.split(leaves[order, 0] - leaves[order, 1]),
                is_narrow.view(np.uint8),
                corner_starts,
                np.where(is_narrow[:, None], weights, 0).astype(np.int16, order="C"),
                weights,
                self.thresholds[order] * (not len(self.subsets)),
                (self.subsets[order] if len(self.subsets) else self.subsets).view(np.uint8),
                steps[order].astype(np.int32, order="C"),
                fixed_point.split_thresholds(self.stage_thresholds),
                self._fewest_alive((self.window.height + 1) * layout.planes.bit_count() * stride * layout.phase_pitch),
                offsets,
            )
            self._programs[stride] = program, layout
        return self._programs[stride]

    def _workspace(self, windows: int, packed_layout: Layout) -> tuple[Queues, np.ndarray]:
        counts = _counts(len(self.stage_starts))
        size = (len(counts) + 1 + windows // QUEUE_LENGTH) * QUEUE_LENGTH  # so that the lanes are aligned
        columns = [scratch(size + QUEUE_LENGTH) for scratch in _queue_columns]
        queues = Queues(counts, *columns, *(column[size:] for column in columns))
        return queues, _packed_tables(packed_size(packed_layout, self.window.height))

    def _hits(self, queues: Queues, layout: Layout) -> np.ndarray:
        """Rows of x, y in the narrow table and sum, from the top down: the queues' order depends on the processor."""
        if not queues.counts[-1]:
            return np.empty((0, 3))
        first = len(self.stage_ends) * QUEUE_LENGTH
        found = first + queues.origins[first : first + queues.counts[-1]].argsort()
        hits = np.empty((len(found), 3))
        hits[:, 1], hits[:, 0] = np.divmod(queues.origins[found], layout.row_pitch)
        hits[:, 0] *= layout.stride
        hits[:, 2] = self._fixed_point.last_sums(queues.wholes[found], queues.fractions[found])
        return hits

    def scan_at(self, stack: Stack, stride: int, skip_after_miss: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """As `scan_stack`, with the last stage's sum as the margin.

        `skip_after_miss` passes over the window to the right of one that the first stage drops.
        """
        program, packed_layout = self._program(stride)
        heights, widths = zip(*stack.shapes, strict=True)
        wide_planes = 0 if len(self.subsets) else 1 << SUMS | 1 << SQUARES  # for the windows' variance
        layout = make_layout(packed_layout.planes | wide_planes, stride, max(widths))
        tables = empty_tables(layout, heights, wide_planes, packed_layout.planes)
        offsets = self._dense_offsets(layout)
        queues, packed = self._workspace(stack.pixels.size // stride**2, packed_layout)
        images = stack.pixels, np.array(stack.shapes, np.int64), skip_after_miss
        scan_images(program, queues, tables, layout, packed, packed_layout, offsets, self._dense_stages, *images)
        hits = self._hits(queues, layout)
        if not len(hits):
            return hits, np.empty(0, int)
        tops = np.array([0, *accumulate(height + 1 for height in heights)])
        numbers = tops.searchsorted(hits[:, 1], "right") - 1
        hits[:, 1] -= tops[numbers]
        return hits, numbers

    def _as_margins(self, sums: np.ndarray) -> np.ndarray:
        # Where each stage starts from zero, the last one's sum says little: the number of neighbours ranks better.
        return sums if self.cumulative else np.zeros_like(sums)

    def scan_stack(self, stack: Stack) -> tuple[np.ndarray, np.ndarray]:
        """What `scan` gives for each image in turn, and the number of each row's image."""
        hits, numbers = self.scan_at(stack, self.window.stride)
        hits[:, 2] = self._as_margins(hits[:, 2])
        return hits, numbers

    def scan(self, pixels: np.ndarray) -> np.ndarray:
        return self.scan_stack(Stack(pixels.reshape(-1), [pixels.shape]))[0]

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
