"""Arranging a cascade's arrays as its kernels read them."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from facesweep.features.lbp import cell_areas
from facesweep.features.pieces import cut_up
from facesweep.features.sums import packed_offsets
from facesweep.features.tables import WINDOWS, corner_offsets
from facesweep.methods.cascade_scan import Program
from facesweep.methods.fixed_point import FixedPoint

if TYPE_CHECKING:
    from facesweep.methods.cascade import Cascade

_MARK = 0x7FC0_0000  # a NaN's bits, which no leaf has
_DENSE_NODES = 250
_ENTRIES_PER_NODE = 5
"""Packing so many costs as much as a node does."""
_LAYOUTS_KEPT = 128


def _stage_sums(values: np.ndarray, stage_starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, stage_starts[:-1], dtype=float)


def _fixed_point(leaves: np.ndarray, stage_starts: np.ndarray, cumulative: bool) -> FixedPoint:
    greatest = _stage_sums(np.abs(leaves).max(1), stage_starts)
    if cumulative:
        return FixedPoint.for_sums(np.full_like(greatest, greatest.sum()), len(leaves) + len(greatest))
    return FixedPoint.for_sums(greatest, int(np.diff(stage_starts).max(initial=0)) + 1)


def _listed_corners(corners: np.ndarray, is_narrow: np.ndarray, has_third: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners that the kernel reads, and where each node's three areas start among them."""
    counts = np.zeros((len(corners), 3), np.int64)
    if corners.shape[1] == 16:  # a pattern's cells count as one area
        pieces, piece_counts = cut_up(cell_areas(corners[~is_narrow]))
        counts[:, 0], counts[~is_narrow, 0] = 16, 4 * piece_counts.sum(1)
    else:
        pieces, piece_counts = cut_up(corners[~is_narrow].reshape(-1, 3, 4, 3))
        counts[:, 0], counts[~is_narrow] = 8 + 4 * has_third, 4 * piece_counts
    listed, is_uncut = np.empty((counts.sum(), 3), np.int16), is_narrow.repeat(counts.sum(1))
    listed[is_uncut] = corners[is_narrow[:, None] & (np.arange(corners.shape[1]) < counts[:, :1])]
    listed[~is_uncut] = pieces.reshape(-1, 3)
    return listed, np.append(0, counts.cumsum())


def _fewest_alive(stage_starts: np.ndarray, packed_entries: int) -> np.ndarray:
    """For each stage, the number of live windows below which packing them anew is cheaper than going on."""
    packing_cost = packed_entries / _ENTRIES_PER_NODE  # for a vector, in nodes
    fewest = np.ones(len(stage_starts), np.int64)
    last_queue = 0
    for stage, start in enumerate(stage_starts[1:-1].tolist(), 1):
        if start >= 1.2 * last_queue + 8:  # queues are spaced out, so that they fill
            ahead = max(0.5 * start + 8, stage_starts[stage + 1] - start)
            fewest[stage], last_queue = 1 + round(WINDOWS * ahead / (packing_cost + 2 * ahead)), start
    fewest[-1] = WINDOWS + 1
    return fewest


class Plan:
    """A cascade's program at one stride, and the layouts that go with it."""

    def __init__(self, cascade: Cascade, is_narrow: np.ndarray, stride: int) -> None:
        window, starts, has_patterns = cascade.window, cascade.stage_starts, len(cascade.subsets) > 0
        stages, (places, sizes) = np.arange(len(starts) - 1).repeat(np.diff(starts)), cascade.places_in_trees()
        leaves = np.where(cascade.children, 0, cascade.leaves)
        self.fixed_point = _fixed_point(leaves, starts, cascade.cumulative)
        leaves = leaves / self.fixed_point.units[stages, None]
        gains, has_third = leaves[:, 0] - leaves[:, 1], cascade.weights[:, 2] != 0

        # Within a run, stumps of three areas are kept together, so that the branch on it is predictable.
        has_fraction = gains % 1 != 0
        is_plain = is_narrow & (sizes == 1) & ~(has_fraction & has_patterns)
        runs = 3 * stages + np.where(is_plain, has_fraction, 2)
        order = np.lexsort((has_third & is_plain, runs))

        corners, corner_starts = _listed_corners(cascade.corners[order], is_narrow[order], has_third[order])
        self.packed_layout, offsets = packed_offsets(corners, stride, window.width)
        self.dense_stages = min(int(np.searchsorted(starts, _DENSE_NODES)), len(starts) - 1)
        dense_corners = corners[: corner_starts[3 * starts[self.dense_stages]]]
        self.dense_offsets = lru_cache(_LAYOUTS_KEPT)(partial(corner_offsets, dense_corners))

        outcomes = np.where(cascade.children > 0, _MARK + cascade.children, leaves.astype(np.float32).view(np.int32))
        steps = np.column_stack([np.where(places, _MARK + places, 0), outcomes, places == sizes - 1])
        packed_columns = self.packed_layout.planes.bit_count() * stride * self.packed_layout.phase_pitch
        self.program = Program(
            width=window.width,
            height=window.height,
            flatness=float(cascade.flatness),
            cumulative=bool(cascade.cumulative),
            has_patterns=has_patterns or None,
            fraction_bits=self.fixed_point.fraction_bits,
            run_starts=runs[order].searchsorted(np.arange(3 * len(starts) - 2)),
            right_sums=self.fixed_point.split(_stage_sums(leaves[:, 1] * is_plain, starts)),
            left_gains=self.fixed_point.split(gains[order]),
            is_narrow=is_narrow[order].view(np.uint8),
            corner_starts=corner_starts,
            narrow_weights=np.where(is_narrow[:, None], cascade.weights, 0)[order].astype(np.int16, order="C"),
            weights=cascade.weights[order],
            thresholds=cascade.thresholds[order] * (not has_patterns),
            subsets=(cascade.subsets[order] if has_patterns else cascade.subsets).view(np.uint8),
            steps=steps[order].astype(np.int32, order="C"),
            stage_thresholds=self.fixed_point.split_thresholds(cascade.stage_thresholds),
            fewest_alive=_fewest_alive(starts, (window.height + 1) * packed_columns),
            packed_offsets=offsets,
        )
