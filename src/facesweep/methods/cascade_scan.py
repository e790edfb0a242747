"""The kernels that run a cascade of trees over integral images, a vector of windows at a time.

Neighbouring windows go through the first stages together, straight from the tables. When few of them are left, the
survivors wait in their next stage's queue. A full queue is packed, a window to a lane, and goes on in the same way.
"""

from typing import NamedTuple

import numpy as np

from facesweep.features.lbp import pattern_in_subset
from facesweep.features.sums import CORNER_SLOTS, narrow_weighted_areas, normaliser, patch_normalisers, weighted_areas
from facesweep.features.tables import WINDOWS, Layout, Tables, entry_offset, pack_windows
from facesweep.simd import (
    Vector,
    bits,
    convert,
    count_bits,
    gather,
    inline,
    item,
    kernel,
    load,
    lowest_bit,
    reinterpret,
    select,
    splat,
    store,
)

QUEUE_LENGTH = 2 * WINDOWS
_EVEN_BITS = 0x5555_5555


class Program(NamedTuple):
    """A cascade as the kernels read it."""

    width: int
    height: int
    flatness: float
    cumulative: bool
    plain_ends: np.ndarray
    """Each stage starts with its narrow Haar stumps, which have a loop of their own, free of the others' branches."""
    right_sums: np.ndarray
    left_gains: np.ndarray
    """Their right leaves' sum, and what going left adds: two float32, which add up as a float64 would but faster."""
    is_narrow: np.ndarray
    """For each node, whether the narrow table will do."""
    corners: np.ndarray
    narrow_weights: np.ndarray
    weights: np.ndarray
    thresholds: np.ndarray
    subsets: np.ndarray
    steps: np.ndarray
    """For each node: its mark, the outcomes left and right, and whether it ends its tree.

    A window's place in a tree is one int32: a node's mark, which is a NaN's bits, or the bits of a leaf's value.
    """
    stage_starts: np.ndarray
    stage_thresholds: np.ndarray
    fewest_alive: np.ndarray
    """For each stage: a vector with fewer live windows than this puts them in the stage's queue."""
    packed_offsets: np.ndarray
    gathered_offsets: np.ndarray


class Queues(NamedTuple):
    """The windows that wait for each stage. Those after the last stage's are the hits, and have no limit."""

    counts: np.ndarray
    origins: np.ndarray
    normalisers: np.ndarray
    margins: np.ndarray
    lane_origins: np.ndarray
    lane_normalisers: np.ndarray
    lane_margins: np.ndarray
    lane_corners: np.ndarray


@inline
def _after_misses(missed: int, carry: int) -> int:
    """The windows that follow an evaluated miss, given that those are not evaluated themselves.

    In a run of misses every second one is evaluated, counted from the run's start.
    """
    missed &= ~carry
    run_starts = missed & ~(missed << 1)
    even_runs = missed & ~(missed + (run_starts & _EVEN_BITS))
    return ((even_runs & _EVEN_BITS) | (missed & ~even_runs & ~_EVEN_BITS)) << 1 | carry


class _Source(NamedTuple):
    """Where a vector of windows is read from."""

    wide: np.ndarray
    layout: Layout
    narrow: np.ndarray
    origin: int
    offsets: np.ndarray
    is_packed: bool
    """That is done to the narrow table alone."""


@inline
def _gather_corners(program: Program, node: int, source: _Source, queues: Queues) -> None:
    corners = program.corners[node]
    for corner in range(len(corners) if len(program.subsets) or program.weights[node, 2] else 8):
        offset = entry_offset(source.layout, corners[corner, 0], corners[corner, 1], corners[corner, 2])
        store(queues.lane_corners, corner * WINDOWS, gather(source.wide, offset, queues.lane_origins, 0, WINDOWS, 1))


@inline
def _is_below(program: Program, node: int, source: _Source, factors: Vector) -> Vector:
    value = narrow_weighted_areas(source.narrow, source.origin, source.offsets, program.narrow_weights, node)
    return value * factors < item(program.thresholds, node)


