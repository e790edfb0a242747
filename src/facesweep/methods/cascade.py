"""The attentional cascade: stages of small trees on Haar features, triangles or local binary patterns."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import ClassVar

import numpy as np

from facesweep.features.lbp import are_grids, cells_fit_sixteen_bits
from facesweep.features.pieces import are_whole
from facesweep.features.sums import PATCHES_AT_ONCE, AreaFeatures, fit_sixteen_bits, integrate_patches
from facesweep.features.tables import PLANES, SQUARES, SUMS, Layout, empty_tables, make_layout, packed_size
from facesweep.methods.base import LOWEST_MARGIN, WindowModel
from facesweep.methods.cascade_plan import Plan
from facesweep.methods.cascade_scan import QUEUE_LENGTH, Queues, scan_images, score_patches
from facesweep.methods.checks import require, require_array, require_ends, require_summable
from facesweep.scan.stacks import Stack
from facesweep.simd import Scratch
from facesweep.threads import spans

MOST_STAGES = 4096
_counts, _packed_tables = Scratch(np.int64), Scratch(np.int16)
_queue_columns = [Scratch(dtype) for dtype in (np.int32, np.float32, np.int32, np.int32)]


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
        places, sizes = self.places_in_trees()
        forward = (self.children > places[:, None]) & (self.children < sizes[:, None])
        require((forward | (self.children == 0)).all(), "a child is not a later node of its tree")

    def places_in_trees(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's number within its tree, and that tree's size."""
        sizes = np.diff(self.tree_ends, prepend=0)
        return np.arange(len(self.corners)) - np.repeat(self.tree_ends - sizes, sizes), np.repeat(sizes, sizes)

    @cached_property
    def stage_starts(self) -> np.ndarray:
        """The first node of each stage, and then the number of nodes."""
        return np.concatenate([[0], self.tree_ends[self.stage_ends - 1]]).astype(np.int64)

    @cached_property
    def _is_narrow(self) -> np.ndarray:
        if len(self.subsets):
            return cells_fit_sixteen_bits(self.corners)
        return fit_sixteen_bits(AreaFeatures(self.corners, self.weights))

    @cached_property
    def _plans(self) -> dict[int, Plan]:
        return {}

    def _plan(self, stride: int) -> Plan:
        if stride not in self._plans:
            self._plans[stride] = Plan(self, self._is_narrow, stride)
        return self._plans[stride]

    def _workspace(self, windows: int, packed_layout: Layout) -> tuple[Queues, np.ndarray]:
        counts = _counts(len(self.stage_starts))
        size = (len(counts) + 1 + windows // QUEUE_LENGTH) * QUEUE_LENGTH  # so that the lanes are aligned
        columns = [scratch(size + QUEUE_LENGTH) for scratch in _queue_columns]
        queues = Queues(counts, *columns, *(column[size:] for column in columns))
        return queues, _packed_tables(packed_size(packed_layout, self.window.height))

    def _hits(self, plan: Plan, queues: Queues, layout: Layout) -> np.ndarray:
        """Rows of x, y in the narrow table and sum, from the top down: the queues' order depends on the processor."""
        if not queues.counts[-1]:
            return np.empty((0, 3))
        first = len(self.stage_ends) * QUEUE_LENGTH
        found = first + queues.origins[first : first + queues.counts[-1]].argsort()
        hits = np.empty((len(found), 3))
        hits[:, 1], hits[:, 0] = np.divmod(queues.origins[found], layout.row_pitch)
        hits[:, 0] *= layout.stride
        hits[:, 2] = plan.fixed_point.last_sums(queues.wholes[found], queues.fractions[found])
        return hits

    def scan_at(self, stack: Stack, stride: int, skip_after_miss: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """As `scan_stack`, with the last stage's sum as the margin.

        `skip_after_miss` passes over the window to the right of one that the first stage drops.
        """
        plan, (heights, widths) = self._plan(stride), zip(*stack.shapes, strict=True)
        wide_planes = 0 if len(self.subsets) else 1 << SUMS | 1 << SQUARES  # for the windows' variance
        layout = make_layout(plan.packed_layout.planes | wide_planes, stride, max(widths))
        queues, packed = self._workspace(stack.pixels.size // stride**2, plan.packed_layout)
        tables = (
            empty_tables(layout, heights, wide_planes, plan.packed_layout.planes),
            layout,
            packed,
            plan.packed_layout,
        )
        images = stack.pixels, np.array(stack.shapes, np.int64)
        scan_images(
            plan.program, queues, *tables, plan.dense_offsets(layout), plan.dense_stages, *images, skip_after_miss
        )
        hits = self._hits(plan, queues, layout)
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

    def lenient(self) -> Cascade:
        if not self.cumulative:
            return self
        return replace(self, stage_thresholds=np.full_like(self.stage_thresholds, LOWEST_MARGIN))

    def margins(self, patches: np.ndarray) -> np.ndarray:
        plan, margins = self._plan(1), np.full(len(patches), -np.inf)
        for span in spans(len(patches), 4 * PATCHES_AT_ONCE):
            tables, layout, origins = integrate_patches(patches[span], plan.packed_layout.planes)
            queues, packed = self._workspace(len(origins), plan.packed_layout)
            score_patches(plan.program, queues, tables, layout, packed, plan.packed_layout, origins)
            hits = self._hits(plan, queues, layout)
            margins[span][hits[:, 1].astype(int) // self.window.height] = self._as_margins(hits[:, 2])
        return margins