@inline
def _goes_left(program: Program, node: int, source: _Source, queues: Queues, factors: Vector) -> Vector:
    origin, offsets, first = source.origin, source.offsets, node * CORNER_SLOTS
    if item(program.is_narrow, node):
        if len(program.subsets):
            return pattern_in_subset(source.narrow, origin, offsets, first, program.subsets, node)
        return _is_below(program, node, source, factors)
    wide = source.wide
    if source.is_packed:
        _gather_corners(program, node, source, queues)
        wide, offsets, first = queues.lane_corners, program.gathered_offsets, 0
    if len(program.subsets):
        return pattern_in_subset(wide, origin, offsets, first, program.subsets, node)
    return weighted_areas(wide, origin, offsets, first, program.weights, node) * factors < item(
        program.thresholds, node
    )


@inline
def _as_leaves(places: Vector) -> Vector:
    return convert(reinterpret(places, np.float32), np.float64)


@inline
def _run_stage(program: Program, stage: int, source: _Source, queues: Queues, factors: Vector, sums: Vector) -> Vector:
    steps, places = program.steps, splat(np.int32(0), WINDOWS)
    first, middle, end = (
        item(program.stage_starts, stage),
        item(program.plain_ends, stage),
        item(program.stage_starts, stage + 1),
    )
    coarse = fine = splat(np.float32(0), WINDOWS)
    for node in range(first, middle):
        goes_left = _is_below(program, node, source, factors)
        coarse += select(goes_left, item(program.left_gains, 2 * node), np.float32(0))
        fine += select(goes_left, item(program.left_gains, 2 * node + 1), np.float32(0))
    sums += convert(coarse, np.float64) + convert(fine, np.float64) + item(program.right_sums, stage)
    for node in range(middle, end):
        goes_left = _goes_left(program, node, source, queues, factors)
        outcomes = select(goes_left, item(steps, 4 * node + 1), item(steps, 4 * node + 2))
        places = select(places == item(steps, 4 * node), outcomes, places)
        if item(steps, 4 * node + 3):
            sums, places = sums + _as_leaves(places), splat(np.int32(0), WINDOWS)
    return sums


@inline
def _enqueue(queues: Queues, stage: int, alive: int) -> None:
    while alive:
        lane, slot = lowest_bit(alive), stage * QUEUE_LENGTH + queues.counts[stage]
        queues.origins[slot] = queues.lane_origins[lane]
        queues.normalisers[slot] = queues.lane_normalisers[lane]
        queues.margins[slot] = queues.lane_margins[lane]
        queues.counts[stage] += 1
        alive &= alive - 1


@inline
def _drain(
    program: Program,
    queues: Queues,
    first_stage: int,
    fewest: int,
    tables: Tables,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
) -> None:
    """Pack and advance every queue that holds `fewest` windows or more. Survivors only move to later queues."""
    stages = len(program.stage_thresholds)
    waiting_at = first_stage
    while waiting_at < stages:
        count = min(queues.counts[waiting_at], WINDOWS)
        if count < fewest:
            waiting_at += 1
            continue
        queues.counts[waiting_at] -= count
        first = waiting_at * QUEUE_LENGTH + queues.counts[waiting_at]
        for lane in range(WINDOWS):
            queues.lane_origins[lane] = queues.origins[first + min(lane, count - 1)]
        pack_windows(tables.narrow, layout, queues.lane_origins, 0, program.height, packed, packed_layout)
        factors, sums = load(queues.normalisers, first, WINDOWS), load(queues.margins, first, WINDOWS)
        alive, stage = (1 << count) - 1, waiting_at
        while True:
            so_far = sums if program.cumulative else splat(0.0, WINDOWS)
            sums = _run_stage(
                program,
                stage,
                _Source(tables.wide, layout, packed, 0, program.packed_offsets, True),
                queues,
                factors,
                so_far,
            )
            alive &= bits(sums >= item(program.stage_thresholds, stage))
            stage += 1
            # The last few windows of all go on where they are, unless others wait here to join them.
            goes_on_alone = stage < stages and alive != 0 and fewest == 1 and queues.counts[stage] == 0
            if count_bits(alive) < item(program.fewest_alive, stage) and not goes_on_alone:
                break
        store(queues.lane_normalisers, 0, factors)
        store(queues.lane_margins, 0, sums)
        _enqueue(queues, stage, alive)
        # A queue is served as soon as it is full, so that it always has room for another vector.
        waiting_at = stage if stage < stages and queues.counts[stage] >= WINDOWS else first_stage


@kernel
def scan_tables(
    program: Program,
    queues: Queues,
    tables: Tables,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
    offsets: np.ndarray,
    dense_stages: int,
    columns: int,
    rows: int,
    skip_after_miss: bool,
) -> None:
    """Put the windows that pass into the last queue. `offsets` locate the corners of the first `dense_stages`."""
    vectors = (columns + WINDOWS - 1) // WINDOWS
    skip_carry = 0
    for job in range(rows * vectors + 1):
        stage, fewest = 0, 1  # after the last vector, the queues are emptied
        if job < rows * vectors:
            row, column = job // vectors, job % vectors * WINDOWS
            origin = row * layout.stride * layout.row_pitch + column
            alive = (1 << min(WINDOWS, columns - column)) - 1
            factors, sums = splat(np.float32(1), WINDOWS), splat(0.0, WINDOWS)
            if not len(program.subsets):
                factors = normaliser(tables.wide, layout, origin, program.width, program.height, program.flatness)
                alive &= bits(factors > 0)
            skipped, skip_carry = skip_carry if column else 0, 0
            while stage < dense_stages and count_bits(alive) >= item(program.fewest_alive, stage):
                so_far = sums if program.cumulative else splat(0.0, WINDOWS)
                sums = _run_stage(
                    program,
                    stage,
                    _Source(tables.wide, layout, tables.narrow, origin, offsets, False),
                    queues,
                    factors,
                    so_far,
                )
                passed = bits(sums >= item(program.stage_thresholds, stage))
                if skip_after_miss and stage == 0:
                    skipped = _after_misses(alive & ~passed, skipped)
                    alive, skip_carry = alive & ~skipped, skipped >> WINDOWS
                alive &= passed
                stage += 1
            if not alive:
                continue
            for lane in range(WINDOWS):
                queues.lane_origins[lane] = origin + lane
            store(queues.lane_normalisers, 0, factors)
            store(queues.lane_margins, 0, sums)
            _enqueue(queues, stage, alive)
            if queues.counts[stage] < WINDOWS:
                continue
            fewest = WINDOWS
        _drain(program, queues, stage, fewest, tables, layout, packed, packed_layout)


@kernel
def score_patches(
    program: Program,
    queues: Queues,
    tables: Tables,
    layout: Layout,
    packed: np.ndarray,
    packed_layout: Layout,
    origins: np.ndarray,
) -> None:
    """As `scan_tables`, for the windows at `origins`, which fill whole vectors."""
    for first in range(0, len(origins), WINDOWS):
        alive = (1 << WINDOWS) - 1
        if not len(program.subsets):
            group, factors = origins[first : first + WINDOWS], queues.lane_normalisers
            patch_normalisers(tables.wide, layout, group, program.width, program.height, program.flatness, factors)
            alive &= bits(load(factors, 0, WINDOWS) > 0)
        store(queues.lane_origins, 0, load(origins, first, WINDOWS))
        store(queues.lane_margins, 0, splat(0.0, WINDOWS))
        _enqueue(queues, 0, alive)
        _drain(
            program, queues, 0, WINDOWS if first + WINDOWS < len(origins) else 1, tables, layout, packed, packed_layout
        )
